"""Checks as graph ops, so that they hold in `tf.data` and in a SavedModel too."""

import tensorflow as tf


def checked(value: tf.Tensor, holds: tf.Tensor, *message: str | tf.Tensor) -> tf.Tensor:
    """`value`, after a check that raises unless `holds`.

    The message is text and numbers, with a space between each two. A shape reads "2 x 3".
    """
    words = [part if isinstance(part, str) else _as_text(part) for part in message]
    text = words[0] if len(words) == 1 else tf.strings.join(words, " ")
    with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=[text])]):
        return tf.identity(value)


def _as_text(numbers: tf.Tensor) -> tf.Tensor:
    text = tf.strings.as_string(numbers)
    return text if text.shape.rank == 0 else tf.strings.reduce_join(text, separator=" x ")
