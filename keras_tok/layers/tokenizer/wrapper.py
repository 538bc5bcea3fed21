"""The base of the layers that are built around a tokenizer."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_tok.layers.core.base import TextLayer
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of

# By name: a function that gives a dict of dense tensors, and its named inputs.
Signatures = dict[str, tuple[Callable[..., dict[str, tf.Tensor]], list[tf.TensorSpec]]]


class TokenizerWrapper(TextLayer):
    """Holds a tokenizer. A subclass lists its other arguments in `_options`, which get saved."""

    tokenizer: Tokenizer

    def __init__(self, tokenizer: Tokenizer, **kwargs: Any) -> None:
        engine_of(tokenizer, type(self).__name__)
        super().__init__(**kwargs)
        keras.layers.Layer.__setattr__(self, "tokenizer", tokenizer)  # this once, it can be set
        self._options: dict[str, Any] = {}

    def _signatures(self) -> Signatures:
        """What `export_saved_model` serves. A layer without any is exported inside a model."""
        return {}

    def _with_options(self, **changes: Any) -> Self:
        """A layer like this one. Making and tracing one takes a second, so it is kept."""
        return self._traces.kept(
            repr(changes),
            lambda: self.from_config(self.get_config() | {"tokenizer": self.tokenizer} | changes),
        )

    def get_config(self) -> dict[str, Any]:
        tokenizer = keras.saving.serialize_keras_object(self.tokenizer)
        options = {name: _storable(value) for name, value in self._options.items()}
        return {**super().get_config(), "tokenizer": tokenizer, **options}

    def __reduce__(self) -> tuple[Any, ...]:
        load, (config,) = super().__reduce__()
        # Pickle finds a tokenizer's class where Keras needs it registered. A user's `from_config`
        # expects the dict.
        if load.__func__ is TextLayer.from_config.__func__:  # type: ignore[attr-defined]
            config["tokenizer"] = self.tokenizer
        return load, (config,)

    def __repr__(self) -> str:
        if "_options" not in vars(self):
            return f"<{type(self).__name__}, not yet constructed>"
        defaults = inspect.signature(type(self).__init__).parameters
        changed = "".join(
            f", {name}={_storable(value)!r}"
            for name, value in self._options.items()
            if name not in defaults or value != defaults[name].default
        )
        kind = type(self.tokenizer).__name__
        return f"<{type(self).__name__} name={self.name}, tokenizer={kind}{changed}>"

    @classmethod
    def _from_checked_config(cls, config: dict[str, Any]) -> Self:
        tokenizer = config.pop("tokenizer")
        if isinstance(tokenizer, dict):
            tokenizer = keras.saving.deserialize_keras_object(tokenizer)
        return cls(tokenizer, **config)


def _storable(value: Any) -> Any:
    """Keras wraps the lists and dicts on a layer in classes of its own, which do not pickle."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.integer):
        return int(value)
    return list(value) if isinstance(value, list | tuple) else value
