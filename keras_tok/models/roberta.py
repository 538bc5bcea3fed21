"""RoBERTa."""

from typing import Any

from keras_tok.formats.merges import MergesSource
from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.layers.algorithms import BytePairTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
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

    _family = families.ROBERTA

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
