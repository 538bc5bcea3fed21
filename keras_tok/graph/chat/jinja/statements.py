"""Runs the statements of a template, which write to the flow's output and set its variables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import tensorflow as tf
from jinja2 import Undefined, nodes

from keras_tok.graph.chat.jinja import budget, expressions, syntax
from keras_tok.graph.chat.jinja.control import marks, recursion
from keras_tok.graph.chat.jinja.control.branches import Scope
from keras_tok.graph.chat.jinja.expressions import condition, evaluate
from keras_tok.graph.chat.jinja.syntax import GENERATION, Unsupported
from keras_tok.graph.chat.jinja.values.base import Flow, Keywords, Value, is_static
from keras_tok.graph.chat.jinja.values.lists import Listed, Series
from keras_tok.graph.chat.jinja.values.mappings import Function, Loop, Namespace
from keras_tok.graph.chat.jinja.values.numbers import per_lane
from keras_tok.graph.chat.jinja.values.operations import items_of, printed, truth

_MESSAGE = "the loop's message"  # a variable that no template can name


class Statements:
    def __init__(self, flow: Flow, tree: nodes.Template) -> None:
        self.flow, self.tree = flow, tree
        self.hidden_generation_line: int | None = None  # of a block whose place is not known
        self._calls: list[str] = []  # of macros, the outermost first
        self._reached, self._hidden = syntax.reached_names(tree), syntax.hidden_names(tree)
        self._has_block = syntax.has_generation_block(tree)

    def run_template(self, variables: dict[str, Value]) -> None:
        given, self.flow.markable = Scope(None), marks.REPLY
        self.flow.set(given, variables)
        with self._scope(given, self.tree) as scope:
            self._run(scope, self.tree.body)

    @contextmanager
    def _scope(self, parent: Scope, node: nodes.Node, branch: str = "body") -> Iterator[Scope]:
        flow, scope = self.flow, Scope(parent)
        flow.set(scope, {name: Undefined(name=name) for name in self._hidden[id(node), branch]})
        try:
            yield scope
        finally:
            flow.store = {other: names for other, names in flow.store.items() if other != scope}

    def _run(self, scope: Scope, body: Sequence[nodes.Node]) -> None:
        for node in body:
            self.flow.line = node.lineno
            self.flow.budget.step()
            with self.flow.attempt():
                self._statement(scope, node)

    def _statement(self, scope: Scope, node: nodes.Node) -> None:
        flow = self.flow
        match node:
            case nodes.Output():
                for part in node.nodes:
                    flow.write(printed(flow, evaluate(flow, scope, part)))
            case nodes.If():
                self._if(scope, [node, *node.elif_], node.else_)
            case nodes.For():
                flow.each(partial(self._for, scope, node), evaluate(flow, scope, node.iter))
            case nodes.Break() | nodes.Continue():
                flow.leave(is_break=isinstance(node, nodes.Break))
            case nodes.Assign():
                self._assign(scope, node.target, evaluate(flow, scope, node.node))
            case nodes.AssignBlock():
                self._assign(scope, node.target, self._filtered_block(scope, node))
            case nodes.FilterBlock():
                flow.write(printed(flow, self._filtered_block(scope, node)))
            case nodes.With():
                values = [evaluate(flow, scope, value) for value in node.values]
                with self._scope(scope, node) as inner:
                    for target, value in zip(node.targets, values, strict=True):
                        self._assign(inner, target, value)
                    self._run(inner, node.body)
            case nodes.Macro():
                flow.set(scope, {node.name: Function(partial(self._call_macro, scope, node))})
            case nodes.CallBlock(call=nodes.Call(node=nodes.Name(name=name))) if name == GENERATION:
                self._generation(scope, node)
            case nodes.CallBlock():
                raise Unsupported("a `call` block")
            case _:
                raise Unsupported(f"a statement of the kind {type(node).__name__}")

    def _if(self, scope: Scope, tests: Sequence[nodes.If], otherwise: list[nodes.Node]) -> None:
        if not tests:
            return self._run(scope, otherwise)
        self.flow.branch(
            condition(self.flow, scope, tests[0].test),
            partial(self._run, scope, tests[0].body),
            partial(self._if, scope, tests[1:], otherwise),
        )

    def _assign(self, scope: Scope, target: nodes.Node, value: Value) -> None:
        flow = self.flow
        if isinstance(target, nodes.Name):
            flow.set(scope, {target.name: value})
        elif isinstance(target, nodes.NSRef):
            assign = partial(expressions.assign_attributes, flow, attributes={target.attr: value})
            flow.each(assign, flow.get(scope, target.name))
        elif isinstance(target, nodes.Tuple):
            flow.each(partial(self._unpack, scope, target.items), value)

    def _unpack(self, scope: Scope, targets: Sequence[nodes.Node], value: Value) -> None:
        flow, items = self.flow, items_of(self.flow, value)
        message = f"wrong number of values to unpack (expected {len(targets)})"
        if isinstance(items, Series):
            flow.fail_where(tf.not_equal(items.size, len(targets)), message)
            items = Listed([items.at(flow, per_lane(flow, index)) for index in range(len(targets))])
        if len(items.values) != len(targets):
            flow.fail(message)
        for target, item in zip(targets, items.values, strict=True):
            self._assign(scope, target, item)

    # Blocks whose output is a value

    def _capture(self, scope: Scope, body: Sequence[nodes.Node]) -> Value:
        if line := _line_of_exit(body):
            self.flow.line = line
            raise Unsupported("`break` or `continue` out of a block")
        with self.flow.changed(markable=None):
            return self.flow.capture(partial(self._run, scope, body))

    def _filtered_block(self, scope: Scope, node: nodes.AssignBlock | nodes.FilterBlock) -> Value:
        with self._scope(scope, node) as inner:
            text = self._capture(inner, node.body)
            return expressions.apply_filters(self.flow, inner, node.filter, text)

    def _call_macro(
        self, scope: Scope, node: nodes.Macro, args: list[Value], kwargs: Keywords
    ) -> Value:
        flow, names, line = self.flow, [name.name for name in node.args], self.flow.line
        if len(self._calls) == budget.MAX_MACRO_DEPTH:
            raise Unsupported(f"a recursion of `{node.name}` more than {len(self._calls)} deep")
        if special := {"varargs", "kwargs", "caller"} & syntax.names_in(node) - set(names):
            raise Unsupported(f"a call of `{node.name}`, a macro that uses `{min(special)}`")
        if len(args) > len(names):
            flow.fail(f"macro {node.name!r} takes not more than {len(names)} argument(s)")
        for name in kwargs.keys() - names[len(args) :]:
            flow.fail(f"macro {node.name!r} takes no keyword argument {name!r}")
        given = dict(zip(names, args, strict=False)) | kwargs

        def call(*values: Value) -> Value:
            return self._recursive_macro(scope, node, dict(zip(given, values, strict=True)))

        if node.name not in self._reached[node.name]:
            text = self._macro(scope, node, given)
        elif flow.tables:
            text = recursion.on_fresh_stack(partial(flow.each, call, *given.values()))
        else:
            text = recursion.on_fresh_stack(partial(self._macro, scope, node, given))
        flow.line = line
        return text

    def _recursive_macro(self, scope: Scope, node: nodes.Macro, given: Keywords) -> Value:
        flow, reached, most = self.flow, self._reached[node.name], budget.MAX_JSON_RECURSION
        depth = sum(name in reached for name in self._calls)
        if depth >= most and not is_static(*given.values()):
            flow.fail(f"`{node.name}` calls itself more than {most} deep. Nest the JSON less.")
        outer = {name: flow.get(scope, name) for name in sorted(reached)}
        outer = {name: value for name, value in outer.items() if not isinstance(value, Function)}
        signature, body = recursion.signature_of(given), partial(self._macro, scope, node)
        if signature is None or not is_static(*outer.values()):
            return body(given)
        is_first = signature == flow.tables.cached((id(node), depth), lambda: signature)
        given = recursion.as_tensors(given, bool, *(() if is_first else (str, int)))
        key = id(node), depth, recursion.signature_of(given), repr(outer)
        with flow.budget.at_depth(depth + 1):
            return recursion.call(flow, key, given, body)

    def _macro(self, scope: Scope, node: nodes.Macro, given: Keywords) -> Value:
        flow, names = self.flow, [name.name for name in node.args]
        with self._scope(scope, node) as inner:
            missing = {name: Undefined(f"parameter {name!r} was not provided") for name in names}
            flow.set(inner, missing | given)
            self._calls.append(node.name)
            try:
                optional = names[len(names) - len(node.defaults) :]
                for name, default in zip(optional, node.defaults, strict=True):
                    if name not in given:
                        flow.set(inner, {name: evaluate(flow, inner, default)})
                return self._capture(inner, node.body)
            finally:
                self._calls.pop()

    def _generation(self, scope: Scope, node: nodes.CallBlock) -> None:
        flow = self.flow
        with self._scope(scope, node) as inner:
            text = self._capture(inner, node.body)
        if flow.markable is None:
            self.hidden_generation_line = node.lineno
        if flow.markable is None or flow.turns is None:
            return flow.write(text)
        marks.write_generation(flow, text, flow.get(scope, _MESSAGE))

    # Loops

    def _for(self, scope: Scope, node: nodes.For, value: Value) -> None:
        flow, flow.line = self.flow, node.lineno
        _check_loop(node)
        items = items_of(flow, value)

        def passes(item: Value) -> Value:
            with self._scope(scope, node, "test") as inner:
                self._assign(inner, node.target, item)
                return condition(flow, inner, node.test)  # type: ignore[arg-type]

        def step(index: Value, item: Value, items: Value) -> None:
            with self._scope(scope, node) as inner:
                message = {_MESSAGE: item} if marks.is_message(item) else {}
                flow.set(inner, {"loop": Loop(index, items), **message})
                self._assign(inner, node.target, item)
                body = partial(self._run, inner, node.body)
                if self._has_block or not isinstance(items, Series):
                    return body()
                is_result = bool(syntax.mention(node.iter, "tool_responses"))  # Gemma 4's own form
                marks.mark_step(flow, item, body, is_result=is_result)

        def otherwise() -> None:
            with self._scope(scope, node, "else_") as inner:
                self._run(inner, node.else_)

        if node.test:
            items = items.select(flow, passes)
        # Roles and contents skip whole branches, and what only those set has to stay static.
        expected = self._constants_set(scope, node) if flow.tables else []
        items.visit(flow, step, items, expected=expected)
        if node.else_:
            flow.branch(truth(flow, items), lambda: None, otherwise)

    def _constants_set(self, scope: Scope, loop: nodes.For) -> list[Value]:
        """Returns each attribute of an outer namespace that the loop sets, with the constant."""
        found = []
        for node in loop.find_all(nodes.Assign):
            if isinstance(node.target, nodes.NSRef) and isinstance(node.node, nodes.Const):
                owner = self.flow.get(scope, node.target.name)
                if isinstance(owner, Namespace) and node.target.attr in self.flow.store[owner]:
                    found.append(((owner, node.target.attr), node.node.value))
        return found


def _line_of_exit(body: Sequence[nodes.Node]) -> int | None:
    """Of a `break` or `continue` that belongs to no loop within the body."""
    for node in body:
        if isinstance(node, nodes.Break | nodes.Continue):
            return node.lineno
        inner = node.else_ if isinstance(node, nodes.For) else node.iter_child_nodes()
        if line := _line_of_exit([child for child in inner if isinstance(child, nodes.Stmt)]):
            return line
    return None


def _check_loop(node: nodes.For) -> None:
    if node.recursive:
        raise Unsupported("a recursive loop")
    if node.else_ and _line_of_exit(node.body):
        raise Unsupported("a loop with both `else` and `break` or `continue`")
    if node.test:
        changed = {(target.name, target.attr) for target in node.find_all(nodes.NSRef)}
        for read in [node.test, *node.test.find_all(nodes.Getattr)]:
            if (getattr(getattr(read, "node", 0), "name", 0), getattr(read, "attr", 0)) in changed:
                raise Unsupported("a loop whose `if` reads what its body changes")
