"""ALBERT."""

from dataclasses import replace
from typing import Any

from keras_tok import training
from keras_tok.formats.sentencepiece_model import ProtoSource, read_proto, sentencepiece_spec
from keras_tok.layers.constructors import SentencePieceTokenizer
from keras_tok.loading.comma_rule import comma_rule
from keras_tok.loading.family import Family
from keras_tok.options import switch
from keras_tok.spec import CollapseWhitespace, Normalizer, PythonFold, Roles, Spec


def _normalizers(lowercase: bool) -> tuple[Normalizer, ...]:
    # ALBERT's pre-training cleaned each text in Python before SentencePiece saw it.
    return CollapseWhitespace(), PythonFold(lowercase=switch("lowercase", lowercase))


def _describe(proto: ProtoSource, *, lowercase: bool = True) -> Spec:
    model = read_proto(proto)
    return replace(
        sentencepiece_spec(model),
        normalizers=_normalizers(lowercase),
        id_map=comma_rule(model, always_starts_word=True),
    )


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

    _family: Family = Family(
        name="ALBERT",
        describe=_describe,
        files=("spiece.model",),
        known_as=("albert",),
        shown_by=("[CLS]", "[SEP]", "<pad>"),
        settings={"do_lower_case": "lowercase"},
        roles=Roles(
            start="[CLS]", end="[SEP]", pad="<pad>", mask="[MASK]", cls="[CLS]", sep="[SEP]"
        ),
        template="cls $A sep",
        pair_template="cls $A sep $B:1 sep:1",
    )

    def __init__(self, proto: ProtoSource, *, lowercase: bool = True, **options: Any) -> None:
        super().__init__(self._family.spec(proto, lowercase=lowercase), **options)

    @classmethod
    def _learn(cls, job: training.Job, lowercase: bool = True, **options: Any) -> tuple[Any, ...]:
        symbols = ("<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]")
        steps = _normalizers(lowercase)
        return (training.sentence_pieces(job, symbols, (), steps, reserved=True, **options),)
