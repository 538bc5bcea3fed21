"""A chat template, compiled with its variables into one function of a batch of conversations."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.flow import Abandoned, Flow, Turns
from keras_tok.graph.chat.jinja.statements import Statements
from keras_tok.graph.chat.jinja.static_values import Sandbox
from keras_tok.graph.chat.jinja.values import BY_MESSAGE, Message, Series, Text, tensors_of
from keras_tok.graph.ops.serialized import from_bytes
from keras_tok.graph.tensors.indexing import lengths_of

_SPARE_STEPS = 10_000


class Rendered(NamedTuple):
    """A string for each conversation."""

    texts: tf.Tensor
    authors: tf.Tensor  # who wrote each byte, with marks around what the assistant wrote
    errors: tf.Tensor  # empty, or as in "line 3: Roles must alternate"


class ChatTemplate:
    """Raises `UnsupportedTokenizerError` unless the graph can render it exactly."""

    def __init__(self, source: str, variables: Mapping[str, Any], now: datetime) -> None:
        self._tree, self._variables, self._now = syntax.parse(source), dict(variables), now
        self.roles = syntax.roles_of(self._tree)
        self.has_generation_block = syntax.has_generation_block(self._tree)
        self.hidden_generation_line: int | None = None
        self.line_of_text_parts = syntax.line_of_text_parts(self._tree)
        vectors = [tf.TensorSpec([None], dtype) for dtype in (tf.int32, tf.string, tf.int32)]
        with tf.init_scope():
            self._render = tf.function(self._build, autograph=False).get_concrete_function(*vectors)

    def render(self, role_ids: tf.Tensor, contents: tf.Tensor, splits: tf.Tensor) -> Rendered:
        """Takes the turns, flat: each role's place in `roles`, and each content as valid UTF-8."""
        return Rendered(*self._render(role_ids, contents, splits))

    def render_static(self, messages: list[dict[str, str]], **variables: Any) -> str | None:
        """One conversation that is known now, without ops. None if the template raises."""
        flow = Flow(Sandbox(self._now, self._variables), None, None)
        with _refusing(flow), suppress(Abandoned):
            given = self._variables | variables | {"messages": messages}
            Statements(flow, self._tree).run_template(given)
            return flow.written(flow.active)
        return None

    def _build(
        self, role_ids: tf.Tensor, contents: tf.Tensor, splits: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        # One turn more, so that even an empty batch has something to read out of range.
        role_ids, contents = tf.concat([role_ids, [0]], 0), tf.concat([contents, [""]], 0)
        sizes = tf.strings.length(contents)
        longest = from_bytes(tf.fill([tf.reduce_max(sizes)], tf.cast(ord(BY_MESSAGE), tf.uint8)))
        authors = tf.ensure_shape(tf.strings.substr(longest, tf.zeros_like(sizes), sizes), [None])
        turns = Turns(self.roles, role_ids, Text(contents, authors))
        starts, lengths = tf.cast(splits[:-1], tf.int64), tf.cast(lengths_of(splits), tf.int64)
        last = tf.cast(splits[-1], tf.int64)
        messages = Series(lengths, lambda at: Message(tf.clip_by_value(starts + at, 0, last)))

        flow = Flow(Sandbox(self._now, self._variables), tf.size(starts), turns)
        # Enough to compare each turn with each other, and to visit each part of a split content.
        row_sizes = lengths_of(
            tf.gather(tf.cumsum(tf.cast(sizes, tf.int64), exclusive=True), splits)
        )
        flow.steps_left = _SPARE_STEPS + 4 * lengths * lengths + 4 * row_sizes
        everyone, statements = flow.active, Statements(flow, self._tree)
        with _refusing(flow):
            try:
                statements.run_template(self._variables | {"messages": messages})
            except Abandoned:
                raise _always_raises(flow) from None
            flow.active = everyone
            texts, authors = (
                tf.broadcast_to(column, [flow.rows])
                for column in tensors_of(flow.written(everyone))
            )
            self.hidden_generation_line = statements.hidden_generation_line
            return texts, authors, flow.first_errors()


@contextmanager
def _refusing(flow: Flow) -> Iterator[None]:
    try:
        yield
    except syntax.Unsupported as construct:
        raise syntax.refusal(construct, flow.line) from None
    except RecursionError:
        raise syntax.refusal("a recursion or nesting that is too deep", flow.line) from None
    except UnicodeEncodeError:
        raise syntax.refusal("a string with a lone surrogate", flow.line) from None


def _always_raises(flow: Flow) -> UnsupportedTokenizerError:
    if not flow.failures:
        return syntax.refusal("`break` or `continue` outside a loop", flow.line)
    _, message, line = flow.failures[-1]
    cause = message if isinstance(message, str) else "`raise_exception`"
    return UnsupportedTokenizerError(
        f"The chat template raises for every conversation, at line {line}: {cause}. If it needs "
        "`tools` or other variables, pass `tools=` or `template_variables=`."
    )
