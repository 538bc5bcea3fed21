"""A tokenizer for each algorithm, made from its vocabulary."""

import warnings
from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.merges import MergesSource, byte_pair_model
from keras_tok.formats.sentencepiece_model import ProtoSource, read_proto, sentencepiece_spec
from keras_tok.formats.tiktoken_ranks import read_pattern
from keras_tok.formats.vocabularies import VocabularySource, read_vocabulary, source_name
from keras_tok.layers.core.base import register
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.loading.families import BERT, PROTO_SYMBOLS
from keras_tok.options import one_of, optional_number, switch
from keras_tok.spec import recipes
from keras_tok.spec.sentencepiece_messages import ModelProto, Piece
from keras_tok.training import from_counts
from keras_tok.training.corpus import Job
from keras_tok.training.from_sample import SENTENCEPIECE_OPTIONS, sentence_pieces

_WORD_SPLITS = ("whitespace_and_punctuation", "whitespace")


@register
class WordPieceTokenizer(Tokenizer):
    """BERT's cleaning and splitting, then the longest known piece of each word, again and again.

    Args:
        vocabulary: A `vocab.txt`, a list of tokens, or a dict from token to id.
        lowercase: Lowercase the text first.
        strip_accents: Remove accents first. None follows `lowercase`.
        split_on_cjk: Make each Chinese character a word.
        suffix_indicator: What marks a piece that continues a word.
        oov_token: The token for a word that cannot be spelled.
        max_chars_per_word: A longer word becomes `oov_token`.
        **options: Those of `Tokenizer`.

    Examples:
        >>> kt.WordPieceTokenizer(["[UNK]", "play", "##ing"])("playing chess").numpy().tolist()
        [1, 2, 0]
    """

    _spec_model_class, _files = s.WordPiece, ("vocabulary",)

    def __init__(
        self,
        vocabulary: VocabularySource | s.Spec,
        *,
        lowercase: bool = False,
        strip_accents: bool | None = None,
        split_on_cjk: bool = True,
        suffix_indicator: str = "##",
        oov_token: str = "[UNK]",
        max_chars_per_word: int | None = 100,
        **options: Any,
    ) -> None:
        spec = self._describe(
            _describe_word_pieces,
            vocabulary,
            lowercase=lowercase,
            strip_accents=strip_accents,
            split_on_cjk=split_on_cjk,
            suffix_indicator=suffix_indicator,
            oov_token=oov_token,
            max_chars_per_word=max_chars_per_word,
        )
        super().__init__(spec, **options)

    @classmethod
    def _learn(cls, job: Job, **rules: Any) -> tuple[Any, ...]:
        if family := cls._family:
            return (from_counts.word_pieces(job, family.spec(family.first_tokens, **rules)),)
        first = dict.fromkeys(["[PAD]", _token("oov_token", rules.get("oov_token", "[UNK]"))])
        return (from_counts.word_pieces(job, _describe_word_pieces(list(first), **rules)),)


@register
class BytePairTokenizer(Tokenizer):
    """Byte-level BPE: splits text by a pattern, then merges the bytes of each word by rank.

    Args:
        vocabulary: A `vocab.json`, a list of tokens, or a dict from token to id.
        merges: A `merges.txt`, or a list of `"left right"` strings or pairs.
        add_prefix_space: Put a space before a text that does not begin with one.
        pattern: `"gpt2"`, `"cl100k"`, `"llama3"`, `"qwen2"`, `"o200k"` or a regular expression.
        **options: Those of `Tokenizer`.

    Examples:
        >>> kt.BytePairTokenizer(["a", "b", "Ġ", "ab"], ["a b"])("ab a").numpy().tolist()
        [3, 2, 0]
    """

    _spec_model_class, _files = s.BytePair, ("vocabulary", "merges")

    def __init__(
        self,
        vocabulary: VocabularySource | s.Spec,
        merges: MergesSource,
        *,
        add_prefix_space: bool = False,
        pattern: str | None = None,
        **options: Any,
    ) -> None:
        spec = self._describe(
            _describe_byte_pairs,
            vocabulary,
            merges,
            add_prefix_space=add_prefix_space,
            pattern=pattern,
        )
        super().__init__(spec, **options)

    @classmethod
    def _learn(cls, job: Job, **rules: Any) -> tuple[Any, ...]:
        if family := cls._family:
            symbols = [token.content for token in family.tokens]
            return from_counts.byte_pairs(job, family.spec(symbols, [], **rules))
        blank = replace(_describe_byte_pairs(["a"], [], **rules), model=s.BytePair((), ()))
        return from_counts.byte_pairs(job, blank)


@register
class SentencePieceTokenizer(Tokenizer):
    """A SentencePiece model of any type, with the ids that `sentencepiece` gives.

    Args:
        proto: The path or the bytes of a `.model` file.
        add_bos: Put the model's start token before each text.
        add_eos: Put its end token after each text.
        **options: Those of `Tokenizer`.
    """

    _files = ("proto",)
    _trainer_options = SENTENCEPIECE_OPTIONS

    def __init__(
        self,
        proto: ProtoSource | s.Spec,
        *,
        add_bos: bool = False,
        add_eos: bool = False,
        **options: Any,
    ) -> None:
        spec = self._describe(lambda proto: sentencepiece_spec(read_proto(proto)), proto)
        spec = recipes.take_tokens(spec, options)  # now, since they may name the ends
        ends = switch("add_bos", add_bos) or None, switch("add_eos", add_eos) or None
        super().__init__(recipes.with_ends(spec, *ends), **options)

    @classmethod
    def _runs(cls, spec: s.Spec) -> bool:
        """A `tokenizer.json` restates a SentencePiece model as Unigram, or as BPE of characters."""
        of_characters = isinstance(spec.model, s.BytePair) and s.ByteLevel() not in spec.splitters
        return of_characters or isinstance(spec.model, s.SentencePiece | s.Unigram)

    @classmethod
    def _learn(cls, job: Job, **options: Any) -> tuple[Any, ...]:
        if not (family := cls._family):
            return (sentence_pieces(job, PROTO_SYMBOLS, **options),)
        # A proto of only the first tokens shows what the family adds, and how it cleans a text.
        first = family.first_tokens
        pieces = [Piece(piece=t, type="UNKNOWN" if t == "<unk>" else "CONTROL") for t in first]
        proto = s.SentencePiece(ModelProto(pieces=pieces).SerializeToString())
        blank = family.describe(proto, **family.take_options(options))
        return (sentence_pieces(job, first, blank, **options),)


@register
class WordTokenizer(Tokenizer):
    """One token for each word.

    Args:
        vocabulary: A file with a word on each line, a list, or a dict from word to id.
        lowercase: Lowercase the text first.
        split: `"whitespace_and_punctuation"`, where each punctuation mark of any script is a token,
            or `"whitespace"`.
        oov_token: The token for a word that the vocabulary lacks.
        end_token: A token that ends each text, such as Transformer-XL's `"<eos>"`.
        **options: Those of `Tokenizer`.

    Examples:
        >>> kt.WordTokenizer(["<unk>", "hi", "!"], lowercase=True)("Hi Ann!").numpy().tolist()
        [1, 0, 2]
    """

    _spec_model_class, _files = s.WordLevel, ("vocabulary",)

    def __init__(
        self,
        vocabulary: VocabularySource,
        *,
        lowercase: bool = False,
        split: str = "whitespace_and_punctuation",
        oov_token: str = "<unk>",
        end_token: str | None = None,
        **options: Any,
    ) -> None:
        rules = {"lowercase": lowercase, "split": split, "oov_token": oov_token}
        spec = self._describe(_describe_words, vocabulary, end_token=end_token, **rules)
        super().__init__(spec, **options)

    @classmethod
    def _learn(cls, job: Job, **rules: Any) -> tuple[Any, ...]:
        first = tuple(token.content for token in job.special_tokens)
        return (from_counts.words(job, _word_spec((), first, **rules)),)


@register
class ByteTokenizer(Tokenizer):
    """Each byte of the UTF-8 text is its own id, from 0 to 255.

    Examples:
        >>> kt.ByteTokenizer()("aé").numpy().tolist()
        [97, 195, 169]
    """

    _spec_model_class = s.Bytes

    def __init__(self, **options: Any) -> None:
        spec = s.Spec(s.Bytes(), decoders=(s.DecodeByteFallback(), s.DecodeFuse()))
        super().__init__(options.pop("spec", spec), **options)


@register
class UnicodeCodepointTokenizer(Tokenizer):
    """Each character's code point is its id.

    Examples:
        >>> kt.UnicodeCodepointTokenizer()("aé").numpy().tolist()
        [97, 233]
    """

    _spec_model_class = s.Codepoints

    def __init__(self, **options: Any) -> None:
        spec = s.Spec(s.Codepoints(), decoders=(s.DecodeFuse(),))
        super().__init__(options.pop("spec", spec), **options)


def _describe_word_pieces(vocabulary: VocabularySource, **given: Any) -> s.Spec:
    rules = {**WordPieceTokenizer.option_defaults(), **given}
    suffix_indicator, oov_token = rules["suffix_indicator"], rules["oov_token"]
    if not isinstance(suffix_indicator, str):
        raise TypeError(f"`suffix_indicator` is a string, not {suffix_indicator!r}.")
    limit = optional_number("max_chars_per_word", rules["max_chars_per_word"], least=1)
    spec = BERT.describe(vocabulary, **BERT.take_options(rules))
    model = s.WordPiece(spec.model.tokens, _token("oov_token", oov_token), suffix_indicator, limit)
    spec = replace(spec, model=model, decoders=(s.DecodeWordPiece(suffix_indicator),))
    if oov_token not in spec.token_ids:
        raise ValueError(
            f"{source_name(vocabulary)} lacks {oov_token!r}, the token for unknown words. Add "
            "it, or name the vocabulary's own with `oov_token`."
        )
    spec = _with_role(spec, "unknown", oov_token, in_text=True)
    if "[PAD]" in spec.token_ids and oov_token != "[PAD]":
        spec = _with_role(spec, "pad", "[PAD]", in_text=False)
    return spec


def _describe_byte_pairs(
    vocabulary: VocabularySource,
    merges: MergesSource,
    *,
    add_prefix_space: bool = False,
    pattern: str | None = None,
) -> s.Spec:
    # Unlike tiktoken, this keeps the text between the matches of a pattern.
    split = None if pattern in (None, "gpt2") else s.Split(read_pattern(pattern))
    spec = recipes.byte_level_spec(byte_pair_model(vocabulary, merges), split)
    return recipes.with_prefix_space(spec, switch("add_prefix_space", add_prefix_space))


def _describe_words(vocabulary: VocabularySource, **rules: Any) -> s.Spec:
    tokens = read_vocabulary(vocabulary)
    spec = _word_spec(tokens, (rules["oov_token"],), **rules)
    for token in spec.model.tokens[len(tokens) :]:
        warnings.warn(
            f"{source_name(vocabulary)} lacks {token!r}, so it gets the id "
            f"{spec.token_ids[str(token)]}. An embedding table has to cover it.",
            stacklevel=4,
        )
    return spec


def _word_spec(
    tokens: s.Vocabulary,
    needed: tuple[str, ...],
    lowercase: bool = False,
    split: str = _WORD_SPLITS[0],
    oov_token: str = "<unk>",
    end_token: str | None = None,
) -> s.Spec:
    at_punctuation = one_of("split", split, _WORD_SPLITS) != "whitespace"
    splitters = [s.SplitCharacters("python_whitespace", "removed")]
    if at_punctuation:
        splitters.append(s.SplitCharacters("any_punctuation", "isolated"))
    names = dict.fromkeys([*needed, end_token, oov_token])
    tokens += tuple(name for name in names if name and name not in tokens)
    spec = s.Spec(
        s.WordLevel(tokens, _token("oov_token", oov_token)),
        normalizers=(s.PythonFold(strip_accents=False),) if switch("lowercase", lowercase) else (),
        splitters=tuple(splitters),
    )
    # Split at whitespace alone, `<unk>` is a word like any other, and is not sought inside words.
    spec = _with_role(spec, "unknown", oov_token, in_text=at_punctuation)
    if end_token is None:
        return spec
    spec = _with_role(spec, "end", _token("end_token", end_token), in_text=at_punctuation)
    end = s.Slot(spec.token_ids[end_token])
    spec = replace(
        spec, template=(s.Slot("A"), end), pair_template=(s.Slot("A"), end, s.Slot("B"), end)
    )
    return recipes.with_ends(spec, add_bos=False, add_eos=True)


def _with_role(spec: s.Spec, role: str, token: str, *, in_text: bool) -> s.Spec:
    added = s.Added(spec.token_ids[token], s.AddedToken(token), in_text)
    roles = replace(spec.roles, **{role: token})
    return replace(spec, added=tuple(dict.fromkeys([*spec.added, added])), roles=roles)


def _token(option: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"`{option}` is a string that is not empty, not {value!r}.")
    return value
