"""Runs graph code from a direct call: traced once, with errors that read as sentences."""

import re
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from keras_tok.graph.ops.forks import check_not_forked, threads_are_lost
from keras_tok.graph.ops.internals import flat_caller
from keras_tok.layers.core.sampling import is_sampling

_FAILED_ASSERTION = re.compile(r"assertion failed: \[(.*?)\]\s*\[(?:\[|Op:)", re.DOTALL)

unconverted = tf.autograph.experimental.do_not_convert  # `tf.data` would run AutoGraph on it


class InputError(ValueError, tf.errors.InvalidArgumentError):
    """A check in the graph refused the input of a direct call.

    It is also TensorFlow's error for the same check, so one `except` serves every way of calling.
    """

    def __init__(self, *args: Any) -> None:
        """Takes the message, or what any `OpError` takes, which is how Keras copies one."""
        message = args[0] if len(args) == 1 else args[2]
        tf.errors.InvalidArgumentError.__init__(self, None, None, message)


@contextmanager
def readable_errors() -> Iterator[None]:
    """Leaves only the message of a check that fails in a direct call."""
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        if failed := _FAILED_ASSERTION.search(error.message):
            raise InputError(_unescaped(failed[1])) from None
        raise


class Traces:
    """The traced functions of one layer.

    It is a plain object, so that an export does not find them and save a second copy of the graph.
    """

    def __init__(self) -> None:
        self._functions: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    @tf.autograph.experimental.do_not_convert
    def run(self, key: Hashable, build: Callable[..., Any], *vectors: tf.Tensor) -> Any:
        """`build(*vectors)`. Equal keys must mean equal ops, for axes of any length."""
        if not tf.executing_eagerly():
            # Plain ops, because an iterator cannot checkpoint a nested function that reads a table.
            return build(*vectors)
        check_not_forked()
        if not (threads_are_lost() or tf.config.functions_run_eagerly()):
            kinds = [(vector.dtype, vector.ndim) for vector in vectors]
            build = self.kept((key, is_sampling(), *kinds), partial(_trace, build, kinds))
        with readable_errors():
            return build(*vectors)

    def kept(self, key: Hashable, make: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._functions:
                self._functions[key] = make()
            return self._functions[key]


def traced_output_spec(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """What `call` gives for the symbolic inputs of a Keras model, found by tracing it."""

    def as_spec(value: Any) -> Any:
        if not isinstance(value, keras.KerasTensor):
            return value
        kind = tf.RaggedTensorSpec if getattr(value, "ragged", False) else tf.TensorSpec
        return kind(value.shape, value.dtype)

    def as_keras(value: Any) -> keras.KerasTensor:
        ragged = isinstance(value, tf.RaggedTensor)
        return keras.KerasTensor(tuple(value.shape), value.dtype.name, ragged=ragged)

    def keras_model_inputs(args: Any, kwargs: Any) -> Any:
        return call(*args, **kwargs)

    specs = tf.nest.map_structure(as_spec, (args, kwargs))
    traced = tf.function(keras_model_inputs, autograph=False).get_concrete_function(*specs)
    return tf.nest.map_structure(as_keras, traced.structured_outputs)


def is_model_input(value: Any) -> bool:
    is_traced = tf.is_symbolic_tensor(value) and value.graph.name == "keras_model_inputs"
    return is_traced or isinstance(value, keras.KerasTensor)


def _unescaped(message: str) -> str:
    """TensorFlow prints an assertion's text with C's escapes."""
    return message.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def _trace(build: Callable[..., Any], kinds: list[tuple[tf.DType, int]]) -> Any:
    def on_cpu(*vectors: tf.Tensor) -> Any:
        # Most text ops have no other kernel, so a GPU would only add copies.
        with tf.device("CPU:0"):
            return build(*vectors)

    signature = [tf.TensorSpec([None] * rank, dtype) for dtype, rank in kinds]
    traced = tf.function(on_cpu, autograph=False).get_concrete_function(*signature)
    structure = traced.structured_outputs
    if not all(isinstance(each, tf.Tensor) for each in tf.nest.flatten(structure)):
        return traced
    call = flat_caller(traced)
    if type(structure) is list and not any(map(tf.nest.is_nested, structure)):
        return lambda *vectors: list(call(*vectors))
    if type(structure) is dict and not any(map(tf.nest.is_nested, structure.values())):
        order = [(name, sorted(structure).index(name)) for name in structure]
        return lambda *vectors: {name: flat[n] for flat in [call(*vectors)] for name, n in order}
    return lambda *vectors: tf.nest.pack_sequence_as(structure, call(*vectors))
