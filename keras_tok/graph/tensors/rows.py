"""Small operations on rows that are kept flat: one vector of values, and int32 row splits."""

from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    count_below,
    lengths_of,
    positions,
    row_ids,
)
from keras_tok.graph.tensors.light_ops import but_last, concat, gather

MAX_PADDED_SIZE = 1 << 30  # 4 GiB for each output of int32


def padded(
    values: tf.Tensor, row_splits: tf.Tensor, width: int | tf.Tensor | None, fill: Any
) -> tf.Tensor:
    """A matrix of the rows. A width of None is the longest row's; longer rows lose their end.

    Values `[1, 2, 3]`, splits `[0, 2, 3]` and width 3 give `[[1, 2, 0], [3, 0, 0]]`.
    """
    return to_matrix(values, unless_too_large(row_splits, width), width, fill)


def to_matrix(
    values: tf.Tensor, row_splits: tf.Tensor, width: Any, fill: Any, *, left: bool = False
) -> tf.Tensor:
    """`padded`, for splits whose size has been checked."""
    if left:
        # Padding on the left is padding on the right, seen in a mirror.
        mirrored_splits = row_splits[-1] - tf.reverse(row_splits, [0])
        return tf.reverse(to_matrix(tf.reverse(values, [0]), mirrored_splits, width, fill), [0, 1])
    inner = [-1] * (values.shape.rank - 1)
    matrix = tf.raw_ops.RaggedTensorToTensor(
        shape=tf.convert_to_tensor([-1, -1 if width is None else width, *inner], tf.int32),
        values=values,
        default_value=tf.convert_to_tensor(fill, values.dtype),
        row_partition_tensors=[row_splits],
        row_partition_types=["ROW_SPLITS"],
    )
    matrix.set_shape([None, width if isinstance(width, int) else None, *values.shape[1:]])
    return matrix


def unless_too_large(row_splits: tf.Tensor, width: int | tf.Tensor | None) -> tf.Tensor:
    """The splits, unless padding their rows to `width` would exhaust memory."""
    rows = tf.size(row_splits) - 1
    advice = "Lower `sequence_length`" if isinstance(width, int) else "Set `sequence_length`"
    width = tf.reduce_max(lengths_of(row_splits)) if width is None else width
    return checked(
        row_splits,
        rows <= MAX_PADDED_SIZE // tf.maximum(width, 1),
        "Padding",
        rows,
        "rows to",
        tf.convert_to_tensor(width),
        f"tokens each would make more than {MAX_PADDED_SIZE} in all, which is the limit. "
        f"{advice} to cut long rows, or use smaller batches.",
    )


def joined_rows(strings: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """`["a", "bc", "d"]` split `[0, 2, 3]` gives `["abc", "d"]`."""
    return tf.strings.unsorted_segment_join(strings, row_ids(row_splits), tf.size(row_splits) - 1)


def left_neighbours(matrix: tf.Tensor, first: int | bool) -> tf.Tensor:
    """`[[5, 6, 1]]` and 0 give `[[0, 5, 6]]`."""
    return tf.pad(matrix, [[0, 0], [1, 0]], constant_values=first)[:, :-1]


def right_neighbours(matrix: tf.Tensor, last: int | bool) -> tf.Tensor:
    """`[[5, 6, 1]]` and 0 give `[[6, 1, 0]]`."""
    return tf.pad(matrix, [[0, 0], [0, 1]], constant_values=last)[:, 1:]


def any_in_rows(flags: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """`[F, T, F]` split `[0, 2, 3]` gives `[T, F]`."""
    return lengths_of(count_below(positions(flags), row_splits)) > 0


def first_in_rows(strings: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """Each row's first string that is not empty: `["", "a", "b"]` split `[0, 3, 3]` gives a, ""."""
    found = positions(tf.not_equal(strings, ""))
    splits = count_below(found, row_splits)
    firsts = gather(concat(gather(strings, found), [""]), but_last(splits))
    return tf.where(lengths_of(splits) > 0, firsts, "")
