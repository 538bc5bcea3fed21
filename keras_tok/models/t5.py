"""T5."""

from typing import Any

from keras_tok.formats.sentencepiece_model import ProtoSource
from keras_tok.layers.algorithms import SentencePieceTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
class T5Tokenizer(SentencePieceTokenizer):
    """T5's SentencePiece, with `</s>` after each text and sentinels for masked spans.

    Args:
        proto: The path or the bytes of `spiece.model`.
        extra_ids: How many sentinels, `<extra_id_0>` onwards, to add.
        **options: Those of `Tokenizer`.

    Examples:
        >>> tokenizer = kt.models.T5Tokenizer.from_preset("t5_small_multi")
        >>> tokenizer("Hello <extra_id_0>").numpy().tolist()
        [8774, 32099]
    """

    _family = families.T5

    def __init__(self, proto: ProtoSource, *, extra_ids: int = 100, **options: Any) -> None:
        super().__init__(self._describe(self._family.spec, proto, extra_ids=extra_ids), **options)
