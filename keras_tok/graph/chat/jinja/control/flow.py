"""A loop of computed length, as one `tf.while_loop` that all conversations go through together.

Only namespaces outlive a step. Which of their attributes change, and to what, shows while the body
is compiled, so it is compiled again until the loop's variables can hold all of that.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.chat.jinja.control.branches import (
    TOO_MUCH_TEXT,
    Abandoned,
    Failure,
    Flow,
    Mask,
    Store,
)
from keras_tok.graph.chat.jinja.control.loop_variables import Carrier
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values.base import Text, Value, either, same, tensors_of
from keras_tok.graph.encode.input_checks import MAX_BATCH_BYTES

TOO_MANY_STEPS = "its loops take too many steps for a conversation of this length."

_MAX_ATTEMPTS = 8
_ATTEMPTS_KEEPING_STRINGS = 2

Key = tuple[object, str]
Expected = Sequence[tuple[Key, Value]]  # attributes, and values that the body is known to give them


class _State(NamedTuple):
    step: tf.Tensor
    running: tf.Tensor
    errors: tf.Tensor
    steps_left: tf.Tensor
    size: tf.Tensor  # of all that was written
    data: tf.TensorArray  # joining at each step would be quadratic
    authors: tf.TensorArray
    variables: list[list[tf.Tensor]]


class _DoesNotFit(Exception):
    """The loop's variables had to grow. The argument names one of them."""


def repeat(
    flow: Flow, length: tf.Tensor, body: Callable[[tf.Tensor], object], expected: Expected = ()
) -> None:
    """Runs `body(index)` for each index below `length`, which differs between conversations.

    `expected` saves attempts, whose count multiplies where loops are nested.
    """
    carriers: dict[Key, Carrier] = {}
    for key, value in expected:
        for each in (old := flow.get(*key), value):
            carriers.setdefault(key, Carrier()).admit(flow, each, keep_strings=True, old=old)
    line = flow.line
    for attempt in range(_MAX_ATTEMPTS):
        try:
            return _repeat_with(flow, length, body, carriers, attempt < _ATTEMPTS_KEEPING_STRINGS)
        except _DoesNotFit as error:
            flow.line, name = line, error.args[0]
    raise Unsupported(f"a loop over the messages that builds up `{name}`")


def _repeat_with(
    flow: Flow,
    length: tf.Tensor,
    body: Callable[[tf.Tensor], object],
    carriers: dict[Key, Carrier],
    keep_strings: bool,
) -> None:
    flow.pay_for_ops(20)
    outside = flow.store
    steps_left = flow.steps_left - tf.where(flow.active.tensor, length, tf.zeros_like(length))
    running, line = flow.active.tensor & (length > 0) & (steps_left >= 0), flow.line

    def load(variables: list[list[tf.Tensor]]) -> None:
        for ((owner, name), carrier), tensors in zip(carriers.items(), variables, strict=True):
            flow.set(owner, {name: carrier.unpacked(flow, tensors)})

    def packed() -> list[list[tf.Tensor]]:
        return [carriers[key].packed(flow, flow.get(*key), [flow.rows]) for key in carriers]

    def step(*fields: Any) -> tuple[Any, ...]:
        state = _State(*fields)
        active, index = Mask(None, lambda: state.running), tf.cast(state.step, tf.int64)
        fresh: dict[str, Any] = {"output": [], "failures": [], "contents_read": []}
        with flow.changed(active=active, store=flow.store, steps_left=state.steps_left, **fresh):
            load(state.variables)
            before, running = flow.store, state.running & (index + 1 < length)
            with suppress(Abandoned):
                for exit in flow.iterations(iter([lambda: body(tf.fill([flow.rows], index))])):
                    running &= ~exit.mask.tensor
            _make_room(flow, outside, before, carriers, keep_strings)
            for owner, name in carriers:  # those who have finished keep what they had
                new, old = flow.get(owner, name), flow.get(owner, name, before)
                flow.set(owner, {name: either(state.running, new, old)})
            variables = packed()
            data, authors = (
                tf.broadcast_to(column, [flow.rows]) for column in tensors_of(flow.written(None))
            )
            errors = state.errors
            if flow.failures:
                errors = tf.where(state.running, flow.first_errors(), errors)
                running &= tf.equal(errors, "")
            size = state.size + _total_size([data])
            return (
                state.step + 1,
                tf.ensure_shape(running, [None]),
                errors,
                flow.steps_left,
                size,
                state.data.write(state.step, data),
                state.authors.write(state.step, authors),
                variables,
            )

    def goes_on(*fields: Any) -> tf.Tensor:
        state = _State(*fields)
        texts = [tensor for tensor in tf.nest.flatten(state.variables) if tensor.dtype == tf.string]
        size = state.size + _total_size(texts) // 2  # half of those are authors
        return tf.reduce_any(state.running) & (size <= MAX_BATCH_BYTES)

    blank = tf.fill([flow.rows], "")
    data, authors = (
        tf.TensorArray(tf.string, 1, dynamic_size=True, element_shape=[None]).write(0, blank)
        for _ in range(2)
    )
    zero = tf.constant(0, tf.int64)
    first = (tf.constant(0), running, blank, steps_left, zero, data, authors, packed())
    last = _State(*tf.while_loop(goes_on, step, first, parallel_iterations=1))

    flow.line, flow.steps_left = line, last.steps_left
    flow.fail_where(steps_left < 0, TOO_MANY_STEPS)
    failed = Mask(None, lambda: tf.not_equal(last.errors, ""))
    flow.failures.append(Failure(failed, Text(last.errors, last.errors), None))
    flow.fail_where(last.running, TOO_MUCH_TEXT)
    load(last.variables)
    flow.write(Text(*(tf.strings.reduce_join(a.stack(), 0) for a in (last.data, last.authors))))


def _make_room(
    flow: Flow, outside: Store, before: Store, carriers: dict[Key, Carrier], keep_strings: bool
) -> None:
    """Grows the carriers to what the step has set, and raises if any did grow."""
    grown = []
    for owner in before:
        for name, value in flow.store.get(owner, {}).items():
            old = flow.get(owner, name, outside)
            if (owner, name) not in carriers:
                if same(value, old):
                    continue
                carriers[owner, name] = Carrier()
                carriers[owner, name].admit(flow, old, keep_strings=True, old=old)
                grown.append(name)
            if carriers[owner, name].admit(flow, value, keep_strings=keep_strings, old=old):
                grown.append(name)
    if grown:
        raise _DoesNotFit(grown[0])


def _total_size(texts: Sequence[tf.Tensor]) -> tf.Tensor:
    sizes = [tf.reduce_sum(tf.cast(tf.strings.length(text), tf.int64)) for text in texts]
    return reduce(tf.add, sizes) if sizes else tf.constant(0, tf.int64)
