"""Jinja's filters and tests. On static values, jinja2 runs its own."""

from collections.abc import Callable
from functools import partial

from jinja2 import Undefined

from keras_tok.graph.chat.jinja import members, methods
from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.methods import Keywords
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.to_json import Style, to_json
from keras_tok.graph.chat.jinja.values import lists, parsed_json
from keras_tok.graph.chat.jinja.values import text as string_methods
from keras_tok.graph.chat.jinja.values.base import (
    Listed,
    Loop,
    Markup,
    Message,
    Node,
    Number,
    Once,
    Record,
    Series,
    Text,
    Value,
    describe,
    either,
    is_static,
)
from keras_tok.graph.chat.jinja.values.operations import (
    Truth,
    arithmetic,
    compare,
    example_of,
    negated,
    printed,
    truth,
)
from keras_tok.graph.json.lexemes import Kind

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


def apply_test(flow: Flow, name: str, value: Value, args: list[Value], kwargs: Keywords) -> Truth:
    if name in _COMPARISONS and len(args) == 1:
        return compare(flow, _COMPARISONS[name], value, args[0])
    return methods.with_each(flow, partial(_test, flow, name), [value, *args], kwargs)


def _test(flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Truth:
    value, *args = args
    if isinstance(value, Node) and (name in _TESTS_OF_TYPE or _is_identity_test(name, args)):
        call = partial(flow.static, flow.sandbox.call_test, name)
        return parsed_json.passes(flow, value, lambda example: call(example, args, kwargs))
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


def _is_identity_test(name: str, args: list[Value]) -> bool:
    return name == "sameas" and all(isinstance(other, bool | None) for other in args)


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
        is_defined = partial(apply_test, flow, "defined", value, [], {})
        is_kept = flow.branch(truth(flow, also_if_false), partial(truth, flow, value), is_defined)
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
        case "safe", [], [] if isinstance(value, Text | Node):
            return Markup(printed(flow, value))
        case "indent", [] | [int() | str()], [] if isinstance(value, Text | Node):
            text = parsed_json.as_text(flow, value) if isinstance(value, Node) else value
            indent = flow.sandbox.call_filter("indent", "\n.", args)[1:-1]
            return string_methods.indented(methods.blanked(flow, text, 1 + len(indent)), indent)
        case "trim" | "replace" | "lower" | "upper", _, [] if not isinstance(value, Markup):
            method = "strip" if name == "trim" else name
            return methods.call_method(flow, printed(flow, value), method, args, {})
        case "length" | "count", [], []:
            return _length(flow, value)
        case "int", [], [] if isinstance(value, Number):
            return value
        case "abs", [], [] if isinstance(value, Number):
            return Number(abs(value.tensor))
        case "tojson", _, _ if is_static(*args, *kwargs.values()):
            return to_json(flow, flow.static(Style, *args, **kwargs), "", value)
        case "items", [], [] if isinstance(value, Message | Record):
            pairs = methods.call_method(flow, value, "items", [], {})
            return lists.once(flow, lists.items_of(flow, pairs))
    if isinstance(value, Node) and (result := _of_node(flow, name, value, args, kwargs)):
        return result
    if isinstance(value, Node) and name in ("map", *_SELECTIONS):  # these pass over a false value
        value = either(truth(flow, value).tensor, value, []) if type(value) is Node else value  # type: ignore[union-attr]
    is_list = is_static(value) or isinstance(value, Series | Listed | Once | Text | Node)
    if not is_list or (result := _of_list(flow, name, value, args, kwargs)) is NotImplemented:
        raise Unsupported(f"the filter `{name}` on {describe(value)}")
    return result


def _of_node(flow: Flow, name: str, node: Node, args: list[Value], kwargs: Keywords) -> Value:
    """None unless the filter treats a JSON value otherwise than a list."""
    keywords = dict(kwargs)
    case_sensitive = keywords.pop("case_sensitive", False)
    if args or not is_static(*kwargs.values()):
        return None
    in_order = partial(parsed_json.in_order, flow, node, case_sensitive=case_sensitive)
    match name, [*keywords.items()]:
        case "items", []:
            parsed_json.require(flow, node, "an object", Kind.OBJECT, Kind.NOTHING)
            return lists.once(flow, parsed_json.entries(flow, node, "items"))
        case "dictsort", []:
            parsed_json.require(flow, node, "an object", Kind.OBJECT)
            return parsed_json.entries(flow, node, "items", in_order(None))
        case "sort", [] | [("attribute", str())]:
            parsed_json.require(flow, node, "a list", Kind.ARRAY)
            return in_order(keywords.get("attribute"))
        case "last", []:
            return lists.element(flow, lists.items_of(flow, node), -1)
        case "reverse", []:
            return _of_list(flow, name, parsed_json.as_list(flow, node), [], {})
    return None


def _length(flow: Flow, value: Value) -> Value:
    match value:
        case Node():
            return parsed_json.length(flow, value)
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
        case "unique", [], []:
            return lists.once(flow, _without_repeats(flow, items()))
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


def _without_repeats(flow: Flow, items: lists.Items) -> lists.Items:
    """Of strings, whatever their case."""
    series = lists.as_series(flow, items)

    def key(place: Number) -> Value:
        return methods.call_method(flow, series.at(place.tensor), "lower", [], {})

    def is_first(place: Number) -> Truth:
        is_same = partial(compare, flow, "eq", key(place))
        earlier = lists.filtered(flow, Series(place.tensor, Number), lambda p: is_same(key(p)))
        return negated(truth(flow, earlier))

    places = lists.as_series(flow, lists.filtered(flow, Series(series.length, Number), is_first))
    return Series(places.length, lambda index: series.at(places.at(index).tensor))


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
