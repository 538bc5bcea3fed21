"""TensorFlow's commonest calls, in fewer nodes.

Tracing a graph and starting a `tf.data` iterator both take time for every node. `x[1:]` makes three
constants and `tf.gather` one, so that constants would be half of all nodes. Here they are shared.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf


def literal(value: Hashable, dtype: tf.DType = tf.int32) -> tf.Tensor:
    """A number or a tuple of them, as one node for each graph."""
    if tf.executing_eagerly():
        return tf.constant(value, dtype)
    graph = tf.compat.v1.get_default_graph()
    made = graph.keras_tok_literals = getattr(graph, "keras_tok_literals", {})
    if (value, dtype) not in made:
        with tf.control_dependencies(None):  # later users must not wait for the first one's checks
            made[value, dtype] = tf.constant(value, dtype)
    return made[value, dtype]


def gather(values: Any, places: Any) -> tf.Tensor:
    return tf.raw_ops.Gather(params=values, indices=places)


def select(mask: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.SelectV2(condition=mask, t=first, e=second)


def concat(*parts: Any) -> tf.Tensor:
    return tf.raw_ops.ConcatV2(values=parts, axis=literal(0))


def sliced(values: tf.Tensor, start: int, stop: int | None) -> tf.Tensor:
    """`values[start:stop]`."""
    return tf.raw_ops.StridedSlice(
        input=values,
        begin=literal((start,)),
        end=literal((stop or 0,)),
        strides=literal((1,)),
        end_mask=int(stop is None),
    )


def but_first(values: tf.Tensor) -> tf.Tensor:
    return sliced(values, 1, None)


def but_last(values: tf.Tensor) -> tf.Tensor:
    return sliced(values, 0, -1)


def any_of(flags: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Any(input=flags, axis=literal(0))


def all_of(flags: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.All(input=flags, axis=literal(0))


def has_any(values: tf.Tensor) -> tf.Tensor:
    return tf.size(values) > literal(0)


@contextmanager
def whole_branches() -> Iterator[None]:
    """Keeps each `tf.cond` that is traced inside as one op, so a branch not taken costs nothing.

    By default TensorFlow inlines both branches, and passes a dead tensor through every node of one.
    Naming this executor while tracing turns that off. The graph still runs on the usual executor.
    """
    # An eager call would really run on that executor, and nested functions there wait for ever.
    name = "DEFAULT" if tf.executing_eagerly() else "SINGLE_THREADED_EXECUTOR"
    with tf.experimental.function_executor_type(name):
        yield


def vector(values: tf.Tensor) -> tf.Tensor:
    """Says that an op's result has one axis, where the op does not."""
    values.set_shape([None])
    return values
