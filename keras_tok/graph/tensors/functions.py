"""Ops that many places of many graphs need, traced once in a process."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import tensorflow as tf

from keras_tok.graph.tensors.lean import whole_branches

F = TypeVar("F", bound=Callable[..., Any])


def as_one_op(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """The function, traced now. A graph calls it and does not grow by a copy for each call."""
    attributes = {"_noinline": True}
    traced = tf.function(function, autograph=False, experimental_attributes=attributes)
    with whole_branches():
        return traced.get_concrete_function(*specs)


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
