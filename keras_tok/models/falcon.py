"""Falcon."""

from typing import Any

from keras_tok.formats.merges import MergesSource
from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.layers.algorithms import BytePairTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
class FalconTokenizer(BytePairTokenizer):
    """Falcon's byte-level BPE, which also splits at punctuation and after every third digit.

    Args:
        vocabulary: A `vocab.json`, a list of tokens, or a dict from token to id.
        merges: A `merges.txt`, or a list of `"left right"` strings or pairs.
        **options: Those of `Tokenizer`.
    """

    _family = families.FALCON

    def __init__(self, vocabulary: VocabularySource, merges: MergesSource, **options: Any) -> None:
        super().__init__(self._describe(self._family.spec, vocabulary, merges), merges, **options)
