"""`for_keras_hub`, and what its adapters share. keras-hub is optional, so they load late."""

import importlib.util
from typing import Any, Self

import keras
import tensorflow as tf

from keras_tok.layers.core.base import PACKAGE
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.tokenizer import Tokenizer


def for_keras_hub(layer: Tokenizer | RowPreprocessor) -> keras.layers.Layer:
    """Wraps a preprocessor for a keras-hub task, or a tokenizer for keras-hub's own preprocessors.

    The result is a `keras_hub.models.Preprocessor` or a `keras_hub.tokenizers.Tokenizer`, with
    keras-hub's conventions: it is called with `(x, y, sample_weight)`, a tuple is a pair,
    `sequence_length` can be set, `generate` gives `str`, and it saves and loads with its task.

    Args:
        layer: A tokenizer, or any of the preprocessors.
    """
    is_preprocessor = isinstance(layer, RowPreprocessor)
    if not is_preprocessor and not isinstance(layer, Tokenizer):
        raise TypeError(
            f"`for_keras_hub` takes a tokenizer or a preprocessor of keras_tok, but got a "
            f"{type(layer).__module__}.{type(layer).__name__}."
        )
    if importlib.util.find_spec("keras_hub") is None:
        raise ImportError(
            "`for_keras_hub` needs keras-hub. Install the extra: keras_tok[keras-hub]"
        )
    if layer.samples_subwords:
        raise ValueError(
            "This tokenizer samples subwords, but keras-hub never tells a preprocessor that it is "
            "training. To sample, call the layer with `training=True` in `tf.data`, and give the "
            "task `preprocessor=None`. For exact ids, wrap `tokenizer.with_sampling()`."
        )
    return _adapter_class("HubPreprocessor" if is_preprocessor else "HubTokenizer")(layer)


def _adapter_class(name: str) -> Any:
    module = importlib.import_module(f"keras_tok.keras_hub.{name.removeprefix('Hub').lower()}")
    return getattr(module, name)


class _StandIn:
    """What Keras finds under an adapter's name until the real class is imported."""

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return _adapter_class(cls.__name__).from_config(config)


for _name in ("HubPreprocessor", "HubTokenizer"):
    keras.saving.get_custom_objects().setdefault(f"{PACKAGE}>{_name}", type(_name, (_StandIn,), {}))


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
