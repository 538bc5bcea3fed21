"""Calls of methods, such as `content.split("</think>")` and `message.get("name")`."""

import string
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja import members
from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import lists, parsed_json
from keras_tok.graph.chat.jinja.values import text as string_methods
from keras_tok.graph.chat.jinja.values.base import (
    Listed,
    Loop,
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
    keys_of,
    kind_of,
    list_of,
    tensors_of,
    where,
)
from keras_tok.graph.chat.jinja.values.operations import (
    any_of,
    arithmetic,
    compare,
    example_of,
    fields_of,
    printed,
)
from keras_tok.graph.json.lexemes import Kind

Keywords = dict[str, Value]


def with_each(
    flow: Flow, function: Callable[..., Value], args: list[Value], kwargs: Keywords
) -> Value:
    """`function(args, kwargs)`, once for each option of the choices among them."""

    def call(*values: Value) -> Value:
        return function([*values[: len(args)]], dict(zip(kwargs, values[len(args) :], strict=True)))

    return flow.each(call, *args, *kwargs.values())


def drained(flow: Flow, value: Value) -> Value:
    """A generator of static values as a real one, which jinja2 may have."""
    if isinstance(value, Once) and is_static(value.items):
        return iter(lists.items_of(flow, value))  # type: ignore[arg-type]
    return value


def from_jinja(flow: Flow, result: Any) -> Value:
    return lists.once(flow, list(result)) if isinstance(result, Iterator) else result


def call_method(flow: Flow, owner: Value, name: str, args: list[Value], kwargs: Keywords) -> Value:
    return flow.each(
        lambda one: with_each(flow, partial(_call, flow, one, name), args, kwargs), owner
    )


def _call(flow: Flow, owner: Value, name: str, args: list[Value], kwargs: Keywords) -> Value:
    args = [drained(flow, argument) for argument in args]
    if is_static(owner, *args, *kwargs.values()):
        method = flow.static(flow.sandbox.getattr, owner, name)
        return from_jinja(flow, flow.static(flow.sandbox.computed, name, method, *args, **kwargs))
    if isinstance(owner, Node) and name not in ("get", "items", "keys", "values"):
        if not hasattr(str, name):
            raise Unsupported(f"`{name}` of {describe(owner)}")
        owner = parsed_json.as_text(flow, owner)
    if isinstance(owner, Text | str) and name not in ("format", "join"):
        args = [parsed_json.as_text(flow, x) if isinstance(x, Node) else x for x in args]
    result = None
    if isinstance(owner, Node) and not kwargs:
        return _of_object(flow, owner, name, args)
    if isinstance(owner, dict | Record) and name == "get" and not kwargs:
        match args:
            case [Node() | Text() as key, *default] if len(default) < 2:
                return members.looked_up(flow, owner, key, [*default, None][0])
    if isinstance(owner, Text):
        result = _of_text(flow, owner, name, args, kwargs)
    elif type(owner) is str:
        result = _of_static_string(flow, owner, name, args, kwargs)
    elif isinstance(owner, Message | Record) and name == "get" and not kwargs:
        flow.static({}.get, *map(example_of, args))
        if is_static(args[0]):
            is_there = args[0] in keys_of(owner)
            return members.item(flow, owner, args[0]) if is_there else [*args, None][1]
    elif isinstance(owner, Message | Record) and name in ("items", "keys", "values"):
        fields = fields_of(flow, owner)
        pairs = [list_of(pair) for pair in fields.items()]
        result = list_of(pairs if name == "items" else [*getattr(fields, name)()])
    elif isinstance(owner, Loop) and name == "cycle" and args:
        result = lists.element(flow, args, arithmetic(flow, "%", owner.index, len(args)))
    if result is None:
        computed = "" if is_static(*args, *kwargs.values()) else ", with a computed argument"
        raise Unsupported(f"`{name}` of {describe(owner)}{computed}")
    return result


def _of_object(flow: Flow, node: Node, name: str, args: list[Value]) -> Value:
    parsed_json.require(flow, node, "an object", Kind.OBJECT)
    flow.static(getattr({}, name), *[""] * len(args))  # for a wrong number of arguments
    if name != "get":
        return parsed_json.entries(flow, node, name)
    key, default = [*args, None][:2]
    if not isinstance(key, str | Node | Text):
        raise Unsupported(f"{describe(key)} as a key")
    if isinstance(key, str):
        found = parsed_json.member(flow, node, key)
    else:
        found = parsed_json.value_under(flow, node, key)
    return either(found.tensor > 0, found, default) if isinstance(found, Node) else found


def _of_text(flow: Flow, text: Text, name: str, args: list[Value], kwargs: Keywords) -> Value:
    """None if the graph has no such method."""
    if name in ("split", "rsplit") and kwargs:
        given = dict(zip(("sep", "maxsplit"), args, strict=False)) | kwargs
        args, kwargs = [given.pop("sep", None), given.pop("maxsplit", -1)], given
    if name in ("startswith", "endswith") and len(args) == 1:
        affixes = args[0] if isinstance(args[0], tuple) else args
        if all(kind_of(affix) is Text for affix in affixes):
            has = partial(string_methods.has_affix, text, at_end=name == "endswith")
            return any_of(has(tensors_of(affix)[0]) for affix in affixes)
    if not is_static(*args) or kwargs or name in ("index", "rindex"):
        return None
    flow.static(flow.sandbox.computed, name, getattr("", name), *args)  # for wrong arguments
    flow.pay_for_ops(8)
    match name, args:
        case "lower" | "upper", []:
            return string_methods.recased(blanked(flow, text, growth=3), name)
        case "strip" | "lstrip" | "rstrip", _:
            sides = {"left": name != "rstrip", "right": name != "lstrip"}
            return string_methods.strip(text, args[0] if args else None, **sides)
        case "split" | "rsplit", [] | [None] | [None, -1]:
            return string_methods.split_at_whitespace(blanked(flow, text))
        case "split", [str(separator), *most]:
            return string_methods.split(blanked(flow, text), separator, *most)
        case "rsplit", [str(separator), *most] if not _overlaps_itself(separator):
            return string_methods.split(blanked(flow, text), separator, *most, from_end=True)
        case "replace", [str(old), str(new), *most] if old:
            text = blanked(flow, text, growth=len(new.encode()) / len(old.encode()))
            return string_methods.replace(text, old, new, *most)
        case "count", [str(part)] if part:
            return Number(string_methods.split(blanked(flow, text), part).length - 1)
        case "find" | "rfind", [str(part)] if part:
            return _place_of(flow, text, part, last=name == "rfind")
        case "removeprefix" | "removesuffix", [str(affix)] if affix:
            at_end = name == "removesuffix"
            start, stop = (None, -len(affix)) if at_end else (len(affix), None)
            has_it = string_methods.has_affix(text, affix.encode(), at_end=at_end)
            return either(has_it.tensor, members.sliced(flow, text, start, stop, None), text)
    return None


def _place_of(flow: Flow, text: Text, part: str, *, last: bool) -> Value:
    parts = _of_text(flow, text, "rsplit" if last else "split", [part, 1], {})
    if parts is None:
        return None
    before = parts.at(tf.zeros_like(parts.length))
    return either(parts.length > 1, string_methods.length(before), -1)


def _overlaps_itself(part: str) -> bool:
    """Then a search from the end finds other places, as for "aa" in "aaa"."""
    return any(part.startswith(part[start:]) for start in range(1, len(part)))


def blanked(flow: Flow, text: Text, growth: float = 1) -> Text:
    """Empty for those who do not come here, so that a costly method costs them nothing."""
    kept, copies = flow.active.tensor, text.copies
    if copies * growth > 8:
        sizes = tf.cast(tf.strings.length(text.data), tf.float64) * growth
        kept, copies = flow.fits(tf.cast(sizes, tf.int64)), 1 / max(growth, 1)
    data, authors = where(kept, tensors_of(text), ["", ""])
    return Text(data, authors, copies)


def _of_static_string(
    flow: Flow, text: str, name: str, args: list[Value], kwargs: Keywords
) -> Value:
    match name, args:
        case "join", [Series() | Listed() | Once() | Node() as items]:
            return join_items(flow, items, text, partial(_only_text, flow))
        case "replace", [str(old), Text() as new] if old:
            return join_items(flow, text.split(old), new, lambda part: part)
        case "format", _:
            return _formatted(flow, text, args, kwargs)
    return None


def _only_text(flow: Flow, item: Value) -> Value:
    def checked(option: Value) -> Value:
        if isinstance(option, Node):
            return parsed_json.as_text(flow, option)
        flow.static("".join, [example_of(option)])
        return printed(flow, option)

    return flow.each(checked, item)


def _formatted(flow: Flow, text: str, args: list[Value], kwargs: Keywords) -> Value:
    parts, unnamed = [], iter(map(str, range(len(args) + 1)))
    given = {str(place): argument for place, argument in enumerate(args)} | kwargs
    for fixed, field, style, conversion in flow.static(list, string.Formatter().parse(text)):
        parts.append(fixed)
        if field is not None:
            key = field or next(unnamed)
            if style or conversion or key not in given:
                return None
            parts.append(printed(flow, given[key]))
    return flow.concatenated(parts)


def join_items(flow: Flow, value: Value, separator: Value, show: Callable[[Value], Value]) -> Value:
    def write(index: Value, item: Value) -> None:
        flow.branch(compare(flow, "gt", index, 0), partial(flow.write, separator), lambda: None)
        flow.write(show(item))

    items = lists.items_of(flow, value)
    return flow.captured(lambda: lists.visit(flow, items, write))
