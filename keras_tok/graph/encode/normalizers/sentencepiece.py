"""The normalizer inside a SentencePiece proto, and what ALBERT and XLNet did in Python first."""

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.normalizers.charsmap import ApplyCharsmap
from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.tensors.texts import Step, Texts, affixed, non_empty, substituted, where_found
from keras_tok.patterns.re2 import character_class
from keras_tok.spec import SPACE_MARK, PythonFold
from keras_tok.spec import sentencepiece_messages as pb
from keras_tok.unicode.charsmap import read_charsmap
from keras_tok.unicode.normal_forms import combining_classes, decompositions
from keras_tok.unicode.tables import named_map, named_set, set_of


class SentencePieceNormalizer:
    """Applies the character map and the whitespace rules.

    Where the proto writes a space as "▁", this writes both as a space.
    """

    def __init__(self, message: pb.ModelProto, user_defined: list[str]) -> None:
        spec = message.normalizer_spec
        rules = read_charsmap(spec.precompiled_charsmap)
        self.collapse = spec.remove_extra_whitespaces
        self.add_prefix = (
            spec.add_dummy_prefix and not message.trainer_spec.treat_whitespace_as_suffix
        )
        self.add_suffix = spec.add_dummy_prefix and not self.add_prefix
        self.charsmap = (
            ApplyCharsmap(spec.precompiled_charsmap, user_defined) if rules.replacements else None
        )
        spaces = [chr(code) for code, text in ({0x20: " "} | rules.singles).items() if text == " "]
        self.blank = character_class(set_of("".join(spaces))) + "*"
        kept_whole = [*user_defined, *rules.replacements]
        self.has_marks = spec.escape_whitespaces and (
            ord(SPACE_MARK) not in rules.singles or any(SPACE_MARK in text for text in kept_whole)
        )
        if self.collapse and (runs := [text for text in kept_whole if "  " in text]):
            raise UnsupportedTokenizerError(
                f"The SentencePiece model removes extra whitespace, but not that in {runs[0]!r}."
            )

    def __call__(self, texts: Texts) -> Texts:
        present = non_empty(texts.strings)
        if self.collapse and self.add_suffix:
            present = ~tf.strings.regex_full_match(texts.strings, self.blank)
        if self.charsmap:
            texts = self.charsmap(texts)
        if self.add_prefix:
            texts = affixed(texts, " ", present)
        if self.collapse:
            texts = substituted(texts, "  +", " ")
        if self.collapse and not self.add_prefix:
            texts = substituted(texts, "^ ", "")
        if self.has_marks:
            texts = substituted(texts, SPACE_MARK, " ")
        if self.collapse:
            texts = substituted(texts, " +$", "")
            present |= non_empty(texts.strings)
        return affixed(texts, " ", present, at_end=True) if self.add_suffix else texts


_UNICODE_VERSION = 14


def fold_steps(step: PythonFold) -> list[Step]:
    steps: list[Step] = []
    if step.strip_accents:
        steps.append(CharacterMap(decompositions(_UNICODE_VERSION, compatibility=True)))
        steps.append(CharacterMap(dict.fromkeys(combining_classes(_UNICODE_VERSION), "")))
    if step.lowercase:
        lowercase = named_map("python_lowercase")
        del lowercase[ord("Σ")]
        steps += [CharacterMap(lowercase), lambda texts: where_found(texts, "Σ", _lower_sigmas)]
    return steps


def _lower_sigmas(texts: Texts) -> Texts:
    """`str.lower` writes "ς" after a cased letter, unless another follows.

    Each sigma takes two bytes, so the alignments stay as they are.
    """
    cased = character_class(named_set("python_cased"))
    ignorable = character_class(named_set("python_case_ignorable")) + "*"
    strings = texts.strings
    for _ in range(2):  # a match takes the next letter with it, and that may be a sigma
        strings = tf.strings.regex_replace(strings, f"Σ({ignorable}{cased})", r"σ\1")
    strings = tf.strings.regex_replace(strings, f"({cased}{ignorable})Σ", r"\1ς")
    return texts._replace(strings=tf.strings.regex_replace(strings, "Σ", "σ"))
