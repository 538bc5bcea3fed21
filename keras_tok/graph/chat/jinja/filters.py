"""Jinja's filters and tests. On static values, jinja2 runs its own."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from jinja2 import Undefined

from keras_tok.graph.chat.jinja import lists, members, methods, string_methods
from keras_tok.graph.chat.jinja.flow import Flow
from keras_tok.graph.chat.jinja.methods import Keywords
from keras_tok.graph.chat.jinja.operators import (
    Truth,
    arithmetic,
    compare,
    example_of,
    negated,
    printed,
    truth,
)
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import (
    Choice,
    Flag,
    Listed,
    Loop,
    Markup,
    Message,
    Number,
    Once,
    Record,
    Series,
    Text,
    Value,
    describe,
    is_static,
)

_TESTS_OF_TYPE = {
    *("defined", "undefined", "none", "boolean", "true", "false", "integer", "float", "number"),
    *("string", "mapping", "iterable", "sequence", "callable"),
}
_COMPARISONS = {
    **dict.fromkeys(("eq", "equalto", "=="), "eq"),
    **dict.fromkeys(("ne", "!="), "ne"),
    **dict.fromkeys(("lt", "lessthan", "<"), "lt"),
    **dict.fromkeys(("gt", "greaterthan", ">"), "gt"),
    **dict.fromkeys(("le", "<="), "lteq"),
    **dict.fromkeys(("ge", ">="), "gteq"),
    "in": "in",
}
_SELECTIONS = ("select", "reject", "selectattr", "rejectattr")
_HOLE = "keras_tok hole {} \x00"  # stands for a run-time value while `json` lays out the rest
_DUMPED_HOLE = re.compile(r'"keras_tok hole (\d+) \\u0000"')


def apply_test(flow: Flow, name: str, value: Value, args: list[Value], kwargs: Keywords) -> Truth:
    if name in _COMPARISONS and len(args) == 1:
        return compare(flow, _COMPARISONS[name], value, args[0])
    return methods.with_each(flow, partial(_test, flow, name), [value, *args], kwargs)


def _test(flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Truth:
    value, *args = args
    is_of_type = name in _TESTS_OF_TYPE and not isinstance(value, Loop)
    if is_static(value, *args, *kwargs.values()) or is_of_type:
        return bool(flow.static(flow.sandbox.call_test, name, example_of(value), args, kwargs))
    match name, args:
        case "defined" | "undefined" | "none", []:
            return name == "defined"
        case "even" | "odd", []:
            return compare(flow, "eq", arithmetic(flow, "%", value, 2), int(name == "odd"))
        case "divisibleby", [divisor]:
            return compare(flow, "eq", arithmetic(flow, "%", value, divisor), 0)
        case "sameas", [None | bool()]:
            return False
    raise Unsupported(f"the test `{name}` on {describe(value)}")


def apply_filter(flow: Flow, name: str, value: Value, args: list[Value], kwargs: Keywords) -> Value:
    if name in ("default", "d"):
        return _default(flow, value, *flow.static(_arguments_of_default, *args, **kwargs))
    return methods.with_each(flow, partial(_filter, flow, name), [value, *args], kwargs)


def _arguments_of_default(default_value: Value = "", boolean: Value = False) -> tuple[Value, Value]:
    return default_value, boolean


def _default(flow: Flow, value: Value, default: Value, also_if_false: Value) -> Value:
    def chosen(value: Value, also_if_false: Value) -> Value:
        if isinstance(value, Undefined):
            return default
        is_kept = flow.branch(truth(flow, also_if_false), lambda: truth(flow, value), lambda: True)
        return flow.branch(is_kept, lambda: value, lambda: default)

    return flow.each(chosen, value, also_if_false)


def _filter(flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
    value, *args = args
    if is_static(*args, *kwargs.values()) and is_static(value := methods.drained(flow, value)):
        result = flow.static(flow.sandbox.call_filter, name, value, args, kwargs)
        return methods.from_jinja(flow, result)
    if name not in flow.sandbox.filters:
        flow.fail(f"No filter named {name!r} found.")
    match name, args, [*kwargs]:
        case "string", [], []:
            return value if isinstance(value, Markup) else printed(flow, value)
        case "safe", [], [] if isinstance(value, Text):
            return Markup(value)
        case "trim" | "replace", _, [] if not isinstance(value, Markup):
            method = "strip" if name == "trim" else name
            return methods.call_method(flow, printed(flow, value), method, args, {})
        case "length" | "count", [], []:
            return _length(flow, value)
        case "int", [], [] if isinstance(value, Number):
            return value
        case "abs", [], [] if isinstance(value, Number):
            return Number(abs(value.tensor))
        case "tojson", _, _ if is_static(*args, *kwargs.values()):
            return _json(flow, value, args, kwargs)
        case "items", [], [] if isinstance(value, Message | Record):
            pairs = methods.call_method(flow, value, "items", [], {})
            return lists.once(flow, lists.items_of(flow, pairs))
    is_list = is_static(value) or isinstance(value, Series | Listed | Once | Text)
    if not is_list or (result := _of_list(flow, name, value, args, kwargs)) is NotImplemented:
        raise Unsupported(f"the filter `{name}` on {describe(value)}")
    return result


def _length(flow: Flow, value: Value) -> Value:
    match value:
        case Text():
            return string_methods.length(value)
        case Markup():
            return string_methods.length(value.text)
        case Loop():
            return lists.length_of(value.items)
    flow.static(len, value.example)
    return lists.length_of(lists.items_of(flow, value))


def _of_list(flow: Flow, name: str, value: Value, args: list[Value], kwargs: Keywords) -> Value:
    def items() -> lists.Items:
        return lists.items_of(flow, value)

    match name, args, [*kwargs]:
        case "list", [], []:
            return lists.value_of(items())
        case "first", [], []:
            return lists.element(flow, items(), 0)
        case "last", [], []:
            flow.static(reversed, example_of(value))
            return lists.element(flow, items(), -1)
        case "reverse", [], [] if not isinstance(value, Text):
            backwards = lists.sliced(flow, items(), None, None, -1)
            is_generator = isinstance(value, Once)
            return lists.value_of(backwards) if is_generator else lists.once(flow, backwards)
        case "join", [] | [_], [] | ["attribute"]:
            part = _getter(flow, kwargs.get("attribute"))
            separator = printed(flow, args[0] if args else "")
            return methods.join_items(flow, value, separator, lambda x: printed(flow, part(x)))
        case "map", [], ["attribute"]:
            return lists.once(flow, lists.mapped(flow, items(), _getter(flow, kwargs["attribute"])))
        case "map", [str(inner), *rest], _:
            function = partial(apply_filter, flow, inner, args=rest, kwargs=kwargs)
            return lists.once(flow, lists.mapped(flow, items(), function))
        case _, _, [] if name in _SELECTIONS and (args or not name.endswith("attr")):
            return lists.once(flow, lists.filtered(flow, items(), _selection(flow, name, args)))
    return NotImplemented


def _selection(flow: Flow, name: str, args: list[Value]) -> Callable[[Value], Truth]:
    path, *test = args if name.endswith("attr") else [None, *args]
    part = _getter(flow, path)

    def is_kept(item: Value) -> Truth:
        value = part(item)
        holds = apply_test(flow, str(test[0]), value, test[1:], {}) if test else truth(flow, value)
        return negated(holds) if name.startswith("reject") else holds

    return is_kept


def _getter(flow: Flow, path: Value) -> Callable[[Value], Value]:
    """The path "a.0" gives `item["a"][0]`."""
    keys = [] if path is None else path.split(".") if isinstance(path, str) else [path]

    def get(item: Value) -> Value:
        for key in keys:
            item = members.item(flow, item, int(key) if str(key).isdigit() else key)
        return item

    return get


def _json(flow: Flow, value: Value, args: list[Value], kwargs: Keywords) -> Value:
    holes: list[Value] = []

    def with_holes(part: Value) -> Any:
        flow.sandbox.step()
        match part:
            case Record():
                return {key: with_holes(field) for key, field in part.fields.items()}
            case Listed():
                return [with_holes(item) for item in part.items]
            case Text() | Number() | Flag() | Choice():
                holes.append(part)
                return _HOLE.format(len(holes) - 1)
        if not is_static(part):
            raise Unsupported(f"`tojson` of {describe(part)}")
        return part

    def dumped(part: Value) -> Value:
        if isinstance(part, Text):
            if args[0] if args else kwargs.get("ensure_ascii"):
                raise Unsupported("`tojson` of a message's text with `ensure_ascii`")
            flow.pay_for_ops(5)
            escaped = string_methods.escaped_for_json(methods.blanked(flow, part, growth=6))
            return flow.concatenated(['"', escaped, '"'])
        if isinstance(part, Number):
            return printed(flow, part)
        if not is_static(part) or isinstance(part, list | tuple | dict):
            raise Unsupported("`tojson` of a list or dict that the messages choose")
        return flow.static(flow.sandbox.call_filter, "tojson", part, args, kwargs)

    layout = flow.static(flow.sandbox.call_filter, "tojson", with_holes(value), args, kwargs)
    parts: list[Value] = _DUMPED_HOLE.split(layout)
    if len(parts) != 2 * len(holes) + 1:
        raise Unsupported("`tojson` of a string that is reserved for the compiler")
    parts[1::2] = [flow.each(dumped, holes[int(number)]) for number in parts[1::2]]
    return flow.concatenated(parts)
