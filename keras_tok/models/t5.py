"""T5."""

from typing import Any

from keras_tok import training
from keras_tok.formats.sentencepiece_model import ProtoSource, read_proto, sentencepiece_spec
from keras_tok.layers.constructors import SentencePieceTokenizer
from keras_tok.loading.family import Family
from keras_tok.options import whole_number
from keras_tok.spec import Roles, Spec
from keras_tok.spec.vocabulary import with_added_tokens


def _sentinels(extra_ids: int) -> tuple[str, ...]:
    # They follow the model's pieces and count backwards, so `<extra_id_0>` has the last id.
    count = whole_number("extra_ids", extra_ids, least=0, most=100_000)
    return tuple(f"<extra_id_{number}>" for number in reversed(range(count)))


def _describe(proto: ProtoSource, *, extra_ids: int = 100) -> Spec:
    return with_added_tokens(sentencepiece_spec(read_proto(proto)), _sentinels(extra_ids))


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

    _family: Family = Family(
        name="T5",
        describe=_describe,
        files=("spiece.model",),
        known_as=("t5",),
        settings={"extra_ids": "extra_ids"},
        roles=Roles(end="</s>", pad="<pad>"),
        template="$A end",
        pair_template="$A end $B end",
        decoder_start="pad",
    )

    def __init__(self, proto: ProtoSource, *, extra_ids: int = 100, **options: Any) -> None:
        super().__init__(self._family.spec(proto, extra_ids=extra_ids), **options)

    @classmethod
    def _learn(cls, job: training.Job, extra_ids: int = 100, **options: Any) -> tuple[Any, ...]:
        symbols, outside = ("<pad>", "</s>", "<unk>"), _sentinels(extra_ids)
        return (training.sentence_pieces(job, symbols, outside, reserved=True, **options),)
