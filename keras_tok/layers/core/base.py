"""What every layer here has in common: how Keras calls it, saves it and finds it again."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from keras_tok.layers.core import hints
from keras_tok.layers.core.sampling import is_training, sampling
from keras_tok.layers.core.tracing import Traces, traced_output_spec
from keras_tok.registry import PACKAGE

CONFIG_VERSION = 1


def _tracking_bases() -> tuple[type, ...]:
    """What lets `tf.saved_model.save` find the tables of a layer under JAX and torch too."""
    if keras.backend.backend() == "tensorflow":
        return ()

    class TracksTables(tf.__internal__.tracking.Trackable):
        def _trackable_children(self, save_type: str = "checkpoint", **_: Any) -> dict[str, Any]:
            attributes = vars(self).get("_modules", {}) | vars(self)  # torch keeps sublayers apart
            kinds = (tf.Module, tf.random.Generator, TextLayer)
            return {name: value for name, value in attributes.items() if isinstance(value, kinds)}

    return (TracksTables,)


def is_ours(cls: type) -> bool:
    """Whether the class is this package's, and not a user's subclass."""
    return cls.__module__.startswith(f"{PACKAGE}.")


def our_class(cls: type) -> Any:
    """The class itself, or for a user's subclass, its nearest ancestor here."""
    return next(filter(is_ours, cls.__mro__))


def warn_if_bypassed(
    layer: object, user: str, methods: tuple[str, ...] = ("call", "__call__", "tokenize")
) -> None:
    """`user` runs the layer's graph directly, so a subclass's method is no part of its result."""
    cls, ours = type(layer), our_class(type(layer))
    for name in methods:
        if hasattr(ours, name) and getattr(cls, name) is not getattr(ours, name):
            warnings.warn(
                f"{cls.__name__} overrides `{name}`, which {user} does not run: the result is that "
                f"of {ours.__name__}. Make the change before or after this step instead.",
                stacklevel=4,
            )
            return


class TextLayer(keras.layers.Layer, *_tracking_bases()):  # type: ignore[misc]
    """A layer without weights that runs TensorFlow ops, whichever backend Keras uses."""

    _fixed_names: frozenset[str] = frozenset()  # the options, which are compiled into the graph

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if is_ours(cls):
            cls._fixed_names = cls._fixed_names | _argument_names(cls)
            keras.saving.register_keras_serializable(PACKAGE)(cls)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Keras would walk through the arguments, a whole vocabulary, for a config that goes unused.
        return super().__new__(cls)

    def __init__(self, *, input_dtype: str = "string", **kwargs: Any) -> None:
        hints.refuse_arguments(type(self).__name__, kwargs)
        # A `Sequential` without an `Input` takes the dtype of its first layer for its input's.
        if kwargs.setdefault("dtype", input_dtype) not in (input_dtype, None):
            raise ValueError(
                f"{type(self).__name__} takes no `dtype`, but got {kwargs['dtype']!r}. "
                "A tokenizer's `output_dtype` sets the type of the ids."
            )
        # With autocast, Keras would turn an input of floats into strings, and hide the mistake.
        super().__init__(**kwargs | {"dtype": input_dtype, "autocast": False})
        self.supports_jit = False
        self.built = True
        self._traces = Traces()
        self._input_count = _positional_count(self.call)
        self._takes_training = "training" in inspect.signature(self.call).parameters

    @tf.autograph.experimental.do_not_convert
    def __call__(self, *args: Any, training: Any = None, **kwargs: Any) -> Any:
        if len(args) > self._input_count:
            raise TypeError(
                f"{type(self).__name__} got {len(args)} inputs, and takes {self._input_count}. For "
                "a dataset with labels, write `dataset.map(lambda x, label: (layer(x), label))`."
            )
        if kwargs and not hints.ARGUMENTS.keys().isdisjoint(kwargs):
            self._refuse_with_hints(kwargs)
        if _is_symbolic([*args, *kwargs.values()]):
            stated = {} if training is None else {"training": training}
            return super().__call__(*args, **kwargs | stated)
        if self._takes_training and training is not None:
            kwargs["training"] = training
        # Keras would convert the input for its backend, and only TensorFlow has string tensors.
        if not self._samples_subwords():
            return self.call(*args, **kwargs)
        with sampling(is_training(training)):
            return self.call(*args, **kwargs)

    def _samples_subwords(self) -> bool:
        """Whether `training=True` changes this layer's ids."""
        return False

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        ours = our_class(type(self))
        # A subclass that describes its own `call` expects the description of ours from `super()`.
        is_described = type(self).compute_output_spec is not ours.compute_output_spec
        call = ours.call.__get__(self) if is_described else self.call
        if not self._takes_training:
            kwargs.pop("training", None)
        return traced_output_spec(call, *args, **kwargs)

    def _refuse_with_hints(self, arguments: dict[str, Any]) -> None:
        taken = inspect.signature(self.call).parameters  # a user's subclass may take them
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in taken.values()):
            hints.refuse_arguments(type(self).__name__, (n for n in arguments if n not in taken))

    def __setattr__(self, name: str, value: Any) -> None:
        if (name in self._fixed_names or name in hints.SETTINGS) and is_ours(type(self)):
            raise AttributeError(
                f"`{name}` cannot be set: it is compiled into this {type(self).__name__}'s graph. "
                f"Make a new layer, as in `{self._remake_example(name)}`."
            )
        super().__setattr__(name, value)

    def _remake_example(self, option: str) -> str:
        if option not in self._fixed_names and option in hints.SETTINGS:
            return f"Preprocessor(tokenizer, {option}=...)"
        return f"{type(self).__name__}(..., {option}=...)"

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, "config_version": CONFIG_VERSION}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        version = config.pop("config_version", CONFIG_VERSION)
        if version != CONFIG_VERSION:
            raise ValueError(
                f"This {cls.__name__} was saved with config version {version!r}, and this release "
                f"of keras_tok reads version {CONFIG_VERSION}. Upgrade keras_tok."
            )
        return cls._from_checked_config(config)

    @classmethod
    def _from_checked_config(cls, config: dict[str, Any]) -> Self:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        # Naming the class makes pickle import it, so a new process needs no import of its own.
        return type(self).from_config, (self.get_config(),)


def _argument_names(cls: Any) -> frozenset[str]:
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    return frozenset(p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))


def _positional_count(function: Callable[..., Any]) -> float:
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return math.inf
    return sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)


def _is_symbolic(arguments: list[Any]) -> bool:
    """Looks at a list's first item only, since a list of texts can be long."""
    for argument in arguments:
        if isinstance(argument, keras.KerasTensor):
            return True
        if isinstance(argument, list | tuple) and _is_symbolic(list(argument[:1])):
            return True
        if isinstance(argument, Mapping) and _is_symbolic(list(argument.values())):
            return True
    return False
