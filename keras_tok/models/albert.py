"""ALBERT."""

from typing import Any

from keras_tok import training
from keras_tok.formats.sentencepiece_model import ProtoSource
from keras_tok.layers.algorithms import SentencePieceTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families
from keras_tok.options import switch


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

    @classmethod
    def _learn(cls, job: training.Job, lowercase: bool = True, **options: Any) -> tuple[Any, ...]:
        symbols = ("<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]")
        steps = families.albert_cleaning(switch("lowercase", lowercase))
        return (training.sentence_pieces(job, symbols, (), steps, reserved=True, **options),)
