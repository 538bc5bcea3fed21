"""Truth, printing, arithmetic and comparisons, on static and run-time values alike."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import tensorflow as tf
from markupsafe import escape

from keras_tok.graph.chat.jinja.control.branches import Flow
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import lists, parsed_json
from keras_tok.graph.chat.jinja.values import text as string_methods
from keras_tok.graph.chat.jinja.values.base import (
    Choice,
    Flag,
    Listed,
    Markup,
    Message,
    Namespace,
    Node,
    Number,
    Once,
    Record,
    Series,
    Text,
    Value,
    describe,
    is_static,
    keys_of,
    kind_of,
    options_of,
    tensors_of,
    where,
)
from keras_tok.graph.json.lexemes import Kind

Truth = bool | Flag

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}
_ORDERS = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}


def example_of(value: Value) -> Any:
    return value if is_static(value) else value.example


def truth(flow: Flow, value: Value) -> Truth:
    match value:
        case Flag():
            return value
        case Choice():
            return flow.each(partial(truth, flow), value)
        case Text():
            return Flag(tf.not_equal(value.data, ""))
        case Markup():
            return truth(flow, value.text)
        case Number():
            return Flag(tf.not_equal(value.tensor, 0))
        case Series():
            return Flag(value.length > 0)
        case Node():
            return parsed_json.truth(flow, value)
    return bool(value)  # the other run-time values are never empty


def negated(value: Truth) -> Truth:
    return Flag(~value.tensor) if isinstance(value, Flag) else not value


def any_of(values: Iterable[Truth]) -> Truth:
    result: Truth = False
    for value in values:
        if value is True:
            return True
        if isinstance(value, Flag):
            result = Flag(result.tensor | value.tensor) if isinstance(result, Flag) else value
    return result


def printed(flow: Flow, value: Value) -> Value:
    """`str(value)`."""
    if kind_of(value) is Text:
        return value
    match value:
        case Choice() | Flag():
            return flow.each(partial(printed, flow), value)
        case Markup():
            return value.text
        case Number():
            return string_methods.of_number(value)
        case Node():
            return parsed_json.printed(flow, value)
    if not is_static(value):
        raise Unsupported(f"{describe(value)} printed as Python prints it")
    return flow.static(flow.sandbox.computed, "str", str, value)


def _has_text(*values: Value) -> bool:
    """Whether all are strings, and not only static ones."""
    options = [option for value in values for option in options_of(value)]
    return kind_of(*values) is Text and not is_static(*options)


def arithmetic(flow: Flow, symbol: str, left: Value, right: Value) -> Value:
    if symbol == "+" and _has_text(left, right):
        return flow.concatenated([left, right])
    return flow.each(partial(_arithmetic, flow, symbol), left, right)


def _arithmetic(flow: Flow, symbol: str, left: Value, right: Value) -> Value:
    function = _ARITHMETIC[symbol]
    if is_static(left, right):
        return flow.static(flow.sandbox.computed, function.__name__, function, left, right)
    if isinstance(left, Node) or isinstance(right, Node):
        return _with_node(flow, symbol, left, right)
    if symbol == "+" and kind_of(left, right) is Text:
        return flow.concatenated([left, right])
    if symbol == "+" and all(isinstance(example_of(side), str) for side in (left, right)):
        return Markup(flow.concatenated([_for_html(flow, side) for side in (left, right)]))
    if symbol == "+" and all(isinstance(example_of(side), list) for side in (left, right)):
        both = lists.chained(flow, lists.items_of(flow, left), lists.items_of(flow, right))
        return lists.value_of(both)
    if all(isinstance(example_of(side), int) for side in (left, right)):
        if symbol not in ("/", "**"):
            return _on_numbers(flow, symbol, left, right)
    elif symbol in "+-":
        flow.static(function, example_of(left), example_of(right))  # raises for unlike types
    raise Unsupported(f"`{symbol}` between {describe(left)} and {describe(right)}")


def _with_node(flow: Flow, symbol: str, left: Value, right: Value) -> Value:
    """The other operand says which type the node must have."""

    def like(example: Any) -> Value:
        sides = (
            parsed_json.converted(flow, side, example) if isinstance(side, Node) else side
            for side in (left, right)
        )
        return _arithmetic(flow, symbol, *sides)

    if symbol != "+":
        return like(0)
    if not isinstance(left, Node) or not isinstance(right, Node):
        return like(example_of(right if isinstance(left, Node) else left))
    cases = {Kind.ARRAY: partial(like, []), Kind.INTEGER: partial(like, 0)}
    return parsed_json.by_kind(flow, left, cases, partial(like, ""))


def _for_html(flow: Flow, side: Value) -> Value:
    """An operand of `+`, where one of the two is marked `safe`."""
    if isinstance(side, Text):
        flow.pay_for_ops(5)
        fits = flow.fits(6 * tf.cast(tf.strings.length(side.data), tf.int64))
        data, authors = where(fits, tensors_of(side), ["", ""])
        return string_methods.escaped_for_html(Text(data, authors, 1 / 6))
    return side.text if isinstance(side, Markup) else str(escape(side))


def _on_numbers(flow: Flow, symbol: str, left: Value, right: Value) -> Number:
    first, second = _integer(left), _integer(right)
    if symbol in ("//", "%") and (right == 0 or not is_static(right)):
        flow.fail_where(tf.equal(second, 0), "integer division or modulo by zero")
        second = tf.where(tf.equal(second, 0), tf.ones_like(second), second)
    result = _ARITHMETIC[symbol](first, second)
    if symbol == "*" or not (is_static(left) or is_static(right)):
        sizes = _ARITHMETIC[symbol](tf.cast(first, tf.float64), tf.cast(second, tf.float64))
        flow.fail_where(tf.abs(sizes) > 2.0**60, "it computes a number of more than 60 bits.")
    return Number(result)


def _integer(value: Value) -> tf.Tensor:
    return tensors_of(int(value) if is_static(value) else value)[0]


def compare(flow: Flow, name: str, left: Value, right: Value) -> Truth:
    """`name` is the parser's, as in "lteq"."""
    if name in ("ne", "notin"):
        return negated(compare(flow, "eq" if name == "ne" else "in", left, right))
    if name == "eq" and (_has_text(left, right) or type(left) is type(right) is Flag):
        return Flag(tf.equal(tensors_of(left)[0], tensors_of(right)[0]))
    if name in _ORDERS:
        return flow.each(partial(_ordered, flow, _ORDERS[name]), left, right)
    return flow.each(partial(_equal if name == "eq" else _within, flow), left, right)


def _ordered(flow: Flow, function: Callable[..., Any], left: Value, right: Value) -> Truth:
    if isinstance(left, Node) or isinstance(right, Node):
        return Flag(function(_float(flow, left), _float(flow, right)))
    static_result = flow.static(function, example_of(left), example_of(right))
    if is_static(left, right):
        return static_result
    if all(isinstance(example_of(side), int) for side in (left, right)):
        return Flag(function(_integer(left), _integer(right)))
    raise Unsupported(f"an order between {describe(left)} and {describe(right)}")


def _float(flow: Flow, value: Value) -> tf.Tensor:
    if isinstance(value, Node):
        return parsed_json.as_float(flow, value)
    if isinstance(value, Number):
        return tf.cast(value.tensor, tf.float64)
    if not isinstance(value, int | float):
        raise Unsupported(f"an order between a JSON value and {describe(value)}")
    return tf.constant(float(value), tf.float64)


def _node_equals(flow: Flow, node: Node, other: Value) -> Truth:
    other = other.text if isinstance(other, Markup) else other
    if (result := parsed_json.equals(flow, node, other)) is not None:
        return result
    if not isinstance(example_of(other), list):
        raise Unsupported(f"`==` between {describe(node)} and {describe(other)}")
    cases = {Kind.ARRAY: lambda: _lists_equal(flow, parsed_json.as_list(flow, node), other)}
    return parsed_json.by_kind(flow, node, cases, lambda: False)


def _lists_equal(flow: Flow, left: Value, right: Value) -> Truth:
    mine, theirs = lists.items_of(flow, left), lists.items_of(flow, right)
    lengths = lists.length_of(mine), lists.length_of(theirs)

    def differs(index: Value) -> Truth:
        return compare(flow, "ne", *(lists.element(flow, side, index) for side in (mine, theirs)))

    def has_equal_items() -> Truth:
        if known := [length for length in lengths if is_static(length)]:
            return negated(any_of(map(differs, range(known[0]))))
        places = Series(lengths[0].tensor, Number)
        return negated(truth(flow, lists.filtered(flow, places, differs)))

    return flow.branch(compare(flow, "eq", *lengths), has_equal_items, lambda: False)


def _equal(flow: Flow, left: Value, right: Value) -> Truth:
    if is_static(left, right):
        return flow.sandbox.computed("eq", operator.eq, left, right)
    if is_static(left) or isinstance(right, Node):
        left, right = right, left
    if isinstance(left, Node):
        return _node_equals(flow, left, right)
    examples = example_of(left), example_of(right)
    family = next((t for t in (str, int | float, list, dict) if isinstance(examples[0], t)), None)
    if family is None or not isinstance(examples[1], family):
        return left is right
    match left, right:
        case Text(), Text() | str():
            return Flag(tf.equal(left.data, tensors_of(right)[0]))
        case Number(), Number() | int():
            return Flag(tf.equal(left.tensor, _integer(right)))
        case Series(), []:
            return Flag(tf.equal(left.length, 0))
        case Listed(), []:
            return False
        case Series(), Series() | list():
            return _lists_equal(flow, left, right)
        case Message() | Record(), Message() | Record() | dict():
            if {*keys_of(left)} != {*keys_of(right)}:
                return False
            mine, theirs = fields_of(flow, left), fields_of(flow, right)
            return negated(any_of(compare(flow, "ne", mine[key], theirs[key]) for key in mine))
    raise Unsupported(f"`==` between {describe(left)} and {describe(right)}")


def _within(flow: Flow, item: Value, container: Value) -> Truth:
    if is_static(item, container):
        return flow.static(flow.sandbox.computed, "in", operator.contains, container, item)
    if isinstance(container, Node):
        return parsed_json.holds(flow, container, item)
    if isinstance(item, Node) and isinstance(example_of(container), str):
        item = parsed_json.as_text(flow, item)
    if isinstance(item, Node) and isinstance(example_of(container), dict):
        is_container = parsed_json.is_kind(flow, item, Kind.ARRAY, Kind.OBJECT)
        flow.fail_where(is_container, "a list or an object cannot be a key.")
    if not isinstance(container, Once):  # for wrong types
        wanted = None if isinstance(item, Node) else example_of(item)
        flow.static(operator.contains, example_of(container), wanted)
    if isinstance(container, Text) and isinstance(item, str | Text):
        return item == "" or string_methods.contains(container, item, flow.active.tensor)
    if isinstance(example_of(container), str) or isinstance(container, Namespace):
        raise Unsupported(f"a search for {describe(item)} in {describe(container)}")
    items = lists.items_of(flow, container)
    if isinstance(items, list):
        flow.pay_for_ops(len(items) // 2)
        return any_of(compare(flow, "eq", item, other) for other in items)
    return truth(flow, lists.filtered(flow, items, partial(compare, flow, "eq", item)))


def field_of(flow: Flow, message: Message | Record, key: Any) -> Value:
    if isinstance(message, Record):
        return message.fields[key]
    roles, role_ids, _, contents, _ = flow.turns
    if key == "role":
        return Choice(tf.gather(role_ids, message.tensor), roles)
    flow.contents_read.append((flow.active, message.tensor))
    return Text(*(tf.gather(column, message.tensor) for column in tensors_of(contents)))


def fields_of(flow: Flow, mapping: Value) -> dict[Any, Value]:
    if isinstance(mapping, Message | Record):
        return {key: field_of(flow, mapping, key) for key in keys_of(mapping)}
    return mapping
