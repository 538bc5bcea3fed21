"""The base of the layers that are a frozen record of options."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, InitVar, dataclass, fields
from functools import cache
from types import MappingProxyType
from typing import Any, ClassVar, Self

import keras

from keras_tok.layers.core import hints
from keras_tok.layers.core.base import TextLayer
from keras_tok.options import check_fields


@dataclass(eq=False, repr=False)
class RecordLayer(TextLayer):
    """A subclass is a dataclass of its options, and builds what `call` needs in `_compile`.

    The fields give the signature, the read-only attributes, the config and the `repr`.
    """

    _: KW_ONLY
    name: InitVar[str | None] = None
    trainable: InitVar[bool] = True
    dtype: InitVar[str | None] = None

    _inner_layer: ClassVar[str] = ""  # the first field, if that holds a layer

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if cls.__init__ is cls.public_class.__init__:  # which would refuse them without a hint
            hints.refuse_arguments(cls.__name__, kwargs.keys() - cls.option_defaults().keys())
        return super().__new__(cls)

    def __post_init__(self, name: str | None, trainable: bool, dtype: str | None) -> None:
        TextLayer.__init__(self, dtype, name=name, trainable=trainable)
        check_fields(self)
        if inner := self._inner_layer:  # so that Keras tracks it
            keras.layers.Layer.__setattr__(self, inner, self.__dict__.pop(inner))
        self._compile()

    def _compile(self) -> None:
        """Checks that the options work together, and prepares the graph's tables."""

    @classmethod
    @cache
    def option_defaults(cls) -> Mapping[str, Any]:
        return {field.name: field.default for field in fields(cls)}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.option_defaults() and "traces" not in vars(self):  # the constructor's
            self.__dict__[name] = _frozen(value)
        else:
            super().__setattr__(name, value)

    def _has_option(self, name: str, value: Any) -> bool:
        return name in self.option_defaults() and getattr(self, name) == _frozen(value)

    def _options(self) -> dict[str, Any]:
        return {name: _storable(getattr(self, name)) for name in self.option_defaults()}

    def with_options(self, **changes: Any) -> Self:
        """A layer like this one. Making and tracing one takes a second, so it is kept."""
        return self.traces.kept(repr(changes), lambda: self.from_config(self._copyable() | changes))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | self._options()
        if inner := self._inner_layer:
            config[inner] = keras.saving.serialize_keras_object(config[inner])
        return config

    def _copyable(self) -> dict[str, Any]:
        """The config with the inner layer as an object, whose class Keras then need not know."""
        inner = self._inner_layer
        return self.get_config() | ({inner: getattr(self, inner)} if inner else {})

    @classmethod
    def _arguments_from(cls, config: dict[str, Any], version: int) -> dict[str, Any]:
        if isinstance(config.get(inner := cls._inner_layer), dict):
            config[inner] = keras.saving.deserialize_keras_object(config[inner])
        return config

    @classmethod
    def _construct(cls, **arguments: Any) -> Self:
        inner = [arguments.pop(cls._inner_layer)] if cls._inner_layer else []
        return cls(*inner, **arguments)  # a subclass may call that argument otherwise

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_config, (self._copyable(),)

    def __repr__(self) -> str:
        if "traces" not in vars(self):
            return f"<{type(self).__name__}, not yet constructed>"
        changed = "".join(
            f", {name}={type(value).__name__ if isinstance(value, TextLayer) else repr(value)}"
            for name, value in self._options().items()
            if value != self.option_defaults()[name]
        )
        return f"<{type(self).__name__} name={self.name}{changed}>"


# As class attributes, these defaults would hide Keras's properties.
del RecordLayer.name, RecordLayer.trainable, RecordLayer.dtype  # type: ignore[attr-defined]


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return MappingProxyType(dict(value))
    return tuple(value) if isinstance(value, list) else value


def _storable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, tuple) else value
