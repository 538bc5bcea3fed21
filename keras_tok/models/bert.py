"""BERT."""

import unicodedata
import warnings
from pathlib import Path
from typing import Any

from keras_tok import training
from keras_tok.formats.vocabularies import VocabularySource, read_vocabulary
from keras_tok.layers.constructors import WordPieceTokenizer
from keras_tok.loading.family import Family
from keras_tok.spec import Roles, Spec, WordPiece
from keras_tok.spec.recipes import bert_normalizer, word_piece_spec


def _describe(
    vocabulary: VocabularySource,
    *,
    lowercase: bool = False,
    strip_accents: bool | None = None,
    split_on_cjk: bool = True,
) -> Spec:
    normalizer = bert_normalizer(lowercase, strip_accents, split_on_cjk)
    return word_piece_spec(WordPiece(read_vocabulary(vocabulary)), normalizer)


def _is_uncased(path: Path, is_named_bert: bool) -> bool:
    """Where nothing says, the vocabulary does: an uncased one has no word with a capital."""
    pieces = (token.removeprefix("##") for token in read_vocabulary(path) if token)
    words = [piece for piece in pieces if piece.isalpha()]
    unsaid = f"{path.parent} does not state do_lower_case."
    if any(word != word.lower() for word in words):
        if is_named_bert:
            warnings.warn(
                f"{unsaid} Its vocabulary has capitals, so case is kept, where transformers would "
                "lowercase. Pass `lowercase` to choose.",
                stacklevel=2,
            )
        return False
    # A script without case, such as Korean, shows nothing, and lowercasing also decomposes it.
    composed = sum(not unicodedata.is_normalized("NFD", word) for word in words)
    if composed > max(1, len(words) // 20):
        warnings.warn(
            f"{unsaid} Its vocabulary has no capitals, so text is lowercased and its accents are "
            f"stripped, as in transformers. But then {composed} of its tokens cannot occur. Pass "
            "`lowercase` or `strip_accents` to choose.",
            stacklevel=2,
        )
    return True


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

    _family: Family = Family(
        name="BERT",
        describe=_describe,
        files=("vocab.txt",),
        known_as=("bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert"),
        shown_by=(),
        inferred={"lowercase": _is_uncased},
        settings={
            "do_lower_case": "lowercase",
            "strip_accents": "strip_accents",
            "tokenize_chinese_chars": "split_on_cjk",
        },
        roles=Roles(
            start="[CLS]",
            end="[SEP]",
            pad="[PAD]",
            mask="[MASK]",
            unknown="[UNK]",
            cls="[CLS]",
            sep="[SEP]",
        ),
        template="cls $A sep",
        pair_template="cls $A sep $B:1 sep:1",
    )

    def __init__(
        self,
        vocabulary: VocabularySource,
        *,
        lowercase: bool = False,
        strip_accents: bool | None = None,
        **options: Any,
    ) -> None:
        spec = self._family.spec(vocabulary, lowercase=lowercase, strip_accents=strip_accents)
        super().__init__(spec, **options)

    @classmethod
    def _learn(cls, job: training.Job, **options: Any) -> tuple[Any, ...]:
        blank = cls._family.spec(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"], **options)
        return (training.word_pieces(job, blank),)
