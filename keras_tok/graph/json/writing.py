"""Other spellings of the JSON texts that `Document.dumped` gives. An empty text stays empty."""

import tensorflow as tf

from keras_tok.graph.json import strings
from keras_tok.graph.json.lexemes import Kind, Lexemes, depths_after, is_among, lexemes_of
from keras_tok.graph.json.reader import MAX_BATCH_BYTES
from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.ops.internals import from_bytes
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import following, positions, updated
from keras_tok.graph.tensors.light_ops import any_of, gather, vector
from keras_tok.graph.tensors.rows import joined_rows
from keras_tok.graph.tensors.texts import contains, non_empty, to_bytes
from keras_tok.graph.tensors.utf8 import decoded

_CONTROL = r"[\x00-\x1f]"
_PYTHON = {Kind.NULL: "None", Kind.TRUE: "True", Kind.FALSE: "False"}
_PYTHON |= {Kind.COMMA: ", ", Kind.COLON: ": "}


def as_string(texts: tf.Tensor) -> tf.Tensor:
    r"""The JSON string that holds each JSON text: `["a"]` gives `"[\"a\"]"`."""
    return '"' + tf.strings.regex_replace(texts, r'["\\]', r"\\\0") + '"'


@traced_once
def quoted(texts: tf.Tensor) -> tf.Tensor:
    """The JSON string of any valid text. Only a batch with rare controls takes the slow way."""
    spelled = as_string(texts)
    for control in "\n\t":
        spelled = tf.strings.regex_replace(
            spelled, control, "\\" + strings.ASCII_SPELLINGS[ord(control)]
        )

    def spell(controls: tf.Tensor) -> list[tf.Tensor]:
        return [gather(strings.ASCII_SPELLINGS, decoded(controls)[1])]

    has_others = any_of(contains(spelled, _CONTROL))
    return vector(
        tf.cond(has_others, lambda: strings.rewritten(spelled, _CONTROL, spell)[0], lambda: spelled)
    )


@traced_once
def laid_out(
    texts: tf.Tensor, comma: tf.Tensor, colon: tf.Tensor, newline: tf.Tensor, indent: tf.Tensor
) -> tf.Tensor:
    r"""`[1, []]` with the comma ",", the newline "\n" and the indent " " gives `[\n 1,\n []\n]`."""
    lexemes = lexemes_of(texts)
    kinds = lexemes.kinds
    opens = is_among(kinds, Kind.ARRAY, Kind.OBJECT)
    is_last = following(is_among(kinds, Kind.ARRAY_END, Kind.OBJECT_END), False)
    is_comma = is_among(kinds, Kind.COMMA)
    breaks = is_comma | tf.not_equal(opens, is_last)  # an empty pair of brackets has none
    depths = depths_after(kinds) - tf.cast(is_last, tf.int32)
    widths = tf.where(breaks, tf.strings.length(newline) + depths * tf.strings.length(indent), 0)
    widths = checked(
        widths,
        tf.reduce_sum(tf.cast(widths, tf.int64)) <= MAX_BATCH_BYTES,
        f"Indenting the batch's JSON takes over {MAX_BATCH_BYTES} bytes. Use smaller batches.",
    )
    widest = newline + from_bytes(tf.tile(to_bytes(indent), [tf.maximum(tf.reduce_max(depths), 0)]))
    gaps = tf.strings.substr(widest, tf.zeros_like(widths), widths)
    parts = tf.where(
        is_among(kinds, Kind.COLON), colon, tf.where(is_comma, comma, lexemes.spellings)
    )
    return vector(joined_rows(vector(parts + gaps), lexemes.splits))


@traced_once
def as_python(texts: tf.Tensor) -> tf.Tensor:
    """As Python prints the value: `{"a": null}` gives `{'a': None}`."""
    has_any = any_of(non_empty(texts))
    return vector(tf.cond(has_any, lambda: _as_python(lexemes_of(texts)), lambda: texts))


def _as_python(lexemes: Lexemes) -> tf.Tensor:
    words = gather([_PYTHON.get(kind, "") for kind in Kind], lexemes.kinds)
    parts = tf.where(non_empty(words), words, lexemes.spellings)
    quoted = positions(is_among(lexemes.kinds, Kind.STRING))
    texts, _ = strings.unescaped(gather(parts, quoted))
    return joined_rows(updated(parts, quoted, strings.python_spellings(texts)), lexemes.splits)
