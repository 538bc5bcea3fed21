"""ALBERT."""

from typing import Any

from keras_tok.formats.sentencepiece_model import ProtoSource
from keras_tok.layers.algorithms import SentencePieceTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
class AlbertTokenizer(SentencePieceTokenizer):
    """ALBERT as it was pre-trained: cleaned text, SentencePiece, and commas split from numbers.

    Args:
        proto: The path or the bytes of `spiece.model`.
        lowercase: Lowercase the text. Accents are stripped either way.
        **options: Those of `Tokenizer`.

    Examples:
        >>> tokenizer = kt.models.AlbertTokenizer.from_preset("albert_base_en_uncased")
        >>> tokenizer("Hello world").numpy().tolist()
        [10975, 126]
    """

    _family = families.ALBERT

    def __init__(self, proto: ProtoSource, *, lowercase: bool = True, **options: Any) -> None:
        super().__init__(self._describe(self._family.spec, proto, lowercase=lowercase), **options)
