"""What every layer here has in common: how Keras calls it, saves it and finds it again."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, TypeVar

import keras
import tensorflow as tf

from keras_tok.graph.ops.internals import TracksTables
from keras_tok.layers.core import hints
from keras_tok.layers.core.sampling import is_training, sampling
from keras_tok.layers.core.tracing import Traces, traced_output_spec

PACKAGE = "keras_tok"
CONFIG_VERSION = 2
LAYER_CLASSES: dict[str, Any] = {}  # by name, which is how files refer to them

_TRACKING = () if keras.backend.backend() == "tensorflow" else (TracksTables,)
LayerClass = TypeVar("LayerClass", bound=type["TextLayer"])


def register(cls: LayerClass) -> LayerClass:
    """Makes a public layer known to Keras and to the loaders."""
    cls.public_class = LAYER_CLASSES[cls.__name__] = cls
    return keras.saving.register_keras_serializable(PACKAGE)(cls)


def refuse_overrides(
    cls: Any, step: str, methods: tuple[str, ...] = ("call", "__call__", "tokenize")
) -> None:
    """Raises if a subclass replaces one of `methods`, since `step` runs the graph without them."""
    for name in methods:
        if getattr(cls, name, None) is not getattr(cls.public_class, name, None):
            raise TypeError(
                f"{cls.__name__} overrides `{name}`, which {step} cannot run. Use a "
                f"{cls.public_class.__name__}, and make the change before or after this step."
            )


class TextLayer(keras.layers.Layer, *_TRACKING):  # type: ignore[misc]
    """A layer without weights that runs TensorFlow ops, whichever backend Keras uses."""

    public_class: ClassVar[Any]  # a user's subclass inherits it
    _input_type: ClassVar[str] = "string"

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Keras would walk through the arguments, a whole vocabulary, for a config that goes unused.
        return super().__new__(cls)

    def __init__(self, dtype: Any = None, **kwargs: Any) -> None:
        hints.refuse_arguments(type(self).__name__, kwargs)
        # A `Sequential` without an `Input` takes the dtype of its first layer for its input's.
        if dtype not in (self._input_type, None):
            raise ValueError(
                f"{type(self).__name__} takes no `dtype`, but got {dtype!r}. "
                "A tokenizer's `output_dtype` sets the type of the ids."
            )
        # With autocast, Keras would turn an input of floats into strings, and hide the mistake.
        super().__init__(**kwargs | {"dtype": self._input_type, "autocast": False})
        self.supports_jit = False
        self.built = True
        self.traces = Traces()

    @classmethod
    def option_defaults(cls) -> Mapping[str, Any]:
        """The default of each option. The options are compiled into the graph, and read-only."""
        raise NotImplementedError

    @property
    def samples_subwords(self) -> bool:
        return False  # True if `training=True` changes the ids

    @tf.autograph.experimental.do_not_convert
    def __call__(self, *args: Any, training: Any = None, **kwargs: Any) -> Any:
        if _is_symbolic([*args, *kwargs.values()]):
            if _TRACKING and "_is_loaded" not in vars(self):  # a stored model still opens
                raise TypeError(hints.NO_STRINGS.format(type(self).__name__))
            stated = {} if training is None else {"training": training}
            return super().__call__(*args, **kwargs | stated)
        # Keras would convert the input for its backend, and only TensorFlow has string tensors.
        if not self.samples_subwords:
            return self._call(args, kwargs, training)
        with sampling(is_training(training)):
            return self._call(args, kwargs, training)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], training: Any) -> Any:
        """Runs `call`, with `training` if it takes that, and explains arguments that it refuses."""
        try:
            return self.call(*args, **kwargs, **{} if training is None else {"training": training})
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # raised within `call`
                raise
            problem = str(error)
        if training is not None:
            return self._call(args, kwargs, None)
        hints.refuse_arguments(type(self).__name__, kwargs)
        raise TypeError(f"{problem}. {hints.LABELS * ('were given' in problem)}".strip())

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("training", None)
        return traced_output_spec(self.call, *args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.option_defaults() or name in hints.SETTINGS:
            if not self._has_option(name, value):
                raise AttributeError(
                    f"`{name}` cannot be set: it is compiled into this {type(self).__name__}'s "
                    f"graph. Make a new layer, as in `{self._remake_example(name)}`."
                )
        else:
            super().__setattr__(name, value)

    def _has_option(self, name: str, value: Any) -> bool:
        """Whether an assignment changes nothing, as when a subclass stores its argument."""
        raise NotImplementedError

    def _remake_example(self, option: str) -> str:
        if option not in self.option_defaults():
            return f"Preprocessor(tokenizer, {option}=...)"
        return f"{type(self).__name__}(..., {option}=...)"

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, "config_version": CONFIG_VERSION}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        version = config.pop("config_version", CONFIG_VERSION)
        if version not in range(1, CONFIG_VERSION + 1):
            raise ValueError(
                f"This {cls.__name__} was saved with config version {version!r}, and this release "
                f"of keras_tok reads up to version {CONFIG_VERSION}. Upgrade keras_tok."
            )
        arguments = cls._arguments_from(config, version)
        try:
            layer = cls._construct(**arguments)
            layer.__dict__["_is_loaded"] = True
            return layer
        except (TypeError, AttributeError):
            known = {"name", "trainable", "dtype", *cls.option_defaults()}
            own = {key: arguments.pop(key) for key in arguments.keys() - known}
            if own and cls.__init__ is cls.public_class.__init__:
                raise
        # A stored subclass may not take its own config. It gets its own keys as attributes.
        layer = cls.__new__(cls)
        layer.__dict__.update(own, _is_restored=True, _is_loaded=True)
        cls.public_class.__init__(layer, **arguments)
        return layer

    @classmethod
    def _arguments_from(cls, config: dict[str, Any], version: int) -> dict[str, Any]:
        """The constructor's arguments. Where defaults have changed, it fills in the old ones."""
        return config

    @classmethod
    def _construct(cls, **arguments: Any) -> Self:
        return cls(**arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        # Naming the class makes pickle import it, so a new process needs no import of its own.
        return type(self).from_config, (self.get_config(),)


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
