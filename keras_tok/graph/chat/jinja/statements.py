"""Runs the statements of a template, which write to the flow's output and set its variables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import tensorflow as tf
from jinja2 import Undefined, idtracking, nodes

from keras_tok.graph.chat.jinja import expressions, lists
from keras_tok.graph.chat.jinja.expressions import Function, condition, evaluate
from keras_tok.graph.chat.jinja.flow import Flow, Scope
from keras_tok.graph.chat.jinja.methods import Keywords
from keras_tok.graph.chat.jinja.operators import printed
from keras_tok.graph.chat.jinja.syntax import GENERATION, Unsupported, has_generation_block
from keras_tok.graph.chat.jinja.values import Loop, Message, Series, Text, Value

# In the final `authors` only, these enclose what the assistant wrote. They stand for no byte.
OPEN, CLOSE = b"(", b")"

_MAX_MACRO_DEPTH = 20


class Statements:
    def __init__(self, flow: Flow, tree: nodes.Template) -> None:
        self.flow, self.tree = flow, tree
        self.has_generation_block = has_generation_block(tree)
        self.hidden_generation_line: int | None = None  # of a block whose place is not known
        self._symbols: dict[tuple[int, str], idtracking.Symbols] = {}
        self._macro_depth = 0
        self._can_mark = True

    def run_template(self, variables: dict[str, Value]) -> None:
        given = Scope(None)
        self.flow.set(given, expressions.global_functions(self.flow) | variables)
        with self._scope(given, self.tree) as scope:
            self._run(scope, self.tree.body)

    @contextmanager
    def _scope(self, parent: Scope, node: nodes.Node, branch: str = "body") -> Iterator[Scope]:
        """A name that the scope sets before reading it hides the template's variable."""
        key = id(node), branch
        if key not in self._symbols:
            self._symbols[key] = idtracking.Symbols(parent.symbols)
            self._symbols[key].analyze_node(node, for_branch=branch)
        symbols = self._symbols[key]
        scope = Scope(parent, symbols)
        hidden = [n for n, ref in symbols.refs.items() if symbols.loads[ref][0] == "undefined"]
        self.flow.set(scope, {name: Undefined(name=name) for name in hidden})
        try:
            yield scope
        finally:
            self.flow.forget(scope)

    def _run(self, scope: Scope, body: Sequence[nodes.Node]) -> None:
        for node in body:
            self.flow.line = node.lineno
            self.flow.sandbox.step()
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
        flow, items = self.flow, lists.items_of(self.flow, value)
        message = f"wrong number of values to unpack (expected {len(targets)})"
        if isinstance(items, Series):
            flow.fail_where(tf.not_equal(items.length, len(targets)), message)
            items = [items.at(lists.per_row(flow, place)) for place in range(len(targets))]
        if len(items) != len(targets):
            flow.fail(message)
        for target, item in zip(targets, items, strict=True):
            self._assign(scope, target, item)

    # Blocks whose output is a value

    @contextmanager
    def _without_marks(self) -> Iterator[bool]:
        """Gives whether the caller may mark: marks do not nest, and a value holds none."""
        could_mark, self._can_mark = self._can_mark, False
        try:
            yield could_mark
        finally:
            self._can_mark = could_mark

    def _captured(self, scope: Scope, body: Sequence[nodes.Node]) -> Value:
        if line := _line_of_exit(body):
            self.flow.line = line
            raise Unsupported("`break` or `continue` out of a block")
        with self._without_marks():
            return self.flow.captured(partial(self._run, scope, body))

    def _filtered_block(self, scope: Scope, node: nodes.AssignBlock | nodes.FilterBlock) -> Value:
        with self._scope(scope, node) as inner:
            text = self._captured(inner, node.body)
            return expressions.filtered(self.flow, inner, node.filter, text)

    def _call_macro(
        self, scope: Scope, node: nodes.Macro, args: list[Value], kwargs: Keywords
    ) -> Value:
        flow, names, line = self.flow, [name.name for name in node.args], self.flow.line
        if self._macro_depth == _MAX_MACRO_DEPTH:
            raise Unsupported(f"a recursion of `{node.name}` more than {_MAX_MACRO_DEPTH} deep")
        with self._scope(scope, node) as inner:
            if special := {"varargs", "kwargs", "caller"} & _names_in(node) - set(names):
                raise Unsupported(f"a call of `{node.name}`, a macro that uses `{min(special)}`")
            if len(args) > len(names):
                flow.fail(f"macro {node.name!r} takes not more than {len(names)} argument(s)")
            for name in kwargs.keys() - names[len(args) :]:
                flow.fail(f"macro {node.name!r} takes no keyword argument {name!r}")
            given = dict(zip(names, args, strict=False)) | kwargs
            missing = {name: Undefined(f"parameter {name!r} was not provided") for name in names}
            flow.set(inner, missing | given)
            self._macro_depth += 1
            try:
                optional = names[len(names) - len(node.defaults) :]
                for name, default in zip(optional, node.defaults, strict=True):
                    if name not in given:
                        flow.set(inner, {name: evaluate(flow, inner, default)})
                text = self._captured(inner, node.body)
            finally:
                self._macro_depth -= 1
        flow.line = line
        return text

    def _generation(self, scope: Scope, node: nodes.CallBlock) -> None:
        flow = self.flow
        with self._scope(scope, node) as inner:
            text = self._captured(inner, node.body)
        if not self._can_mark:
            self.hidden_generation_line = node.lineno
        if not self._can_mark or flow.turns is None:
            return flow.write(text)
        for part in (self._mark(OPEN), text, self._mark(CLOSE)):
            flow.write(part)

    def _mark(self, mark: bytes, only: tf.Tensor | bool = True) -> Text:
        blank = tf.fill([self.flow.rows], "")
        return Text(blank, tf.where(only, mark, blank), copies=0)

    # Loops

    def _for(self, scope: Scope, node: nodes.For, value: Value) -> None:
        flow, flow.line = self.flow, node.lineno
        _check_loop(node)
        items = lists.items_of(flow, value)

        def passes(item: Value) -> Value:
            with self._scope(scope, node, "test") as inner:
                self._assign(inner, node.target, item)
                return condition(flow, inner, node.test)  # type: ignore[arg-type]

        def step(index: Value, item: Value) -> None:
            with self._scope(scope, node) as inner:
                flow.set(inner, {"loop": Loop(index, items)})
                self._assign(inner, node.target, item)
                self._run(inner, node.body)

        def marked_step(index: Value, item: Value) -> None:
            start, entered = len(flow.output), flow.active
            try:
                with self._without_marks():
                    step(index, item)
            finally:
                if flow.contents_read and len(flow.output) > start:
                    is_reply = self._is_reply(item)
                    flow.output.insert(start, (entered, self._mark(OPEN, is_reply)))
                    flow.output.append((entered, self._mark(CLOSE, is_reply)))

        def otherwise() -> None:
            with self._scope(scope, node, "else") as inner:
                self._run(inner, node.else_)

        if node.test:
            items = lists.filtered(flow, items, passes)
        marks = isinstance(items, Series) and self._can_mark and not self.has_generation_block
        lists.visit(flow, items, marked_step if marks else step)
        if node.else_:
            flow.branch(expressions.truth(flow, items), lambda: None, otherwise)

    def _is_reply(self, item: Value) -> tf.Tensor:
        """Whether this step's item, or else the first message it read, is the assistant's."""
        roles, role_ids, _ = self.flow.turns
        is_reply = tf.constant(False)
        for mask, message in reversed(self.flow.contents_read):
            role = tf.gather(role_ids, item.tensor if isinstance(item, Message) else message)
            is_reply = tf.where(mask.tensor, tf.equal(role, roles.index("assistant")), is_reply)
        return is_reply


def _names_in(node: nodes.Node) -> set[str]:
    return {name.name for name in node.find_all(nodes.Name)}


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
