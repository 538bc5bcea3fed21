"""Marks what a template writes for the assistant, among the authors of its output."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import tensorflow as tf

from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.values.base import JsonMessage, Message, Text, Value

# In the final `authors` only. They stand for no byte.
REPLY = b"()"
RESULT = b"[]"  # a tool's, which some templates write in the middle of the assistant's turn
_WHOSE = "its generation block is in no loop over the messages, so no reply can be left out."


class Marker:
    """Marks do not nest, except a result in a reply, and a text that is a value holds none."""

    def __init__(self, flow: Flow, has_generation_block: bool) -> None:
        self._flow, self._has_block = flow, has_generation_block
        self.next: bytes | None = REPLY  # what may be marked here
        self._item: Value = None

    @contextmanager
    def changed(self, pair: bytes | None, item: Value = None) -> Iterator[None]:
        before = self.next, self._item
        self.next = pair
        self._item = item if isinstance(item, Message | JsonMessage) else self._item
        try:
            yield
        finally:
            self.next, self._item = before

    def step(self, item: Value, body: Callable[[], None], *, is_result: bool) -> None:
        """Runs a step of a loop, and marks it for the rows where it writes such a message."""
        flow, pair = self._flow, self.next
        if self._has_block or pair is None:
            with self.changed(pair, item):
                return body()
        start, entered = len(flow.output), flow.active
        try:
            with self.changed(RESULT if pair == REPLY and flow.reads_json else None):
                body()
        finally:
            is_result &= pair == RESULT
            if (flow.contents_read or is_result) and len(flow.output) > start:
                role = flow.turns.roles.index("assistant" if pair == REPLY else "tool")
                wanted = is_result or self._of_message(item, partial(self._counts_as, role), False)
                flow.output.insert(start, (entered, self._mark(pair[:1], wanted)))
                flow.output.append((entered, self._mark(pair[1:], wanted)))

    def generation(self, text: Value) -> None:
        flow = self._flow

        def counts(message: tf.Tensor) -> tf.Tensor:
            return ~tf.gather(flow.turns.left_out, message)

        if self._item is not None:
            wanted = counts(self._item.tensor)
        elif flow.contents_read:
            wanted = self._of_message(None, counts, True)
        else:
            wanted = True
            flow.fail_where(tf.reduce_any(flow.turns.left_out), _WHOSE)
        for part in (self._mark(REPLY[:1], wanted), text, self._mark(REPLY[1:], wanted)):
            flow.write(part)

    def _counts_as(self, role: int, message: tf.Tensor) -> tf.Tensor:
        turns = self._flow.turns
        return tf.equal(tf.gather(turns.role_ids, message), role) & ~tf.gather(
            turns.left_out, message
        )

    def _mark(self, mark: bytes, only: tf.Tensor | bool) -> Text:
        blank = tf.fill([self._flow.rows], "")
        return Text(blank, tf.where(only, mark, blank), copies=0)

    def _of_message(
        self, item: Value, test: Callable[[tf.Tensor], tf.Tensor], otherwise: bool
    ) -> tf.Tensor:
        """The test of the step's item, or else of the first message that it read, if any."""
        result = tf.constant(otherwise)
        of_item = test(item.tensor) if isinstance(item, Message | JsonMessage) else None
        for mask, message in reversed(self._flow.contents_read):
            result = tf.where(mask.tensor, test(message) if of_item is None else of_item, result)
        return result
