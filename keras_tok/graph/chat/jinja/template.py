"""A chat template, compiled with its variables into functions of a batch of conversations."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import tensorflow as tf
from jinja2 import Undefined, nodes

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja import budget, syntax
from keras_tok.graph.chat.jinja.control.branches import Abandoned, Turns
from keras_tok.graph.chat.jinja.control.flow import Flow
from keras_tok.graph.chat.jinja.expressions import global_functions
from keras_tok.graph.chat.jinja.statements import Statements
from keras_tok.graph.chat.jinja.values.base import Lift, Value, either, pick
from keras_tok.graph.chat.jinja.values.json_tables import Tables
from keras_tok.graph.chat.jinja.values.lists import Series
from keras_tok.graph.chat.jinja.values.mappings import Message
from keras_tok.graph.chat.jinja.values.parsed_json import Json, JsonMessage
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.json.document import MISSING, NULL, Document
from keras_tok.graph.ops.functions import as_one_op
from keras_tok.graph.tensors.indexing import lengths_of, scattered, selected, splits_of
from keras_tok.graph.tensors.light_ops import concat, gather
from keras_tok.graph.tensors.rows import any_in_rows

PROMPTS, CONTINUES = "add_generation_prompt", "continue_final_message"
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_WITH_MARKERS = ("assistant", "system", "developer")  # the roles whose author is `BY_ASSISTANT`


class RowOptions(NamedTuple):
    """What each row asks for."""

    prompts: tf.Tensor  # whether it ends where the model is to go on
    finals: tf.Tensor  # the text of the message to continue, or ""
    # From JSON: an index into each of the template's `options`, and the node of the `tools`.
    choices: dict[str, tf.Tensor]


class Conversations(NamedTuple):
    """The turns of a batch, flat, and the turns of each row."""

    role_ids: tf.Tensor  # indices into the template's `roles`
    contents: tf.Tensor  # valid UTF-8, or with a document, the nodes of the whole messages
    left_out: tf.Tensor  # the replies that are no part of `assistant_mask`
    splits: tf.Tensor
    errors: tf.Tensor  # for each row. One that has an error is not rendered.
    options: RowOptions
    document: Document | None = None
    numbers: tf.Tensor | None = None  # of the turns in their rows, if some were dropped


class Rendered(NamedTuple):
    """A string for each conversation."""

    texts: tf.Tensor
    authors: tf.Tensor  # who wrote each byte, with marks around what the assistant wrote
    sources: tf.Tensor  # as in `Text`
    errors: tf.Tensor  # empty, or as in "line 3: Roles must alternate"


class Template:
    """Compiles for roles and contents, and for JSON when it first renders that.

    With roles and contents, a construct that has no ops raises `UnsupportedTokenizerError`. With
    JSON, it fails the conversations that reach it. Without `now`, the graph reads the clock.
    """

    def __init__(
        self,
        tree: nodes.Template,
        variables: Mapping[str, Any],
        now: datetime | None,
        continues: bool = False,
    ) -> None:
        self.tree, self.variables, self._now = tree, dict(variables), now
        self.roles, names = syntax.roles_of(tree), sorted(syntax.names_in(tree))
        self.switches = {word for word in syntax.strings_in(tree) if re.fullmatch(r"/\w+", word)}
        self.hidden_generation_line: int | None = None
        self.always_raises: UnsupportedTokenizerError | None = None  # for roles and contents
        # The variables that a row may set, each with the layer's value and then the possible ones.
        # These stay static, so the template can do with them all that it could with the layer's.
        flags = [PROMPTS, CONTINUES, *(name for name in names if name.endswith("thinking"))]
        values: dict[str, Any] = dict.fromkeys(flags, (True, False))
        values |= {name: _EFFORTS for name in names if name == "reasoning_effort"}
        own = self.variables | {CONTINUES: continues}
        self.options = {k: [own.get(k, Undefined(name=k)), *v] for k, v in values.items()}

    @classmethod
    def of(
        cls,
        tree: nodes.Template,
        now: datetime | None,
        continues: bool,
        variables: Mapping[str, Any],
    ) -> "Template":
        """Returns a template that is compiled for roles and contents."""
        template = cls(tree, variables, now, continues)
        try:
            template._for_columns  # noqa: B018
        except syntax.Refusal:
            if now or "strftime_now" not in syntax.names_in(tree):
                raise
            return cls.of(tree, datetime.now(), continues, variables)  # it computes with the date
        return template

    def render(self, batch: Conversations) -> Rendered:
        if batch.document is None:
            return self._for_columns(*batch[:5])
        return self._for_json(*batch[:5], batch.options.choices, batch.document)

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

    @cached_property
    def _for_columns(self) -> Callable[..., Rendered]:
        with tf.init_scope():
            return as_one_op(self._of_columns, *_vectors("int32 string bool int32 string"))

    def _of_columns(self, *columns: tf.Tensor) -> Rendered:
        # One turn more, so that even an empty batch has something to read out of range.
        role_ids, contents, left_out = (concat(x, tf.zeros([1], x.dtype)) for x in columns[:3])
        sizes = _row_sums(tf.strings.length(contents), splits := columns[3])
        of_rows = any_in_rows(left_out, splits), sizes, columns[4] == ""
        texts = Text.table(contents, self._may_have_markers(role_ids))
        flow = Flow(self.variables, Turns(self.roles, role_ids, left_out, *of_rows, texts))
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
        choices = dict.fromkeys([*self.options, "tools"], tf.TensorSpec([None], "int32"))
        specs = [*_vectors("int32 int32 bool int32 string"), choices, document]
        with tf.init_scope():
            try:
                return as_one_op(partial(self._of_json, None), *specs)
            except syntax.Refusal as refusal:  # which the rows' tools mostly cause
                failure = refusal.as_failure
            with suppress(syntax.Refusal):
                return as_one_op(partial(self._of_json, failure), *specs)
        return lambda *columns: Rendered(
            *(tf.fill(tf.shape(columns[4]), x) for x in ("", "", "", failure))
        )

    def _may_have_markers(self, role_ids: tf.Tensor) -> tf.Tensor:
        return gather([role in _WITH_MARKERS for role in self.roles], role_ids)

    def _of_json(self, failure_for_tools: str | None, *columns: Any) -> Rendered:
        role_ids, messages, left_out, splits, errors, choices, document = columns
        by_node = partial(scattered, messages, shape=tf.shape(document.kinds))
        widths, padded, tools = (
            document.ends - document.starts,
            concat(messages, [MISSING]),
            choices["tools"],
        )
        sizes = _row_sums(gather(widths, messages), splits)
        sizes += tf.cast(gather(widths, tools), tf.int64)
        contents = document.member(selected(messages, self._may_have_markers(role_ids)), "content")
        parts = document.member(document.children_of(contents)[0], "text")
        of_rows = any_in_rows(left_out, splits), sizes, errors == ""
        tables = Tables(document, concat(contents, parts))
        turns = Turns(self.roles, by_node(role_ids), by_node(left_out), *of_rows, None, tables)
        flow = Flow(self.variables, turns)
        given = {name: pick(choices[name], values) for name, values in self.options.items()}
        del given[CONTINUES]  # which transformers does not give to the template
        given["messages"] = _messages(flow, splits, lambda at: JsonMessage(gather(padded, at)))
        if failure_for_tools is None:
            given["tools"] = either(tools > MISSING, Json(tools), self.variables["tools"])
        else:
            flow.fail_with(tf.where(tools > NULL, failure_for_tools, ""))
            given["tools"] = either(tools == NULL, None, self.variables["tools"])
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
    return Rendered(text.tensor, text.authors, text.sources, flow.first_errors())
