"""The normalizers, splitters and decoders of a Spec as JSON, and where that JSON differs."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.tokenizer_json.read_steps import BEHAVIORS, TABLES, Plain
from keras_tok.spec.known_patterns import GPT2_PATTERN, NAMED_PATTERNS, WORDS_PATTERN
from keras_tok.spec.recipes import BERT_SPLITTERS
from keras_tok.unicode import tables

Json = dict[str, Any]

_BEHAVIOR_NAMES = {behavior: name for name, behavior in BEHAVIORS.items()}
_PLAIN = {
    entry.step: (kind, entry)
    for table in TABLES.values()
    for kind, entry in table.items()
    if isinstance(entry, Plain)
}
_CLASSES = {
    "whitespace": r"\s",
    "python_whitespace": r"[\s\x1c-\x1f]",
    "any_punctuation": r"[\p{P}$+<=>^`|~]",
    "digits": r"\p{N}",
    "digits_18": r"\p{N}",
}
# What Oniguruma, which runs the file's patterns, reads otherwise than fancy-regex does.
_DIALECT = re.compile(r"(?<![\[\\])\^|(?<!\\)\$|\}\+(?<=\d\}\+)|\\[wWbBhH]|\(\?[a-z]*[msx]|\[\[:")


def steps_json(spec: s.Spec) -> Json:
    splitters, rest = [], spec.splitters
    while rest:
        part, used = _pre_tokenizer(rest)
        splitters.append(part)
        rest = rest[used:]
    decoders = () if spec.decoders is None else spec.decoders or (s.DecodeFuse(),)
    normalizers = [part for step in spec.normalizers for part in _normalizer(step)]
    return {
        "normalizer": _sequence("normalizers", normalizers),
        "pre_tokenizer": _sequence("pretokenizers", splitters),
        "decoder": _sequence("decoders", list(map(_decoder, decoders))),
    }


def step_differences(spec: s.Spec) -> list[str]:
    found = (text for step in (*spec.normalizers, *spec.splitters) for text in _differences(step))
    return list(dict.fromkeys(found))


def _differences(step: s.Normalizer | s.Splitter) -> Iterator[str]:
    match step:
        case s.Precompiled():
            yield (
                "`tokenizers` misapplies SentencePiece's character map to combining sequences: "
                "stacked marks, half-width kana with a voicing mark, and decomposed Hangul."
            )
        case s.CaseFold():
            yield (
                "`tokenizers` lowercases where this tokenizer folds case: ß, ς and invisible "
                "characters stay, and what NFKC writes, as `...` for `…`, can split a word."
            )
        case s.PythonFold(lowercase=True):
            yield "`tokenizers` lowercases a last Σ to σ, not ς, and capitals after Unicode 14."
        case (
            s.Lowercase(18)
            | s.SplitCharacters("digits_18")
            | s.BertNormalize(unicode_version=17, lowercase=True)
        ):
            yield "`tokenizers` 0.x does not know the capitals and digits that Unicode 18 added."
        case s.Split(pattern=pattern) | s.Replace(pattern=pattern) if _is_dialect(pattern):
            yield (
                f"`tokenizers` runs the pattern {pattern.text!r} with Oniguruma, where "
                r"anchors, \w, flags or {m,n}+ mean something else."
            )
    decomposes = isinstance(step, s.UnicodeNormalize) or getattr(step, "strip_accents", False)
    if decomposes and getattr(step, "unicode_version", 14) > 9:
        yield "`tokenizers` 0.x normalises by Unicode 9, so newer characters such as ㋿ stay whole."


def _is_dialect(pattern: s.Pattern) -> bool:
    known = pattern == WORDS_PATTERN or pattern.text in NAMED_PATTERNS.values()
    return pattern.syntax == "fancy_regex" and not known and bool(_DIALECT.search(pattern.text))


def _sequence(key: str, parts: list[Json]) -> Json | None:
    return {"type": "Sequence", key: parts} if len(parts) > 1 else next(iter(parts), None)


def _pattern(pattern: s.Pattern) -> Json:
    return {"String" if pattern.syntax == "literal" else "Regex": pattern.text}


def _plain(step: Any, kind: str, entry: Plain) -> Json:
    values = {key: getattr(step, field.name) for key, field in entry.members()}
    return {"type": kind} | {k: _pattern(v) if k == "pattern" else v for k, v in values.items()}


def _replace(regex: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {"Regex": regex}, "content": content}


def _normalizer(step: s.Normalizer) -> list[Json]:
    match step:
        case s.BertNormalize():
            keys = "clean_text handle_chinese_chars strip_accents lowercase"
            return [_plain(step, "BertNormalizer", Plain(s.BertNormalize, keys))]
        case s.UnicodeNormalize():
            return [{"type": step.form}]
        case s.Precompiled():
            charsmap = base64.b64encode(step.charsmap).decode()
            return [{"type": "Precompiled", "precompiled_charsmap": charsmap}]
        case s.CollapseWhitespace():
            return [_replace(_CLASSES["python_whitespace"] + "+", " "), *_normalizer(s.Strip())]
        case s.PythonFold():
            # `StripAccents` would drop every mark, such as the vowel signs of Indic scripts.
            stripping = [{"type": "NFKD"}, _replace(_combining_class(), "")]
            return stripping * step.strip_accents + [{"type": "Lowercase"}] * step.lowercase
        case s.CaseFold():
            return [{"type": "NFKC"}, {"type": "Lowercase"}]
    return [_plain(step, *_PLAIN[type(step)])]


def _combining_class() -> str:
    known = tables.named_set("normalized_by_14")
    codes = [code for code in sorted(tables.named_map("combining_class")) if known[code]]
    return "[" + "".join(map(chr, codes)) + "]"


def _pre_tokenizer(steps: tuple[s.Splitter, ...]) -> tuple[Json, int]:
    """The JSON for the first steps, and how many of them it stands for."""
    spaced = steps[0] == s.PrefixSpace()
    for run in ((s.ByteLevel(),), (s.Split(GPT2_PATTERN), s.ByteLevel())):
        if steps[spaced : spaced + len(run)] == run:
            rule = {"add_prefix_space": spaced, "trim_offsets": True, "use_regex": len(run) > 1}
            return {"type": "ByteLevel", **rule}, spaced + len(run)
    if steps[:2] == BERT_SPLITTERS:
        return {"type": "BertPreTokenizer"}, 2
    return _one_pre_tokenizer(steps[0]), 1


def _one_pre_tokenizer(step: s.Splitter) -> Json:
    match step:
        case s.SplitCharacters("whitespace", "removed"):
            return {"type": "WhitespaceSplit"}
        case s.SplitCharacters("punctuation", behavior):
            return {"type": "Punctuation", "behavior": _BEHAVIOR_NAMES[behavior]}
        case s.SplitCharacters("digits" | "digits_18", "isolated" | "contiguous" as behavior):
            return {"type": "Digits", "individual_digits": behavior == "isolated"}
        case s.SplitCharacters(kind, behavior):
            return _one_pre_tokenizer(s.Split(s.Pattern(_CLASSES[kind], "oniguruma"), behavior))
        case s.Split(pattern, "removed", True) if pattern == WORDS_PATTERN:
            return {"type": "Whitespace"}
        case s.Split(pattern, behavior, invert):
            rule = {"behavior": _BEHAVIOR_NAMES[behavior], "invert": invert}
            return {"type": "Split", "pattern": _pattern(pattern), **rule}
        case s.Metaspace(replacement, prepend, split):
            rule = {"prepend_scheme": prepend, "split": split}
            return {"type": "Metaspace", "replacement": replacement, **rule}
        case s.PrefixSpace():  # a Metaspace that writes a space for a space
            return _one_pre_tokenizer(s.Metaspace(" ", "always", split=False))
    raise UnsupportedTokenizerError(f"No pre-tokenizer of `tokenizers` does what {step} does.")


def _decoder(step: s.Decoder) -> Json:
    match step:
        case s.DecodeByteLevel():
            return {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
        case s.DecodeMetaspace(replacement, strip_first):
            scheme = "always" if strip_first else "never"
            return {"type": "Metaspace", "replacement": replacement, "prepend_scheme": scheme}
        case s.DecodeStrip(content, start, stop):
            return {"type": "Strip", "content": content, "start": start, "stop": stop}
    return _plain(step, *_PLAIN[type(step)])
