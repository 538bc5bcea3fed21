"""The values that depend on the messages. Each tensor has an entry for each conversation.

Any other Python object is a static value, the same for all conversations.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.json.document import CONSTANTS, MISSING
from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.ops.serialized import from_bytes
from keras_tok.graph.tensors.light_ops import vector

Value = Any

MESSAGE_KEYS = ("role", "content")
# Who wrote a byte, in a text's `authors`.
BY_TEMPLATE, BY_MESSAGE = b"t", b"m"
# The result of a branch that every conversation in it has left, by an error or a `break`.
GONE = object()

_MAX_OPTIONS = 48


class Dynamic:
    """A value that jinja2 must not see. `example` is a static one of the same Python type."""

    example: Any = object()
    description = "a value"


@dataclass(eq=False)
class Text(Dynamic):
    data: tf.Tensor
    authors: tf.Tensor  # as long as `data`, and says who wrote each of its bytes
    copies: float = 1  # at most this many times as long as a text whose size was checked
    example, description = "", "a message's text"


@dataclass(eq=False)
class Markup(Dynamic):
    """A text after `| safe`. It can be written, but `+` would escape the other operand."""

    text: Text
    example, description = "", "a message's text marked `safe`"


@dataclass(eq=False)
class Number(Dynamic):
    tensor: tf.Tensor  # int64
    example, description = 0, "a computed number"


@dataclass(eq=False)
class Flag(Dynamic):
    tensor: tf.Tensor
    example, description = False, "a computed boolean"


@dataclass(eq=False)
class Message(Dynamic):
    tensor: tf.Tensor  # its place among all the turns of the batch
    example, description = {}, "a message"  # type: ignore[var-annotated]


@dataclass(eq=False)
class Node(Dynamic):
    """A value of the batch's JSON, of any type, or a missing one. See `json_values.py`."""

    tensor: tf.Tensor  # int32
    description = "a JSON value"

    @property
    def example(self) -> Any:  # type: ignore[override]
        raise Unsupported(f"this use of {self.description}")


class JsonMessage(Node):
    """An object whose role is known to be one of the template's."""

    description = "a message"


@dataclass(eq=False)
class Record(Dynamic):
    """A dict with static keys."""

    fields: dict[Any, Value]
    example, description = {}, "a dict that holds part of a message"  # type: ignore[var-annotated]


@dataclass(eq=False)
class Listed(Dynamic):
    """A list of static length."""

    items: list[Value]
    example, description = [], "a list that holds part of a message"  # type: ignore[var-annotated]


@dataclass(eq=False)
class Series(Dynamic):
    """A list of computed length. `at` gives some item, and no error, for an index out of range.

    The index is a vector, or the matrix `[items, rows]` when a loop carries the whole list.
    """

    length: tf.Tensor  # int64
    at: Callable[[tf.Tensor], Value]
    example, description = [], "a list made from the messages"  # type: ignore[var-annotated]


@dataclass(eq=False)
class Choice(Dynamic):
    """`options[selector]`. A role is one, and so is a variable that branches give other types."""

    selector: tf.Tensor  # int32
    options: Sequence[Value]


@dataclass(eq=False)
class Once(Dynamic):
    """A generator, as `selectattr` gives: always true, without a length, and good for one pass."""

    items: Value
    example, description = iter(()), "a filter's result without `| list`"


@dataclass(eq=False)
class Method(Dynamic):
    owner: Value
    name: str
    example, description = len, "a method"


@dataclass(eq=False)
class Function(Dynamic):
    """A macro, or a function that the compiler runs itself."""

    call: Callable[[list[Value], dict[str, Value]], Value]
    example: Any = len
    description = "a macro or function"


class Namespace(Dynamic):
    """Its attributes are in the flow's store, since branches change them apart."""

    description = "a namespace"


@dataclass(eq=False)
class Loop(Dynamic):
    index: Value
    items: Value
    description = "`loop`"


# Each of these is a fixed number of tensors, so two of a kind can become one.
_KINDS = (Text, Number, Flag, Message, Node, JsonMessage, Series)


def is_static(*values: Value) -> bool:
    return not any(isinstance(value, Dynamic) for value in values)


def describe(value: Value) -> str:
    return value.description if isinstance(value, Dynamic) else f"a {type(value).__name__}"


def list_of(items: Sequence[Value]) -> Value:
    return list(items) if is_static(*items) else Listed(list(items))


def series_of(items: Sequence[Value], rows: tf.Tensor) -> Series:
    def at(index: tf.Tensor) -> Value:
        return picked(tf.clip_by_value(tf.cast(index, tf.int32), 0, len(items) - 1), items)

    return Series(tf.fill([rows], tf.constant(len(items), tf.int64)), at)


def one_at_a_time(index: tf.Tensor) -> tf.Tensor:
    """The index, for a `Series.at` that cannot give many items at once."""
    if index.shape.rank != 1:
        raise Unsupported("a loop over the messages that keeps the result of `split` or `map`")
    return index


def dict_of(fields: dict[Any, Value]) -> Value:
    return fields if is_static(*fields.values()) else Record(fields)


def keys_of(mapping: Value) -> Collection[Any]:
    if isinstance(mapping, Message):
        return MESSAGE_KEYS
    return mapping.fields if isinstance(mapping, Record) else mapping


def options_of(value: Value) -> Sequence[Value]:
    return value.options if isinstance(value, Choice) else [value]


def same(first: Value, second: Value) -> bool:
    if first is second:
        return True
    # `1 == True`, but they print differently.
    return is_static(first, second) and first == second and repr(first) == repr(second)


def kind_of(*values: Value) -> type | None:
    """The one class of run-time value that can hold any of these, if there is one."""
    static_kinds: dict[type, type] = {str: Text, int: Number, bool: Flag}
    types = {type(option) for value in values for option in options_of(value)}
    kind, *others = {static_kinds.get(type_, type_) for type_ in types}
    return kind if not others and kind in _KINDS else None


def authors_of(text: str) -> bytes:
    return BY_TEMPLATE * len(text.encode())


def by_message(data: tf.Tensor) -> Text:
    """A text of which the template wrote nothing."""
    return Text(data, _all_by_message(data))


@traced_once
def _all_by_message(data: tf.Tensor) -> tf.Tensor:
    sizes = tf.strings.length(data)
    size = tf.maximum(tf.reduce_max(sizes), 0)
    longest = from_bytes(tf.fill([size], tf.cast(ord(BY_MESSAGE), tf.uint8)))
    return vector(tf.strings.substr(longest, tf.zeros_like(sizes), sizes))


def tensors_of(value: Value) -> list[Any]:
    """The tensors of a value that has a kind. Those of a static value are Python scalars."""
    match value:
        case Text():
            return [value.data, value.authors]
        case Number() | Flag() | Message() | Node():
            return [value.tensor]
        case str():
            return [value.encode(), authors_of(value)]
        case bool():
            return [value]
        case int():
            if abs(value) >= 2**31:
                raise Unsupported(f"the number {value}, which is too large to compute with")
            return [tf.constant(value, tf.int64)]
    known = next((option for option in value.options if is_static(option)), value.options[0])
    rows = [tensors_of(option if is_static(option) else known) for option in value.options]
    tensors = rows[0]
    if is_static(known):
        tensors = [tf.gather(column, value.selector) for column in zip(*rows, strict=True)]
    for index, option in enumerate(value.options):
        if not is_static(option):
            tensors = where(tf.equal(value.selector, index), tensors_of(option), tensors)
    return tensors


def copies_in(value: Value) -> float:
    return max(
        option.copies if isinstance(option, Text) else len(option) / 2**16
        for option in options_of(value)
    )


def where(mask: tf.Tensor, firsts: Sequence[Any], seconds: Sequence[Any]) -> list[tf.Tensor]:
    return [tf.where(mask, first, second) for first, second in zip(firsts, seconds, strict=True)]


def either(mask: tf.Tensor, first: Value, second: Value) -> Value:
    """`first if mask else second`, for each conversation."""
    if first is GONE or second is GONE or same(first, second):
        return second if first is GONE else first
    if Node in (type(first), type(second)):
        first, second = _as_node(first), _as_node(second)
    kind, options = kind_of(first, second), [*options_of(first), *options_of(second)]
    # Static strings stay apart, so that jinja2 can still compute with each of them.
    if kind is None or (kind is Text and is_static(*options) and len(options) <= _MAX_OPTIONS):
        return _choice_between(mask, first, second)
    if kind is Series:
        length = tf.where(mask, first.length, second.length)
        return Series(length, lambda index: either(mask, first.at(index), second.at(index)))
    tensors = where(mask, tensors_of(first), tensors_of(second))
    if kind is Text:
        return Text(tensors[0], tensors[1], max(copies_in(first), copies_in(second)))
    return kind(*tensors)


def _as_node(value: Value) -> Value:
    """The node of a constant that every document has. Anything else stays as it is."""
    if isinstance(value, Undefined):
        return Node(MISSING)
    return next((Node(node) for constant, node in CONSTANTS if same(value, constant)), value)


def _choice_between(mask: tf.Tensor, first: Value, second: Value) -> Choice:
    """Equal static options become one, and so do the run-time options of one kind."""
    options: list[Value] = []

    def place_of(option: Value) -> int:
        for place, other in enumerate(options):
            if same(option, other):
                return place
            if not is_static(option) and type(option) is type(other) and kind_of(option):
                options[place] = either(mask, other, option)
                return place
        options.append(option)
        return len(options) - 1

    selectors = []
    for side in (first, second):
        places = [place_of(option) for option in options_of(side)]
        selectors.append(tf.gather(places, side.selector) if len(places) > 1 else places[0])
    if len(options) > _MAX_OPTIONS:
        raise Unsupported("a variable that the messages can give too many different values")
    return Choice(tf.where(mask, *selectors), options)


def picked(selector: tf.Tensor, options: Sequence[Value]) -> Value:
    """`options[selector]`, in its simplest form."""
    present = [option for option in options if option is not GONE]
    if all(same(option, present[0]) for option in present):
        return present[0] if present else GONE
    if is_static(*present):
        choice = Choice(selector, [present[0] if option is GONE else option for option in options])
        return Flag(*tensors_of(choice)) if kind_of(choice) is Flag else choice
    result = GONE
    for index, option in enumerate(options):
        result = option if result is GONE else either(tf.equal(selector, index), option, result)
    return result
