"""What the two adapters share: the layer that they hold, and its config."""

from typing import Any, Self

import keras
import tensorflow as tf


class Held(tf.Module):
    """Hides a layer from Keras, which would go on tracking one that is replaced.

    An export still finds its tables.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.layer = layer


class Adapter:
    """A mixin. Its config holds the vocabulary, so an adapter has no assets."""

    _held: Held
    name: str
    config_file: str

    @property
    def wrapped(self) -> Any:
        return self._held.layer

    def get_config(self) -> dict[str, Any]:
        layer = keras.saving.serialize_keras_object(self.wrapped)
        return {"name": self.name, "config_file": self.config_file, "layer": layer}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"layer": keras.saving.deserialize_keras_object(config["layer"])})


def for_backend(outputs: Any) -> Any:
    """Outside a graph, keras-hub's layers give the backend's own tensors."""
    if not tf.executing_eagerly() or keras.backend.backend() == "tensorflow":
        return outputs

    def convert(value: Any) -> Any:
        is_numbers = isinstance(value, tf.Tensor) and value.dtype != tf.string
        return keras.ops.convert_to_tensor(value.numpy()) if is_numbers else value

    return tf.nest.map_structure(convert, outputs)
