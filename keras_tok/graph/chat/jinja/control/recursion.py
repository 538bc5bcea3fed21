"""A macro that calls itself on JSON, as one function of the graph for each depth.

Written out at each call, a macro with three such calls would be compiled 3 ** depth times.
"""

import math
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.control.branches import (
    MAX_UNCHECKED_COPIES,
    Abandoned,
    Failure,
    Flow,
    Mask,
)
from keras_tok.graph.chat.jinja.values.base import (
    Choice,
    Flag,
    Listed,
    Node,
    Number,
    Record,
    Text,
    Value,
    is_static,
    tensors_of,
)
from keras_tok.graph.ops.functions import as_one_op
from keras_tok.graph.tensors.light_ops import any_of

MAX_JSON_RECURSION = 8
_FRAMES_A_CALL = 300  # of Python's stack; Gemma 4's macros take over a hundred
_STACK_LIMIT = threading.RLock()

Arguments = dict[str, Value]


class _NotTensors(Exception):
    """The value is more than its tensors, as a namespace is."""


@contextmanager
def room_on_the_stack() -> Iterator[None]:
    """Each depth is compiled inside the one above it, which Python's usual limit does not allow."""
    with _STACK_LIMIT:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + MAX_JSON_RECURSION * _FRAMES_A_CALL)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


def _mapped(value: Value, change: Callable[[tf.Tensor], Any]) -> Value:
    match value:
        case Text():
            copies = max(math.ceil(value.copies), MAX_UNCHECKED_COPIES)  # one bound, so one shape
            return Text(change(value.data), change(value.authors), copies)
        case Node() | Number() | Flag():
            return replace(value, tensor=change(value.tensor))
        case Choice():
            return Choice(change(value.selector), [_mapped(one, change) for one in value.options])
        case Listed():
            return Listed([_mapped(item, change) for item in value.items])
        case Record():
            return Record({key: _mapped(field, change) for key, field in value.fields.items()})
    if not is_static(value):
        raise _NotTensors
    return value


def shape_of(arguments: Arguments) -> str | None:
    """All that is static about them. None unless they hold JSON and a function can take them."""
    with suppress(_NotTensors):
        shape = repr(_mapped(Record(arguments), lambda tensor: None))
        return shape if f"{Node.__name__}(tensor=None)" in shape else None
    return None


def as_tensors(value: Value) -> Value:
    """An indent or a count that differs between calls would need a function for each value."""
    if type(value) is str:
        return Text(*map(tf.constant, tensors_of(value)))
    return Number(*tensors_of(value)) if type(value) is int else value


def called(
    flow: Flow, key: Hashable, arguments: Arguments, body: Callable[[Arguments], Value]
) -> Text:
    """`body(arguments)`, compiled once for each key, and run only if a row comes here."""
    tensors: list[tf.Tensor] = [flow.active.tensor, flow.steps_left]
    _mapped(Record(arguments), lambda tensor: tensors.append(tf.broadcast_to(tensor, [flow.rows])))

    def build(active: tf.Tensor, steps_left: tf.Tensor, *given: tf.Tensor) -> list[tf.Tensor]:
        rest, text = iter(given), ""
        fresh: dict[str, Any] = {"output": [], "failures": [], "contents_read": [], "exits": []}
        everyone = Mask(None, lambda: active)
        with flow.changed(active=everyone, store=flow.store, steps_left=steps_left, **fresh):
            with suppress(Abandoned):
                text = body(_mapped(Record(arguments), lambda _: next(rest)).fields)
            flow.active = everyone
            data, authors = tensors_of(text)
            fits = flow.fits(tf.cast(tf.strings.length(data), tf.int64))
            texts = [tf.where(fits, column, "") for column in (data, authors)]
            return [*texts, flow.first_errors(), flow.steps_left]

    specs = [tf.TensorSpec([None], tensor.dtype) for tensor in tensors]
    function = flow.turns.tables.kept(key, lambda: as_one_op(build, *specs))
    blank = tf.fill([flow.rows], "")
    results = tf.cond(
        any_of(tensors[0]), lambda: function(*tensors), lambda: [blank] * 3 + [tensors[1]]
    )
    data, authors, errors, flow.steps_left = (tf.ensure_shape(each, [None]) for each in results)
    failed = Mask(None, lambda: tf.not_equal(errors, ""))
    flow.failures.append(Failure(failed, Text(errors, errors), None))
    return Text(data, authors)
