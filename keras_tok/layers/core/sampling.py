"""Whether the running call samples subwords.

It is a context variable, and no argument of `call`, so that it passes through a user's subclass.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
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


class _TrainingProbe(keras.layers.Layer):
    """Keras passes `training` down only to a layer that goes through its `__call__`."""

    def call(self, nothing: None, training: Any = None) -> bool:
        return bool(is_sampling() if training is None else training)


@cache
def _probe() -> _TrainingProbe:
    return _TrainingProbe(name="training_probe")


def is_training(given: Any) -> bool:
    """`training` as it was given, or else as the layers around this call have it."""
    return _probe()(None) if given is None else bool(given)
