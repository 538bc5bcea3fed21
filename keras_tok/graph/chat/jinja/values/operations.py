"""Python's operations on any value: by jinja2 if all is static, else by the value's kind."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any

import tensorflow as tf
from jinja2 import Undefined

from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import base
from keras_tok.graph.chat.jinja.values.base import (
    Dynamic,
    Flag,
    Flow,
    Keywords,
    Truth,
    Value,
    describe,
    example_of,
    is_static,
)

# By the symbols and names of jinja2's parser.
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"//": operator.floordiv, "%": operator.mod, "**": operator.pow},
}
ORDERS = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}
# For a static type, the kind that stands in for it beside a dynamic operand. Each enters itself.
WRAPPERS: dict[type, Callable[[Any], Dynamic]] = {}


@dataclass(eq=False)
class Constant(Dynamic):
    """A static value in an operation with a dynamic one."""

    example: Any
    priority = -1

    def items(self, flow: Flow) -> Value:
        return WRAPPERS[list](flow.static(list, self.example))


@dataclass(eq=False)
class Method(Dynamic):
    owner: Value
    name: str
    example, description = len, "a method"


def as_dynamic(value: Value) -> Any:
    return value if isinstance(value, Dynamic) else WRAPPERS.get(type(value), Constant)(value)


def for_each_option(operation: Callable[..., Value]) -> Callable[..., Value]:
    """Runs an operation once for each option of its arguments, so that it sees no `OneOf`."""

    @wraps(operation)
    def run(flow: Flow, *values: Value) -> Value:
        return flow.each(lambda *options: operation(flow, *options), *values)

    return run


def _implemented(result: Value, construct: str) -> Value:
    if result is NotImplemented:
        raise Unsupported(construct)
    return result


def _by_priority(left: Value, right: Value) -> tuple[Any, Value]:
    """Returns the operand that carries out an operation, and the other."""
    mine, theirs = ((as_dynamic(side).priority, not is_static(side)) for side in (left, right))
    return (as_dynamic(left), right) if mine >= theirs else (as_dynamic(right), left)


def _are_texts(*values: Value) -> bool:
    """Whether all are strings, and some dynamic. Their options then need no branches."""
    options = [option for value in values for option in base.options_of(value)]
    return base.common_kind(*values) is base.HOLDERS[str] and not is_static(*options)


def truth(flow: Flow, value: Value) -> Truth:
    if isinstance(value, Flag):
        return value
    return flow.each(lambda one: bool(one) if is_static(one) else one.truth(flow), value)


def negate(value: Truth) -> Truth:
    return Flag(~value.tensor) if isinstance(value, Flag) else not value


def any_true(values: Iterable[Truth]) -> Truth:
    result: Truth = False
    for value in values:
        if value is True:
            return True
        if isinstance(value, Flag):
            result = Flag(result.tensor | value.tensor) if isinstance(result, Flag) else value
    return result


def coerce(flow: Flow, value: Value, like: Any) -> Value:
    return value if is_static(value) else value.coerce(flow, like)


def printed(flow: Flow, value: Value) -> Value:
    """Returns `str(value)`."""

    def of_option(one: Value) -> Value:
        if is_static(one):
            return flow.static(flow.sandbox.run, "str", str, one)
        return _implemented(one.printed(flow), f"{describe(one)} printed as Python prints it")

    return value if base.common_kind(value) is base.HOLDERS[str] else flow.each(of_option, value)


def items_of(flow: Flow, value: Value) -> Any:
    """Returns the `Items` that a loop over the value would visit."""
    if (items := as_dynamic(value).items(flow)) is NotImplemented:
        flow.static(iter, example_of(value))
    return _implemented(items, f"a loop over {describe(value)}")


def length(flow: Flow, value: Dynamic) -> Value:
    if (result := value.length(flow)) is NotImplemented:
        flow.static(len, value.example)
    return _implemented(result, f"the length of {describe(value)}")


@for_each_option
def attribute(flow: Flow, owner: Value, name: str) -> Value:
    """Returns `owner.name`: an attribute if there is one, else an item."""
    if not is_static(owner) and (found := owner.attribute(flow, name)) is not NotImplemented:
        return found
    found = flow.static(flow.sandbox.getattr, example_of(owner), name)
    if not isinstance(found, Undefined) and callable(found) and hasattr(example_of(owner), name):
        return Method(owner, name)
    if not isinstance(found, Undefined) and not is_static(owner):
        raise Unsupported(f"`.{name}` of {describe(owner)}")
    return found


@for_each_option
def item(flow: Flow, owner: Value, key: Value) -> Value:
    """Returns `owner[key]`: an item if there is one, else an attribute."""
    if is_static(owner, key) or isinstance(owner, Undefined):
        return flow.static(flow.sandbox.getitem, owner, key if is_static(key) else "")
    if (found := as_dynamic(owner).item(flow, key)) is NotImplemented and is_static(key):
        is_name = isinstance(key, str)
        return attribute(flow, owner, key) if is_name else Undefined(obj=owner.example, name=key)
    return _implemented(found, f"{describe(key)} as an index into {describe(owner)}")


@for_each_option
def slice_of(flow: Flow, owner: Value, start: Value, stop: Value, step: Value) -> Value:
    if not is_static(step):
        raise Unsupported("a slice with a computed step")
    start, stop = coerce(flow, start, 0), coerce(flow, stop, 0)
    # Unlike an index, a slice does not go through the sandbox, so it raises what Python raises.
    bounds = slice(example_of(start), example_of(stop), step)
    if is_static(owner, start, stop):
        return flow.budget.charge(flow.static(operator.getitem, owner, bounds))
    flow.static(operator.getitem, [], bounds)
    result = as_dynamic(owner).slice(flow, start, stop, step or 1)
    if result is NotImplemented:
        flow.static(operator.getitem, example_of(owner), bounds)
    return _implemented(result, f"this slice of {describe(owner)}")


def binary(flow: Flow, symbol: str, left: Value, right: Value) -> Value:
    """Applies one of `OPERATORS` or `ORDERS`."""
    function = (OPERATORS | ORDERS)[symbol]

    def of_options(left: Value, right: Value) -> Value:
        if is_static(left, right):
            return flow.static(flow.sandbox.run, function.__name__, function, left, right)
        result = _by_priority(left, right)[0].binary(flow, symbol, left, right)
        if result is NotImplemented and symbol in ("+", "-", *ORDERS):
            flow.static(function, example_of(left), example_of(right))  # raises for unlike types
        return _implemented(result, f"`{symbol}` between {describe(left)} and {describe(right)}")

    if symbol == "+" and _are_texts(left, right):
        return flow.concatenate([left, right])
    return flow.each(of_options, left, right)


def equals(flow: Flow, left: Value, right: Value) -> Truth:
    def of_options(left: Value, right: Value) -> Truth:
        if is_static(left, right):
            return flow.sandbox.run("eq", operator.eq, left, right)
        owner, other = _by_priority(left, right)
        if (result := owner.equals(flow, other)) is NotImplemented:
            examples = example_of(left), example_of(right)
            families = (str, int | float, list, dict)
            if not any(all(isinstance(one, family) for one in examples) for family in families):
                return left is right
        return _implemented(result, f"`==` between {describe(left)} and {describe(right)}")

    if _are_texts(left, right) or type(left) is type(right) is Flag:
        return Flag(tf.equal(base.columns_of(left)[0], base.columns_of(right)[0]))
    return flow.each(of_options, left, right)


@for_each_option
def is_in(flow: Flow, part: Value, container: Value) -> Truth:
    if is_static(part, container):
        return flow.static(flow.sandbox.run, "in", operator.contains, container, part)
    if (result := as_dynamic(container).contains(flow, part)) is not NotImplemented:
        return result
    if isinstance(example_of(container), str):
        flow.static(operator.contains, "", example_of(coerce(flow, part, "")))
        raise Unsupported(f"a search for {describe(part)} in {describe(container)}")
    return items_of(flow, container).contains(flow, part)


def compare(flow: Flow, name: str, left: Value, right: Value) -> Truth:
    """`name` is the parser's, as in "lteq"."""
    if name in ORDERS:
        return binary(flow, name, left, right)
    holds = (equals if name in ("eq", "ne") else is_in)(flow, left, right)
    return holds if name in ("eq", "in") else negate(holds)


def call_each(
    flow: Flow, function: Callable[..., Value], args: list[Value], kwargs: Keywords
) -> Value:
    """Returns `function(args, kwargs)`, run once for each option of the arguments."""

    def call(*values: Value) -> Value:
        return function([*values[: len(args)]], dict(zip(kwargs, values[len(args) :], strict=True)))

    return flow.each(call, *args, *kwargs.values())


def call_method(flow: Flow, owner: Value, name: str, args: list[Value], kwargs: Keywords) -> Value:
    def call(args: list[Value], kwargs: Keywords) -> Value:
        owner, *args = args[0], *(for_jinja(flow, argument) for argument in args[1:])
        if is_static(owner, *args, *kwargs.values()):
            method = flow.static(flow.sandbox.getattr, owner, name)
            return from_jinja(flow, flow.static(flow.sandbox.run, name, method, *args, **kwargs))
        computed = "" if is_static(*args, *kwargs.values()) else ", with a computed argument"
        result = as_dynamic(owner).method(flow, name, args, kwargs)
        return _implemented(result, f"`{name}` of {describe(owner)}{computed}")

    return call_each(flow, call, [owner, *args], kwargs)


def for_jinja(flow: Flow, value: Value) -> Value:
    """Returns a generator of static values as a real one, and any other value as it is."""
    is_generator = isinstance(value, Dynamic) and value.is_static_generator()
    return iter(value.items(flow).values) if is_generator else value


def from_jinja(flow: Flow, result: Any) -> Value:
    """A real generator cannot serve two branches, so its items are kept."""
    return as_dynamic(list(result)).generator(flow) if isinstance(result, Iterator) else result
