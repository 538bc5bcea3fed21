"""A chat template, compiled with its variables into one function of a batch of conversations."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple

import tensorflow as tf
from jinja2 import nodes

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.control import recursion
from keras_tok.graph.chat.jinja.control.branches import Abandoned, Flow, Turns
from keras_tok.graph.chat.jinja.sandbox import Sandbox
from keras_tok.graph.chat.jinja.statements import Statements
from keras_tok.graph.chat.jinja.values.base import (
    JsonMessage,
    Message,
    Node,
    Series,
    Value,
    by_message,
    either,
    tensors_of,
)
from keras_tok.graph.chat.jinja.values.json_tables import Tables
from keras_tok.graph.json.document import MISSING, Document
from keras_tok.graph.ops.functions import as_one_op
from keras_tok.graph.tensors.indexing import lengths_of, scattered, splits_of

_SPARE_STEPS = 10_000
_BUDGETS_FOR_JSON = 5  # no branch on a value's type can be left out


class Conversations(NamedTuple):
    """The turns of a batch, flat, and the turns of each row."""

    role_ids: tf.Tensor  # places in the template's `roles`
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


class AlwaysRaises(UnsupportedTokenizerError):
    """With these variables, the template renders no conversation."""


class Template:
    def __init__(self, tree: nodes.Template, variables: Mapping[str, Any], now: datetime) -> None:
        self.tree, self._variables, self._now = tree, dict(variables), now
        self.roles = syntax.roles_of(tree)
        self.has_generation_block = syntax.has_generation_block(tree)
        self.hidden_generation_line: int | None = None

    def render(self, batch: Conversations) -> Rendered:
        raise NotImplementedError

    def render_static(self, messages: list[dict[str, Any]], **variables: Any) -> str | None:
        """One conversation that is known now, without ops. None if the template raises."""
        flow = Flow(Sandbox(self._now, self._variables), None, None)
        with _refusing(flow), suppress(Abandoned):
            given = self._variables | variables | {"messages": messages}
            Statements(flow, self.tree).run_template(given)
            return flow.written(flow.active)
        return None

    def _run(
        self, flow: Flow, sizes: tf.Tensor, variables: dict[str, Value], *, may_always_raise: bool
    ) -> Rendered:
        """`sizes` are the bytes of each conversation."""
        # Enough to compare each turn with each other, and to visit each part of a split content.
        lengths = variables["messages"].length
        flow.steps_left = _SPARE_STEPS + 4 * lengths * lengths + 4 * sizes
        everyone, statements = flow.active, Statements(flow, self.tree)
        with _refusing(flow):
            try:
                statements.run_template(self._variables | variables)
            except Abandoned:
                if not may_always_raise:
                    raise _always_raises(flow) from None
            flow.active = everyone
            texts, authors = (
                tf.broadcast_to(column, [flow.rows])
                for column in tensors_of(flow.written(everyone))
            )
            self.hidden_generation_line = statements.hidden_generation_line
            return Rendered(texts, authors, flow.first_errors())


class ChatTemplate(Template):
    """For roles and contents. Raises `UnsupportedTokenizerError` unless the graph can be exact."""

    def __init__(
        self,
        tree: nodes.Template,
        variables: Mapping[str, Any],
        now: datetime,
        *,
        may_always_raise: bool = False,
    ) -> None:
        super().__init__(tree, variables, now)
        self.line_of_text_parts = syntax.line_of_text_parts(self.tree)
        build = tf.function(partial(self._build, may_always_raise), autograph=False)
        with tf.init_scope():
            self._render = build.get_concrete_function(*_vectors("int32 string bool int32"))

    def render(self, batch: Conversations) -> Rendered:
        return Rendered(*self._render(*batch[:4]))

    def _build(self, may_always_raise: bool, *columns: tf.Tensor) -> Rendered:
        role_ids, contents, left_out, splits = columns
        # One turn more, so that even an empty batch has something to read out of range.
        role_ids, contents, left_out = (
            tf.concat([column, [blank]], 0)
            for column, blank in ((role_ids, 0), (contents, ""), (left_out, False))
        )
        turns = Turns(self.roles, role_ids, left_out, by_message(contents))
        flow = Flow(Sandbox(self._now, self._variables), tf.size(splits) - 1, turns)
        sizes, messages = _sums(tf.strings.length(contents), splits), _series(splits, Message)
        return self._run(flow, sizes, {"messages": messages}, may_always_raise=may_always_raise)


class JsonTemplate(Template):
    """For messages and tools of any JSON. It is compiled when it first renders.

    A construct that has no ops fails the conversations that reach it, and no others.
    """

    def render(self, batch: Conversations) -> Rendered:
        return Rendered(*self._render(*batch[:4], batch.tools, batch.document))

    @cached_property
    def _render(self) -> Callable[..., Rendered]:
        columns = _vectors("int32 string" + " int32" * 6 + " string int32")
        document = Document._make([*columns, tf.TensorSpec([], "string")])
        specs = [*_vectors("int32 int32 bool int32 int32"), document]
        with tf.init_scope(), recursion.room_on_the_stack():
            try:
                return as_one_op(partial(self._build, None), *specs)
            except UnsupportedTokenizerError as error:  # which the rows' tools mostly cause
                refusal = str(error)
            with suppress(UnsupportedTokenizerError):
                return as_one_op(partial(self._build, refusal), *specs)
        return lambda *columns: Rendered(*[tf.fill(tf.shape(columns[4]), _late(refusal))] * 3)

    def _build(self, refusal_of_tools: str | None, *columns: Any) -> Rendered:
        role_ids, messages, left_out, splits, tools, document = columns
        by_node = partial(scattered, messages, shape=tf.shape(document.kinds))
        turns = Turns(self.roles, by_node(role_ids), by_node(left_out), tables=Tables(document))
        sandbox = Sandbox(self._now, self._variables, _BUDGETS_FOR_JSON)
        flow, padded = Flow(sandbox, tf.size(tools), turns), tf.concat([messages, [MISSING]], 0)
        given = {"messages": _series(splits, lambda at: JsonMessage(tf.gather(padded, at)))}
        if refusal_of_tools is None:
            given["tools"] = either(tools > MISSING, Node(tools), self._variables["tools"])
        else:
            with flow.changed(line=None):
                flow.fail_where(tools > MISSING, by_message(tf.constant([_late(refusal_of_tools)])))
        widths = document.ends - document.starts
        sizes = _sums(tf.gather(widths, messages), splits)
        sizes += tf.cast(tf.gather(widths, tools), tf.int64)
        return self._run(flow, sizes, given, may_always_raise=True)


def _vectors(dtypes: str) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([None], dtype) for dtype in dtypes.split()]


def _sums(values: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    return lengths_of(tf.gather(splits_of(tf.cast(values, tf.int64)), splits))


def _series(splits: tf.Tensor, message_at: Callable[[tf.Tensor], Value]) -> Series:
    splits = tf.cast(splits, tf.int64)
    starts, last = splits[:-1], splits[-1]
    return Series(lengths_of(splits), lambda at: message_at(tf.clip_by_value(starts + at, 0, last)))


def _late(refusal: str) -> str:
    """As the error of a conversation."""
    return refusal.partition("compiled: ")[2].replace(" has ", f": {syntax.DEFERRED} ", 1)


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
    return AlwaysRaises(
        f"The chat template raises for every conversation, at line {line}: {cause}. If it needs "
        "`tools` or other variables, pass `tools=` or `template_variables=`."
    )
