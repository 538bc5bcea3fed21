"""Checks that each message, call and tool of a row is in what the template wrote for it.

A template may leave out only the reasoning of earlier messages, and the text beside a call.
"""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from keras_tok.graph.chat.adapting import REASONING_KEYS, calls_in, functions_in
from keras_tok.graph.chat.input_checks import ROW, Checks
from keras_tok.graph.chat.jinja.template import Conversations, Rendered, Template
from keras_tok.graph.chat.jinja.values.text import WHITESPACE, has_parts
from keras_tok.graph.json.document import MISSING, Document
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.tensors.indexing import count_below, flags_at, in_order, positions, row_ids
from keras_tok.graph.tensors.light_ops import any_of, gather, vector
from keras_tok.graph.tensors.texts import joined

LEFT_OUT = (
    ", which this chat template leaves out. Change the conversation, or pass `chat_template=` one "
    "that writes it, or `adapt_messages=False` to go without."
)
_REASONING_END = r"</(?:\w+:)?think>"


def check_written(
    template: Template, batch: Conversations, rendered: Rendered, checks: Checks
) -> None:
    sources, rows = tf.io.decode_raw(joined(rendered.sources), tf.int32), row_ids(batch.splits)
    is_reply = batch.role_ids == template.roles.index("assistant")
    is_last = tf.range(tf.size(rows)) + 1 == gather(batch.splits[1:], rows)
    is_final = is_reply & is_last & ~gather(batch.options.prompts, rows)
    if (document := batch.document) is None:
        texts, is_lost = batch.contents, ~flags_at(sources, tf.size(rows) + 1)[:-1]
    else:
        lost = partial(_is_lost, document, _written_in(document, sources))
        contents = document.member(batch.contents, "content")
        has_calls = _check_calls_and_tools(document, batch, lost, checks)
        reasons = [document.member(batch.contents, key) for key in REASONING_KEYS]
        is_dropped = lost(reasons[0]) & lost(reasons[1]) & lost(reasons[2])
        has_reasoning = ~_is_blank(gather(document.texts, reasons[0]))
        checks.turn(is_final & has_reasoning & is_dropped, "has reasoning" + LEFT_OUT)
        is_list = document.is_kind(contents, Kind.ARRAY)
        parts, splits = document.children_of(tf.where(is_list & ~has_calls, contents, MISSING))
        part_texts = document.member(parts, "text")
        has_text = ~_is_blank(gather(document.texts, part_texts))
        is_data = document.member(parts, "type") == MISSING  # in a tool's result, say
        is_wrong = has_text & lost(part_texts) | is_data & lost(parts)
        checks.turn(is_wrong, "has a part" + LEFT_OUT, within=splits)
        is_object = document.is_kind(contents, Kind.OBJECT) & (
            gather(document.counts, contents) > 0
        )
        texts = tf.where(
            document.is_kind(contents, Kind.NULL), "", gather(document.texts, contents)
        )
        texts, is_lost = tf.where(is_object, "{}", texts), lost(contents) & ~has_calls
    # A switch such as "/no_think" has its effect without being written.
    is_lost &= ~_is_blank(texts, *template.switches)
    is_lost &= ~(is_reply & ~is_final & _is_blank(texts, rf"\C*{_REASONING_END}"))
    role = partial(gather, template.roles, batch.role_ids)
    checks.turn(is_lost, "has the role '", role, "' and a content" + LEFT_OUT)
    is_dropped = _loses_reasoning(tf.where(is_final, texts, ""), rendered.texts, rows)
    checks.turn(is_dropped, "has reasoning in its content" + LEFT_OUT)


def _is_blank(texts: tf.Tensor, *others: str) -> tf.Tensor:
    """Whether each is only white space and matches of the other expressions."""
    return tf.strings.regex_full_match(texts, f"(?:{'|'.join([WHITESPACE, *others])})*")


def _loses_reasoning(contents: tf.Tensor, texts: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Whether the last words before a content's `</think>` are absent from its row's text."""
    pattern = rf"^\C*?([^\n<>]*[^\s<>])\s*{_REASONING_END}\C*"
    has_any = tf.strings.regex_full_match(contents, pattern)

    def search() -> tf.Tensor:
        words = tf.strings.strip(tf.strings.regex_replace(contents, pattern, r"\1"))
        found = positions(has_any)
        is_there = has_parts(gather(texts, gather(rows, found)), gather(words, found))
        return flags_at(gather(found, positions(~is_there)), tf.size(contents))

    return vector(tf.cond(any_of(has_any), search, lambda: has_any))


def _written_in(document: Document, sources: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the starts and the ends of the nodes that were written, each in order."""
    nodes = positions(flags_at(sources, tf.size(document.kinds)))
    return gather(document.starts, nodes), in_order(gather(document.ends, nodes))


def _is_lost(
    document: Document, written: tuple[tf.Tensor, tf.Tensor], nodes: tf.Tensor
) -> tf.Tensor:
    """Whether nothing was written of each node: not a part of it, nor a value that holds it."""
    begun = count_below(written[0], gather(document.ends, nodes))
    return begun <= count_below(written[1], gather(document.starts, nodes) + 1)


def _check_calls_and_tools(
    document: Document, batch: Conversations, lost: Callable[..., tf.Tensor], checks: Checks
) -> tf.Tensor:
    """Returns which messages have calls."""

    def name_of(functions: tf.Tensor) -> tf.Tensor:
        return "'" + gather(document.texts, document.member(functions, "name")) + "'"

    tools, splits = document.children_of(batch.options.choices["tools"])
    name = partial(name_of, functions_in(document, tools))
    checks.row(lost(tools), f"{ROW} has the tool ", name, LEFT_OUT, within=splits)
    calls, splits = calls_in(document, batch.contents)
    checks.turn(lost(calls), "has a call of ", partial(name_of, calls), LEFT_OUT, within=splits)
    arguments = document.member(calls, "arguments")
    is_wrong = (tf.strings.length(document.dumped(arguments)) > len('"{}"')) & lost(arguments)
    checks.turn(is_wrong, "has arguments for ", partial(name_of, calls), LEFT_OUT, within=splits)
    old = document.member(batch.contents, "function_call")
    advice = "has a `function_call`, which this chat template leaves out. Give it as `tool_calls`."
    checks.turn((old > MISSING) & lost(old), advice)
    return (splits[1:] > splits[:-1]) | (old > MISSING)
