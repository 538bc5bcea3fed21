"""Turns what callers pass into one flat tensor, and gives the results their shape back."""

import numbers
import reprlib
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops.forks import check_not_forked
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.light_ops import literal
from keras_tok.layers.core.tracing import Traces, is_model_input

_TEXT_KINDS = "Pass str or bytes, or a list, array or string tensor of them."
_ID_KINDS = "Pass integers, or a list, array or tensor of them."


@dataclass(frozen=True)
class Batch:
    """A dense or ragged tensor, as a vector of items and the axes that those came from."""

    tensor: Any

    @property
    def rank(self) -> int:
        return self.tensor.shape.rank

    @property
    def ragged(self) -> bool:
        return isinstance(self.tensor, tf.RaggedTensor)

    @property
    def _dense(self) -> tf.Tensor:
        return self.tensor.flat_values if self.ragged else self.tensor

    def flat(self) -> tf.Tensor:
        return self._dense if self._dense.shape.rank == 1 else _reshaped(self._dense, (-1,))

    def restore(self, rows: Any) -> Any:
        """Puts the batch's axes in place of the first axis of `rows`, which has a row an item."""
        if isinstance(rows, tf.RaggedTensor):
            return self.restore_ragged(rows.values, rows.row_splits)
        if self.rank == 0:
            return tf.squeeze(rows, 0)
        if self.rank == 1 and tf.executing_eagerly():
            return rows
        shape = self._dense.shape.concatenate(rows.shape[1:])
        if self._dense.shape.rank > 1 and tf.executing_eagerly():  # fewer ops than below
            rows = _reshaped(rows, tuple(shape))
        elif self._dense.shape.rank > 1:
            rows = tf.reshape(rows, tf.concat([tf.shape(self._dense), tf.shape(rows)[1:]], 0))
        rows.set_shape(shape)
        return self.tensor.with_flat_values(rows) if self.ragged else rows

    def run(self, traces: Traces, key: Hashable, build: Callable[..., Any], *vectors: Any) -> Any:
        """`build(*vectors)`, traced once. Each result's rows get the axes of this batch."""
        if self.rank == 0:  # in the graph, where taking an axis off costs a tenth as much
            return traces.run((key, 0), lambda *v: self.restore_all(build(*v)), *vectors)
        return self.restore_all(traces.run(key, build, *vectors))

    def restore_all(self, results: Any) -> Any:
        return tf.nest.map_structure(self.restore, results)

    def restore_ragged(self, values: tf.Tensor, row_splits: tf.Tensor) -> Any:
        """The same for rows of unequal length. A single item's row is a plain vector."""
        if self.rank == 0:
            return values
        if self.ragged:
            row_splits = tf.cast(row_splits, self.tensor.row_splits.dtype)
        rows = tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)
        for axis in range(self._dense.shape.rank - 1, 0, -1):
            sizes = tf.shape(self._dense, row_splits.dtype)
            rows = tf.RaggedTensor.from_uniform_row_length(
                rows,
                sizes[axis] if self._dense.shape[axis] is None else self._dense.shape[axis],
                nrows=tf.reduce_prod(sizes[:axis]),
                validate=False,
            )
        return self.tensor.with_flat_values(rows) if self.ragged else rows

    def last_axis(self) -> tuple["Batch", tf.Tensor]:
        """The batch without its last axis, and the row splits that the axis makes of `flat()`.

        `[[a, b], [c]]` gives a batch of shape `[2]`, whose items mean nothing, and `[0, 2, 3]`.
        """
        if tf.executing_eagerly() and self.rank < 3:  # the eager ops below take a millisecond
            rows, count = self.tensor, self.tensor.shape[0] if self.rank == 2 else 1
            splits = rows.row_splits if self.ragged else np.arange(count + 1) * rows.shape[-1]
            splits = np.asarray(splits).astype(np.int32)
            return Batch(tf.constant(splits[1:] if self.rank == 2 else 0)), tf.constant(splits)
        if self.ragged and self._dense.shape.rank == 1:
            *outer, splits = self.tensor.nested_row_splits
            rows = tf.RaggedTensor.from_nested_row_splits(splits[1:], outer, validate=False)
            return Batch(rows), tf.cast(splits, tf.int32)
        sizes = tf.shape(self._dense)
        rows = tf.zeros(sizes[:-1], tf.bool)
        rows.set_shape(self._dense.shape[:-1])
        splits = tf.range(tf.size(rows) + 1) * sizes[-1]
        return Batch(self.tensor.with_flat_values(rows) if self.ragged else rows), splits


def _reshaped(tensor: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    """In a direct call, several times as quick as `tf.reshape`."""
    return tf.raw_ops.Reshape(tensor=tensor, shape=literal(shape))


class _OneText(Batch):
    """A Python string, kept as a vector so that a direct call runs no eager op on it."""

    rank, ragged = 0, False

    def __init__(self, text: str) -> None:
        with tf.device("CPU:0") if _has_accelerator() else nullcontext():  # or an op would copy it
            self.__dict__["_vector"] = tf.constant([_encoded(text)])

    @property
    def tensor(self) -> tf.Tensor:  # type: ignore[override]
        return _reshaped(self.flat(), ())

    def flat(self) -> tf.Tensor:
        return self.__dict__["_vector"]


@cache
def _has_accelerator() -> bool:
    return any(device.device_type != "CPU" for device in tf.config.get_visible_devices())


def _encoded(text: str) -> bytes:
    # A lone surrogate becomes invalid UTF-8, and the `errors` option deals with that.
    return text.encode("utf-8", "surrogatepass")


def text_batch(text: Any, name: str = "text", advice: str = _TEXT_KINDS) -> Batch:
    def as_bytes(item: Any, path: Callable[[], str]) -> bytes:
        if isinstance(item, str):
            return _encoded(item)
        if isinstance(item, bytes | bytearray):
            return bytes(item)
        raise TypeError(f"`{name}{path()}` is {_describe(item)}, not a string. {advice}")

    check_not_forked()
    if isinstance(text, str):
        return _OneText(text)
    if not _is_tensor(text):
        text = _from_python(text, name, tf.string, as_bytes)
    text = _unless_export_probe(text, name, tf.string)
    check_text(text, name, advice)
    return _ranked(text, name)


def flat_text_batch(text: Any, name: str = "text") -> Batch:
    """One text or a vector, for a result that names its texts by number."""
    batch = text_batch(text, name)
    if batch.rank > 1:
        raise ValueError(
            f"`{name}` has {batch.rank} axes. Pass one text or a flat batch; `sample_index` "
            "counts along that."
        )
    return batch


def check_text(text: Any, name: str = "text", advice: str = _TEXT_KINDS) -> None:
    """Refuses a tensor, real or symbolic, that holds no strings."""
    if not hasattr(text, "dtype"):
        raise TypeError(f"`{name}` is a {type(text).__name__}, not one string tensor. {advice}")
    if (dtype := tf.as_dtype(text.dtype)) != tf.string:
        if is_model_input(text):
            advice = 'Make the input with `keras.Input((), dtype="string")`.'
        raise TypeError(f"`{name}` holds {dtype.name}, not strings. {advice}")


def id_batch(ids: Any) -> Batch:
    def as_int(item: Any, path: Callable[[], str]) -> int:
        if isinstance(item, bool) or not isinstance(item, numbers.Integral):
            raise TypeError(f"`ids{path()}` is {_describe(item)}, not an integer. {_ID_KINDS}")
        if int(item) >= 2**63:
            raise ValueError(f"`ids{path()}` is {item}, which is out of range for any vocabulary.")
        return max(int(item), -1)

    check_not_forked()
    if not _is_tensor(ids):
        is_row = type(ids) is list and set(map(type, ids)) == {int} and max(map(abs, ids)) < 2**63
        ids = np.array(ids) if is_row else as_numpy(ids)
        if isinstance(ids, np.ndarray) and ids.dtype.kind == "i":
            ids = tf.constant(ids, tf.int64)
        else:
            ids = _from_python(ids, "ids", tf.int64, as_int)
    ids = _unless_export_probe(ids, "ids", tf.int64)
    check_ids(ids)
    if ids.dtype == tf.uint64:  # or the largest would wrap to negative ids, which are skipped
        ids = tf.minimum(ids, tf.constant(2**63 - 1, tf.uint64))
    return _ranked(ids if ids.dtype in (tf.int32, tf.int64) else tf.cast(ids, tf.int64), "ids")


def check_ids(ids: Any) -> None:
    if not (dtype := tf.as_dtype(ids.dtype)).is_integer:
        raise TypeError(f"`ids` holds {dtype.name}, not integers. {_ID_KINDS}")


def _unless_export_probe(tensor: Any, name: str, dtype: tf.DType) -> Any:
    """Lets Keras trace a subclassed model on floats, and refuses them only if that trace runs.

    `model.export` makes such a trace, named `serving_default`, while it looks for tables. If the
    trace raises, it finds none, and the export fails with an error about untracked resources.
    """
    is_probe = (
        tf.is_symbolic_tensor(tensor)
        and tensor.dtype.is_floating
        and getattr(tensor.graph, "name", None) == "serving_default"
    )
    if not is_probe:
        return tensor
    message = f"`{name}` holds floats, not {dtype.name}. Export with an `input_signature`."
    return checked(tf.zeros_like(tensor, dtype), tf.constant(False), message)


def _ranked(tensor: Any, name: str) -> Batch:
    if tensor.shape.rank is None:
        raise ValueError(
            f"`{name}` has an unknown number of axes, as after `tf.py_function`. Give it a shape "
            f"with `tf.ensure_shape({name}, [None])`, or with whichever shape it has."
        )
    return Batch(tensor)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, tf.Tensor | tf.RaggedTensor)


def _describe(item: Any) -> str:
    return "None" if item is None else f"the {type(item).__name__} {reprlib.repr(item)}"


def as_numpy(value: Any) -> Any:
    """An array of pandas, JAX or torch as NumPy's. Anything else stays as it is."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    return np.asarray(value) if hasattr(value, "__array__") else value


def as_tensor(value: Any) -> Any:
    """Lists, or an array of any backend, as a tensor of their own type. Uneven lists are ragged."""
    if _is_tensor(value):
        return value
    if isinstance(getattr(value, "dtype", None), np.dtypes.ObjectDType):
        value = _unwrapped(value)
    if not isinstance(value, list | tuple) or _holds_graph_tensor(value):
        return tf.convert_to_tensor(as_numpy(value))
    rows = tf.nest.map_structure(_unwrapped, value)
    try:
        np.shape(rows)
    except ValueError:  # the lists make no rectangle
        return tf.ragged.constant(rows)
    return tf.constant(rows, None if tf.nest.flatten(rows) else tf.int32)


def _unwrapped(value: Any) -> Any:
    """An array or eager tensor as nested lists."""
    if isinstance(value, tf.RaggedTensor):
        return value.to_list()
    value = as_numpy(value)
    return value.tolist() if isinstance(value, np.ndarray) else value


def _from_python(value: Any, name: str, dtype: tf.DType, convert: Callable[..., Any]) -> Any:
    """A dense tensor if the nested lists make a rectangle, else a ragged one."""
    if isinstance(value, tf.Variable) or _holds_graph_tensor(value):
        return tf.convert_to_tensor(value)
    value = as_numpy(value)
    if isinstance(value, np.ndarray) and value.size == 0:
        return tf.zeros(value.shape, dtype)
    items = [value]
    levels: list[list[int]] = []  # for each axis, the length of each of its lists
    while items:
        if set(map(type, items)) <= {str, bytes, int}:
            break
        items = [_unwrapped(item) for item in items]
        nested = [isinstance(item, list | tuple) for item in items]
        if not any(nested):
            break
        if not all(nested):
            odd = nested.index(False)
            convert(items[odd], lambda odd=odd: _path(odd, levels))
            raise ValueError(
                f"`{name}{_path(nested.index(True), levels)}` is a list, but "
                f"`{name}{_path(odd, levels)}` is not. Nest every item equally deep."
            )
        if len(levels) == 32:
            raise ValueError(f"`{name}` is nested more than 32 lists deep. Does it contain itself?")
        levels.append([len(item) for item in items])
        items = [child for item in items for child in item]

    leaves: list[Any] = []
    path = lambda: _path(len(leaves), levels)  # noqa: E731
    for item in items:
        leaves.append(convert(item, path))
    if all(len(set(lengths)) == 1 for lengths in levels):
        return tf.constant(leaves, dtype, [lengths[0] for lengths in levels])
    flat = tf.constant(leaves, dtype)
    return tf.RaggedTensor.from_nested_row_lengths(flat, levels[1:], validate=False)


def _holds_graph_tensor(value: Any) -> bool:
    if tf.executing_eagerly() or not isinstance(value, list | tuple):
        return False
    return any(tf.is_symbolic_tensor(item) for item in tf.nest.flatten(value))


def _path(index: int, levels: list[list[int]]) -> str:
    """Item 3 of lists with the lengths `[[2], [1, 3]]` is at `[1][2]`."""
    path = ""
    for lengths in reversed(levels):
        parent = 0
        while index >= lengths[parent]:
            index -= lengths[parent]
            parent += 1
        path, index = f"[{index}]{path}", parent
    return path
