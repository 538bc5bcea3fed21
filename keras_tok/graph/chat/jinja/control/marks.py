"""Marks what a template writes for the assistant, among the authors of its output."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import tensorflow as tf

from keras_tok.graph.chat.jinja.values.base import Flow, Value
from keras_tok.graph.chat.jinja.values.mappings import Message
from keras_tok.graph.chat.jinja.values.parsed_json import JsonMessage
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.tensors.light_ops import gather

# In the final `authors` only. They stand for no byte. Only a result nests, in a reply.
REPLY = b"()"
RESULT = b"[]"  # a tool's, which some templates write in the middle of the assistant's turn
_WHOSE = "its generation block is in no loop over the messages, so no reply can be left out."


def mark_step(flow: Flow, item: Value, body: Callable[[], None], *, is_result: bool) -> None:
    """Runs a step of a loop, and marks it in the lanes where it writes a reply or a result."""
    pair, start, entered = flow.markable, len(flow.output), flow.active
    try:
        with flow.changed(markable=RESULT if pair == REPLY and flow.tables else None):
            body()
    finally:  # a `continue` ends the body by an exception
        is_result &= pair == RESULT
        if pair and (flow.contents_read or is_result) and len(flow.output) > start:
            role = "assistant" if pair == REPLY else "tool"
            wanted = is_result or _of_message(flow, item, partial(_counts_as, flow, role), False)
            flow.output.insert(start, (entered, _mark(flow, pair[:1], wanted)))
            flow.output.append((entered, _mark(flow, pair[1:], wanted)))


def write_generation(flow: Flow, text: Value, message: Value) -> None:
    """Writes a generation block. `message` is that of the loop around it, if there is one."""

    def counts(message: tf.Tensor) -> tf.Tensor:
        return ~flow.lookup(flow.turns.left_out, message)

    if is_message(message):
        wanted = counts(message.tensor)
    elif flow.contents_read:
        wanted = _of_message(flow, None, counts, True)
    else:
        wanted = True
        flow.fail_where(gather(flow.turns.leaves_out, flow.lanes.rows), _WHOSE)
    for part in (_mark(flow, REPLY[:1], wanted), text, _mark(flow, REPLY[1:], wanted)):
        flow.write(part)


def is_message(value: Value) -> bool:
    return isinstance(value, Message | JsonMessage)


def _counts_as(flow: Flow, role: str, message: tf.Tensor) -> tf.Tensor:
    has_role = flow.lookup(flow.turns.role_ids, message) == flow.turns.roles.index(role)
    return has_role & ~flow.lookup(flow.turns.left_out, message)


def _mark(flow: Flow, mark: bytes, only: tf.Tensor | bool) -> Text:
    return replace(Text.of(""), authors=flow.lanes.broadcast(tf.where(only, mark, "")))


def _of_message(
    flow: Flow, item: Value, test: Callable[[tf.Tensor], tf.Tensor], otherwise: bool
) -> tf.Tensor:
    """Returns the test of the step's item, or else of the first message that the step read."""
    result, of_item = otherwise, test(item.tensor) if is_message(item) else None
    for mask, message in reversed(dict.fromkeys((m, t.ref()) for m, t in flow.contents_read)):
        result = tf.where(
            mask.tensor, test(message.deref()) if of_item is None else of_item, result
        )
    return result
