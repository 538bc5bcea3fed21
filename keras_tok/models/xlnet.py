"""XLNet."""

from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok import training
from keras_tok.formats.sentencepiece_model import ProtoSource, read_proto, sentencepiece_spec
from keras_tok.layers.constructors import SentencePieceTokenizer
from keras_tok.loading.comma_rule import comma_rule
from keras_tok.loading.family import Family
from keras_tok.options import switch


def _normalizers(lowercase: bool) -> tuple[s.Normalizer, ...]:
    return (
        s.CollapseWhitespace(),
        s.Replace(s.Pattern("``"), '"'),
        s.Replace(s.Pattern("''"), '"'),
        s.PythonFold(lowercase=switch("lowercase", lowercase)),
    )


def _describe(proto: ProtoSource, *, lowercase: bool = False) -> s.Spec:
    model = read_proto(proto)
    return replace(
        sentencepiece_spec(model),
        normalizers=_normalizers(lowercase),
        id_map=comma_rule(model, always_starts_word=False),
    )


class XLNetTokenizer(SentencePieceTokenizer):
    """XLNet: as ALBERT, but with case, plain quotes, `<cls>` last and padding on the left.

    Args:
        proto: The path or the bytes of `spiece.model`.
        **options: Those of `Tokenizer`.
    """

    _family: Family = Family(
        name="XLNet",
        describe=_describe,
        files=("spiece.model",),
        known_as=("xlnet",),
        shown_by=("<cls>", "<sep>", "<eod>"),
        settings={"do_lower_case": "lowercase"},
        roles=s.Roles(
            start="<s>", end="</s>", pad="<pad>", mask="<mask>", cls="<cls>", sep="<sep>"
        ),
        tokens=(s.AddedToken("<eod>"), s.AddedToken("<eop>")),
        template="$A sep cls:2",
        pair_template="$A sep $B:1 sep:1 cls:2",
        padding_side="left",  # XLNet classifies from the last position, where `<cls>` stands
    )

    def __init__(self, proto: ProtoSource, **options: Any) -> None:
        super().__init__(self._family.spec(proto), **options)

    @classmethod
    def _learn(cls, job: training.Job, **options: Any) -> tuple[Any, ...]:
        symbols = ("<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>")
        steps = _normalizers(lowercase=False)
        return (training.sentence_pieces(job, symbols, (), steps, reserved=True, **options),)
