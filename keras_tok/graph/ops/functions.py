"""Ops that many places of many graphs need, traced once in a process."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import tensorflow as tf

from keras_tok.graph.tensors.light_ops import whole_branches

F = TypeVar("F", bound=Callable[..., Any])

# A graph is optimized with all its functions. Each call would do that again for those below it.
_ALREADY_OPTIMIZED = tf.compat.v1.ConfigProto(
    graph_options={"rewrite_options": {"disable_meta_optimizer": True}}
).SerializeToString()


def as_one_op(function: Callable[..., Any], *specs: Any, home: Any = None) -> Callable[..., Any]:
    """The function, traced now. A graph calls it and does not grow by a copy for each call.

    Each graph keeps a copy of all functions below it. With `home`, only that outer graph does.
    """
    attributes = {"_noinline": True}
    traced = tf.function(
        whole_branches()(function), autograph=False, experimental_attributes=attributes
    )
    concrete = traced.get_concrete_function(*specs)
    if home is not None:
        concrete.add_to_graph(home)

    def call(*args: Any) -> Any:
        if tf.executing_eagerly():
            with tf.experimental.function_executor_type(""):  # see below
                return concrete(*args)
        # `concrete(*args)` would name the executor of `whole_branches` too. That holds a thread
        # while a branch waits for another, so a few calls at once would wait for ever.
        flat = tf.raw_ops.PartitionedCall(
            args=[*tf.nest.flatten(args), *concrete.captured_inputs],
            Tout=[output.dtype for output in concrete.outputs],
            f=concrete if home is None else concrete.name.decode(),
            config_proto=_ALREADY_OPTIMIZED,
        )
        for result, output in zip(flat, concrete.outputs, strict=True):
            result.set_shape(output.shape)
        return tf.nest.pack_sequence_as(concrete.structured_outputs, flat)

    return call


def traced_once(function: F) -> F:
    """For a function of tensors, or tuples of them, that reads no other tensor."""
    made: dict[str, Callable[..., Any]] = {}

    @wraps(function)
    def call(*args: Any) -> Any:
        args = tuple(a if isinstance(a, tuple) else tf.convert_to_tensor(a) for a in args)
        specs = tf.nest.map_structure(lambda x: _spec(x.shape.rank, x.dtype), args)
        if (key := repr(specs)) not in made:
            with tf.init_scope():
                made[key] = as_one_op(function, *specs)
        return made[key](*args)

    return cast(F, call)


@cache
def _spec(rank: int | None, dtype: tf.DType) -> tf.TensorSpec:
    return tf.TensorSpec([None] * (1 if rank is None else rank), dtype)
