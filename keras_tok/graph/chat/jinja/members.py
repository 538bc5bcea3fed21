"""Attributes, subscripts and slices."""

from functools import partial

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import lists, parsed_json
from keras_tok.graph.chat.jinja.values import text as string_methods
from keras_tok.graph.chat.jinja.values.base import (
    Function,
    Listed,
    Loop,
    Message,
    Method,
    Namespace,
    Node,
    Number,
    Record,
    Series,
    Text,
    Value,
    describe,
    either,
    is_static,
    keys_of,
)
from keras_tok.graph.chat.jinja.values.operations import arithmetic, compare, example_of, field_of
from keras_tok.graph.json.lexemes import Kind


def attribute(flow: Flow, owner: Value, name: str) -> Value:
    """`owner.name`: an attribute if there is one, else an item."""
    return flow.each(lambda owner: _attribute(flow, owner, name), owner)


def callee(flow: Flow, owner: Value, name: str) -> Value:
    """`owner.name`, where it is called at once. No JSON value can be, so it is a method."""
    return flow.each(
        lambda one: Method(one, name) if isinstance(one, Node) else _attribute(flow, one, name),
        owner,
    )


def _attribute(flow: Flow, owner: Value, name: str) -> Value:
    match owner:
        case Node():
            return parsed_json.attribute(flow, owner, name)
        case Function(example=type()) if name == "fromkeys":
            return Method(owner.example, name)
        case Namespace():
            return flow.get(owner, name)
        case Loop():
            return _of_loop(flow, owner, name)
        case Message() | Record() if name in keys_of(owner) and not hasattr(dict, name):
            return field_of(flow, owner, name)
    found = flow.static(flow.sandbox.getattr, example_of(owner), name)
    if isinstance(found, Undefined):
        return found
    if callable(found) and hasattr(example_of(owner), name):
        return Method(owner, name)
    if not is_static(owner):
        raise Unsupported(f"`.{name}` of {describe(owner)}")
    return found


def _of_loop(flow: Flow, loop: Loop, name: str) -> Value:
    index, length = loop.index, lists.length_of(loop.items)
    plus, minus = partial(arithmetic, flow, "+"), partial(arithmetic, flow, "-")
    match name:
        case "index0" | "index":
            return index if name == "index0" else plus(index, 1)
        case "revindex" | "revindex0":
            return minus(length, index if name == "revindex" else plus(index, 1))
        case "length":
            return length
        case "first":
            return compare(flow, "eq", index, 0)
        case "last":
            return compare(flow, "eq", plus(index, 1), length)
        case "depth" | "depth0":
            return int(name == "depth")
        case "previtem" | "nextitem":
            edge, step, word = ("first", -1, "previous") if name[0] == "p" else ("last", 1, "next")
            return flow.branch(
                _of_loop(flow, loop, edge),
                lambda: Undefined(f"there is no {word} item"),
                lambda: lists.element(flow, loop.items, plus(index, step)),
            )
        case "cycle" | "changed":
            return Method(loop, name)
    return Undefined(name=name)


def item(flow: Flow, owner: Value, key: Value) -> Value:
    """`owner[key]`: an item if there is one, else an attribute."""
    return flow.each(partial(_item, flow), owner, key)


def _item(flow: Flow, owner: Value, key: Value) -> Value:
    if is_static(owner, key) or isinstance(owner, Undefined):
        return flow.static(flow.sandbox.getitem, owner, key if is_static(key) else "")
    match owner, key:
        case Node(), _:
            return parsed_json.item(flow, owner, key)
        case dict() | Record(), Node() | Text():
            return looked_up(flow, owner, key, Undefined("the dict has no such key"))
        case _, Node():
            return _item(flow, owner, parsed_json.as_number(flow, key))
        case Record(), str() | int() if key in owner.fields:
            return owner.fields[key]
        case _, str():
            return _attribute(flow, owner, key)
        case Text() | Series() | Listed() | list() | tuple() | range(), int() | Number():
            return lists.element(flow, lists.items_of(flow, owner), key)
    if is_static(key):
        return Undefined(obj=example_of(owner), name=key)
    raise Unsupported(f"{describe(key)} as an index into {describe(owner)}")


def looked_up(flow: Flow, mapping: Value, key: Node | Text, default: Value) -> Value:
    """In a dict whose keys are static, under one that is not."""
    result, is_absent = default, tf.constant(True)
    for known in keys_of(mapping):
        flow.pay_for_ops()
        if (is_it := compare(flow, "eq", key, known)) is not False:
            result = either(is_it.tensor, _item(flow, mapping, known), result)  # type: ignore[union-attr]
            is_absent &= ~is_it.tensor  # type: ignore[union-attr]
    parsed_json.refuse_attributes(flow, key, is_absent)
    return result


def sliced(flow: Flow, owner: Value, start: Value, stop: Value, step: Value) -> Value:
    return flow.each(partial(_sliced, flow), owner, start, stop, step)


def _sliced(flow: Flow, owner: Value, start: Value, stop: Value, step: Value) -> Value:
    if not is_static(step):
        raise Unsupported("a slice with a computed step")
    if isinstance(owner, Node):

        def as_a(example: object) -> Value:
            return _sliced(flow, parsed_json.converted(flow, owner, example), start, stop, step)

        return parsed_json.by_kind(flow, owner, {Kind.STRING: partial(as_a, "")}, partial(as_a, []))
    start, stop = (
        parsed_json.as_number(flow, x) if isinstance(x, Node) else x for x in (start, stop)
    )
    # Unlike an index, a slice does not go through the sandbox, so it raises what Python raises.
    bounds = slice(example_of(start), example_of(stop), step)
    static_result = flow.static(lambda: example_of(owner)[bounds])
    if is_static(owner, start, stop):
        return flow.sandbox.paid(static_result)
    if isinstance(example_of(owner), list):
        items = lists.sliced(flow, lists.items_of(flow, owner), start, stop, step or 1)
        return lists.value_of(items)
    if not isinstance(owner, Text) or step not in (None, 1):
        raise Unsupported(f"this slice of {describe(owner)}")
    length = string_methods.length(owner).tensor
    return string_methods.between(owner, *lists.slice_bounds(flow, length, start, stop, 1))
