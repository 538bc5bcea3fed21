"""Lists of either sort, static or computed in length: indexing, slicing, joining and visiting."""

from collections.abc import Callable, Iterator
from functools import partial

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.control.flow import Expected, repeat
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import parsed_json
from keras_tok.graph.chat.jinja.values import text as string_methods
from keras_tok.graph.chat.jinja.values.base import (
    Flag,
    Listed,
    Message,
    Node,
    Number,
    Once,
    Record,
    Series,
    Text,
    Value,
    describe,
    either,
    is_static,
    keys_of,
    list_of,
    one_at_a_time,
    series_of,
    tensors_of,
)
from keras_tok.graph.tensors.indexing import count_below, lengths_of, positions
from keras_tok.graph.tensors.texts import byte_splits, joined, to_bytes

Items = list[Value] | Series


def items_of(flow: Flow, value: Value) -> Items:
    """What a loop over the value would visit."""
    match value:
        case Series():
            return value
        case Listed():
            return value.items
        case Message() | Record():
            return list(keys_of(value))
        case Once():
            if flow.get(value, "unused") is not True:
                raise Unsupported(f"a second pass over {value.description}")
            flow.set(value, {"unused": False})
            return items_of(flow, value.items)
        case Node():
            return parsed_json.items_of(flow, value)
        case Text():
            return string_methods.characters(value)
    if not is_static(value):
        raise Unsupported(f"a loop over {describe(value)}")
    return flow.static(list, value)


def value_of(items: Items) -> Value:
    return items if isinstance(items, Series) else list_of(items)


def once(flow: Flow, items: Items) -> Once:
    generator = Once(value_of(items))
    flow.set(generator, {"unused": True})
    return generator


def length_of(items: Items) -> Value:
    return Number(items.length) if isinstance(items, Series) else len(items)


def as_series(flow: Flow, items: Items) -> Series:
    if isinstance(items, Series):
        return items

    flow.pay_for_ops(1 if is_static(*items) else len(items))
    return series_of(items, flow.rows)


def per_row(flow: Flow, number: Value) -> tf.Tensor:
    (tensor,) = tensors_of(int(number) if is_static(number) else number)
    return tensor if tensor.shape.rank else tf.fill([flow.rows], tensor)


def element(flow: Flow, items: Items, index: int | Number) -> Value:
    """`items[index]`, which is undefined out of range."""
    if isinstance(items, list) and isinstance(index, int):
        return flow.sandbox.getitem(items, index)
    if items == []:
        return Undefined(_NO_ELEMENT)
    series, place = as_series(flow, items), per_row(flow, index)
    if not isinstance(index, int) or index < 0:
        place = tf.where(place < 0, place + series.length, place)
    missing = Undefined(f"list object has no element {index}" if is_static(index) else _NO_ELEMENT)
    return either((place >= 0) & (place < series.length), series.at(place), missing)


_NO_ELEMENT = "list object has no element at that index"


def slice_bounds(
    flow: Flow, length: tf.Tensor, start: Value, stop: Value, step: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """As Python's `slice.indices`."""
    low, high = (tf.zeros_like(length), length) if step > 0 else (-tf.ones_like(length), length - 1)

    def bound(given: Value, default: tf.Tensor) -> tf.Tensor:
        if given is None:
            return default
        place = per_row(flow, given)
        return tf.clip_by_value(tf.where(place < 0, place + length, place), low, high)

    first, last = (low, high) if step > 0 else (high, low)
    return bound(start, first), bound(stop, last)


def numbers(start: tf.Tensor, stop: tf.Tensor, step: int) -> Series:
    """`range(start, stop, step)`."""
    length = tf.maximum(-((start - stop) // step), 0)
    return Series(length, lambda index: Number(start + index * step))


def sliced(flow: Flow, items: Items, start: Value, stop: Value, step: int) -> Items:
    if isinstance(items, list) and is_static(start, stop):
        return items[start:stop:step]
    if items == []:
        return []
    series = as_series(flow, items)
    places = numbers(*slice_bounds(flow, series.length, start, stop, step), step)
    return Series(places.length, lambda index: series.at(places.at(index).tensor))


def chained(flow: Flow, first: Items, second: Items) -> Items:
    if isinstance(first, list) and isinstance(second, list):
        flow.sandbox.step(len(first) + len(second))
        return first + second
    if first == [] or second == []:
        return first or second
    left, right = as_series(flow, first), as_series(flow, second)

    def at(index: tf.Tensor) -> Value:
        flow.pay_for_ops(3)
        return either(index < left.length, left.at(index), right.at(index - left.length))

    return Series(left.length + right.length, at)


def visit(
    flow: Flow, items: Items, body: Callable[[Value, Value], object], expected: Expected = ()
) -> None:
    """Runs `body(index, item)` for each item. A list of static length is unrolled."""
    if isinstance(items, Series):
        repeat(flow, items.length, lambda index: body(Number(index), items.at(index)), expected)
    else:
        bodies: Iterator[Callable[[], object]] = (partial(body, *pair) for pair in enumerate(items))
        flow.iterations(bodies)


def mapped(flow: Flow, items: Items, function: Callable[[Value], Value]) -> Items:
    if isinstance(items, Series):
        return Series(items.length, lambda index: function(items.at(one_at_a_time(index))))
    return [function(item) for item in items]


def filtered(flow: Flow, items: Items, test: Callable[[Value], bool | Flag]) -> Items:
    """The test writes a digit for each item, and the places of the ones say what to keep."""

    def write_digit(_: Value, item: Value) -> None:
        flow.branch(test(item), partial(flow.write, "1"), partial(flow.write, "0"))

    digits = flow.captured(lambda: visit(flow, items, write_digit))
    if isinstance(items, list) and isinstance(digits, str):
        return [item for item, digit in zip(items, digits, strict=True) if digit == "1"]
    series, edges = as_series(flow, items), byte_splits(digits.data)
    kept = positions(tf.equal(to_bytes(joined(digits.data)), ord("1")))
    splits, padded = count_below(kept, edges), tf.concat([kept, [0]], 0)

    def at(index: tf.Tensor) -> Value:
        place = tf.clip_by_value(splits[:-1] + tf.cast(index, tf.int32), 0, tf.size(kept))
        return series.at(tf.cast(tf.gather(padded, place) - edges[:-1], tf.int64))

    return Series(tf.cast(lengths_of(splits), tf.int64), at)
