"""Static strings beside dynamic arguments, and strings that are marked `safe`."""

import string
from dataclasses import dataclass

import markupsafe

from keras_tok.graph.chat.jinja.values import operations as ops
from keras_tok.graph.chat.jinja.values.base import Dynamic, Flow, Keywords, Truth, Value, example_of
from keras_tok.graph.chat.jinja.values.lists import Listed
from keras_tok.graph.chat.jinja.values.text import Text


class Literal(ops.Constant):
    def method(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        @ops.for_each_option
        def only_text(flow: Flow, item: Value) -> Value:
            flow.static("".join, [example_of(item := ops.coerce(flow, item, ""))])
            return ops.printed(flow, item)

        match name, args:
            case "join", [items]:
                return ops.items_of(flow, items).join(
                    flow, self.example, lambda x: only_text(flow, x)
                )
            case "replace", [str(old), new] if old:
                return Listed(self.example.split(old)).join(flow, only_text(flow, new), str)
            case "format", _:
                return self._format(flow, args, kwargs)
        return NotImplemented

    def _format(self, flow: Flow, args: list[Value], kwargs: Keywords) -> Value:
        parts, unnamed = [], iter(map(str, range(len(args) + 1)))
        given = {str(index): argument for index, argument in enumerate(args)} | kwargs
        for fixed, field, *style in flow.static(list, string.Formatter().parse(self.example)):
            parts.append(fixed)
            if field is not None:
                if any(style) or (key := field or next(unnamed)) not in given:
                    return NotImplemented
                parts.append(ops.printed(flow, given[key]))
        return flow.concatenate(parts)


@dataclass(eq=False)
class Markup(Dynamic):
    """A text after `| safe`. It can be written, but `+` escapes the other operand."""

    text: Value
    example, description, priority = "", "a message's text marked `safe`", 1

    def printed(self, flow: Flow) -> Value:
        return self.text

    def truth(self, flow: Flow) -> Truth:
        return ops.truth(flow, self.text)

    def length(self, flow: Flow) -> Value:
        return self.text.length(flow)

    def equals(self, flow: Flow, other: Value) -> Truth:
        return ops.equals(flow, self.text, other)

    def binary(self, flow: Flow, symbol: str, *sides: Value) -> Value:
        def escape(side: Value) -> Value:
            if isinstance(side, Text):
                return side.escape(flow, "[&<>'\"]", markupsafe.escape)
            return side.text if isinstance(side, Markup) else str(markupsafe.escape(side))

        if symbol != "+" or not all(isinstance(example_of(side), str) for side in sides):
            return NotImplemented
        return Markup(flow.concatenate([escape(side) for side in sides]))


ops.WRAPPERS |= {str: Literal, markupsafe.Markup: lambda text: Markup(str(text))}
