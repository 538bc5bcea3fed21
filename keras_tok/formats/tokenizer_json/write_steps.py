"""The normalizers, splitters and decoders of a Spec as JSON, and where that JSON differs."""

import base64
import re
from typing import Any, assert_never

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.tokenizer_json.read_steps import BEHAVIORS
from keras_tok.spec.known_patterns import GPT2_PATTERN, NAMED_PATTERNS, WORDS_PATTERN
from keras_tok.spec.recipes import BERT_SPLITTERS
from keras_tok.unicode import tables

Json = dict[str, Any]

_BEHAVIOR_NAMES = {behavior: name for name, behavior in BEHAVIORS.items()}
_CLASSES = {
    "whitespace": r"\s",
    "python_whitespace": r"[\s\x1c-\x1f]",
    "any_punctuation": r"[\p{P}$+<=>^`|~]",
    "digits": r"\p{N}",
    "digits_18": r"\p{N}",
}
# What Oniguruma, which runs the file's patterns, reads otherwise than fancy-regex does.
_DIALECT = re.compile(r"(?<![\[\\])\^|(?<!\\)\$|\}\+(?<=\d\}\+)|\\[wWbBhH]|\(\?[a-z]*[msx]|\[\[:")


def normalizer_json(steps: tuple[s.Normalizer, ...]) -> Json | None:
    return _sequence("normalizers", [part for step in steps for part in _normalizer(step)])


def pre_tokenizer_json(steps: tuple[s.Splitter, ...]) -> Json | None:
    parts = []
    while steps:
        part, used = _pre_tokenizer(steps)
        parts.append(part)
        steps = steps[used:]
    return _sequence("pretokenizers", parts)


def decoder_json(steps: tuple[s.Decoder, ...] | None) -> Json | None:
    parts = list(map(_decoder, steps or (s.DecodeFuse(),)))
    return None if steps is None else _sequence("decoders", parts)


def step_differences(spec: s.Spec) -> list[str]:
    differences = []
    steps: list[s.Normalizer | s.Splitter] = [*spec.normalizers, *spec.splitters]
    for step in steps:
        match step:
            case s.Precompiled():
                differences.append(
                    "`tokenizers` misapplies SentencePiece's character map to combining sequences: "
                    "stacked marks, half-width kana with a voicing mark, and decomposed Hangul."
                )
            case s.CaseFold():
                differences.append(
                    "`tokenizers` lowercases where this tokenizer folds case: ß, ς and invisible "
                    "characters stay, and what NFKC writes, as `...` for `…`, can split a word."
                )
            case s.PythonFold(strip_accents=strip, lowercase=lower):
                if strip:
                    differences.append(
                        "`tokenizers` decomposes by Unicode 9, and this tokenizer by Unicode 14: "
                        "compatibility characters added in between, such as ㋿, stay whole."
                    )
                if lower:
                    differences.append(
                        "`tokenizers` lowercases a Σ that ends a word to σ, not ς, and also "
                        "lowercases capitals that are newer than Unicode 14."
                    )
            case (
                s.UnicodeNormalize(unicode_version=17)
                | s.BertNormalize(unicode_version=17, strip_accents=True)
            ):
                differences.append(
                    "`tokenizers` 0.x normalises by Unicode 9, and this tokenizer by Unicode 17: "
                    "characters added in between are left alone."
                )
            case (
                s.Lowercase(18)
                | s.SplitCharacters("digits_18")
                | s.BertNormalize(unicode_version=17, lowercase=True)
            ):
                differences.append(
                    "`tokenizers` 0.x does not know the capitals and digits that Unicode 18 added."
                )
            case s.Split(pattern=pattern) | s.Replace(pattern=pattern) if _is_dialect(pattern):
                differences.append(
                    f"`tokenizers` runs the pattern {pattern.text!r} with Oniguruma, where "
                    r"anchors, \w, flags or {m,n}+ mean something else."
                )
    return list(dict.fromkeys(differences))


def _is_dialect(pattern: s.Pattern) -> bool:
    known = pattern == WORDS_PATTERN or pattern.text in NAMED_PATTERNS.values()
    return pattern.syntax == "fancy_regex" and not known and bool(_DIALECT.search(pattern.text))


def _sequence(key: str, parts: list[Json]) -> Json | None:
    return {"type": "Sequence", key: parts} if len(parts) > 1 else next(iter(parts), None)


def _pattern(pattern: s.Pattern) -> Json:
    return {"String" if pattern.syntax == "literal" else "Regex": pattern.text}


def _replace(regex: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {"Regex": regex}, "content": content}


def _normalizer(step: s.Normalizer) -> list[Json]:
    match step:
        case s.BertNormalize():
            return [
                {
                    "type": "BertNormalizer",
                    "clean_text": step.clean_text,
                    "handle_chinese_chars": step.split_on_cjk,
                    "strip_accents": step.strip_accents,
                    "lowercase": step.lowercase,
                }
            ]
        case s.UnicodeNormalize():
            return [{"type": step.form}]
        case s.Strip():
            return [{"type": "Strip", "strip_left": step.left, "strip_right": step.right}]
        case s.Replace():
            return [{"type": "Replace", "pattern": _pattern(step.pattern), "content": step.content}]
        case s.Prepend():
            return [{"type": "Prepend", "prepend": step.prefix}]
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
        case s.Lowercase() | s.StripAccents() | s.Nmt():
            return [{"type": type(step).__name__}]
        case _:
            assert_never(step)


def _combining_class() -> str:
    known = tables.named_set("normalized_by_14")
    codes = [code for code in sorted(tables.named_map("combining_class")) if known[code]]
    return "[" + "".join(map(chr, codes)) + "]"


def _pre_tokenizer(steps: tuple[s.Splitter, ...]) -> tuple[Json, int]:
    """The JSON for the first steps, and how many of them it stands for."""
    spaced = steps[0] == s.PrefixSpace()
    for run in ((s.ByteLevel(),), (s.Split(GPT2_PATTERN), s.ByteLevel())):
        if steps[spaced : spaced + len(run)] == run:
            byte_level = {
                "add_prefix_space": spaced,
                "trim_offsets": True,
                "use_regex": len(run) > 1,
            }
            return {"type": "ByteLevel", **byte_level}, spaced + len(run)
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
        case s.FoldWords():
            raise UnsupportedTokenizerError("No pre-tokenizer of `tokenizers` folds case.")
        case s.ByteLevel():
            return _pre_tokenizer((step,))[0]
        case _:
            assert_never(step)


def _decoder(step: s.Decoder) -> Json:
    match step:
        case s.DecodeByteLevel():
            return {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
        case s.DecodeWordPiece(prefix, cleanup):
            return {"type": "WordPiece", "prefix": prefix, "cleanup": cleanup}
        case s.DecodeMetaspace(replacement, strip_first):
            scheme = "always" if strip_first else "never"
            return {"type": "Metaspace", "replacement": replacement, "prepend_scheme": scheme}
        case s.DecodeSuffix(suffix):
            return {"type": "BPEDecoder", "suffix": suffix}
        case s.DecodeStrip(content, start, stop):
            return {"type": "Strip", "content": content, "start": start, "stop": stop}
        case s.DecodeReplace(pattern, content):
            return {"type": "Replace", "pattern": _pattern(pattern), "content": content}
        case s.DecodeCTC(blank, delimiter, cleanup):
            tokens = {"pad_token": blank, "word_delimiter_token": delimiter}
            return {"type": "CTC", **tokens, "cleanup": cleanup}
        case s.DecodeByteFallback() | s.DecodeFuse():
            return {"type": type(step).__name__.removeprefix("Decode")}
        case s.DecodeSentencePiece():
            raise UnsupportedTokenizerError("A SentencePiece decoder needs a SentencePiece model.")
        case _:
            assert_never(step)
