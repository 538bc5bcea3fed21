"""BERT."""

from typing import Any

from keras_tok import training
from keras_tok.formats.vocabularies import VocabularySource, read_vocabulary
from keras_tok.layers.constructors import WordPieceTokenizer, bert_normalizer
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.loading.family import Family
from keras_tok.spec import Roles, Spec, WordPiece
from keras_tok.spec.recipes import word_piece_spec


def _describe(
    vocabulary: VocabularySource,
    *,
    lowercase: bool = False,
    strip_accents: bool | None = None,
    split_on_cjk: bool = True,
) -> Spec:
    normalizer = bert_normalizer(lowercase, strip_accents, split_on_cjk)
    return word_piece_spec(WordPiece(read_vocabulary(vocabulary)), normalizer)


class BertTokenizer(WordPieceTokenizer):
    """BERT's WordPiece, with `[CLS]`, `[SEP]`, `[PAD]`, `[MASK]` and `[UNK]`.

    Args:
        vocabulary: A `vocab.txt`, a list of tokens, or a dict from token to id.
        lowercase: Lowercase the text and strip its accents, as the uncased models need.
        **options: Those of `Tokenizer`.

    Example:
        BertTokenizer.from_preset("bert_base_en_uncased")("Hello world")  # [7592, 2088]
    """

    _family = Family(
        name="BERT",
        describe=_describe,
        files=("vocab.txt",),
        known_as=("bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert"),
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
        self, vocabulary: VocabularySource, *, lowercase: bool = False, **options: Any
    ) -> None:
        Tokenizer.__init__(self, self._family.spec(vocabulary, lowercase=lowercase), **options)

    @classmethod
    def _learn(cls, job: training.Job, **options: Any) -> tuple[Any, ...]:  # type: ignore[override]
        blank = cls._family.spec(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"], **options)
        return (training.word_pieces(job, blank),)
