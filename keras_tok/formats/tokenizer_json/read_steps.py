"""The normalizers, pre-tokenizers and decoders of a `tokenizer.json`, a table for each."""

import base64
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.fields import Field
from keras_tok.patterns.classes import check_pattern
from keras_tok.spec.known_patterns import GPT2_PATTERN, WORDS_PATTERN
from keras_tok.spec.recipes import BERT_SPLITTERS
from keras_tok.storage.files import errors_in

Table = Mapping[str, Callable[[Field], list[Any]]]

# Each step adds ops to the graph. Published files have fewer than 20.
MAX_STEPS = 256

BEHAVIORS: dict[str, s.Behavior] = {
    "Removed": "removed",
    "Isolated": "isolated",
    "Contiguous": "contiguous",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
}
_SYNTAXES = ("oniguruma", "fancy_regex")
SCHEMES = ("always", "first", "never")


@dataclass(frozen=True)
class Plain:
    """A step that is only its options. One entry says how it is both read and written."""

    step: Any
    keys: str = ""  # for each field of that class, in order

    def __call__(self, node: Field) -> list[Any]:
        values = (
            _pattern(node) if key == "pattern" else node[key].of(field.type)
            for key, field in self.members()
        )
        return [self.step(*values)]

    def members(self) -> Iterable[tuple[str, Any]]:
        return zip(self.keys.split(), fields(self.step), strict=False)


def read_steps(node: Field, noun: str, table: Table | None = None) -> tuple[Any, ...]:
    """The steps of a component, with every `Sequence` in it flattened."""
    if node.is_null:
        return ()
    if (kind := node["type"].of(str)) != "Sequence":
        return tuple(reader_of(node, noun, kind, table or TABLES[noun])(node))
    steps: tuple[Any, ...] = ()
    for member in node[noun.removeprefix("post-").replace("-", "") + "s"].items():
        if len(steps := steps + read_steps(member, noun, table)) > MAX_STEPS:
            raise node.unsupported("The Sequence", f"It has over {MAX_STEPS} steps.")
    return steps


def reader_of(node: Field, noun: str, kind: str, table: Mapping[str, Any]) -> Any:
    if kind not in table:
        known = f"These can be reproduced exactly: {', '.join(table)}."
        raise node.unsupported(f"The {noun} {kind!r}", known)
    return table[kind]


def _pattern(step: Field) -> s.Pattern:
    node = step["pattern"]
    regex = node["Regex"]
    if regex.is_null:
        pattern = s.Pattern(node["String"].of(str))
    elif isinstance(regex.value, dict):
        pattern = s.Pattern(regex["pattern"].of(str), regex["syntax"].choice(_SYNTAXES))
    else:
        pattern = s.Pattern(regex.of(str), "oniguruma")
    with errors_in(f"the {step['type'].value} at {step.path}"):
        check_pattern(pattern)
    return pattern


def _bert_normalizer(node: Field) -> list[s.Normalizer]:
    clean, on_cjk, lower = (
        node[k].of(bool) for k in ("clean_text", "handle_chinese_chars", "lowercase")
    )
    return [s.BertNormalize(clean, on_cjk, node["strip_accents"].of(bool, lower), lower)]


def _precompiled(node: Field) -> list[s.Normalizer]:
    try:
        charsmap = base64.b64decode(node["precompiled_charsmap"].of(str, ""), validate=True)
    except ValueError:
        raise node["precompiled_charsmap"].damaged("base64") from None
    return [s.Precompiled(charsmap)] if charsmap else []


def _prepend_scheme(node: Field) -> Any:
    # Older files have only `add_prefix_space`.
    if not node["add_prefix_space"].of(bool, True):
        return "never"
    return node["prepend_scheme"].choice(SCHEMES, "always")


def _byte_level(node: Field) -> list[s.Splitter]:
    prefix: list[s.Splitter] = [s.PrefixSpace()] if node["add_prefix_space"].of(bool) else []
    split: list[s.Splitter] = [s.Split(GPT2_PATTERN)] if node["use_regex"].of(bool, True) else []
    return [*prefix, *split, s.ByteLevel()]


_NORMALIZERS: Table = {
    "BertNormalizer": _bert_normalizer,
    **dict.fromkeys(
        ("NFC", "NFD", "NFKC", "NFKD"), lambda n: [s.UnicodeNormalize(n["type"].value)]
    ),
    "Lowercase": Plain(s.Lowercase),
    "Strip": Plain(s.Strip, "strip_left strip_right"),
    "StripAccents": Plain(s.StripAccents),
    "Replace": Plain(s.Replace, "pattern content"),
    "Prepend": Plain(s.Prepend, "prepend"),
    "Precompiled": _precompiled,
    "Nmt": Plain(s.Nmt),
}

_SPLITTERS: Table = {
    "BertPreTokenizer": lambda _: [*BERT_SPLITTERS],
    "ByteLevel": _byte_level,
    "Metaspace": lambda node: [
        s.Metaspace(
            node["replacement"].character(), _prepend_scheme(node), node["split"].of(bool, True)
        )
    ],
    "Whitespace": lambda _: [s.Split(WORDS_PATTERN, "removed", invert=True)],
    "WhitespaceSplit": lambda _: [s.SplitCharacters("whitespace", "removed")],
    "Punctuation": lambda node: [
        s.SplitCharacters("punctuation", node["behavior"].choice(BEHAVIORS, "Isolated"))
    ],
    "Digits": lambda node: [
        s.SplitCharacters(
            "digits", "isolated" if node["individual_digits"].of(bool, False) else "contiguous"
        )
    ],
    "CharDelimiterSplit": lambda node: [
        s.Split(s.Pattern(node["delimiter"].character()), "removed")
    ],
    "Split": lambda node: [
        s.Split(
            _pattern(node),
            node["behavior"].choice(BEHAVIORS, "Isolated"),
            node["invert"].of(bool, False),
        )
    ],
}

_DECODERS: Table = {
    "ByteLevel": lambda _: [s.DecodeByteLevel()],
    "WordPiece": Plain(s.DecodeWordPiece, "prefix cleanup"),
    "Metaspace": lambda node: [
        s.DecodeMetaspace(node["replacement"].character(), _prepend_scheme(node) != "never")
    ],
    "BPEDecoder": Plain(s.DecodeSuffix, "suffix"),
    "ByteFallback": Plain(s.DecodeByteFallback),
    "CTC": Plain(s.DecodeCTC, "pad_token word_delimiter_token cleanup"),
    "Fuse": Plain(s.DecodeFuse),
    "Strip": lambda node: [
        s.DecodeStrip(node["content"].character(), node["start"].count(), node["stop"].count())
    ],
    "Replace": Plain(s.DecodeReplace, "pattern content"),
}
TABLES = {"normalizer": _NORMALIZERS, "pre-tokenizer": _SPLITTERS, "decoder": _DECODERS}
