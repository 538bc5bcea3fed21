"""The two parts of TensorFlow's Python side that the layers need, and its public API lacks."""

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
