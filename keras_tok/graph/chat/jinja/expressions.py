"""Evaluates the expressions of a template."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

import tensorflow as tf
from jinja2 import Undefined, nodes
from jinja2.sandbox import MAX_RANGE, safe_range

from keras_tok.graph.chat.jinja import filters
from keras_tok.graph.chat.jinja.clock import current_time
from keras_tok.graph.chat.jinja.control.branches import Scope
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import operations as ops
from keras_tok.graph.chat.jinja.values.base import Flow, Keywords, Truth, Value, describe, is_static
from keras_tok.graph.chat.jinja.values.lists import Listed, Series, number_range
from keras_tok.graph.chat.jinja.values.mappings import Fields, Function, Namespace, Record
from keras_tok.graph.chat.jinja.values.numbers import per_lane
from keras_tok.graph.chat.jinja.values.parsed_json import Json


def evaluate(flow: Flow, scope: Scope, node: nodes.Node | None) -> Value:
    if node is None:
        return None
    flow.line = node.lineno or flow.line
    flow.budget.step()
    value_of = partial(evaluate, flow, scope)
    match node:
        case nodes.Const():
            return node.value
        case nodes.TemplateData():
            return node.data
        case nodes.Name():
            return flow.get(scope, node.name)
        case nodes.List() | nodes.Tuple():
            items = [value_of(item) for item in node.items]
            is_tuple = isinstance(node, nodes.Tuple) and is_static(*items)
            return flow.budget.charge(tuple(items) if is_tuple else Listed(items).value())
        case nodes.Dict():
            pairs = [(value_of(pair.key), value_of(pair.value)) for pair in node.items]
            return flow.each(partial(_dict, flow, [v for _, v in pairs]), *(k for k, _ in pairs))
        case nodes.Getattr():
            return ops.attribute(flow, value_of(node.node), node.attr)
        case nodes.Getitem(arg=nodes.Slice() as bounds):
            parts = (node.node, bounds.start, bounds.stop, bounds.step)
            return ops.slice_of(flow, *map(value_of, parts))
        case nodes.Getitem():
            return ops.item(flow, value_of(node.node), value_of(node.arg))
        case nodes.And() | nodes.Or():
            left = value_of(node.left)
            sides: list[Callable[[], Value]] = [lambda: left, partial(value_of, node.right)]
            return flow.branch(ops.truth(flow, left), *sides[:: 1 if node.operator == "or" else -1])
        case nodes.Not():
            return ops.negate(condition(flow, scope, node.node))
        case nodes.Neg() | nodes.Pos():
            return flow.each(partial(_signed, flow, node.operator), value_of(node.node))
        case nodes.BinExpr():
            left, right = value_of(node.left), value_of(node.right)
            return ops.binary(flow, node.operator, left, right)
        case nodes.Concat():
            return flow.concatenate([ops.printed(flow, value_of(part)) for part in node.nodes])
        case nodes.Compare():
            return _chain(flow, scope, value_of(node.expr), node.ops)
        case nodes.CondExpr():
            otherwise = partial(value_of, node.expr2) if node.expr2 else Undefined
            test = condition(flow, scope, node.test)
            return flow.branch(test, partial(value_of, node.expr1), otherwise)
        case nodes.Filter():
            return apply_filters(flow, scope, node, None)
        case nodes.Test():
            value = value_of(node.node)
            return filters.apply_test(flow, node.name, value, *_arguments(flow, scope, node))
        case nodes.Call():
            if isinstance(node.node, nodes.Getattr):
                callee = flow.each(partial(_callee, flow, node.node.attr), value_of(node.node.node))
            else:
                callee = value_of(node.node)
            args, kwargs = _arguments(flow, scope, node)
            return flow.each(lambda callee: _call(flow, callee, args, kwargs), callee)
    raise Unsupported(f"an expression of the kind {type(node).__name__}")


def condition(flow: Flow, scope: Scope, node: nodes.Node) -> Truth:
    """The truth of an expression. `x and false` is false here, though its value is not known."""
    if not isinstance(node, nodes.And | nodes.Or):
        return ops.truth(flow, evaluate(flow, scope, node))
    left, right = condition(flow, scope, node.left), partial(condition, flow, scope, node.right)
    if isinstance(node, nodes.And):
        return flow.branch(left, right, lambda: False)
    return flow.branch(left, lambda: True, right)


def apply_filters(flow: Flow, scope: Scope, node: nodes.Node | None, block: Value) -> Value:
    """Applies a chain of filters. One that has no operand takes `block`, a block's output."""
    if not isinstance(node, nodes.Filter):
        return block if node is None else evaluate(flow, scope, node)
    value = apply_filters(flow, scope, node.node, block)
    return filters.apply_filter(flow, node.name, value, *_arguments(flow, scope, node))


def _dict(flow: Flow, values: list[Value], *keys: Value) -> Value:
    if not is_static(*keys):
        raise Unsupported("a dict whose key is part of a message")
    return flow.budget.charge(Record(flow.static(dict, zip(keys, values, strict=True))).value())


def _signed(flow: Flow, sign: str, value: Value) -> Value:
    if is_static(value):
        return flow.static(lambda: -value if sign == "-" else +value)
    return ops.binary(flow, sign, 0, value)


def _chain(flow: Flow, scope: Scope, left: Value, operands: list[nodes.Operand]) -> Truth:
    """`a < b < c`."""
    right = evaluate(flow, scope, operands[0].expr)
    holds = ops.compare(flow, operands[0].op, left, right)
    if len(operands) == 1:
        return holds
    return flow.branch(holds, lambda: _chain(flow, scope, right, operands[1:]), lambda: False)


def _arguments(
    flow: Flow, scope: Scope, node: nodes.Call | nodes.Filter | nodes.Test
) -> tuple[list[Value], Keywords]:
    args = [evaluate(flow, scope, argument) for argument in node.args]
    kwargs = {str(keyword.key): evaluate(flow, scope, keyword.value) for keyword in node.kwargs}
    more_args, more_kwargs = (evaluate(flow, scope, n) for n in (node.dyn_args, node.dyn_kwargs))
    if not is_static(more_args, more_kwargs):
        raise Unsupported("`*` or `**` on part of a message")
    flow.line = node.lineno or flow.line
    return args + flow.static(list, more_args or ()), kwargs | flow.static(dict, more_kwargs or ())


def _callee(flow: Flow, name: str, owner: Value) -> Value:
    """Returns `owner.name`, to be called at once. No JSON value can be, so that is a method."""
    return ops.Method(owner, name) if isinstance(owner, Json) else ops.attribute(flow, owner, name)


def _call(flow: Flow, callee: Value, args: list[Value], kwargs: Keywords) -> Value:
    if isinstance(callee, Function):
        return callee.call(args, kwargs)
    if isinstance(callee, ops.Method):
        return ops.call_method(flow, callee.owner, callee.name, args, kwargs)
    if isinstance(callee, Undefined) or not callable(ops.example_of(callee)):
        flow.static(ops.example_of(callee))  # which raises
    raise Unsupported(f"a call of {describe(callee)} that is not a macro or a method")


def global_functions(flow: Flow, now: datetime | None) -> dict[str, Function]:
    """What transformers lets a template call."""

    def static_call(name: str, args: list[Value], kwargs: Keywords) -> Value:
        if not is_static(*args, *kwargs.values()):
            raise Unsupported(f"`{name}` with a computed argument")
        function = safe_range if name == "range" else (now or datetime.now()).strftime
        return flow.static(flow.sandbox.run, name, function, *args, **kwargs)

    def time(args: list[Value], kwargs: Keywords) -> Value:
        text = static_call("strftime_now", args, kwargs)
        return text if now or flow.turns is None else current_time(flow, *args, *kwargs.values())

    def numbers(args: list[Value], kwargs: Keywords) -> Value:
        if is_static(*args) or not is_static(*args[2:]):
            return static_call("range", args, kwargs)
        static_call("range", [*map(ops.example_of, args[:2]), *args[2:]], kwargs)
        start, stop, step = [0, *args, 1] if len(args) == 1 else [*args, 1][:3]
        series = number_range(per_lane(flow, start), per_lane(flow, stop), step)
        flow.fail_where(series.size > MAX_RANGE, f"Range too big. The most is {MAX_RANGE}.")
        return Series(tf.minimum(series.size, MAX_RANGE), series.item_at)

    def fields(args: list[Value], kwargs: Keywords) -> dict[str, Value]:
        given = [x.as_dict(flow) if isinstance(x, Fields) else x for x in args]
        if not is_static(*given):
            raise Unsupported(f"a dict or namespace made from {describe(given[0])}")
        return flow.static(dict, *given, **kwargs)

    def namespace(args: list[Value], kwargs: Keywords) -> Namespace:
        made = Namespace()
        assign_attributes(flow, made, fields(args, kwargs))
        return made

    def raise_exception(args: list[Value], kwargs: Keywords) -> Value:
        flow.fail(ops.printed(flow, flow.static(lambda message: message, *args, **kwargs)))

    def refused(name: str, args: list[Value], kwargs: Keywords) -> Value:
        raise Unsupported(f"a call of `{name}`")

    functions: dict[str, Callable[..., Value]] = {
        "range": partial(ops.call_each, flow, numbers),
        "strftime_now": partial(ops.call_each, flow, time),
        "dict": lambda args, kwargs: flow.budget.charge(Record(fields(args, kwargs)).value()),
        "namespace": namespace,
        "raise_exception": raise_exception,
        **{name: partial(refused, name) for name in ("cycler", "joiner", "lipsum")},
    }
    return {
        name: Function(call, dict if name == "dict" else len) for name, call in functions.items()
    }


def assign_attributes(flow: Flow, owner: Value, attributes: dict[str, Value]) -> None:
    if not isinstance(owner, Namespace):
        flow.fail("cannot assign attribute on non-namespace object")
    for name in attributes:
        if str(name).startswith("_"):
            raise Unsupported(f"the attribute `{name}`, and a namespace has none that begins so")
    flow.set(owner, attributes)
