"""Index arithmetic on flat int32 tensors. `splits` are the edges of consecutive groups."""

from typing import Any

import tensorflow as tf


def constant(value: Any, dtype: tf.DType = tf.int32) -> tf.Tensor:
    """A table that every traced function shares, rather than a copy in each."""
    with tf.init_scope():
        return tf.constant(value, dtype)


def splits_of(lengths: tf.Tensor) -> tf.Tensor:
    """[2, 0, 1] gives [0, 2, 2, 3]."""
    return tf.cumsum(tf.concat([[0], lengths], 0))


def lengths_of(splits: tf.Tensor) -> tf.Tensor:
    """[0, 2, 2, 3] gives [2, 0, 1]."""
    return splits[1:] - splits[:-1]


def positions(mask: tf.Tensor) -> tf.Tensor:
    """[True, False, True] gives [0, 2]."""
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def tally(places: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """How often each place is named: [0, 2, 2] and size 4 give [1, 0, 2, 0]."""
    return tf.math.unsorted_segment_sum(tf.ones_like(places), places, size)


def flags_at(places: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """[0, 2, 2] and size 4 give [True, False, True, False]."""
    return _scattered(places, True, False, size)


def _scattered(places: tf.Tensor, values: Any, default: Any, size: tf.Tensor) -> tf.Tensor:
    # Twenty times as fast as `scatter_nd`.
    return tf.raw_ops.SparseToDense(
        sparse_indices=places,
        output_shape=tf.reshape(size, [1]),
        sparse_values=values,
        default_value=default,
        validate_indices=False,
    )


def row_ids(splits: tf.Tensor) -> tf.Tensor:
    """The row of each value: [0, 2, 2, 3] gives [0, 0, 2]."""
    return tf.cumsum(tally(splits[1:], splits[-1] + 1))[:-1]


def run_indices(starts: tf.Tensor, limits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Starts `[7, 2]` and limits `[9, 5]` give `[7, 8, 2, 3, 4]`, and the splits `[0, 2, 5]`."""
    splits, indices = tf.raw_ops.RaggedRange(
        starts=starts, limits=limits, deltas=1, Tsplits=tf.int32
    )
    return indices, splits


def ranges(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """[5, 0] and [7, 1] give [5, 6, 0]."""
    return run_indices(starts, ends)[0]


def count_below(ordered: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
    """How many values are below each limit: [1, 4, 4] and [0, 4, 5] give [0, 1, 3]."""
    return tf.raw_ops.LowerBound(sorted_inputs=ordered[None], values=limits[None])[0]


def previous(values: tf.Tensor, first: Any) -> tf.Tensor:
    """[1, 2, 3] and 0 give [0, 1, 2]."""
    return tf.concat([tf.constant([first], values.dtype), values], 0)[:-1]


def following(values: tf.Tensor, last: Any) -> tf.Tensor:
    """[1, 2, 3] and 0 give [2, 3, 0]."""
    return tf.concat([values, [tf.convert_to_tensor(last, values.dtype)]], 0)[1:]


def interleave(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """[1, 2] and [8, 9] give [1, 8, 2, 9]."""
    return tf.reshape(tf.stack([first, second], 1), [-1])


def pairs_at(pairs: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """`tf.gather` on rows of two int32, which is faster with each row as one int64."""
    return tf.bitcast(
        tf.gather(tf.bitcast(tf.ensure_shape(pairs, [None, 2]), tf.int64), index), tf.int32
    )


def updated(values: tf.Tensor, places: tf.Tensor, updates: tf.Tensor) -> tf.Tensor:
    """[1, 2, 3], [2] and [9] give [1, 2, 9]. No update may be negative."""
    new = _scattered(places, updates, -1, tf.size(values))
    return tf.raw_ops.Select(condition=new < 0, x=values, y=new)  # faster than `where`
