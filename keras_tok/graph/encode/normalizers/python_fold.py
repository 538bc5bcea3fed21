"""What ALBERT and XLNet did in Python before SentencePiece saw a text."""

import tensorflow as tf

from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.tensors.texts import Step, Texts, where_found
from keras_tok.patterns.re2 import character_class
from keras_tok.spec import PythonFold
from keras_tok.unicode.normal_forms import combining_classes, decompositions
from keras_tok.unicode.tables import named_map, named_set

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
