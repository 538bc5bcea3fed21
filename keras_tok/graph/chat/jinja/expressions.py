"""Evaluates the expressions of a template."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf
from jinja2 import Undefined, nodes
from jinja2.sandbox import MAX_RANGE

from keras_tok.graph.chat.jinja import filters, members, methods
from keras_tok.graph.chat.jinja.control.branches import Flow, Scope
from keras_tok.graph.chat.jinja.methods import Keywords
from keras_tok.graph.chat.jinja.syntax import Unsupported
from keras_tok.graph.chat.jinja.values import lists, operations
from keras_tok.graph.chat.jinja.values.base import (
    Function,
    Method,
    Namespace,
    Value,
    describe,
    dict_of,
    is_static,
    list_of,
)
from keras_tok.graph.chat.jinja.values.operations import Truth, printed, truth


def evaluate(flow: Flow, scope: Scope, node: nodes.Node | None) -> Value:
    if node is None:
        return None
    flow.line = node.lineno or flow.line
    flow.sandbox.step()
    value = _evaluate(flow, scope, node)
    if not is_static(value) and not isinstance(node, nodes.Name):
        flow.pay_for_ops(0 if isinstance(value, _FREE) else 1)
    return value


_FREE = (Function, Method, Namespace, lists.Once)


def _evaluate(flow: Flow, scope: Scope, node: nodes.Node) -> Value:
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
            return flow.sandbox.paid(tuple(items) if is_tuple else list_of(items))
        case nodes.Dict():
            pairs = [(value_of(pair.key), value_of(pair.value)) for pair in node.items]
            return flow.each(partial(_dict, flow, [v for _, v in pairs]), *(k for k, _ in pairs))
        case nodes.Getattr():
            return members.attribute(flow, value_of(node.node), node.attr)
        case nodes.Getitem(arg=nodes.Slice() as bounds):
            parts = (node.node, bounds.start, bounds.stop, bounds.step)
            return members.sliced(flow, *map(value_of, parts))
        case nodes.Getitem():
            return members.item(flow, value_of(node.node), value_of(node.arg))
        case nodes.And() | nodes.Or():
            left = value_of(node.left)
            sides: list[Callable[[], Value]] = [lambda: left, partial(value_of, node.right)]
            return flow.branch(truth(flow, left), *sides[:: 1 if node.operator == "or" else -1])
        case nodes.Not():
            return operations.negated(condition(flow, scope, node.node))
        case nodes.Neg() | nodes.Pos():
            return flow.each(partial(_signed, flow, node.operator), value_of(node.node))
        case nodes.BinExpr():
            left, right = value_of(node.left), value_of(node.right)
            return operations.arithmetic(flow, node.operator, left, right)
        case nodes.Concat():
            return flow.concatenated([printed(flow, value_of(part)) for part in node.nodes])
        case nodes.Compare():
            return _chain(flow, scope, value_of(node.expr), node.ops)
        case nodes.CondExpr():
            otherwise = (
                partial(value_of, node.expr2) if node.expr2 else partial(Undefined, _NO_ELSE)
            )
            test = condition(flow, scope, node.test)
            return flow.branch(test, partial(value_of, node.expr1), otherwise)
        case nodes.Filter():
            return filtered(flow, scope, node, None)
        case nodes.Test():
            value = value_of(node.node)
            return filters.apply_test(flow, node.name, value, *_arguments(flow, scope, node))
        case nodes.Call():
            if isinstance(node.node, nodes.Getattr):
                callee = members.callee(flow, value_of(node.node.node), node.node.attr)
            else:
                callee = value_of(node.node)
            args, kwargs = _arguments(flow, scope, node)
            return flow.each(lambda callee: _call(flow, callee, args, kwargs), callee)
    raise Unsupported(f"an expression of the kind {type(node).__name__}")


_NO_ELSE = "the inline if-expression evaluated to false and no else section was defined."


def condition(flow: Flow, scope: Scope, node: nodes.Node) -> Truth:
    """The truth of an expression. `x and false` is false here, though its value is not known."""
    if not isinstance(node, nodes.And | nodes.Or):
        return truth(flow, evaluate(flow, scope, node))
    left, right = condition(flow, scope, node.left), partial(condition, flow, scope, node.right)
    if isinstance(node, nodes.And):
        return flow.branch(left, right, lambda: False)
    return flow.branch(left, lambda: True, right)


def filtered(flow: Flow, scope: Scope, node: nodes.Node | None, block: Value) -> Value:
    """Applies a chain of filters. One that has no operand takes `block`, a block's output."""
    if not isinstance(node, nodes.Filter):
        return block if node is None else evaluate(flow, scope, node)
    value = filtered(flow, scope, node.node, block)
    return filters.apply_filter(flow, node.name, value, *_arguments(flow, scope, node))


def _dict(flow: Flow, values: list[Value], *keys: Value) -> Value:
    if not is_static(*keys):
        raise Unsupported("a dict whose key is part of a message")
    return flow.sandbox.paid(dict_of(flow.static(dict, zip(keys, values, strict=True))))


def _signed(flow: Flow, sign: str, value: Value) -> Value:
    if is_static(value):
        return flow.static(lambda: -value if sign == "-" else +value)
    return operations.arithmetic(flow, sign, 0, value)


def _chain(flow: Flow, scope: Scope, left: Value, operands: list[nodes.Operand]) -> Truth:
    """`a < b < c`."""
    right = evaluate(flow, scope, operands[0].expr)
    holds = operations.compare(flow, operands[0].op, left, right)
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


def _call(flow: Flow, callee: Value, args: list[Value], kwargs: Keywords) -> Value:
    if isinstance(callee, Function):
        return callee.call(args, kwargs)
    if isinstance(callee, Method):
        return methods.call_method(flow, callee.owner, callee.name, args, kwargs)
    if isinstance(callee, Undefined) or not callable(operations.example_of(callee)):
        flow.static(operations.example_of(callee))  # which raises
    raise Unsupported(f"a call of {describe(callee)} that is not a macro or a method")


def global_functions(flow: Flow) -> dict[str, Function]:
    """What transformers lets a template call."""

    def static_call(name: str, args: list[Value], kwargs: Keywords) -> Value:
        if not is_static(*args, *kwargs.values()):
            raise Unsupported(f"`{name}` with a computed argument")
        function = flow.sandbox.functions[name]
        return flow.static(flow.sandbox.computed, name, function, *args, **kwargs)

    def numbers(args: list[Value], kwargs: Keywords) -> Value:
        if is_static(*args) or not is_static(*args[2:]):
            return static_call("range", args, kwargs)
        static_call("range", [*map(operations.example_of, args[:2]), *args[2:]], kwargs)
        start, stop, step = [0, *args, 1] if len(args) == 1 else [*args, 1][:3]
        series = lists.numbers(lists.per_row(flow, start), lists.per_row(flow, stop), step)
        flow.fail_where(series.length > MAX_RANGE, f"Range too big. The most is {MAX_RANGE}.")
        return lists.Series(tf.minimum(series.length, MAX_RANGE), series.at)

    def fields(args: list[Value], kwargs: Keywords) -> dict[str, Value]:
        given = [operations.fields_of(flow, argument) for argument in args]
        if not is_static(*given):
            raise Unsupported(f"a dict or namespace made from {describe(given[0])}")
        return flow.static(dict, *given, **kwargs)

    def namespace(args: list[Value], kwargs: Keywords) -> Namespace:
        made = Namespace()
        assign_attributes(flow, made, fields(args, kwargs))
        return made

    def raise_exception(args: list[Value], kwargs: Keywords) -> Value:
        flow.fail(printed(flow, flow.static(lambda message: message, *args, **kwargs)))

    def refused(name: str, args: list[Value], kwargs: Keywords) -> Value:
        raise Unsupported(f"a call of `{name}`")

    functions: dict[str, Callable[..., Value]] = {
        "range": partial(methods.with_each, flow, numbers),
        "strftime_now": partial(methods.with_each, flow, partial(static_call, "strftime_now")),
        "dict": lambda args, kwargs: flow.sandbox.paid(dict_of(fields(args, kwargs))),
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
