"""XLM-R."""

from typing import Any

from keras_tok.formats.sentencepiece_model import ProtoSource
from keras_tok.layers.algorithms import SentencePieceTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
class XLMRobertaTokenizer(SentencePieceTokenizer):
    """XLM-R: its SentencePiece model as published, with the ids that the checkpoint expects.

    Args:
        proto: The path or the bytes of `sentencepiece.bpe.model`.
        **options: Those of `Tokenizer`.

    Examples:
        >>> tokenizer = kt.models.XLMRobertaTokenizer.from_preset("xlm_roberta_base_multi")
        >>> tokenizer("Hello world").numpy().tolist()
        [35378, 8999]
    """

    _family = families.XLM_ROBERTA

    def __init__(self, proto: ProtoSource, **options: Any) -> None:
        super().__init__(self._describe(self._family.spec, proto), **options)
