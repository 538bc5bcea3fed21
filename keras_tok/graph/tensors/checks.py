"""Checks as graph ops, so that they hold in `tf.data` and in a SavedModel too."""

from collections.abc import Sequence

import tensorflow as tf

from keras_tok.graph.tensors.indexing import positions

_GAP = "\x01"


def checked(value: tf.Tensor, holds: tf.Tensor, *message: str | tf.Tensor) -> tf.Tensor:
    """`value`, after a check that raises unless `holds`.

    The message is text and numbers, with a space between each two. A shape reads "2 x 3".
    """
    if all(_GAP not in part if isinstance(part, str) else _is_number(part) for part in message):
        text = " ".join(part if isinstance(part, str) else _GAP for part in message)
        if numbers := [part for part in message if not isinstance(part, str)]:
            text = tf.strings.format(text, numbers, _GAP)  # one node, and not two for each part
    else:
        text = tf.strings.join([_as_text(part) for part in message], " ")
    with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=[text])]):
        return tf.identity(value)


def refuse_where(value: tf.Tensor, wrong: tf.Tensor, *message: str | tf.Tensor) -> tf.Tensor:
    """`value`, after a check that raises for the first entry at which `wrong` holds.

    The message's parts are joined without spaces. A vector gives its value at that entry.
    """
    first = positions(wrong)[:1]
    parts = [part if isinstance(part, str) else tf.gather(part, first) for part in message]
    return checked(value, tf.size(first) < 1, joined_parts(parts))


def joined_parts(parts: Sequence[str | tf.Tensor]) -> tf.Tensor:
    """["Row ", [3, 4]] gives ["Row 3", "Row 4"]."""
    return tf.strings.join(
        [p if isinstance(p, str) or p.dtype == tf.string else tf.as_string(p) for p in parts]
    )


def _is_number(part: tf.Tensor) -> bool:
    return tf.is_tensor(part) and part.shape.rank == 0 and part.dtype.is_integer


def _as_text(part: str | tf.Tensor) -> str | tf.Tensor:
    if isinstance(part, str):
        return part
    if part.dtype == tf.string:
        return tf.strings.reduce_join(part)
    return tf.strings.reduce_join(tf.strings.as_string(part), separator=" x ")
