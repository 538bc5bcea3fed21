"""XLNet."""

from typing import Any

from keras_tok.formats.sentencepiece_model import ProtoSource
from keras_tok.layers.algorithms import SentencePieceTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
class XLNetTokenizer(SentencePieceTokenizer):
    """XLNet: as ALBERT, but with case, plain quotes, `<cls>` last and padding on the left.

    Args:
        proto: The path or the bytes of `spiece.model`.
        **options: Those of `Tokenizer`.
    """

    _family = families.XLNET

    def __init__(self, proto: ProtoSource, **options: Any) -> None:
        super().__init__(self._describe(self._family.spec, proto), **options)
