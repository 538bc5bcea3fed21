"""Jinja's filters and tests. On static values, jinja2 runs its own."""

from collections.abc import Callable
from functools import partial

from keras_tok.graph.chat.jinja.sandbox import JsonStyle
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.to_json import to_json
from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values import operations as ops
from keras_tok.graph.chat.jinja.values.base import Flow, Keywords, Truth, Value, describe, is_static
from keras_tok.graph.chat.jinja.values.lists import Generator, Items, Series, number_range
from keras_tok.graph.chat.jinja.values.literals import Markup
from keras_tok.graph.chat.jinja.values.mappings import Loop
from keras_tok.graph.chat.jinja.values.parsed_json import Json
from keras_tok.graph.chat.jinja.values.text import Text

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
        return ops.compare(flow, _COMPARISONS[name], value, args[0])
    return ops.call_each(flow, partial(_test, flow, name), [value, *args], kwargs)


def _test(flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Truth:
    value, *args = args

    def run(static: Value) -> bool:
        return bool(flow.static(flow.sandbox.call_test, name, static, args, kwargs))

    if is_static(value, *args, *kwargs.values()):
        return run(value)
    is_identity = name == "sameas" and all(isinstance(other, bool | None) for other in args)
    if (name in _TESTS_OF_TYPE or is_identity) and not (isinstance(value, Loop) and name[0] == "s"):
        return value.has_type(flow, run)
    match name, args:
        case "even" | "odd", []:
            return ops.equals(flow, ops.binary(flow, "%", value, 2), int(name == "odd"))
        case "divisibleby", [divisor]:
            return ops.equals(flow, ops.binary(flow, "%", value, divisor), 0)
    raise Unsupported(f"the test `{name}` on {describe(value)}")


def apply_filter(flow: Flow, name: str, value: Value, args: list[Value], kwargs: Keywords) -> Value:
    if name not in ("default", "d"):
        return ops.call_each(flow, partial(_filter, flow, name), [value, *args], kwargs)
    default, if_false = flow.static(
        lambda default_value="", boolean=False: (default_value, boolean), *args, **kwargs
    )

    def choose(value: Value) -> Value:
        is_defined = partial(apply_test, flow, "defined", value, [], {})
        is_kept = flow.branch(
            ops.truth(flow, if_false), partial(ops.truth, flow, value), is_defined
        )
        return flow.branch(is_kept, lambda: value, lambda: default)

    return flow.each(choose, value)


def _filter(flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
    value, *args = args
    if is_static(*args, *kwargs.values()) and is_static(value := ops.for_jinja(flow, value)):
        return ops.from_jinja(
            flow, flow.static(flow.sandbox.call_filter, name, value, args, kwargs)
        )
    if name not in flow.sandbox.filters:
        flow.fail(f"No filter named {name!r} found.")
    match name, args, [*kwargs]:
        case "string", [], []:
            return value if isinstance(value, Markup) else ops.printed(flow, value)
        case "safe", [], []:
            return Markup(ops.printed(flow, value))
        case "trim" | "replace" | "lower" | "upper", _, [] if not isinstance(value, Markup):
            method = "strip" if name == "trim" else name
            return ops.call_method(flow, ops.printed(flow, value), method, args, {})
        case "length" | "count", [], []:
            return ops.length(flow, value)
        case "tojson", _, _ if is_static(*args, *kwargs.values()):
            return to_json(flow, flow.static(JsonStyle, *args, **kwargs), "", value)
    if (result := ops.as_dynamic(value).filter(flow, name, args, kwargs)) is not NotImplemented:
        return result
    if type(value) is Json and name in ("map", *_SELECTIONS):  # these pass over a false value
        value = flow.branch(value.truth(flow), lambda: value, list)
    is_list = is_static(value) or isinstance(value, Items | Generator | Text | Json)
    if not is_list or (result := _of_list(flow, name, value, args, kwargs)) is NotImplemented:
        raise Unsupported(f"the filter `{name}` on {describe(value)}")
    return result


def _of_list(flow: Flow, name: str, value: Value, args: list[Value], kwargs: Keywords) -> Value:
    items = partial(ops.items_of, flow, value)
    match name, args, [*kwargs]:
        case "list", [], []:
            return items().value()
        case "first", [], []:
            return items().item(flow, 0)
        case "last", [], []:
            flow.static(reversed, base.example_of(value))
            return items().item(flow, -1)
        case "reverse", [], [] if not isinstance(value, Text):
            backwards = ops.as_dynamic(items().slice(flow, None, None, -1))
            return backwards.value() if isinstance(value, Generator) else backwards.generator(flow)
        case "unique", [], []:
            return _unique(flow, items().series(flow)).generator(flow)
        case "join", [] | [_], [] | ["attribute"]:
            part = _getter(flow, kwargs.get("attribute"))
            separator = ops.printed(flow, args[0] if args else "")
            return items().join(flow, separator, lambda item: ops.printed(flow, part(item)))
        case "map", [], ["attribute"]:
            return items().transform(_getter(flow, kwargs["attribute"])).generator(flow)
        case "map", [str(inner), *rest], _ if is_static(*rest, *kwargs.values()):
            function = partial(apply_filter, flow, inner, args=rest, kwargs=kwargs)
            return items().transform(function).generator(flow)
        case _, _, [] if name in _SELECTIONS and (args or not name.endswith("attr")):
            path, *test = args if name.endswith("attr") else [None, *args]
            part = _getter(flow, path)

            def is_kept(item: Value, *test: Value) -> Truth:
                if test:
                    holds = apply_test(flow, str(test[0]), part(item), [*test[1:]], {})
                else:
                    holds = ops.truth(flow, part(item))
                return ops.negate(holds) if name.startswith("reject") else holds

            return items().select(flow, is_kept, *test).generator(flow)
    return NotImplemented


def _unique(flow: Flow, series: Series) -> Series:
    """Returns the first of each string, whatever its case."""

    def is_first(index: Value, keys: Series) -> Truth:
        earlier = Series(index.tensor, keys.item_at)
        return ops.negate(earlier.contains(flow, keys.at(flow, index.tensor)))

    keys = series.transform(lambda item: ops.call_method(flow, item, "lower", [], {}))
    return series.take(number_range(0, series.size).select(flow, is_first, keys).series(flow))


def _getter(flow: Flow, path: Value) -> Callable[[Value], Value]:
    """The path "a.0" gives `item["a"][0]`."""
    if not is_static(path):
        raise Unsupported("a computed attribute in a filter")
    keys = [] if path is None else path.split(".") if isinstance(path, str) else [path]

    def get(item: Value) -> Value:
        for key in keys:
            item = ops.item(flow, item, int(key) if str(key).isdigit() else key)
        return item

    return get
