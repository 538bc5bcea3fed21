"""GPT-2."""

from typing import Any

from keras_tok.formats.merges import MergesSource
from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.layers.algorithms import BytePairTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
class GPT2Tokenizer(BytePairTokenizer):
    """GPT-2's byte-level BPE. Its one special token, `<|endoftext|>`, starts and ends documents.

    Args:
        vocabulary: A `vocab.json`, a list of tokens, or a dict from token to id.
        merges: A `merges.txt`, or a list of `"left right"` strings or pairs.
        add_prefix_space: Put a space before a text that does not begin with one.
        **options: Those of `Tokenizer`.

    Examples:
        >>> tokenizer = kt.models.GPT2Tokenizer.from_preset("gpt2_base_en")
        >>> tokenizer("Hello world").numpy().tolist()
        [15496, 995]
    """

    _family = families.GPT2

    def __init__(
        self,
        vocabulary: VocabularySource,
        merges: MergesSource,
        *,
        add_prefix_space: bool = False,
        **options: Any,
    ) -> None:
        spec = self._describe(
            self._family.spec, vocabulary, merges, add_prefix_space=add_prefix_space
        )
        super().__init__(spec, merges, **options)
