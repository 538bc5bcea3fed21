"""Falcon."""

from dataclasses import replace
from typing import Any

from keras_tok import training
from keras_tok.formats.merges import MergesSource
from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.layers.constructors import BytePairTokenizer
from keras_tok.loading.family import Family
from keras_tok.models import gpt2
from keras_tok.spec import AddedToken, Pattern, Roles, Spec, Split, SplitCharacters

_SECTIONS = (
    "TITLE ABSTRACT INTRODUCTION SUMMARY COMMENT ANSWER QUESTION DOMAIN PREFIX SUFFIX MIDDLE"
)
_SYMBOLS = (*(f">>{name}<<" for name in _SECTIONS.split()), gpt2.END)


def _describe(vocabulary: VocabularySource, merges: MergesSource) -> Spec:
    # Falcon's vocabulary looks like GPT-2's, but its words are cut further: before GPT-2's rule at
    # runs of punctuation, and after it into groups of three digits. So "1000" is "100", "0".
    spec = gpt2.describe(vocabulary, merges)
    splitters = (
        SplitCharacters("punctuation", "contiguous"),
        *spec.splitters,
        SplitCharacters("digits", "contiguous"),
        Split(Pattern("[0-9][0-9][0-9]", "oniguruma")),
    )
    return replace(spec, splitters=splitters)


class FalconTokenizer(BytePairTokenizer):
    """Falcon's byte-level BPE, which also splits at punctuation and after every third digit.

    Args:
        vocabulary: A `vocab.json`, a list of tokens, or a dict from token to id.
        merges: A `merges.txt`, or a list of `"left right"` strings or pairs.
        **options: Those of `Tokenizer`.
    """

    _family: Family = Family(
        name="Falcon",
        describe=_describe,
        files=("vocab.json", "merges.txt"),
        known_as=("falcon", "refinedweb", "refinedwebmodel"),
        shown_by=_SYMBOLS[:1],
        roles=Roles(start=gpt2.END, end=gpt2.END),
        tokens=tuple(map(AddedToken, _SYMBOLS)),
        ends_from_config=True,
        segments_on_request=True,
    )

    def __init__(self, vocabulary: VocabularySource, merges: MergesSource, **options: Any) -> None:
        super().__init__(self._family.spec(vocabulary, merges), merges, **options)

    @classmethod
    def _learn(cls, job: training.Job, **options: Any) -> tuple[Any, ...]:
        return training.byte_pairs(job, cls._family.spec(_SYMBOLS, [], **options))
