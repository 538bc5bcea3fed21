"""The escapes of strings: JSON's, both ways, and those of Python's `repr`."""

import json
from collections.abc import Callable
from functools import cache

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.tensors.light_ops import gather, vector
from keras_tok.graph.tensors.texts import Spans, Texts, joined, matches, spliced
from keras_tok.graph.tensors.utf8 import decoded, encoded
from keras_tok.patterns import re2
from keras_tok.unicode.tables import CODE_POINTS

_HEX = "[0-9a-fA-F]"
_PAIR = rf"\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_SINGLE = rf"\\u(?:[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}})"
_ESCAPE = rf'\\["\\/bfnrt]|{_PAIR}|{_SINGLE}'
# All of a valid string but its closing quote.
VALID_START = rf'"(?:[^"\\\x00-\x1f]|{_ESCAPE})*'
# How `json.dumps(ensure_ascii=False)` writes each ASCII character.
ASCII_SPELLINGS = [json.dumps(chr(code), ensure_ascii=False)[1:-1] for code in range(128)]

_SHORT_ESCAPES = {ord(letter): ord(json.loads(f'"\\{letter}"')) for letter in '"\\/bfnrt'}


@traced_once
def _spliced(strings: tf.Tensor, spans: Spans, replacements: tf.Tensor) -> tf.Tensor:
    return spliced(Texts(strings), spans, replacements, None).strings


def rewritten(
    strings: tf.Tensor, expression: str, spell: Callable[[tf.Tensor], list[tf.Tensor]]
) -> list[tf.Tensor]:
    """The strings with each match respelled, once for each list of spellings that `spell` gives.

    For ["a-b-"] and "-", `spell` gets ["-"]. If it gives [["+"], [""]], this gives "a+b+" and "ab".
    """
    spans = matches(strings, expression)
    distinct, places = tf.unique(spans.of(joined(strings)))
    return [_spliced(strings, spans, gather(new, places)) for new in spell(distinct)]


def unquoted(spellings: tf.Tensor) -> tf.Tensor:
    """['"a"'] gives ["a"]."""
    sizes = tf.strings.length(spellings)
    return vector(tf.strings.substr(spellings, tf.ones_like(sizes), sizes - 2))


@traced_once
def unescaped(spellings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    r"""Each valid string's text, and its usual spelling: `"\u0061\u000a"` gives `"a\n"` as that."""

    def spell(escapes: tf.Tensor) -> list[tf.Tensor]:
        codes = _code_points(escapes)
        characters = encoded(codes)
        usual = tf.where(codes < 128, gather(ASCII_SPELLINGS, codes % 128), characters)
        return [characters, usual]

    texts, usual = rewritten(spellings, _ESCAPE, spell)
    return unquoted(texts), usual


def _code_points(escapes: tf.Tensor) -> tf.Tensor:
    r"""[`\n`, `\u00e9`, `\ud83d\ude42`] give [10, 0xE9, 0x1F642]."""
    values = tf.cast(tf.io.decode_raw(escapes, tf.uint8, fixed_length=12), tf.int32)
    digits = values % 16 + 9 * (values // 64)
    first, second = (
        tf.reduce_sum(digits[:, start : start + 4] * [4096, 256, 16, 1], 1) for start in (2, 8)
    )
    codes = tf.where(second > 0, 0x10000 + (first - 0xD800) * 1024 + second - 0xDC00, first)
    short = gather([_SHORT_ESCAPES.get(byte, 0) for byte in range(128)], values[:, 1])
    return tf.where(short > 0, short, codes)


def _hexadecimal(prefix: str, numbers: tf.Tensor, size: int) -> tf.Tensor:
    """ "x", [10] and a size of 2 bytes give ["x000a"]."""
    values = numbers[:, None] // [256**place for place in reversed(range(size))] % 256
    return prefix + tf.strings.reduce_join(gather([f"{b:02x}" for b in range(256)], values), 1)


@traced_once
def in_ascii(spellings: tf.Tensor) -> tf.Tensor:
    r"""As `ensure_ascii` leaves a JSON text: `"é"` gives `"\u00e9"`."""

    def spell(characters: tf.Tensor) -> list[tf.Tensor]:
        codes = decoded(characters)[1]
        high, low = 0xD800 + (codes - 0x10000) // 1024, 0xDC00 + codes % 1024
        first = _hexadecimal("\\u", tf.where(codes < 0x10000, codes, high), 2)
        return [tf.where(codes < 0x10000, first, first + _hexadecimal("\\u", low, 2))]

    return rewritten(spellings, r"[^\x00-\x7e]", spell)[0]


def python_spellings(texts: tf.Tensor) -> tf.Tensor:
    """`repr` of each: `a` gives `'a'`, and `it's` gives `"it's"`."""

    def spell(characters: tf.Tensor) -> list[tf.Tensor]:
        codes = decoded(characters)[1]
        wide = tf.where(codes < 0x10000, *(_hexadecimal(p, codes, n) for p, n in _WIDE_ESCAPES))
        narrow = gather([repr(chr(code))[1:-1] for code in range(256)], codes % 256)
        return [tf.where(codes < 256, narrow, wide)]

    (inner,) = rewritten(texts, rf"\\|{_unprintable()}", spell)
    in_double = tf.strings.regex_full_match(texts, '[^"]*\'[^"]*')
    return tf.where(
        in_double, '"' + inner + '"', "'" + tf.strings.regex_replace(inner, "'", r"\\'") + "'"
    )


_WIDE_ESCAPES = (("\\u", 2), ("\\U", 4))


@cache
def _unprintable() -> str:
    """By the installed Python, which is what a template would run on."""
    return re2.character_class(np.array([not chr(c).isprintable() for c in range(CODE_POINTS)]))
