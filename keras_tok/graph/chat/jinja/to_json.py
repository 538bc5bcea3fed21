"""The filter `tojson` on values that depend on the messages."""

import json
import re
from functools import partial
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.sandbox import JsonStyle
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values.base import Flow, Value, is_static
from keras_tok.graph.chat.jinja.values.lists import Listed, Series
from keras_tok.graph.chat.jinja.values.mappings import Record
from keras_tok.graph.chat.jinja.values.numbers import Number
from keras_tok.graph.chat.jinja.values.parsed_json import Json
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.json.strings import in_ascii
from keras_tok.graph.json.writing import laid_out

_HOLE = "keras_tok hole {} \x00"  # stands for a dynamic value while `json` lays out the rest
_DUMPED_HOLE = re.compile(r'"keras_tok hole (\d+) \\u0000"')


def to_json(flow: Flow, style: JsonStyle, margin: str, value: Value) -> Value:
    """`margin` is the indent of the line that the value begins on."""
    holes: list[Value] = []

    def with_holes(part: Value) -> Any:
        flow.budget.step()
        if isinstance(part, Record):
            return {key: with_holes(field) for key, field in part.fields.items()}
        if isinstance(part, Listed):
            return [with_holes(item) for item in part.values]
        if is_static(part):
            return part
        holes.append(part)
        return _HOLE.format(len(holes) - 1)

    layout = flow.static(flow.sandbox.call_filter, "tojson", with_holes(value), style)
    parts: list[Value] = _DUMPED_HOLE.split(layout.replace("\n", "\n" + margin))
    if len(parts) != 2 * len(holes) + 1:
        raise Unsupported("`tojson` of a string that is reserved for the compiler")
    indent = re.escape(_spacing(style, "")[-1])
    for index in range(1, len(parts), 2):
        line = re.search(rf"\n((?:{indent})*).*\Z", parts[index - 1])
        fill = partial(_fill_hole, flow, style, line[1] if line else margin)
        parts[index] = flow.each(fill, holes[int(parts[index])])
    return flow.concatenate(parts)


def _spacing(style: JsonStyle, margin: str) -> tuple[str, str, str, str]:
    """Returns the comma, the colon, what begins a line, and one level of indent."""
    comma, colon = style.separators or (", " if style.indent is None else ",", ": ")
    if style.indent is None:
        return comma, colon, "", ""
    indent = style.indent if isinstance(style.indent, str) else " " * style.indent
    return comma, colon, "\n" + margin, indent


def _fill_hole(flow: Flow, style: JsonStyle, margin: str, value: Value) -> Value:
    comma, _, newline, indent = spacing = _spacing(style, margin)
    if is_static(value) or isinstance(value, Record | Listed):
        return to_json(flow, style, margin, value)
    match value:
        case Number():
            return value.printed(flow)
        case Text():
            text = value.escape(flow, r'[\x00-\x1f"\\]', lambda c: json.dumps(c)[1:-1])
            text = text.rewritten(in_ascii(text.tensor)) if style.ensure_ascii else text
            return flow.concatenate(['"', text, '"'])
        case Json() if not style.sort_keys:
            data = value.dumped(flow)
            if spacing != _spacing(JsonStyle(), ""):
                data = laid_out(data, *map(tf.constant, spacing))
            return value.word(flow).rewritten(in_ascii(data) if style.ensure_ascii else data)
        case Series():
            show = partial(to_json, flow, style, margin + indent)
            items = value.join(flow, comma + newline + indent, show)
            whole = partial(flow.concatenate, ["[" + newline + indent, items, newline + "]"])
            return flow.branch(value.truth(flow), whole, lambda: "[]")
    raise Unsupported(f"`tojson` of {value.description}" + " with `sort_keys`" * style.sort_keys)
