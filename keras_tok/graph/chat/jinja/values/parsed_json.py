"""What Python does with a parsed JSON value, for a `Node`, whose type differs from row to row.

A node stays a node as long as it can, and becomes a `Text`, a `Number` or a `Series` only where an
operation needs one. The rows where it has another type then fail, as they would in Python.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.syntax import Unsupported, deferred
from keras_tok.graph.chat.jinja.values import text as string_methods
from keras_tok.graph.chat.jinja.values.base import (
    Choice,
    Flag,
    JsonMessage,
    Listed,
    Node,
    Number,
    Series,
    Text,
    Value,
    by_message,
    either,
    one_at_a_time,
)
from keras_tok.graph.chat.jinja.values.case_and_order import lower, sorted_places
from keras_tok.graph.chat.jinja.values.json_tables import EXAMPLES, METHOD, METHOD_KIND, Tables
from keras_tok.graph.json.document import KEY_TO_VALUE, MISSING, are_equal, string_among
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.writing import as_python
from keras_tok.graph.tensors.indexing import lengths_of, positions, row_ids, tally
from keras_tok.graph.tensors.light_ops import concat, gather

_CONTAINERS = (Kind.ARRAY, Kind.OBJECT)
_SIZED = (Kind.NOTHING, Kind.STRING, *_CONTAINERS)
_NUMBERS = (Kind.TRUE, Kind.FALSE, Kind.INTEGER, Kind.FLOAT)
_ATTRIBUTES = sorted({*dir(dict), *dir(list), *dir(str), *dir(int), *dir(float)})
_EXACT = 2.0**53


def _tables(flow: Flow) -> Tables:
    return flow.turns.tables


def is_kind(flow: Flow, node: Node, *kinds: Kind) -> tf.Tensor:
    return gather(_tables(flow).is_kind(*kinds), node.tensor)


def require(flow: Flow, node: Node, what: str, *kinds: Kind) -> None:
    if not (isinstance(node, JsonMessage) and Kind.OBJECT in kinds):
        others = [kind for kind in EXAMPLES if kind not in kinds]
        message = f"it needs {what} here, and the value is missing or of another type."
        flow.fail_where(is_kind(flow, node, *others), message)


def _only(mask: tf.Tensor, node: Node) -> tf.Tensor:
    """The nodes of the rows that need a costly step, and no others."""
    return tf.where(mask, node.tensor, MISSING)


# To other kinds of value


def truth(flow: Flow, node: Node) -> bool | Flag:
    return isinstance(node, JsonMessage) or Flag(gather(_tables(flow).truths(), node.tensor))


def passes(flow: Flow, node: Node, test: Callable[[Any], bool]) -> bool | Flag:
    """A test that only the type decides."""
    if isinstance(node, JsonMessage):
        return test({})
    return Flag(is_kind(flow, node, *(kind for kind, value in EXAMPLES.items() if test(value))))


def _word(flow: Flow, nodes: tf.Tensor) -> Text:
    return Text(gather(_tables(flow).words(), nodes), gather(_tables(flow).authors(), nodes))


def as_text(flow: Flow, node: Node) -> Text:
    require(flow, node, "a string", Kind.STRING)
    return _word(flow, node.tensor)


def as_float(flow: Flow, node: Node) -> tf.Tensor:
    require(flow, node, "a number", *_NUMBERS)
    values = gather(_tables(flow).numbers(), node.tensor)
    flow.fail_where(tf.abs(values) >= _EXACT, deferred("a number of more than 53 bits"))
    return tf.where(tf.abs(values) < _EXACT, values, tf.zeros_like(values))


def as_number(flow: Flow, node: Node) -> Number:
    flow.fail_where(is_kind(flow, node, Kind.FLOAT), deferred("arithmetic on a float"))
    return Number(tf.cast(as_float(flow, node), tf.int64))


def as_list(flow: Flow, node: Node) -> Series:
    require(flow, node, "a list", Kind.ARRAY)
    return _children(flow, node)


def converted(flow: Flow, node: Node, like: Any) -> Value:
    """As the type of `like`."""
    for type_, convert in ((str, as_text), (list, as_list), (int, as_number)):
        if isinstance(like, type_):
            return convert(flow, node)
    raise Unsupported(f"an operation between {node.description} and a {type(like).__name__}")


def by_kind(flow: Flow, node: Node, cases: Mapping[Kind, Callable[[], Value]], rest: Any) -> Value:
    """Runs the case of each row's kind, or `rest`."""
    if not cases:
        return rest()
    (kind, case), *others = cases.items()
    return flow.branch(
        Flag(is_kind(flow, node, kind)), case, partial(by_kind, flow, node, dict(others), rest)
    )


def printed(flow: Flow, node: Node) -> Text:
    flow.fail_where(tf.equal(node.tensor, METHOD), deferred("a method, printed"))
    is_container = is_kind(flow, node, *_CONTAINERS) & flow.active.tensor
    spelled = as_python(_tables(flow).document.dumped(_only(is_container, node)))
    return by_message(tf.where(is_container, spelled, gather(_tables(flow).words(), node.tensor)))


def dumped(flow: Flow, node: Node) -> tf.Tensor:
    """`json.dumps(value, ensure_ascii=False)`."""
    flow.fail_where(
        is_kind(flow, node, Kind.NOTHING, METHOD_KIND), "`tojson` got a value that is missing."
    )
    return _tables(flow).document.dumped(_only(flow.active.tensor, node))


# Members and items


def has_attribute(flow: Flow, name: str) -> frozenset[Kind]:
    """The kinds for which the name is a method."""
    kinds = set()
    for kind, example in EXAMPLES.items():
        if kind not in (Kind.NOTHING, METHOD_KIND) and hasattr(example, name):
            found = flow.sandbox.getattr(example, name)
            if not callable(found):
                raise Unsupported(f"`.{name}` of a JSON value")
            kinds |= set() if isinstance(found, Undefined) else {kind}
    return frozenset(kinds)


def member(flow: Flow, node: Node, key: str, otherwise: frozenset[Kind] = frozenset()) -> Value:
    """The value under the key, or a missing one."""
    if isinstance(node, JsonMessage):
        if key == "role":
            return Choice(gather(flow.turns.role_ids, node.tensor), flow.turns.roles)
        flow.contents_read.append((flow.active, node.tensor))
    return Node(gather(_tables(flow).members(key, otherwise), node.tensor))


def _require_defined(flow: Flow, node: Node, what: str) -> None:
    if not isinstance(node, JsonMessage):
        flow.fail_where(tf.equal(node.tensor, MISSING), f"it reads {what} of a missing value.")


def attribute(flow: Flow, node: Node, name: str) -> Value:
    """`node.name`. A dict's own attribute comes before its key."""
    if not hasattr(dict, name):
        return item(flow, node, name)
    _require_defined(flow, node, f"`{name}`")
    return Node(tf.where(is_kind(flow, node, *has_attribute(flow, name)), METHOD, MISSING))


def item(flow: Flow, node: Node, key: Value) -> Value:
    """`node[key]`."""
    _require_defined(flow, node, f"`{key}`" if isinstance(key, str) else "an item")
    if isinstance(key, str):
        return member(flow, node, key, has_attribute(flow, key))
    if isinstance(key, int | Number):
        return _element(flow, node, key)
    if not isinstance(key, Node | Text):
        raise Unsupported("such an index into a JSON value")
    found = value_under(flow, node, key)
    refuse_attributes(flow, key, tf.equal(found.tensor, MISSING))
    if isinstance(key, Node):
        is_index = is_kind(flow, key, *_NUMBERS) & is_kind(flow, node, Kind.ARRAY, Kind.STRING)
        flow.fail_where(is_index, deferred("a JSON number as an index"))
    return found


def refuse_attributes(flow: Flow, key: Node | Text, is_absent: tf.Tensor) -> None:
    """In place of a key that is absent, jinja2 would give the method of that name."""
    text = key.data if isinstance(key, Text) else _word(flow, key.tensor).data
    is_name = tf.strings.regex_full_match(tf.where(is_absent, text, ""), "|".join(_ATTRIBUTES))
    flow.fail_where(is_name, deferred("a computed key that names a method"))


def value_under(flow: Flow, node: Node, key: Node | Text) -> Node:
    """In an object, under a key that is computed."""
    tables, searches = _tables(flow), is_kind(flow, node, Kind.OBJECT) & flow.active.tensor
    known = tf.zeros_like(node.tensor)
    if isinstance(key, Node):  # mostly one of the object's own, which needs no search
        is_own = searches & tf.equal(gather(tables.objects_of_keys(), key.tensor), node.tensor)
        known, searches = _only(is_own, key), searches & ~is_own & is_kind(flow, key, Kind.STRING)
        key = _word(flow, key.tensor)
    keys = known + string_among(tables.document, _only(searches, node), key.data)
    return Node(tf.where(keys > MISSING, keys + KEY_TO_VALUE, MISSING))


def _element(flow: Flow, node: Node, index: int | Number) -> Value:
    items = items_of(flow, Node(_only(is_kind(flow, node, Kind.ARRAY, Kind.STRING), node)))
    place = index.tensor if isinstance(index, Number) else tf.zeros_like(items.length) + int(index)
    place = tf.where(place < 0, place + items.length, place)
    return either((place >= 0) & (place < items.length), items.at(place), Node(0 * node.tensor))


def length(flow: Flow, node: Node) -> Number:
    require(flow, node, "a string, a list or an object", *_SIZED)
    return Number(gather(_tables(flow).lengths(), node.tensor))


def _children(flow: Flow, node: Node) -> Series:
    document = _tables(flow).document
    counts = tf.cast(gather(document.counts, node.tensor), tf.int64)
    return Series(counts, lambda index: Node(document.child(node.tensor, tf.cast(index, tf.int32))))


def items_of(flow: Flow, node: Node) -> Series:
    """A list's items, an object's keys, or a string's characters."""
    count, children = length(flow, node).tensor, _children(flow, node)
    is_string = is_kind(flow, node, Kind.STRING)
    text = _word(flow, _only(is_string & flow.active.tensor, node))

    def at(index: tf.Tensor) -> Value:
        size = string_methods.length(text).tensor
        start = tf.clip_by_value(one_at_a_time(index), 0, size)
        return either(is_string, string_methods.between(text, start, start + 1), children.at(index))

    return Series(count, at)


def entries(flow: Flow, node: Node, part: str, keys: Series | None = None) -> Series:
    """An object's "items", "keys" or "values"."""
    keys = _children(flow, node) if keys is None else keys

    def at(index: tf.Tensor) -> Value:
        key = keys.at(index)
        value = Node(tf.where(key.tensor > MISSING, key.tensor + KEY_TO_VALUE, MISSING))
        return {"items": Listed([key, value]), "keys": key, "values": value}[part]

    return Series(keys.length, at)


def in_order(flow: Flow, node: Node, by: str | None, *, case_sensitive: bool) -> Series:
    """An object's keys or a list's items, sorted by their text or by that of one member."""
    tables = _tables(flow)
    children, splits = tables.document.children_of(_only(flow.active.tensor, node))
    compared = children if by is None else gather(tables.members(by), children)
    others = positions(~gather(tables.is_kind(Kind.STRING), compared))
    has_others = tally(gather(row_ids(splits), others), flow.rows) > 0
    flow.fail_where(has_others & (lengths_of(splits) > 1), deferred("a sort of other than strings"))
    texts = gather(tables.document.texts, compared)
    order = sorted_places(texts if case_sensitive else lower(texts), splits)
    ordered = concat(gather(children, order), [MISSING])

    def at(index: tf.Tensor) -> Node:
        places = splits[:-1] + tf.cast(index, tf.int32)
        return Node(gather(ordered, tf.clip_by_value(places, 0, tf.size(children))))

    return Series(tf.cast(lengths_of(splits), tf.int64), at)


# Comparisons


def equals(flow: Flow, node: Node, other: Value) -> Flag | None:
    """None if the other is a list or dict that is not empty, or of a type that JSON lacks."""
    tables = _tables(flow)
    if isinstance(other, Node):
        are_methods = tf.equal(node.tensor, METHOD) & tf.equal(other.tensor, METHOD)
        flow.fail_where(are_methods, deferred("`==` between methods"))
        both = (_only(flow.active.tensor, each) for each in (node, other))
        return Flag(are_equal(tables.document, *both))
    if isinstance(other, str):
        return Flag(gather(tables.is_string(str(other)), node.tensor))
    if isinstance(other, Text):
        is_same = tf.equal(_word(flow, node.tensor).data, other.data)
        return Flag(is_kind(flow, node, Kind.STRING) & is_same)
    if other is None or isinstance(other, Undefined):
        return Flag(is_kind(flow, node, Kind.NULL if other is None else Kind.NOTHING))
    if isinstance(other, Number) or (isinstance(other, int | float) and abs(other) < _EXACT):
        number = tf.cast(other.tensor, tf.float64) if isinstance(other, Number) else float(other)
        return Flag(tf.equal(gather(tables.numbers(), node.tensor), number))
    if other in ([], {}):
        is_empty = tf.equal(gather(tables.document.counts, node.tensor), 0)
        return Flag(is_kind(flow, node, Kind.ARRAY if other == [] else Kind.OBJECT) & is_empty)
    return None


def holds(flow: Flow, node: Node, part: Value) -> Value:
    """`part in node`, for a string or a node."""
    tables = _tables(flow)
    if isinstance(node, JsonMessage) and isinstance(part, str):
        return Flag(gather(tables.members(part), node.tensor) > MISSING)
    require(flow, node, "a string, a list or an object", *_SIZED)
    if isinstance(part, Node):
        cases = {Kind.STRING: lambda: holds(flow, node, _word(flow, part.tensor))}
        return by_kind(flow, part, cases, partial(_holds_value, flow, node, part))
    if not isinstance(part, str | Text):
        raise Unsupported("a search in a JSON value for what is not a string")
    wanted = part.data if isinstance(part, Text) else tf.fill([flow.rows], str(part))
    among = string_among(tables.document, _only(flow.active.tensor, node), wanted) > MISSING
    searches = is_kind(flow, node, Kind.STRING) & flow.active.tensor
    inside = string_methods.contains(_word(flow, _only(searches, node)), part, searches)
    return Flag(tf.where(searches, inside.tensor, among))


def _holds_value(flow: Flow, node: Node, value: Node) -> Flag:
    """A value that is no string can only be in a list."""
    is_wrong = is_kind(flow, node, Kind.OBJECT) & is_kind(flow, value, *_CONTAINERS)
    flow.fail_where(is_wrong | is_kind(flow, node, Kind.STRING), "`in` needs a string here.")
    document = _tables(flow).document
    children, splits = document.children_of(_only(flow.active.tensor, node))
    rows = row_ids(splits)
    found = positions(are_equal(document, children, gather(value.tensor, rows)))
    return Flag(tally(gather(rows, found), flow.rows) > 0)
