"""The immutable description of a tokenizer, from which its graph is compiled.

    text -> added tokens -> normalizers -> splitters -> model -> id map -> template

Saved tokenizers store these classes by name and field, so neither may be renamed, and a new field
needs a default. Unless it says otherwise, a step does what its namesake in `tokenizers` does.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from keras_tok.spec import sentencepiece_messages
from keras_tok.unicode.byte_level import BYTE_TOKENS

SPACE_MARK = "▁"


@dataclass(frozen=True)
class Pattern:
    """A literal string, or a regular expression in the dialect of the library that ran it."""

    text: str
    syntax: Literal["literal", "oniguruma", "fancy_regex"] = "literal"


# What begins a text to tell a Marian model its target language, as in ">>fra<<".
LANGUAGE_CODE = Pattern(r"\A>>(?:[^<]|<[^<])*<<", "oniguruma")

# Normalizers


@dataclass(frozen=True)
class BertNormalize:
    clean_text: bool = True
    split_on_cjk: bool = True
    strip_accents: bool = False
    lowercase: bool = False
    # Of the decomposition before stripping. 17 is `tokenizers` 1.0, which lowercases by 18.
    unicode_version: Literal[9, 17] = 9


@dataclass(frozen=True)
class UnicodeNormalize:
    """`tokenizers` 0.x normalises by Unicode 9, and 1.0 by Unicode 17."""

    form: Literal["NFC", "NFD", "NFKC", "NFKD"]
    unicode_version: Literal[9, 17] = 9


@dataclass(frozen=True)
class Lowercase:
    """Each character on its own, so a final `Σ` becomes `σ`. `tokenizers` 1.0 has Unicode 18."""

    unicode_version: Literal[17, 18] = 17


@dataclass(frozen=True)
class StripAccents:
    pass


@dataclass(frozen=True)
class Nmt:
    pass


@dataclass(frozen=True)
class Strip:
    left: bool = True
    right: bool = True


@dataclass(frozen=True)
class Replace:
    pattern: Pattern
    content: str


@dataclass(frozen=True)
class Prepend:
    prefix: str


@dataclass(frozen=True)
class Precompiled:
    """A SentencePiece character map, applied as `sentencepiece` applies it."""

    charsmap: bytes = field(repr=False)


@dataclass(frozen=True)
class CollapseWhitespace:
    """Python's `" ".join(text.split())`."""


@dataclass(frozen=True)
class PythonFold:
    """Python's NFKD, without characters of non-zero combining class, then `str.lower`.

    Both switches follow Unicode 14, as in Python 3.11.
    """

    strip_accents: bool = True
    lowercase: bool = True


@dataclass(frozen=True)
class CaseFold:
    """Unicode 14's NFKC_Casefold, as in keras-hub: `ß…` gives `ss...`, and invisibles go."""


Normalizer = (
    BertNormalize
    | UnicodeNormalize
    | Lowercase
    | StripAccents
    | Nmt
    | Strip
    | Replace
    | Prepend
    | Precompiled
    | CollapseWhitespace
    | PythonFold
    | CaseFold
)

# Pre-tokenizers, which saved files call splitters. Each takes the words of the one before it,
# and may also rewrite them.

Behavior = Literal["removed", "isolated", "contiguous", "merged_with_previous", "merged_with_next"]


@dataclass(frozen=True)
class Split:
    pattern: Pattern
    behavior: Behavior = "isolated"
    invert: bool = False


@dataclass(frozen=True)
class SplitCharacters:
    """Splits at every character of a kind.

    BERT's pre-tokenizer is "whitespace" removed, then "punctuation" isolated. That punctuation is
    Unicode 8's; "any_punctuation" is Unicode 16's. Both include every ASCII symbol. "digits_18" are
    the digits of `tokenizers` 1.0.
    """

    kind: Literal[
        "whitespace", "python_whitespace", "punctuation", "any_punctuation", "digits", "digits_18"
    ]
    behavior: Behavior


@dataclass(frozen=True)
class Metaspace:
    replacement: str = SPACE_MARK
    prepend: Literal["always", "first", "never"] = "always"
    split: bool = True


@dataclass(frozen=True)
class PrefixSpace:
    """Puts a space before each word that does not begin with one."""


@dataclass(frozen=True)
class ByteLevel:
    """Spells each byte as one printable character.

    The pre-tokenizer of that name is `PrefixSpace`, a `Split` by GPT-2's pattern, and then this.
    """


@dataclass(frozen=True)
class FoldWords:
    """`CaseFold` of each word, so that what it writes splits nothing."""


Splitter = Split | SplitCharacters | Metaspace | PrefixSpace | ByteLevel | FoldWords

# Models. `tokens[id]` is a token, or None where no token has that id. Of two equal tokens, text
# yields the later.

Vocabulary = tuple[str | None, ...]


@dataclass(frozen=True)
class WordPiece:
    tokens: Vocabulary = field(repr=False)
    unknown_token: str = "[UNK]"
    continuing_prefix: str = "##"
    max_chars_per_word: int | None = 100
    counts_bytes: bool = False  # for that limit, as tensorflow-text does


@dataclass(frozen=True)
class WordLevel:
    tokens: Vocabulary = field(repr=False)
    unknown_token: str = "<unk>"


@dataclass(frozen=True)
class BytePair:
    """`merges` is flat, in order of rank: left id, right id, left id, right id, ...

    None means tiktoken's rule: any two neighbours that spell a token merge, lowest id first.
    """

    tokens: Vocabulary = field(repr=False)
    merges: tuple[int, ...] | None = field(repr=False)
    unknown_token: str | None = None
    continuing_prefix: str = ""
    end_of_word_suffix: str = ""
    fuse_unknown: bool = False
    byte_fallback: bool = False
    ignore_merges: bool = False


@dataclass(frozen=True)
class Unigram:
    tokens: Vocabulary = field(repr=False)
    scores: tuple[float, ...] = field(repr=False)
    unknown_id: int | None = None
    byte_fallback: bool = False


@dataclass(frozen=True)
class SentencePiece:
    """An unaltered `.model` file. Its own normalizer runs after the Spec's.

    `other_tokens` follow its pieces, as in Marian, whose vocabulary is a file of its own. A run of
    unknown text that spells one is that token, and so is a first word that is a `LANGUAGE_CODE`.
    """

    proto: bytes = field(repr=False)
    other_tokens: tuple[str, ...] | None = field(default=None, repr=False)

    @cached_property
    def message(self) -> Any:
        return sentencepiece_messages.ModelProto.FromString(self.proto)

    @cached_property
    def tokens(self) -> Vocabulary:
        return (*[piece.piece for piece in self.message.pieces], *(self.other_tokens or ()))


@dataclass(frozen=True)
class Bytes:
    """Each byte is its own id."""

    @cached_property
    def tokens(self) -> Vocabulary:
        return (*map(chr, range(0x80)), *BYTE_TOKENS[0x80:])


@dataclass(frozen=True)
class Codepoints:
    """Each code point is its own id."""

    @cached_property
    def tokens(self) -> Vocabulary:
        return tuple([None if 0xD800 <= code < 0xE000 else chr(code) for code in range(0x110000)])


Model = WordPiece | WordLevel | BytePair | Unigram | SentencePiece | Bytes | Codepoints

# Decoders. Each rewrites a row's list of tokens; what is left at the end is joined.


@dataclass(frozen=True)
class DecodeByteLevel:
    pass


@dataclass(frozen=True)
class DecodeWordPiece:
    prefix: str = "##"
    cleanup: bool = True


@dataclass(frozen=True)
class DecodeMetaspace:
    replacement: str = SPACE_MARK
    strip_first: bool = True


@dataclass(frozen=True)
class DecodeSuffix:
    suffix: str = "</w>"


@dataclass(frozen=True)
class DecodeByteFallback:
    pass


@dataclass(frozen=True)
class DecodeFuse:
    pass


@dataclass(frozen=True)
class DecodeStrip:
    content: str
    start: int
    stop: int


@dataclass(frozen=True)
class DecodeReplace:
    pattern: Pattern
    content: str


@dataclass(frozen=True)
class DecodeCTC:
    """Merges repeated ids and drops blanks, so it comes first. `cleanup` also makes the spaces."""

    blank: str = "<pad>"
    delimiter: str = "|"
    cleanup: bool = True


@dataclass(frozen=True)
class DecodeSentencePiece:
    """Decodes as the Spec's `SentencePiece` model does, but prints special tokens by name."""


Decoder = (
    DecodeByteLevel
    | DecodeWordPiece
    | DecodeMetaspace
    | DecodeSuffix
    | DecodeByteFallback
    | DecodeFuse
    | DecodeStrip
    | DecodeReplace
    | DecodeCTC
    | DecodeSentencePiece
)


@dataclass(frozen=True)
class AddedToken:
    """A token that is found in the text before the model runs, and is never split.

    Args:
        content: The token's text.
        lstrip: Absorb the whitespace before it.
        rstrip: Absorb the whitespace after it.
        single_word: Match only where no letter, digit or underscore touches it.
        normalized: Match in the normalised text, so that a lowercasing tokenizer ignores case.
        special: `skip_special_tokens` and `special_tokens_in_strings` apply to it.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> bert.with_tokens([kt.AddedToken("<x>", normalized=True)])("<X>").numpy().tolist()
        [30522]
    """

    content: str
    lstrip: bool = field(default=False, kw_only=True)
    rstrip: bool = field(default=False, kw_only=True)
    single_word: bool = field(default=False, kw_only=True)
    normalized: bool = field(default=False, kw_only=True)
    special: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        for flag in ("lstrip", "rstrip", "single_word", "normalized", "special"):
            object.__setattr__(self, flag, bool(getattr(self, flag)))


@dataclass(frozen=True)
class Added:
    """An added token with its final id.

    One that is not `in_text` is special but never matched, like sentencepiece's control symbols.
    """

    id: int
    token: AddedToken
    in_text: bool = True


@dataclass(frozen=True)
class IdMap:
    """Turns the model's ids into final ids.

    First `expansions` replaces a model id with several model ids. Then an id in `moves` takes the
    final id beside it, and every other id is raised by `shift`.
    """

    shift: int = 0
    moves: tuple[tuple[int, int], ...] = ()
    expansions: tuple[tuple[int, tuple[int, ...]], ...] = field(default=(), repr=False)

    def final_ids(self, count: int) -> list[int]:
        """The final id of each of the model's `count` ids."""
        ids = list(range(self.shift, count + self.shift))
        for source, target in self.moves:
            ids[source] = target
        return ids


@dataclass(frozen=True)
class Target:
    """What differs on the side of a translation's target, which is also the side that decodes."""

    model: Model
    id_map: IdMap = IdMap()


@dataclass(frozen=True)
class Slot:
    """A place in a template: the first text ("A"), the second ("B"), or a token's final id."""

    content: Literal["A", "B"] | int
    segment: int = 0


@dataclass(frozen=True)
class Roles:
    """The tokens that play each part, by their text."""

    start: str | None = None
    end: str | None = None
    pad: str | None = None
    mask: str | None = None
    unknown: str | None = None
    cls: str | None = None
    sep: str | None = None


@dataclass(frozen=True)
class Spec:
    model: Model
    normalizers: tuple[Normalizer, ...] = ()
    splitters: tuple[Splitter, ...] = ()
    added: tuple[Added, ...] = ()
    id_map: IdMap = IdMap()
    decoders: tuple[Decoder, ...] | None = None  # None joins the tokens with spaces
    roles: Roles = Roles()
    template: tuple[Slot, ...] = (Slot("A"),)
    pair_template: tuple[Slot, ...] = (Slot("A"), Slot("B"))
    padding_side: Literal["left", "right"] = "right"
    # Leave the spaces at either end of a byte-level token out of its span, as RoBERTa does.
    trim_offsets: bool = False
    # Final ids that a direct call puts around each text (`add_bos`, `add_eos`, a word tokenizer's
    # `end_token`). A preprocessor ignores them.
    leading_ids: tuple[int, ...] = ()
    trailing_ids: tuple[int, ...] = ()
    # Jinja sources by name. A model that has only one calls it "default".
    chat_templates: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # The variables that transformers gives a chat template, as in ("bos_token", "<s>"). None is
    # for files that do not say, and then the roles serve.
    chat_tokens: tuple[tuple[str, str], ...] | None = None
    truncation_side: Literal["left", "right"] = "right"
    # The templates number their segments, but the model has no input for them.
    segments_on_request: bool = False
    max_length: int | None = None  # the model's longest input
    decoder_start_id: int | None = None  # what a seq2seq model's decoder is given first
    stop_ids: tuple[int, ...] = ()  # at which generation stops, as the model's files list them
    chat_control_tokens: tuple[str, ...] = ()  # added tokens that a message may not type
    target: Target | None = None
    target_language: str | None = None  # the token for a translation's language
    # The keys of a `tokenizer_config.json` that an export writes back, each with its value as JSON.
    other_settings: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    sampling: float | None = None  # in training: BPE's dropout, or Unigram's alpha

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Every token, at its final id."""
        final_ids = self.id_map.final_ids(len(self.model.tokens))
        size = max([*final_ids, *(added.id for added in self.added)], default=-1) + 1
        tokens: list[str | None] = [None] * size
        for final_id, token in zip(final_ids, self.model.tokens, strict=True):
            tokens[final_id] = token
        for added in reversed(self.added):  # of two names for one id, the first is its token
            tokens[added.id] = added.token.content
        return tuple(tokens)

    @cached_property
    def token_ids(self) -> dict[str, int]:
        """Each token's final id."""
        ids = {token: index for index, token in enumerate(self.vocabulary) if token is not None}
        return ids | {added.token.content: added.id for added in self.added}

    @cached_property
    def target_side(self) -> "Spec":
        if self.target is None:
            return self
        return replace(self, model=self.target.model, id_map=self.target.id_map, target=None)

    @property
    def takes_segments(self) -> bool:
        """Whether the model has an input for segment ids."""
        slots = self.template + self.pair_template
        return not self.segments_on_request and any(slot.segment for slot in slots)

    @property
    def special_ids(self) -> tuple[int, ...]:
        return tuple(sorted({added.id for added in self.added if added.token.special}))
