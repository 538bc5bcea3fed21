"""BERT."""

from typing import Any

from keras_tok.formats.vocabularies import VocabularySource
from keras_tok.layers.algorithms import WordPieceTokenizer
from keras_tok.layers.core.base import register
from keras_tok.loading import families


@register
class BertTokenizer(WordPieceTokenizer):
    """BERT's WordPiece, with `[CLS]`, `[SEP]`, `[PAD]`, `[MASK]` and `[UNK]`.

    Args:
        vocabulary: A `vocab.txt`, a list of tokens, or a dict from token to id.
        lowercase: Lowercase the text and strip its accents, as the uncased models need.
        strip_accents: Remove accents. None follows `lowercase`.
        **options: Those of `Tokenizer`.

    Examples:
        >>> tokenizer = kt.models.BertTokenizer.from_preset("bert_base_en_uncased")
        >>> tokenizer("Hello world").numpy().tolist()
        [7592, 2088]
    """

    _family = families.BERT

    def __init__(
        self,
        vocabulary: VocabularySource,
        *,
        lowercase: bool = False,
        strip_accents: bool | None = None,
        **options: Any,
    ) -> None:
        spec = self._describe(
            self._family.spec, vocabulary, lowercase=lowercase, strip_accents=strip_accents
        )
        super().__init__(spec, **options)
