"""A chat template, compiled with its variables into functions of a batch of conversations."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import tensorflow as tf
from jinja2 import nodes

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja import budget, syntax
from keras_tok.graph.chat.jinja.control.branches import Abandoned, Turns
from keras_tok.graph.chat.jinja.control.flow import Flow
from keras_tok.graph.chat.jinja.expressions import global_functions
from keras_tok.graph.chat.jinja.statements import Statements
from keras_tok.graph.chat.jinja.values.base import Lift, Value, either
from keras_tok.graph.chat.jinja.values.json_tables import Tables
from keras_tok.graph.chat.jinja.values.lists import Series
from keras_tok.graph.chat.jinja.values.mappings import Message
from keras_tok.graph.chat.jinja.values.parsed_json import Json, JsonMessage
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.json.document import MISSING, Document
from keras_tok.graph.ops.functions import as_one_op
from keras_tok.graph.tensors.indexing import lengths_of, scattered, splits_of
from keras_tok.graph.tensors.light_ops import concat, gather


class Conversations(NamedTuple):
    """The turns of a batch, flat, and the turns of each row."""

    role_ids: tf.Tensor  # indices into the template's `roles`
    contents: tf.Tensor  # valid UTF-8, or with a document, the nodes of the whole messages
    left_out: tf.Tensor  # the replies that are no part of `assistant_mask`
    splits: tf.Tensor
    rows: tf.Tensor  # the numbers by which the caller knows them
    tools: tf.Tensor | None = None  # the node of each row's own, or MISSING
    document: Document | None = None


class Rendered(NamedTuple):
    """A string for each conversation."""

    texts: tf.Tensor
    authors: tf.Tensor  # who wrote each byte, with marks around what the assistant wrote
    errors: tf.Tensor  # empty, or as in "line 3: Roles must alternate"


class Template:
    """Compiles for roles and contents at once, and for JSON when it first renders that.

    With roles and contents, a construct that has no ops raises `UnsupportedTokenizerError`. With
    JSON, it fails the conversations that reach it.
    """

    def __init__(self, tree: nodes.Template, variables: Mapping[str, Any], now: datetime) -> None:
        self.tree, self.variables, self._now = tree, dict(variables), now
        self.roles = syntax.roles_of(tree)
        self.hidden_generation_line: int | None = None
        self.always_raises: UnsupportedTokenizerError | None = None  # for roles and contents
        with tf.init_scope():
            self._for_columns = as_one_op(self._of_columns, *_vectors("int32 string bool int32"))

    def render(self, batch: Conversations) -> Rendered:
        if batch.document is None:
            return self._for_columns(*batch[:4])
        return self._for_json(*batch[:4], batch.tools, batch.document)

    def render_static(self, messages: list[dict[str, Any]], **variables: Any) -> str | None:
        """Renders one conversation in Python, without ops. Returns None if the template raises."""
        flow = Flow(self.variables, None)
        has_ended = self._evaluate(flow, variables | {"messages": messages})
        return flow.written(flow.active) if has_ended else None

    def _evaluate(self, flow: Flow, variables: dict[str, Value]) -> bool:
        """Runs the template, and says whether any conversation can reach its end."""
        statements = Statements(flow, self.tree)
        try:
            with flow.changed(active=flow.active):
                statements.run_template(
                    global_functions(flow, self._now) | self.variables | variables
                )
        except Abandoned:
            if not flow.failures:
                raise syntax.refusal("`break` or `continue` outside a loop", flow.line) from None
            return False
        except syntax.Unsupported as construct:
            raise syntax.refusal(construct, flow.line) from None
        except RecursionError:
            raise syntax.refusal("a recursion or nesting that is too deep", flow.line) from None
        except UnicodeEncodeError:
            raise syntax.refusal("a string with a lone surrogate", flow.line) from None
        self.hidden_generation_line = (
            self.hidden_generation_line or statements.hidden_generation_line
        )
        return True

    def _of_columns(self, *columns: tf.Tensor) -> Rendered:
        # One turn more, so that even an empty batch has something to read out of range.
        role_ids, contents, left_out = (concat(x, tf.zeros([1], x.dtype)) for x in columns[:3])
        sizes = _row_sums(tf.strings.length(contents), splits := columns[3])
        flow = Flow(
            self.variables, Turns(self.roles, role_ids, left_out, sizes, Text.by_message(contents))
        )
        if not self._evaluate(flow, {"messages": _messages(flow, splits, Message)}):
            message = flow.failures[-1][1]
            self.always_raises = UnsupportedTokenizerError(
                "The chat template raises for every conversation, at "
                f"{message if isinstance(message, str) else '`raise_exception`'}. If it needs "
                "`tools` or other variables, pass `tools=` or `template_variables=`."
            )
        return _result(flow)

    @cached_property
    def _for_json(self) -> Callable[..., Rendered]:
        columns = _vectors("int32 string" + " int32" * 6 + " string int32")
        document = Document._make([*columns, tf.TensorSpec([], "string")])
        specs = [*_vectors("int32 int32 bool int32 int32"), document]
        with tf.init_scope():
            try:
                return as_one_op(partial(self._of_json, None), *specs)
            except syntax.Refusal as refusal:  # which the rows' tools mostly cause
                failure = refusal.as_failure
            with suppress(syntax.Refusal):
                return as_one_op(partial(self._of_json, failure), *specs)
        return lambda *columns: Rendered(*[tf.fill(tf.shape(columns[4]), failure)] * 3)

    def _of_json(self, failure_for_tools: str | None, *columns: Any) -> Rendered:
        role_ids, messages, left_out, splits, tools, document = columns
        by_node = partial(scattered, messages, shape=tf.shape(document.kinds))
        widths, padded = document.ends - document.starts, concat(messages, [MISSING])
        sizes = _row_sums(gather(widths, messages), splits) + tf.cast(
            gather(widths, tools), tf.int64
        )
        turns = Turns(
            self.roles, by_node(role_ids), by_node(left_out), sizes, None, Tables(document)
        )
        flow = Flow(self.variables, turns)
        given = {"messages": _messages(flow, splits, lambda at: JsonMessage(gather(padded, at)))}
        if failure_for_tools is None:
            given["tools"] = either(tools > MISSING, Json(tools), self.variables["tools"])
        else:
            flow.fail_with(tf.where(tools > MISSING, failure_for_tools, ""))
        self._evaluate(flow, given)
        return _result(flow)


def _vectors(dtypes: str) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([None], dtype) for dtype in dtypes.split()]


def _row_sums(values: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    return lengths_of(gather(splits_of(tf.cast(values, tf.int64)), splits))


def _messages(flow: Flow, splits: tf.Tensor, message_at: Callable[[tf.Tensor], Value]) -> Series:
    """Returns the variable `messages`, and gives each conversation its budget for loops."""
    splits = tf.cast(splits, tf.int64)
    starts, last, turns = splits[:-1], splits[-1], lengths_of(splits)
    flow.steps_left = budget.loop_steps(turns, flow.turns.sizes)

    def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Value:
        return message_at(tf.clip_by_value(lift(starts) + index, 0, last))

    return Series(turns, at)


def _result(flow: Flow) -> Rendered:
    text = Text.of(flow.written(flow.active)).map(flow.lanes.broadcast)
    return Rendered(text.tensor, text.authors, flow.first_errors())
