"""What all dynamic values share, and how the values of two branches become one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import tensorflow as tf

from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.tensors.light_ops import gather, literal, select

if TYPE_CHECKING:
    from keras_tok.graph.chat.jinja.control.flow import Flow
else:
    Flow = Any

Value = Any  # a `Dynamic`, or any other object, which is static
Keywords = dict[str, Value]
Lift = Callable[[tf.Tensor], tf.Tensor]  # from a tensor of outer lanes to one of the current lanes

# The result of a branch that every lane has left, by an error or a `break`.
GONE = object()
# For a static type, the kind whose tensors can hold its values. Each kind enters itself.
HOLDERS: dict[type, Any] = {}

_MAX_OPTIONS = 48


def _not_implemented(*_: Any) -> Any:
    return NotImplemented


class Dynamic:
    """A value that depends on the messages. `example` is a static one of the same Python type.

    A kind defines the operations that it has ops for, and `operations.py` calls them. One that
    returns `NotImplemented` gives Python's error for the example, or else a refusal.
    """

    example: Any = object()
    description = "a value"
    priority = 0  # of two operands, the one with the higher carries out the operation

    printed: Any = _not_implemented  # (flow): `str(self)`
    length: Any = _not_implemented  # (flow)
    items: Any = _not_implemented  # (flow): the list that a loop visits
    attribute: Any = _not_implemented  # (flow, name)
    item: Any = _not_implemented  # (flow, key)
    slice: Any = _not_implemented  # (flow, start, stop, step)
    binary: Any = _not_implemented  # (flow, symbol, left, right): arithmetic, or an order
    equals: Any = _not_implemented  # (flow, other)
    contains: Any = _not_implemented  # (flow, part)
    method: Any = _not_implemented  # (flow, name, args, kwargs)
    filter: Any = _not_implemented  # (flow, name, args, kwargs)

    def truth(self, flow: Flow) -> "Truth":
        return True

    def is_static_generator(self) -> bool:
        return False

    def has_type(self, flow: Flow, test: Callable[[Any], bool]) -> "Truth":
        """Returns the result of a test that only the value's type decides."""
        return test(self.example)

    def coerce(self, flow: Flow, like: Any) -> Value:
        """Returns a value of unknown type as one of the type of `like`, and any other as it is."""
        return self

    def adopt(self, static: Value) -> Value:
        """Returns a static value as one of this kind, if that lets the two merge."""
        return static

    def map(self, change: Lift) -> Value:
        """Returns a copy in which each tensor is changed."""
        parts = {name: map_tensors(part, change) for name, part in vars(self).items()}
        return replace(self, **parts) if parts else self  # type: ignore[type-var]


@dataclass(eq=False)
class Tensors(Dynamic):
    """A kind that is a fixed number of tensors, so that two of its values can merge."""

    tensor: tf.Tensor
    dtypes: ClassVar[Sequence[tf.DType]] = [tf.int64]

    def columns(self) -> list[tf.Tensor]:
        return [self.tensor]

    @classmethod
    def constants(cls, static: Value) -> list[Any]:
        """Returns the entry of each column for a static value."""
        return [static]

    @classmethod
    def merge(cls, mask: tf.Tensor, first: Value, second: Value) -> Value:
        return cls(*map(select, [mask] * len(cls.dtypes), columns_of(first), columns_of(second)))


class Flag(Tensors):
    example, description, dtypes = False, "a computed boolean", [tf.bool]


HOLDERS[bool] = Flag
Truth = bool | Flag


@dataclass(eq=False)
class OneOf(Dynamic):
    """`options[selector]`. A role is one, and so is a variable that branches give other types."""

    selector: tf.Tensor  # int32
    options: Sequence[Value]

    def map(self, change: Lift) -> Value:
        return OneOf(change(self.selector), [map_tensors(one, change) for one in self.options])


def map_tensors(value: Value, change: Lift) -> Value:
    if isinstance(value, Dynamic):
        return value.map(change)
    return change(value) if isinstance(value, tf.Tensor) else value


def unlifted(tensor: tf.Tensor) -> tf.Tensor:
    """The `Lift` for a tensor that belongs to the current lanes."""
    return tensor


def is_static(*values: Value) -> bool:
    return not any(isinstance(value, Dynamic) for value in values)


def example_of(value: Value) -> Any:
    return value.example if isinstance(value, Dynamic) else value


def describe(value: Value) -> str:
    return value.description if isinstance(value, Dynamic) else f"a {type(value).__name__}"


def options_of(value: Value) -> Sequence[Value]:
    return value.options if isinstance(value, OneOf) else [value]


def same(first: Value, second: Value) -> bool:
    if first is second:
        return True
    # `1 == True`, but they print differently.
    return is_static(first, second) and first == second and repr(first) == repr(second)


def common_kind(*values: Value) -> Any:
    """Returns the one kind into which these values can merge, or None."""
    kind, *others = {HOLDERS.get(type(o), type(o)) for value in values for o in options_of(value)}
    return kind if not others and issubclass(kind, Dynamic) and hasattr(kind, "merge") else None


def columns_of(value: Value) -> list[tf.Tensor]:
    """Returns the tensors of a value whose kind is one of `Tensors`. A static one has scalars."""
    if isinstance(value, Tensors):
        return value.columns()
    kind, options = common_kind(value), options_of(value)
    if is_static(value):
        return list(map(literal, kind.constants(value), kind.dtypes))
    known = next(filter(is_static, options), None)
    if known is None:
        columns = options[0].columns()
    else:
        rows = [kind.constants(option if is_static(option) else known) for option in options]
        tables = map(literal, zip(*rows, strict=True), kind.dtypes)
        columns = [gather(table, value.selector) for table in tables]
    for index, option in enumerate(options):
        if not is_static(option):
            columns = kind.merge(tf.equal(value.selector, index), option, kind(*columns)).columns()
    return columns


def either(mask: tf.Tensor, first: Value, second: Value) -> Value:
    """Returns `first if mask else second`, for each lane."""
    if first is GONE or second is GONE or same(first, second):
        return second if first is GONE else first
    if is_static(first) != is_static(second):
        first, second = (
            (second.adopt(first), second) if is_static(first) else (first, first.adopt(second))
        )
    kind, options = common_kind(first, second), [*options_of(first), *options_of(second)]
    # Static strings stay apart, so that jinja2 can still compute with each of them.
    are_strings = len(options) <= _MAX_OPTIONS and all(isinstance(o, str) for o in options)
    if kind is None or are_strings:
        return _one_of(mask, first, second)
    return kind.merge(mask, first, second)


def _one_of(mask: tf.Tensor, first: Value, second: Value) -> OneOf:
    """Equal static options become one, and so do the dynamic options of one kind."""
    options: list[Value] = []

    def index_of(option: Value) -> int:
        for index, other in enumerate(options):
            if same(option, other):
                return index
            if not is_static(option) and type(option) is type(other) and common_kind(option):
                options[index] = either(mask, other, option)
                return index
        options.append(option)
        return len(options) - 1

    selectors = [renumber(side, list(map(index_of, options_of(side)))) for side in (first, second)]
    if len(options) > _MAX_OPTIONS:
        raise Unsupported("a variable that the messages can give too many different values")
    return OneOf(select(mask, *selectors), options)


def renumber(value: Value, numbers: Sequence[int]) -> tf.Tensor:
    """Returns a selector that has a new number for each of the value's options."""
    if len(numbers) == 1:
        return literal(numbers[0])
    return gather(literal(tuple(numbers)), value.selector)


def pick(selector: tf.Tensor, options: Sequence[Value]) -> Value:
    """Returns `options[selector]`, in its simplest form."""
    present = [option for option in options if option is not GONE]
    if all(same(option, present[0]) for option in present):
        return present[0] if present else GONE
    if is_static(*present):
        one = OneOf(selector, [present[0] if option is GONE else option for option in options])
        return Flag(*columns_of(one)) if common_kind(one) is Flag else one
    result = GONE
    for index, option in enumerate(options):
        result = option if result is GONE else either(tf.equal(selector, index), option, result)
    return result
