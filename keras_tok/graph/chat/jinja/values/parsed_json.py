"""A value of the batch's JSON, whose type differs from lane to lane.

It becomes a `Text`, a `Number` or a `Series` only where an operation needs one. The lanes where it
has another type then fail, as they would in Python.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import base, case_and_order
from keras_tok.graph.chat.jinja.values import operations as ops
from keras_tok.graph.chat.jinja.values.base import Flag, Flow, Keywords, Lift, Truth, Value
from keras_tok.graph.chat.jinja.values.json_tables import EXAMPLES, METHOD, METHOD_KIND
from keras_tok.graph.chat.jinja.values.lists import Listed, Series
from keras_tok.graph.chat.jinja.values.literals import Markup
from keras_tok.graph.chat.jinja.values.mappings import refuse_method_names
from keras_tok.graph.chat.jinja.values.numbers import Number
from keras_tok.graph.chat.jinja.values.text import Text
from keras_tok.graph.json.document import CONSTANTS, KEY_TO_VALUE, MISSING, are_equal, string_among
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.writing import as_python
from keras_tok.graph.tensors.indexing import lengths_of, row_ids
from keras_tok.graph.tensors.light_ops import concat, gather, literal, select
from keras_tok.graph.tensors.rows import any_in_rows

_CONTAINERS = (Kind.ARRAY, Kind.OBJECT)
_SIZED = (Kind.NOTHING, Kind.STRING, *_CONTAINERS)
_NUMBERS = (Kind.TRUE, Kind.FALSE, Kind.INTEGER, Kind.FLOAT)
_EXACT = 2.0**53


class Json(base.Tensors):
    """Its tensor has nodes of the batch's `Document`. `MISSING` is an undefined value."""

    description, dtypes, priority = "a JSON value", [tf.int32], 2

    @property
    def example(self) -> Any:  # type: ignore[override]
        raise Unsupported(f"this use of {self.description}")

    def adopt(self, static: Value) -> Value:
        nodes = [node for constant, node in CONSTANTS if base.same(static, constant)]
        nodes += [MISSING] * isinstance(static, Undefined)
        return Json(literal(nodes[0])) if nodes and type(self) is Json else static

    def is_kind(self, flow: Flow, *kinds: Kind) -> tf.Tensor:
        return flow.lookup(flow.tables.is_kind(*sorted(kinds)), self.tensor)

    def has_type(self, flow: Flow, test: Callable[[Any], bool]) -> Truth:
        return Flag(self.is_kind(flow, *(kind for kind, value in EXAMPLES.items() if test(value))))

    def require(self, flow: Flow, what: str, *kinds: Kind) -> None:
        message = f"it needs {what} here, and the value is missing or of another type."
        flow.fail_where(self.is_kind(flow, *EXAMPLES.keys() - kinds), message)

    def _only(self, mask: tf.Tensor) -> "Json":
        """Returns `MISSING` in the other lanes, so that a costly op skips them."""
        return Json(select(mask, self.tensor, literal(MISSING)))

    # Conversions

    def truth(self, flow: Flow) -> Truth:
        return Flag(flow.lookup(flow.tables.truths(), self.tensor))

    def word(self, flow: Flow) -> Text:
        """Returns what Python prints for a value that is no list or dict."""
        return flow.tables.words().map(lambda column: flow.lookup(column, self.tensor))

    def printed(self, flow: Flow) -> Text:
        flow.refuse_where(self.is_kind(flow, METHOD_KIND), "a method, printed")
        is_container, word = self.is_kind(flow, *_CONTAINERS), self.word(flow)
        nodes = self._only(is_container & flow.active.tensor).tensor
        spelled = as_python(flow.tables.document.dumped(nodes))
        return Text.merge(is_container, word.rewritten(spelled), word)

    def dumped(self, flow: Flow) -> tf.Tensor:
        """Returns `json.dumps(value, ensure_ascii=False)`."""
        self.require(flow, "a value for `tojson`", *EXAMPLES.keys() - {Kind.NOTHING, METHOD_KIND})
        return flow.tables.document.dumped(self._only(flow.active.tensor).tensor)

    def coerce(self, flow: Flow, like: Any) -> Value:
        if isinstance(like, str):
            self.require(flow, "a string", Kind.STRING)
            return self.word(flow)
        if isinstance(like, list):
            self.require(flow, "a list", Kind.ARRAY)
            return self._children(flow)
        if not isinstance(like, int):
            raise Unsupported(f"an operation between a JSON value and a {type(like).__name__}")
        flow.refuse_where(self.is_kind(flow, Kind.FLOAT), "arithmetic on a float")
        return Number(tf.cast(_as_float(flow, self), tf.int64))

    def _by_kind(self, flow: Flow, kind: Kind, then: Any, otherwise: Any) -> Value:
        return flow.branch(Flag(self.is_kind(flow, kind)), then, otherwise)

    # Members and items

    def _member(self, flow: Flow, key: str, *with_method: Kind) -> Value:
        return Json(flow.lookup(flow.tables.members(key, *with_method), self.tensor))

    def attribute(self, flow: Flow, name: str) -> Value:
        """A dict's own attribute comes before its key."""
        if not hasattr(dict, name):
            return self.item(flow, name)
        self.require(flow, f"a value with `{name}`", *EXAMPLES.keys() - {Kind.NOTHING})
        return Json(literal(METHOD))._only(self.is_kind(flow, *_kinds_with_method(flow, name)))

    def item(self, flow: Flow, key: Value) -> Value:
        what = f"a value with `{key}`" if isinstance(key, str) else "a value with items"
        self.require(flow, what, *EXAMPLES.keys() - {Kind.NOTHING})
        if isinstance(key, str):
            return self._member(flow, key, *_kinds_with_method(flow, key))
        is_indexed = self.is_kind(flow, Kind.ARRAY, Kind.STRING)
        if isinstance(key, int | Number):
            return self._only(is_indexed).items(flow).item(flow, key)
        if not isinstance(key, Json | Text):
            raise Unsupported("such an index into a JSON value")
        found = self._value_under(flow, key)
        refuse_method_names(flow, key, Flag(found.tensor > MISSING))
        if isinstance(key, Json):
            flow.refuse_where(
                key.is_kind(flow, *_NUMBERS) & is_indexed, "a JSON number as an index"
            )
        return found

    def _value_under(self, flow: Flow, key: "Json | Text") -> "Json":
        """Looks a computed key up in an object."""
        searches, own = self.is_kind(flow, Kind.OBJECT) & flow.active.tensor, literal(MISSING)
        if isinstance(key, Json):  # mostly one of the object's own, which needs no search
            is_own = tf.equal(flow.lookup(flow.tables.objects_of_keys(), key.tensor), self.tensor)
            own = key._only(searches & is_own).tensor
            searches &= ~is_own & key.is_kind(flow, Kind.STRING)
        objects, wanted = self._only(searches).tensor, key.word(flow).tensor
        return _value_of(Json(own + string_among(flow.tables.document, objects, wanted)))

    def length(self, flow: Flow) -> Number:
        self.require(flow, "a string, a list or an object", *_SIZED)
        return Number(flow.lookup(flow.tables.lengths(), self.tensor))

    def _children(self, flow: Flow) -> Series:
        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Json:
            return Json(flow.tables.document.child(lift(self.tensor), tf.cast(index, tf.int32)))

        return Series(flow.lookup(flow.tables.lengths(), self.tensor), at)

    def items(self, flow: Flow) -> Series:
        """Returns a list's items, an object's keys, or a string's characters."""
        is_string, size = self.is_kind(flow, Kind.STRING), self.length(flow).tensor
        characters = self._only(is_string & flow.active.tensor).word(flow).items(flow)
        return Series(size, Series.merge(is_string, characters, self._children(flow)).item_at)

    def slice(self, flow: Flow, *bounds: Value) -> Value:
        def as_a(example: object) -> Value:
            return self.coerce(flow, example).slice(flow, *bounds)

        as_text = partial(as_a, "") if bounds[-1] == 1 else partial(flow.refuse, "this slice")
        return self._by_kind(flow, Kind.STRING, as_text, partial(as_a, []))

    def method(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        if hasattr(str, name):
            return self.coerce(flow, "").method(flow, name, args, kwargs)
        if name not in ("get", "items", "keys", "values") or kwargs:
            return NotImplemented
        self.require(flow, "an object", Kind.OBJECT)
        flow.static(getattr({}, name), *[""] * len(args))  # for a wrong number of arguments
        if name != "get":
            return self._children(flow).transform(_ENTRY_PARTS[name])
        key, default = [*args, None][:2]
        if not isinstance(key, str | Json | Text):
            return NotImplemented
        found = self._member(flow, key) if isinstance(key, str) else self._value_under(flow, key)
        return base.either(found.tensor > 0, found, default) if isinstance(found, Json) else found

    def filter(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        if name == "indent":
            return self.coerce(flow, "").filter(flow, name, args, kwargs)
        if args or not base.is_static(*kwargs.values()):
            return NotImplemented
        match name, [*kwargs.keys() - {"case_sensitive"}]:
            case "items", []:
                self.require(flow, "an object", Kind.OBJECT, Kind.NOTHING)
                return self._children(flow).transform(_ENTRY_PARTS[name]).generator(flow)
            case "dictsort", []:
                self.require(flow, "an object", Kind.OBJECT)
                return self._sorted_children(flow, **kwargs).transform(_ENTRY_PARTS["items"])
            case "sort", [] | ["attribute"]:
                self.require(flow, "a list", Kind.ARRAY)
                return self._sorted_children(flow, **kwargs)
            case "last", []:
                return self.items(flow).item(flow, -1)
            case "reverse", []:
                return self.coerce(flow, []).slice(flow, None, None, -1).generator(flow)
        return NotImplemented

    def _sorted_children(
        self, flow: Flow, attribute: str | None = None, case_sensitive: bool = False
    ) -> Series:
        """Returns an object's keys or a list's items, sorted by their text or by one member's."""
        tables = flow.tables
        children, splits = tables.document.children_of(self._only(flow.active.tensor).tensor)
        compared = children if attribute is None else gather(tables.members(attribute), children)
        has_others = any_in_rows(~gather(tables.is_kind(Kind.STRING), compared), splits)
        flow.refuse_where(has_others & (lengths_of(splits) > 1), "a sort of other than strings")
        texts = gather(tables.document.texts, compared)
        texts = texts if case_sensitive else case_and_order.lower(texts)
        ordered = concat(gather(children, case_and_order.argsort(texts, splits)), [MISSING])

        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Json:
            found = lift(splits[:-1]) + tf.cast(index, tf.int32)
            return Json(gather(ordered, tf.clip_by_value(found, 0, tf.size(children))))

        return Series(tf.cast(lengths_of(splits), tf.int64), at)

    # Operators

    def binary(self, flow: Flow, symbol: str, *sides: Value) -> Value:
        """The other operand says which type this one must have."""

        def like(example: Any) -> Value:
            return ops.binary(flow, symbol, *(ops.coerce(flow, side, example) for side in sides))

        if symbol in ops.ORDERS:
            return Flag(ops.ORDERS[symbol](*(_as_float(flow, side) for side in sides)))
        others = [side for side in sides if not isinstance(side, Json)]
        if symbol != "+" or others:
            return like(base.example_of(others[0]) if symbol == "+" else 0)
        scalar = partial(self._by_kind, flow, Kind.INTEGER, partial(like, 0), partial(like, ""))
        return self._by_kind(flow, Kind.ARRAY, partial(like, []), scalar)

    def equals(self, flow: Flow, other: Value) -> Truth:
        tables = flow.tables
        match other.text if isinstance(other, Markup) else other:
            case Json():
                are_methods = self.is_kind(flow, METHOD_KIND) & other.is_kind(flow, METHOD_KIND)
                flow.refuse_where(are_methods, "`==` between methods")
                both = (one._only(flow.active.tensor).tensor for one in (self, other))
                return Flag(are_equal(tables.document, *both))
            case str():
                return Flag(flow.lookup(tables.is_string(str(other)), self.tensor))
            case Text(tensor=strings):
                is_same = tf.equal(self.word(flow).tensor, strings)
                return Flag(self.is_kind(flow, Kind.STRING) & is_same)
            case None | Undefined():
                return Flag(self.is_kind(flow, Kind.NULL if other is None else Kind.NOTHING))
            case Number() | int() | float():
                values = flow.lookup(tables.numbers(), self.tensor)
                return Flag(tf.equal(values, _as_float(flow, other)))
            case dict() if not other:
                return Flag(self.is_kind(flow, Kind.OBJECT) & ~base.columns_of(self.truth(flow))[0])
        if not isinstance(base.example_of(other), list):
            raise Unsupported(f"`==` between {self.description} and {base.describe(other)}")
        as_lists = partial(self._children(flow).equals, flow, other)
        return self._by_kind(flow, Kind.ARRAY, as_lists, bool)

    def contains(self, flow: Flow, part: Value) -> Truth:
        self.require(flow, "a string, a list or an object", *_SIZED)
        document, nodes = flow.tables.document, self._only(flow.active.tensor).tensor

        def has_string(part: str | Text) -> Truth:
            def as_container() -> Flag:
                wanted = flow.lanes.broadcast(Text.of(part).tensor)
                return Flag(string_among(document, nodes, wanted) > MISSING)

            as_text = partial(ops.is_in, flow, part, self.word(flow))
            return self._by_kind(flow, Kind.STRING, as_text, as_container)

        def has_value() -> Flag:
            """A value that is no string can only be in a list."""
            is_wrong = self.is_kind(flow, Kind.OBJECT) & part.is_kind(flow, *_CONTAINERS)
            flow.fail_where(is_wrong | self.is_kind(flow, Kind.STRING), "`in` needs a string here.")
            children, splits = document.children_of(self._only(flow.active.tensor).tensor)
            found = are_equal(document, children, gather(part.tensor, row_ids(splits)))
            return Flag(any_in_rows(found, splits))

        if isinstance(part, Json):
            return part._by_kind(flow, Kind.STRING, lambda: has_string(part.word(flow)), has_value)
        if not isinstance(part, str | Text):
            raise Unsupported("a search in a JSON value for what is not a string")
        return has_string(part)


class JsonMessage(Json):
    """An object whose role is known to be one of the template's."""

    description = "a message"

    def truth(self, flow: Flow) -> bool:
        return True

    def has_type(self, flow: Flow, test: Callable[[Any], bool]) -> bool:
        return test({})

    def require(self, flow: Flow, what: str, *kinds: Kind) -> None:
        if Kind.OBJECT not in kinds:
            super().require(flow, what, *kinds)

    def _member(self, flow: Flow, key: str, *with_method: Kind) -> Value:
        if key == "role":
            return base.OneOf(flow.lookup(flow.turns.role_ids, self.tensor), flow.turns.roles)
        flow.contents_read.append((flow.active, self.tensor))
        return super()._member(flow, key, *with_method)

    def contains(self, flow: Flow, part: Value) -> Truth:
        if not isinstance(part, str):
            return super().contains(flow, part)
        return Flag(flow.lookup(flow.tables.members(part), self.tensor) > MISSING)


def _value_of(key: Json) -> Json:
    return Json(key.tensor + KEY_TO_VALUE)._only(key.tensor > MISSING)


_ENTRY_PARTS: dict[str, Callable[[Json], Value]] = {
    "items": lambda key: Listed([key, _value_of(key)]),
    "keys": lambda key: key,
    "values": _value_of,
}


def _as_float(flow: Flow, value: Value) -> tf.Tensor:
    if isinstance(value, Json):
        value.require(flow, "a number", *_NUMBERS)
        values = flow.lookup(flow.tables.numbers(), value.tensor)
        flow.refuse_where(tf.abs(values) >= _EXACT, "a number of more than 53 bits")
        return tf.where(tf.abs(values) < _EXACT, values, tf.zeros_like(values))
    if isinstance(value, Number):
        return tf.cast(value.tensor, tf.float64)
    if not isinstance(value, int | float) or abs(value) >= _EXACT:
        raise Unsupported(f"a comparison between a JSON value and {base.describe(value)}")
    return literal(float(value), tf.float64)


def _kinds_with_method(flow: Flow, name: str) -> list[Kind]:
    values = {k: x for k, x in EXAMPLES.items() if k not in (Kind.NOTHING, METHOD_KIND)}
    found = {k: flow.sandbox.getattr(x, name) for k, x in values.items() if hasattr(x, name)}
    if not all(map(callable, found.values())):
        raise Unsupported(f"`.{name}` of a JSON value")
    return [kind for kind, method in found.items() if not isinstance(method, Undefined)]
