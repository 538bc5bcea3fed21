"""The model families: each has its original rules, special tokens and templates."""

import typing as _typing

from keras_tok import registry as _registry

__all__ = list(_registry.FAMILIES)


def __getattr__(name: str) -> _typing.Any:
    if name in __all__:
        return _registry.find(name)
    raise AttributeError(f"module 'keras_tok.models' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
