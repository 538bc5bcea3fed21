"""Dicts whose keys are static, and the objects of Jinja itself."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values import operations as ops
from keras_tok.graph.chat.jinja.values.base import Flow, Keywords, Lift, Truth, Value, is_static
from keras_tok.graph.chat.jinja.values.lists import Items, Listed

MESSAGE_KEYS = ("role", "content")
_METHOD_NAMES = sorted({*dir(dict), *dir(list), *dir(str), *dir(int), *dir(float)})


class Fields(base.Dynamic):
    example: Any = {}
    keys: Collection[Any]
    field: Any  # (flow, key): the value under one of the keys

    def as_dict(self, flow: Flow) -> dict[Any, Value]:
        return {key: self.field(flow, key) for key in self.keys}

    def items(self, flow: Flow) -> Listed:
        return Listed(list(self.keys))

    def length(self, flow: Flow) -> int:
        return len(self.keys)

    def attribute(self, flow: Flow, name: str) -> Value:
        return NotImplemented if hasattr(dict, name) else self.item(flow, name)

    def item(self, flow: Flow, key: Value) -> Value:
        if is_static(key):
            is_there = isinstance(key, str | int) and key in self.keys
            return self.field(flow, key) if is_there else NotImplemented
        refuse_method_names(flow, key, self.contains(flow, key))
        return self._get(flow, key, Undefined("the dict has no such key"))

    def _get(self, flow: Flow, key: Value, default: Value) -> Value:
        for known in self.keys:
            found = partial(self.field, flow, known)
            default = flow.branch(
                ops.equals(flow, key, known), found, partial(base.unlifted, default)
            )
        return default

    def contains(self, flow: Flow, part: Value) -> Truth:
        is_unhashable = ops.as_dynamic(part).has_type(flow, lambda x: isinstance(x, list | dict))
        flow.branch(is_unhashable, partial(flow.fail, "a list or a dict cannot be a key."), bool)
        return self.items(flow).contains(flow, part)

    def equals(self, flow: Flow, other: Value) -> Truth:
        if not isinstance(other := ops.as_dynamic(other), Fields) or {*self.keys} != {*other.keys}:
            return False
        pairs = ((self.field(flow, key), other.field(flow, key)) for key in self.keys)
        return ops.negate(ops.any_true(ops.compare(flow, "ne", *pair) for pair in pairs))

    def method(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        match name, args, [*kwargs]:
            case "get", [key] | [key, _], []:
                return self._get(flow, key, [*args, None][1])
            case "keys" | "values", [], []:
                return Listed([*getattr(self.as_dict(flow), name)()]).value()
            case "items", [], []:
                return Listed([Listed([*pair]).value() for pair in self.as_dict(flow).items()])
        return NotImplemented

    def filter(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        if name != "items" or args or kwargs:
            return NotImplemented
        return self.method(flow, name, [], {}).generator(flow)


@dataclass(eq=False)
class Record(Fields):
    fields: dict[Any, Value]
    description = "a dict that holds part of a message"

    @property
    def keys(self) -> Collection[Any]:  # type: ignore[override]
        return self.fields

    def field(self, flow: Flow, key: Any) -> Value:
        return self.fields[key]

    def map(self, change: Lift) -> "Record":
        return Record({key: base.map_tensors(one, change) for key, one in self.fields.items()})

    def value(self) -> Value:
        """Returns the dict as a static one, if it can be."""
        return self.fields if is_static(*self.fields.values()) else self


ops.WRAPPERS[dict] = Record


class Message(Fields, base.Tensors):
    """A role and a content, by its index among the turns of the batch."""

    description, keys = "a message", MESSAGE_KEYS

    def field(self, flow: Flow, key: str) -> Value:
        if key == "role":
            return base.OneOf(flow.lookup(flow.turns.role_ids, self.tensor), flow.turns.roles)
        flow.contents_read.append((flow.active, self.tensor))
        return flow.turns.contents.map(lambda column: flow.lookup(column, self.tensor))


def refuse_method_names(flow: Flow, key: Value, is_found: Truth) -> None:
    """For a computed key that is absent, jinja2 would give the method of that name."""
    is_text = key.has_type(flow, lambda example: isinstance(example, str))
    if (matters := flow.branch(is_found, bool, lambda: is_text)) is not False:
        names = tf.where(base.columns_of(matters)[0], key.word(flow).tensor, "")
        is_name = tf.strings.regex_full_match(names, "|".join(_METHOD_NAMES))
        flow.refuse_where(is_name, "a computed key that names a method")


@dataclass(eq=False)
class Function(base.Dynamic):
    """A macro, or a function that the compiler runs itself."""

    call: Callable[[list[Value], Keywords], Value]
    example: Any = len
    description = "a macro or function"

    def attribute(self, flow: Flow, name: str) -> Value:
        return ops.attribute(flow, dict, name) if self.example is dict else NotImplemented


class Namespace(base.Dynamic):
    """Its attributes are in the flow's store, since branches change them apart."""

    description = "a namespace"

    def attribute(self, flow: Flow, name: str) -> Value:
        return flow.get(self, name)


@dataclass(eq=False)
class Loop(base.Dynamic):
    index: Value
    source: Items
    example, description = (), "`loop`"

    def length(self, flow: Flow) -> Value:
        return self.source.length(flow)

    def attribute(self, flow: Flow, name: str) -> Value:
        index, size = self.index, self.length(flow)
        plus = partial(ops.binary, flow, "+", index)
        match name:
            case "index0" | "index":
                return index if name == "index0" else plus(1)
            case "revindex" | "revindex0":
                return ops.binary(flow, "-", size, index if name == "revindex" else plus(1))
            case "length":
                return size
            case "first":
                return ops.equals(flow, index, 0)
            case "last":
                return ops.equals(flow, plus(1), size)
            case "depth" | "depth0":
                return int(name == "depth")
            case "previtem" | "nextitem":
                edge, step = ("first", -1) if name == "previtem" else ("last", 1)
                missing = partial(Undefined, f"there is no {name}")
                neighbour = partial(self.source.item, flow, plus(step))
                return flow.branch(self.attribute(flow, edge), missing, neighbour)
        return ops.Method(self, name) if name in ("cycle", "changed") else Undefined(name=name)

    def method(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        if name != "cycle" or not args:
            return NotImplemented
        return Listed(args).item(flow, ops.binary(flow, "%", self.index, len(args)))
