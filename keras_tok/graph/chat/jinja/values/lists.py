"""Lists, of static or of computed length, and generators."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values import operations as ops
from keras_tok.graph.chat.jinja.values.base import Flag, Flow, Lift, Truth, Value, is_static
from keras_tok.graph.chat.jinja.values.numbers import Number, from_end, per_lane, slice_bounds
from keras_tok.graph.tensors.indexing import count_below, lengths_of, positions
from keras_tok.graph.tensors.texts import byte_splits, joined, to_bytes


class Items(base.Dynamic):
    """A list. A callback gets the `captured` values after its own, moved into its lanes."""

    example: Any = []
    series: Any  # (flow): the list as a `Series`
    visit: Any  # (flow, body, *captured): runs `body(index, item, *captured)` for each item

    def value(self) -> Value:
        """Returns the list as a static one, if it can be."""
        return self

    def items(self, flow: Flow) -> "Items":
        return self

    def generator(self, flow: Flow) -> "Generator":
        generator = Generator(self, state := object())
        flow.set(state, {"unused": True})
        return generator

    def item(self, flow: Flow, key: Value) -> Value:
        if not isinstance(key := ops.coerce(flow, key, 0), int | Number):
            return NotImplemented
        series, index = self.series(flow), per_lane(flow, key)
        if not isinstance(key, int) or key < 0:
            index = from_end(index, series.size)
        missing = Undefined(f"list object has no element {key if is_static(key) else 'there'}")
        return base.either((index >= 0) & (index < series.size), series.at(flow, index), missing)

    def slice(self, flow: Flow, start: Value, stop: Value, step: int) -> Value:
        series = self.series(flow)
        start, stop = slice_bounds(series.size, start, stop, step)
        return series.take(number_range(start, stop, step))

    def binary(self, flow: Flow, symbol: str, *sides: Value) -> Value:
        if symbol != "+" or not all(isinstance(base.example_of(side), list) for side in sides):
            return NotImplemented
        first, second = map(ops.as_dynamic, sides)
        if isinstance(first, Listed) and isinstance(second, Listed):
            return Listed(flow.budget.charge(first.values + second.values))
        if [] in sides:
            return sides[0] or sides[1]
        left, right = first.series(flow), second.series(flow)

        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
            rest = index - lift(left.size)
            return base.either(rest < 0, left.at(flow, index, lift), right.at(flow, rest, lift))

        return Series(left.size + right.size, at)

    def equals(self, flow: Flow, other: Value) -> Truth:
        if not isinstance(base.example_of(other), list):
            return False
        sizes = self.length(flow), ops.as_dynamic(other).length(flow)

        def differs(index: Value, *sides: Value) -> Truth:
            return ops.compare(flow, "ne", *(ops.item(flow, side, index) for side in sides))

        def has_equal_items() -> Truth:
            size = min(sizes, key=lambda size: not is_static(size))
            indices = Listed([*range(size)]) if is_static(size) else number_range(0, size.tensor)
            return ops.negate(indices.any(flow, differs, self, other))

        return flow.branch(ops.equals(flow, *sizes), has_equal_items, lambda: False)

    def contains(self, flow: Flow, part: Value) -> Truth:
        return self.any(flow, partial(ops.equals, flow), part)

    def any(self, flow: Flow, test: Callable[..., Truth], *captured: Value) -> Truth:
        return ops.truth(flow, self.select(flow, test, *captured))

    def select(self, flow: Flow, test: Callable[..., Truth], *captured: Value) -> "Items":
        """Returns the items that pass. Each writes a digit, and a 1 says to keep it."""

        def write_digit(_: Value, *values: Value) -> None:
            flow.write(flow.branch(test(*values), lambda: "1", lambda: "0"))

        digits = flow.capture(lambda: self.visit(flow, write_digit, *captured))
        if isinstance(self, Listed) and isinstance(digits, str):
            return Listed([x for x, digit in zip(self.values, digits, strict=True) if digit == "1"])
        strings = flow.lanes.broadcast(base.columns_of(digits)[0])
        edges, kept = byte_splits(strings), positions(to_bytes(joined(strings)) == ord("1"))
        splits, padded = count_below(kept, edges), tf.concat([kept, [0]], 0)

        def index_at(flow: Flow, index: tf.Tensor, lift: Lift) -> Number:
            found = tf.clip_by_value(lift(splits[:-1]) + tf.cast(index, tf.int32), 0, tf.size(kept))
            return Number(tf.cast(tf.gather(padded, found) - lift(edges[:-1]), tf.int64))

        return self.series(flow).take(Series(tf.cast(lengths_of(splits), tf.int64), index_at))

    def join(self, flow: Flow, separator: Value, show: Callable[[Value], Value]) -> Value:
        def write(index: Value, item: Value, separator: Value) -> None:
            flow.write(flow.branch(ops.truth(flow, index), lambda: separator, lambda: ""))
            flow.write(show(item))

        return flow.capture(lambda: self.visit(flow, write, separator))


@dataclass(eq=False)
class Series(Items):
    """A list of computed length. An index out of range gives some item, and no error."""

    size: tf.Tensor  # int64
    item_at: Callable[[Flow, tf.Tensor, Lift], Value]  # which lifts each tensor that it closes over
    description = "a list made from the messages"

    def at(self, flow: Flow, index: tf.Tensor, lift: Lift = base.unlifted) -> Value:
        flow.budget.step()
        return self.item_at(flow, index, lift)

    @classmethod
    def merge(cls, mask: tf.Tensor, first: "Series", second: "Series") -> "Series":
        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
            return base.either(lift(mask), *(one.at(flow, index, lift) for one in (first, second)))

        return cls(tf.where(mask, first.size, second.size), at)

    def map(self, change: Lift) -> "Series":
        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
            return self.at(flow, index, lambda tensor: lift(change(tensor)))

        return Series(change(self.size), at)

    def series(self, flow: Flow) -> "Series":
        return self

    def truth(self, flow: Flow) -> Flag:
        return Flag(self.size > 0)

    def length(self, flow: Flow) -> Number:
        return Number(self.size)

    def take(self, indices: "Series") -> "Series":
        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
            return self.at(flow, indices.at(flow, index, lift).tensor, lift)

        return Series(indices.size, at)

    def transform(self, function: Callable[..., Value], *captured: Value) -> "Series":
        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
            lifted = (base.map_tensors(value, lift) for value in captured)
            return function(self.at(flow, index, lift), *lifted)

        return Series(self.size, at)

    def visit(self, flow: Flow, body: Callable[..., Any], *captured: Value, **hints: Any) -> None:
        def step(index: tf.Tensor, lift: Lift) -> None:
            lifted = (base.map_tensors(value, lift) for value in captured)
            body(Number(index), self.at(flow, index, lift), *lifted)

        flow.repeat(self.size, step, **hints)


@dataclass(eq=False)
class Listed(Items):
    """A list of static length. A loop over it is unrolled."""

    values: list[Value]
    description = "a list that holds part of a message"

    def value(self) -> Value:
        return self.values if is_static(*self.values) else self

    def map(self, change: Lift) -> "Listed":
        return Listed([base.map_tensors(value, change) for value in self.values])

    def series(self, flow: Flow) -> Series:
        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
            flow.budget.step(len(self.values))
            selector = tf.clip_by_value(tf.cast(index, tf.int32), 0, len(self.values) - 1)
            return base.pick(selector, self.map(lift).values)

        return Series(per_lane(flow, len(self.values)), at)

    def truth(self, flow: Flow) -> bool:
        return bool(self.values)

    def length(self, flow: Flow) -> int:
        return len(self.values)

    def item(self, flow: Flow, key: Value) -> Value:
        is_known = isinstance(key, int)
        return flow.sandbox.getitem(self.values, key) if is_known else super().item(flow, key)

    def slice(self, flow: Flow, start: Value, stop: Value, step: int) -> Value:
        if is_static(start, stop):
            return Listed(self.values[start:stop:step]).value()
        return super().slice(flow, start, stop, step)

    def any(self, flow: Flow, test: Callable[..., Truth], *captured: Value) -> Truth:
        return ops.any_true(test(value, *captured) for value in self.values)

    def transform(self, function: Callable[..., Value], *captured: Value) -> "Listed":
        return Listed([function(value, *captured) for value in self.values])

    def visit(self, flow: Flow, body: Callable[..., Any], *captured: Value, **hints: Any) -> None:
        flow.unroll(partial(body, *pair, *captured) for pair in enumerate(self.values))


ops.WRAPPERS |= dict.fromkeys((list, tuple, range), lambda values: Listed(list(values)))


@dataclass(eq=False)
class Generator(base.Dynamic):
    """What `selectattr` gives: always true, without a length, and good for one pass."""

    source: Items
    state: object  # under which the flow's store says whether it was used
    example, description = iter(()), "a filter's result without `| list`"

    def is_static_generator(self) -> bool:
        return is_static(self.source.value())

    def items(self, flow: Flow) -> Items:
        if flow.get(self.state, "unused") is not True:
            raise Unsupported(f"a second pass over {self.description}")
        flow.set(self.state, {"unused": False})
        return self.source


def number_range(start: tf.Tensor | int, stop: tf.Tensor, step: int = 1) -> Series:
    size = stop - start if step == 1 else -((start - stop) // step)

    def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Number:
        return Number(base.map_tensors(start, lift) + (index if step == 1 else index * step))

    return Series(tf.maximum(size, 0), at)
