"""Integers."""

from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values.base import Flag, Flow, Keywords, Value, is_static
from keras_tok.graph.chat.jinja.values.operations import OPERATORS, ORDERS


class Number(base.Tensors):
    example, description = 0, "a computed number"

    @classmethod
    def constants(cls, static: int) -> list[Any]:
        if abs(static) >= 2**31:
            raise Unsupported(f"the number {static}, which is too large to compute with")
        return [static]

    def truth(self, flow: Flow) -> Flag:
        return Flag(tf.not_equal(self.tensor, integer(0)))

    def printed(self, flow: Flow) -> Value:
        return base.HOLDERS[str].by_template(tf.strings.as_string(self.tensor))

    def equals(self, flow: Flow, other: Value) -> Value:
        is_integer = isinstance(other, int | Number)
        return Flag(tf.equal(self.tensor, integer(other))) if is_integer else NotImplemented

    def binary(self, flow: Flow, symbol: str, left: Value, right: Value) -> Value:
        if symbol in ("/", "**") or not all(isinstance(x, int | Number) for x in (left, right)):
            return NotImplemented
        first, second = integer(left), integer(right)
        if symbol in ORDERS:
            return Flag(ORDERS[symbol](first, second))
        if symbol in ("//", "%") and (right == 0 or not is_static(right)):
            flow.fail_where(tf.equal(second, 0), "integer division or modulo by zero")
            second = tf.where(tf.equal(second, 0), integer(1), second)
        if symbol == "*" or not (is_static(left) or is_static(right)):
            sizes = OPERATORS[symbol](tf.cast(first, tf.float64), tf.cast(second, tf.float64))
            flow.fail_where(tf.abs(sizes) > 2.0**60, "it computes a number of more than 60 bits.")
        return Number(OPERATORS[symbol](first, second))

    def filter(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        if args or kwargs or name not in ("int", "abs"):
            return NotImplemented
        return self if name == "int" else Number(abs(self.tensor))


base.HOLDERS[int] = Number


def integer(value: int | Number) -> tf.Tensor:
    return base.columns_of(int(value) if isinstance(value, int) else value)[0]


def per_lane(flow: Flow, value: int | Number) -> tf.Tensor:
    return flow.lanes.broadcast(integer(value))


def from_end(index: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Counts a negative index from the end: [1, -1] and the size 5 give [1, 4]."""
    return tf.where(index < integer(0), index + size, index)


def slice_bounds(size: tf.Tensor, start: Value, stop: Value, step: int) -> Any:
    """Returns the start and the stop that Python's `slice.indices` gives."""
    low, high = (integer(0), size) if step > 0 else (integer(-1), size - 1)
    return [
        default if given is None else tf.clip_by_value(from_end(integer(given), size), low, high)
        for given, default in zip((start, stop), (low, high)[:: 1 if step > 0 else -1], strict=True)
    ]
