"""Whether the running call samples subwords.

It is a context variable, and no argument of `call`, so that it passes through a user's subclass.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras

_SAMPLING = ContextVar("sampling", default=False)


def is_sampling() -> bool:
    return _SAMPLING.get()


@contextmanager
def sampling(is_on: bool) -> Iterator[None]:
    token = _SAMPLING.set(is_on)
    try:
        yield
    finally:
        _SAMPLING.reset(token)


def is_training(given: Any) -> bool:
    """`training` as it was given, or else as the layers around this call have it."""
    if given is not None:
        return bool(given)
    found: list[Any] = []

    class Probe(keras.layers.Layer):  # Keras tells only a layer that goes through its `__call__`
        def call(self, nothing: None, training: Any = None) -> None:
            found.append(training)

    Probe(name="probe")(None)
    return bool(is_sampling() if found[-1] is None else found[-1])
