"""The filter `tojson` on values that depend on the messages."""

import re
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.chat.jinja import methods
from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import parsed_json
from keras_tok.graph.chat.jinja.values import text as string_methods
from keras_tok.graph.chat.jinja.values.base import (
    Listed,
    Node,
    Number,
    Record,
    Series,
    Text,
    Value,
    by_message,
    describe,
    is_static,
)
from keras_tok.graph.chat.jinja.values.operations import printed, truth
from keras_tok.graph.json.strings import in_ascii
from keras_tok.graph.json.writing import laid_out

_HOLE = "keras_tok hole {} \x00"  # stands for a run-time value while `json` lays out the rest
_DUMPED_HOLE = re.compile(r'"keras_tok hole (\d+) \\u0000"')


class Style(NamedTuple):
    """The filter's arguments."""

    ensure_ascii: bool = False
    indent: int | str | None = None
    separators: tuple[str, str] | None = None
    sort_keys: bool = False

    def spacing(self, margin: str) -> tuple[str, str, str, str]:
        """The comma, the colon, what begins a line, and one level of indent."""
        comma, colon = self.separators or (", " if self.indent is None else ",", ": ")
        if self.indent is None:
            return comma, colon, "", ""
        indent = self.indent if isinstance(self.indent, str) else " " * self.indent
        return comma, colon, "\n" + margin, indent


def to_json(flow: Flow, style: Style, margin: str, value: Value) -> Value:
    """`margin` is the indent of the line that the value begins on."""
    holes: list[Value] = []

    def with_holes(part: Value) -> Any:
        flow.sandbox.step()
        if isinstance(part, Record):
            return {key: with_holes(field) for key, field in part.fields.items()}
        if isinstance(part, Listed):
            return [with_holes(item) for item in part.items]
        if is_static(part):
            return part
        holes.append(part)
        return _HOLE.format(len(holes) - 1)

    def dumped(margin: str, part: Value) -> Value:
        is_laid_out = is_static(part) or isinstance(part, Record | Listed)
        return (to_json if is_laid_out else _of_hole)(flow, style, margin, part)

    layout = flow.static(flow.sandbox.call_filter, "tojson", with_holes(value), style)
    parts: list[Value] = _DUMPED_HOLE.split(layout.replace("\n", "\n" + margin))
    if len(parts) != 2 * len(holes) + 1:
        raise Unsupported("`tojson` of a string that is reserved for the compiler")
    indent = re.escape(style.spacing("")[-1])
    for place in range(1, len(parts), 2):
        line = re.search(rf"\n((?:{indent})*).*\Z", parts[place - 1])
        parts[place] = flow.each(
            partial(dumped, line[1] if line else margin), holes[int(parts[place])]
        )
    return flow.concatenated(parts)


def _of_hole(flow: Flow, style: Style, margin: str, value: Value) -> Value:
    comma, _, newline, indent = spacing = style.spacing(margin)
    flow.pay_for_ops(5)
    match value:
        case Number():
            return printed(flow, value)
        case Text():
            text = string_methods.escaped_for_json(methods.blanked(flow, value, growth=6))
            text = by_message(in_ascii(text.data)) if style.ensure_ascii else text
            return flow.concatenated(['"', text, '"'])
        case Node() if not style.sort_keys:
            data = parsed_json.dumped(flow, value)
            if spacing != Style().spacing(""):
                data = laid_out(data, *map(tf.constant, spacing))
            return by_message(in_ascii(data) if style.ensure_ascii else data)
        case Series():
            show = partial(to_json, flow, style, margin + indent)
            items = methods.join_items(flow, value, comma + newline + indent, show)
            whole = partial(flow.concatenated, ["[" + newline + indent, items, newline + "]"])
            return flow.branch(truth(flow, value), whole, lambda: "[]")
    raise Unsupported(
        f"`tojson` of {describe(value)}" + " with `sort_keys`" * bool(style.sort_keys)
    )
