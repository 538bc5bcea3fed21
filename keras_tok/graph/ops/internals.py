"""The parts of TensorFlow that the package needs, and its public API lacks."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


class TracksTables(tf.__internal__.tracking.Trackable):
    """Lets `tf.saved_model.save` find the tables of a layer under JAX and torch too."""

    def _trackable_children(self, save_type: str = "checkpoint", **_: Any) -> dict[str, Any]:
        attributes = vars(self).get("_modules", {}) | vars(self)  # torch keeps sublayers apart
        kinds = (tf.Module, tf.random.Generator, TracksTables)
        return {name: value for name, value in attributes.items() if isinstance(value, kinds)}


def flat_caller(traced: Any) -> Callable[..., Sequence[tf.Tensor]]:
    """Calls a concrete function without matching its signature, which takes as long as a text."""
    call, captured = traced.inference_fn.call_flat, traced.captured_inputs
    return lambda *tensors: call(*tensors, *captured)


def from_bytes(values: tf.Tensor) -> tf.Tensor:
    """The reverse of `to_bytes`: the uint8 values [97, 98] give "ab".

    TensorFlow has no op for it. A serialised tensor is a `TensorProto`, as in its tensor.proto. The
    last field written for uint8 is `tensor_content`, which holds the bytes as they are.
    """
    serialized, size = tf.io.serialize_tensor(values), tf.size(values)
    return tf.strings.substr(serialized, -size, size)
