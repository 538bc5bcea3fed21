"""XLM-R."""

from dataclasses import replace
from typing import Any

from keras_tok import training
from keras_tok.formats.sentencepiece_model import ProtoSource, read_proto, sentencepiece_spec
from keras_tok.layers.constructors import SentencePieceTokenizer
from keras_tok.loading.family import Family
from keras_tok.spec import Added, AddedToken, IdMap, Roles, Spec

_FIRST_PIECES = ("<unk>", "<s>", "</s>")


def _describe(proto: ProtoSource) -> Spec:
    # XLM-R was trained by fairseq, whose dictionaries always begin <s>, <pad>, </s>, <unk>.
    # SentencePiece begins with three symbols, in another order. So those three change places, every
    # ordinary piece moves up by one, and <mask> goes at the end. The proto is not touched.
    #
    #   SentencePiece   <unk> 0   <s> 1   </s> 2             "," 3   "." 4   ...
    #   XLM-R           <unk> 3   <s> 0   </s> 2   <pad> 1   "," 4   "." 5   ...   <mask> 250001
    model = read_proto(proto)
    if model.tokens[:3] != _FIRST_PIECES:
        raise ValueError(
            f"This SentencePiece model begins {', '.join(map(str, model.tokens[:3]))}, but XLM-R's "
            f"ids assume {', '.join(_FIRST_PIECES)}. Load it with SentencePieceTokenizer, or train "
            "one with XLMRobertaTokenizer.train."
        )
    spec = sentencepiece_spec(model)
    own = {"<pad>": 1, "<mask>": len(model.tokens) + 1}
    moved = {0: 3, 1: 0, 2: 2}
    added = [
        replace(entry, id=moved.get(entry.id, entry.id + 1))
        for entry in spec.added
        if entry.token.content not in own
    ]
    added += [Added(id_, AddedToken(name), in_text=False) for name, id_ in own.items()]
    return replace(spec, id_map=IdMap(shift=1, moves=tuple(moved.items())), added=tuple(added))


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

    _family: Family = Family(
        name="XLM-R",
        describe=_describe,
        files=("sentencepiece.bpe.model",),
        known_as=("xlmroberta", "xlmrobertaxl"),
        roles=Roles(start="<s>", end="</s>", pad="<pad>", mask="<mask>", unknown="<unk>"),
        template="start $A end",
        pair_template="start $A end end $B end",
    )

    def __init__(self, proto: ProtoSource, **options: Any) -> None:
        super().__init__(self._family.spec(proto), **options)

    @classmethod
    def _learn(cls, job: training.Job, **options: Any) -> tuple[Any, ...]:
        outside = ("<pad>", "<mask>")
        return (training.sentence_pieces(job, _FIRST_PIECES, outside, reserved=True, **options),)
