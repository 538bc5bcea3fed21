"""RoBERTa."""

from dataclasses import replace
from typing import Any

from keras_tok import training
from keras_tok.formats.merges import MergesSource
from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.layers.constructors import BytePairTokenizer
from keras_tok.loading.family import Family
from keras_tok.models import gpt2
from keras_tok.spec import AddedToken, Roles, Spec

_SYMBOLS = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")


def _describe(
    vocabulary: VocabularySource, merges: MergesSource, *, add_prefix_space: bool = False
) -> Spec:
    spec = gpt2.describe(vocabulary, merges, add_prefix_space=add_prefix_space)
    return replace(spec, trim_offsets=True)


class RobertaTokenizer(BytePairTokenizer):
    """RoBERTa's byte-level BPE, with `<s>`, `</s>`, `<pad>`, `<mask>` and `<unk>`.

    Args:
        vocabulary: A `vocab.json`, a list of tokens, or a dict from token to id.
        merges: A `merges.txt`, or a list of `"left right"` strings or pairs.
        add_prefix_space: Put a space before a text that does not begin with one.
        **options: Those of `Tokenizer`.

    Examples:
        >>> tokenizer = kt.models.RobertaTokenizer.from_preset("roberta_base_en")
        >>> tokenizer("Hello <mask>").numpy().tolist()
        [31414, 50264]
    """

    _family: Family = Family(
        name="RoBERTa",
        describe=_describe,
        files=("vocab.json", "merges.txt"),
        known_as=("roberta", "bart", "longformer", "led"),
        shown_by=("<s>", "</s>", "<pad>", "<mask>"),
        settings={"add_prefix_space": "add_prefix_space"},
        roles=Roles(start="<s>", end="</s>", pad="<pad>", mask="<mask>", unknown="<unk>"),
        # A word's token includes the space before it, so the mask that hides one takes it too.
        tokens=tuple(
            AddedToken(name, lstrip=name == "<mask>", normalized=True) for name in _SYMBOLS
        ),
        template="start $A end",
        pair_template="start $A end end $B end",
        decoder_start="end",  # BART's
    )

    def __init__(
        self,
        vocabulary: VocabularySource,
        merges: MergesSource,
        *,
        add_prefix_space: bool = False,
        **options: Any,
    ) -> None:
        spec = self._family.spec(vocabulary, merges, add_prefix_space=add_prefix_space)
        super().__init__(spec, merges, **options)

    @classmethod
    def _learn(cls, job: training.Job, **options: Any) -> tuple[Any, ...]:
        return training.byte_pairs(job, cls._family.spec(_SYMBOLS, [], **options))
