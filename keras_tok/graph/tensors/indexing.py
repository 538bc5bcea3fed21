"""Index arithmetic on flat int32 tensors. `splits` are the edges of consecutive groups."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.light_ops import but_first, but_last, concat, gather, literal

UPPER_HALF = 1 << 32  # the unit of an int64's upper half


def constant(value: Any, dtype: tf.DType = tf.int32) -> tf.Tensor:
    """A table that every traced function shares, rather than a copy in each."""
    with tf.init_scope():
        return tf.constant(value, dtype)


def looked_up(table: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`gather` for very many places, where this op is nearly twice as quick."""
    return tf.raw_ops.GatherNd(params=table, indices=_column(tf.cast(places, tf.int32)))


def _column(places: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Reshape(tensor=places, shape=literal((-1, 1)))


def selected(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """[7, 8, 9] and [True, False, True] give [7, 9]."""
    return tf.raw_ops.GatherNd(params=values, indices=tf.raw_ops.Where(condition=mask))


def splits_of(lengths: tf.Tensor) -> tf.Tensor:
    """[2, 0, 1] gives [0, 2, 2, 3]."""
    lengths = tf.convert_to_tensor(lengths)
    return tf.raw_ops.Cumsum(x=concat(literal((0,), lengths.dtype), lengths), axis=literal(0))


def lengths_of(splits: tf.Tensor) -> tf.Tensor:
    """[0, 2, 2, 3] gives [2, 0, 1]."""
    return but_first(splits) - but_last(splits)


def count_to(limit: tf.Tensor) -> tf.Tensor:
    """3 gives [0, 1, 2]."""
    return tf.raw_ops.Range(start=literal(0), limit=limit, delta=literal(1))


def one_each_splits(values: tf.Tensor) -> tf.Tensor:
    """The splits that give each value a group of its own: [7, 8] gives [0, 1, 2]."""
    return count_to(tf.size(values) + literal(1))


def positions(mask: tf.Tensor) -> tf.Tensor:
    """[True, False, True] gives [0, 2]. A number counts as True unless it is 0."""
    places = tf.raw_ops.Where(condition=mask)
    return tf.cast(tf.raw_ops.Reshape(tensor=places, shape=literal((-1,))), tf.int32)


def tally(places: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """How often each place is named: [0, 2, 2] and size 4 give [1, 0, 2, 0]."""
    return tf.math.unsorted_segment_sum(tf.ones_like(places), places, size)


def flags_at(places: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """[0, 2, 2] and size 4 give [True, False, True, False]."""
    return scattered(places, literal(True, tf.bool), tf.raw_ops.Pack(values=[size]))


def scattered(places: tf.Tensor, value: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """[0, 2], 7 and the shape [4] give [7, 0, 7, 0]. Twenty times as fast as `scatter_nd`."""
    return tf.raw_ops.SparseToDense(
        sparse_indices=places,
        output_shape=shape,
        sparse_values=value,
        default_value=literal(False if value.dtype == tf.bool else 0, value.dtype),
        validate_indices=False,
    )


def repeated(values: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """[7, 8, 9] and [2, 0, 1] give [7, 7, 9].

    Each value is the upper half of a range of int64, which is quicker than `cumsum` or `gather`.
    """
    starts = tf.cast(values, tf.int64) * literal(UPPER_HALF, tf.int64)
    _, numbers = tf.raw_ops.RaggedRange(
        starts=starts, limits=starts + tf.cast(counts, tf.int64), deltas=literal(1, tf.int64)
    )
    return tf.cast(tf.bitwise.right_shift(numbers, literal(32, tf.int64)), tf.int32)


def row_ids(splits: tf.Tensor) -> tf.Tensor:
    """The row of each value: [0, 2, 2, 3] gives [0, 0, 2]."""
    lengths = lengths_of(splits)
    return repeated(count_to(tf.size(lengths)), lengths)


def run_indices(starts: tf.Tensor, limits: tf.Tensor, step: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
    """Starts `[7, 2]` and limits `[9, 5]` give `[7, 8, 2, 3, 4]`, and the splits `[0, 2, 5]`."""
    limits = tf.convert_to_tensor(limits)
    splits, indices = tf.raw_ops.RaggedRange(
        starts=starts, limits=limits, deltas=literal(step, limits.dtype), Tsplits=tf.int32
    )
    return indices, splits


def ranges(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """[5, 0] and [7, 1] give [5, 6, 0]."""
    return run_indices(starts, ends)[0]


def count_below(ordered: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
    """How many values are below each limit: [1, 4, 4] and [0, 4, 5] give [0, 1, 3]."""
    return _searched(tf.raw_ops.LowerBound, ordered, limits)


def first_from(ordered: tf.Tensor, limits: tf.Tensor) -> tf.Tensor:
    """The first of the sorted values that is at least each limit. There has to be one."""
    return gather(ordered, count_below(ordered, limits))


def rows_of(splits: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`row_ids` at a few places: [0, 2, 2, 3] and [1, 2] give [0, 2]."""
    return _searched(tf.raw_ops.UpperBound, but_first(splits), places)


def _searched(search: Callable[..., tf.Tensor], ordered: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    ordered, values = (tf.raw_ops.Pack(values=[each]) for each in (ordered, values))
    return tf.raw_ops.Squeeze(input=search(sorted_inputs=ordered, values=values), axis=[0])


def previous(values: tf.Tensor, first: Any) -> tf.Tensor:
    """[1, 2, 3] and 0 give [0, 1, 2]."""
    return but_last(concat(literal((first,), values.dtype), values))


def following(values: tf.Tensor, last: Any) -> tf.Tensor:
    """[1, 2, 3] and 0 give [2, 3, 0]."""
    return but_first(concat(values, [tf.convert_to_tensor(last, values.dtype)]))


def interleave(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """[1, 2] and [8, 9] give [1, 8, 2, 9]."""
    return tf.reshape(tf.stack([first, second], 1), [-1])


def pairs_at(pairs: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    """`tf.gather` on rows of two int32, which is faster with each row as one int64."""
    return tf.bitcast(
        gather(tf.bitcast(tf.ensure_shape(pairs, [None, 2]), tf.int64), index), tf.int32
    )


def updated(values: tf.Tensor, places: tf.Tensor, updates: tf.Tensor) -> tf.Tensor:
    """[1, 2, 3], [2] and [9] give [1, 2, 9]."""
    return tf.raw_ops.TensorScatterUpdate(tensor=values, indices=_column(places), updates=updates)


def pair_keys(major: tf.Tensor, minor: tf.Tensor) -> tf.Tensor:
    """One int64 for each pair, which sorts by `major` first: [1] and [2] give [2**32 + 2]."""
    return tf.cast(major, tf.int64) * UPPER_HALF + tf.cast(minor, tf.int64)


def in_order(values: tf.Tensor) -> tf.Tensor:
    """[3, 1, 2] gives [1, 2, 3]."""
    return -tf.raw_ops.TopKV2(input=-values, k=tf.size(values))[0]
