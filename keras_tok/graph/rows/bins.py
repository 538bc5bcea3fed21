"""Decides which examples share a row."""

from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.indexing import count_to
from keras_tok.graph.tensors.light_ops import gather, literal, whole_branches


@whole_branches()
def first_fit(lengths: tf.Tensor, length: int) -> tf.Tensor:
    """The row of each example: longest first, into the first row that has room for it.

    Lengths [2, 3, 1] in rows of 4 give [1, 0, 0]. One step places all the examples of one length.
    """
    order = tf.argsort(-lengths, stable=True)
    sizes, _, counts = tf.unique_with_counts(gather(lengths, order))
    most_rows = 2 * (tf.reduce_sum(lengths) // length) + 2  # only one is half empty

    def place(step: tf.Tensor, room: tf.Tensor, placed: tf.TensorArray) -> tuple[Any, ...]:
        size, count = gather(sizes, step), gather(counts, step)
        fitting = tf.raw_ops.TruncateDiv(x=room, y=size)
        so_far = tf.minimum(tf.raw_ops.Cumsum(x=fitting, axis=literal(1)), count)
        rows = tf.raw_ops.UpperBound(sorted_inputs=so_far, values=tf.stack([count_to(count)]))
        rows = tf.squeeze(rows, 0)
        taken = tf.math.unsorted_segment_sum(tf.fill(tf.shape(rows), size), rows, most_rows)
        return step + literal(1), room - taken, placed.write(step, rows)

    placed = tf.TensorArray(tf.int32, tf.size(sizes), element_shape=[None], infer_shape=False)
    start = (0, tf.fill([1, most_rows], length), placed)
    placed = tf.while_loop(lambda step, *_: step < tf.size(sizes), place, start)[2]
    return gather(placed.concat(), tf.math.invert_permutation(order))
