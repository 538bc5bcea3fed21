"""Values that a template writes in Python's syntax, or with quotes of its own, as JSON text."""

import tensorflow as tf

from keras_tok.graph.json.strings import rewritten, unquoted
from keras_tok.graph.json.writing import quoted
from keras_tok.graph.reply.format import JSON_STRING
from keras_tok.graph.tensors.utf8 import encoded
from keras_tok.patterns.re2 import escaped

_WORDS = {"None": "null", "True": "true", "False": "false"}
_WORD = "|".join(_WORDS)
# In this order, so that an escaped backslash begins no other escape.
_ESCAPES = ((r"\\\\", r"\\u005c"), (r"\\'", "'"), (r"\\x", r"\\u00"), (r'\\?"', r'\\"'))


def from_python(texts: tf.Tensor) -> tf.Tensor:
    """`['a', None]` gives `["a", null]`. JSON stays as it is, and so does `'a'` alone."""

    def spell(found: tf.Tensor) -> list[tf.Tensor]:
        inner = unquoted(found)
        for old, new in _ESCAPES:
            inner = tf.strings.regex_replace(inner, old, new)
        (inner,) = rewritten(inner, r"\\U00(?:0[0-9a-f]|10)[0-9a-f]{4}", _characters)
        return [_with_words(found, '"' + inner + '"')]

    (converted,) = rewritten(texts, rf"{JSON_STRING}|'(?:[^'\\]|\\.)*'|{_WORD}", spell)
    return tf.where(tf.strings.regex_full_match(texts, r"(?s)\s*'.*"), texts, converted)


def from_raw_strings(texts: tf.Tensor, quote: str) -> tf.Tensor:
    """With the quote `$`, `{a:$"$,b:None}` gives `{"a":"\\"","b":null}`."""
    mark = escaped(quote)

    def spell(found: tf.Tensor) -> list[tf.Tensor]:
        is_key = tf.strings.regex_full_match(found, "(?s).*:")
        strings = tf.strings.regex_replace(found, rf"^\s*{mark}|{mark}:?\z|:\z", "")
        return [_with_words(found, quoted(strings) + tf.where(is_key, ":", ""))]

    return rewritten(
        texts, rf"(?s)\s*{mark}.*?{mark}:?|[^\s,:{{}}\[\]][^,:{{}}\[\]]*:|{_WORD}", spell
    )[0]


def _with_words(found: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    for word, spelling in _WORDS.items():
        others = tf.where(found == word, spelling, others)
    return others


def _characters(escapes: tf.Tensor) -> list[tf.Tensor]:
    codes = tf.strings.to_number("0x" + tf.strings.substr(escapes, 2, 8), tf.float64)
    return [encoded(tf.cast(codes, tf.int32))]
