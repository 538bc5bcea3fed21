"""The normalizers, pre-tokenizers and decoders of a `tokenizer.json`, a table for each."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.fields import Field
from keras_tok.patterns.classes import check_pattern
from keras_tok.spec.known_patterns import GPT2_PATTERN, WORDS_PATTERN
from keras_tok.spec.recipes import BERT_SPLITTERS
from keras_tok.storage.files import errors_in
from keras_tok.unicode.charsmap import read_charsmap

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
SCHEMES: dict[str, Any] = {name: name for name in ("always", "first", "never")}
_SYNTAXES: dict[str, Any] = {name: name for name in ("oniguruma", "fancy_regex")}


def read_normalizers(node: Field, version: int) -> tuple[s.Normalizer, ...]:
    steps = read_sequence(node, "normalizer", "normalizers", _NORMALIZERS)
    return tuple(map(_with_newer_unicode, steps) if version == 2 else steps)


def _with_newer_unicode(step: s.Normalizer) -> s.Normalizer:
    if isinstance(step, s.BertNormalize | s.UnicodeNormalize):
        return replace(step, unicode_version=17)
    return s.Lowercase(18) if isinstance(step, s.Lowercase) else step


def read_splitters(node: Field) -> tuple[s.Splitter, ...]:
    return tuple(read_sequence(node, "pre-tokenizer", "pretokenizers", _SPLITTERS))


def read_decoders(node: Field) -> tuple[s.Decoder, ...] | None:
    return None if node.is_null else tuple(read_sequence(node, "decoder", "decoders", _DECODERS))


def read_sequence(node: Field, noun: str, members: str, table: Table) -> list[Any]:
    """The steps of a component, with every `Sequence` in it flattened."""
    if node.is_null:
        return []
    kind = node["type"].of(str)
    if kind == "Sequence":
        steps = []
        for member in node[members].items():
            steps += read_sequence(member, noun, members, table)
            if len(steps) > MAX_STEPS:
                raise node.unsupported("The Sequence", f"It has over {MAX_STEPS} steps.")
        return steps
    return reader_of(node, noun, kind, table)(node)


def reader_of(node: Field, noun: str, kind: str, table: Mapping[str, Any]) -> Any:
    if kind not in table:
        known = f"These can be reproduced exactly: {', '.join(table)}."
        raise node.unsupported(f"The {noun} {kind!r}", known)
    return table[kind]


def _pattern(step: Field, *, for_replace: bool) -> s.Pattern:
    node = step["pattern"]
    regex = node["Regex"]
    if regex.is_null:
        pattern = s.Pattern(node["String"].of(str))
    elif isinstance(regex.value, dict):
        pattern = s.Pattern(regex["pattern"].of(str), regex["syntax"].choice(_SYNTAXES))
    else:
        pattern = s.Pattern(regex.of(str), "oniguruma")
    with errors_in(f"the {step['type'].value} at {step.path}"):
        check_pattern(pattern, for_replace=for_replace)
    return pattern


def _bert_normalizer(node: Field) -> list[s.Normalizer]:
    lowercase = node["lowercase"].of(bool)
    return [
        s.BertNormalize(
            clean_text=node["clean_text"].of(bool),
            split_on_cjk=node["handle_chinese_chars"].of(bool),
            strip_accents=node["strip_accents"].of(bool, lowercase),
            lowercase=lowercase,
        )
    ]


def _precompiled(node: Field) -> list[s.Normalizer]:
    encoded = node["precompiled_charsmap"]
    try:
        charsmap = base64.b64decode(encoded.of(str, ""), validate=True)
    except ValueError:
        raise encoded.damaged("base64") from None
    with errors_in(node.path):
        read_charsmap(charsmap)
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
    "Lowercase": lambda _: [s.Lowercase()],
    "Strip": lambda node: [s.Strip(node["strip_left"].of(bool), node["strip_right"].of(bool))],
    "StripAccents": lambda _: [s.StripAccents()],
    "Replace": lambda node: [s.Replace(_pattern(node, for_replace=True), node["content"].of(str))],
    "Prepend": lambda node: [s.Prepend(node["prepend"].of(str))],
    "Precompiled": _precompiled,
    "Nmt": lambda _: [s.Nmt()],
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
            _pattern(node, for_replace=False),
            node["behavior"].choice(BEHAVIORS, "Isolated"),
            node["invert"].of(bool, False),
        )
    ],
}

_DECODERS: Table = {
    "ByteLevel": lambda _: [s.DecodeByteLevel()],
    "WordPiece": lambda node: [s.DecodeWordPiece(node["prefix"].of(str), node["cleanup"].of(bool))],
    "Metaspace": lambda node: [
        s.DecodeMetaspace(node["replacement"].character(), _prepend_scheme(node) != "never")
    ],
    "BPEDecoder": lambda node: [s.DecodeSuffix(node["suffix"].of(str))],
    "ByteFallback": lambda _: [s.DecodeByteFallback()],
    "CTC": lambda node: [
        s.DecodeCTC(
            node["pad_token"].of(str),
            node["word_delimiter_token"].of(str),
            node["cleanup"].of(bool),
        )
    ],
    "Fuse": lambda _: [s.DecodeFuse()],
    "Strip": lambda node: [
        s.DecodeStrip(node["content"].character(), node["start"].count(), node["stop"].count())
    ],
    "Replace": lambda node: [
        s.DecodeReplace(_pattern(node, for_replace=True), node["content"].of(str))
    ],
}
