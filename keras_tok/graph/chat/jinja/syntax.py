"""Parses a template as transformers does, and reads what the tree alone can tell."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import jinja2
from jinja2 import ext, nodes
from jinja2.parser import Parser

from keras_tok.errors import UnsupportedTokenizerError

MAX_SOURCE_CHARACTERS = 100_000  # the longest published templates have under 20,000
USUAL_ROLES = ("system", "user", "assistant", "tool")
GENERATION = "{% generation %}"  # the callee of such a block, which no variable can be named

DEFERRED = "the graph cannot compile"

_ADVICE = "Pass `chat_template=` a version without it."
_MAX_ROLES = 32
# The statements that open a scope, each with its fields that belong to the scope around it.
_SCOPES: dict[type, tuple[str, ...]] = {
    **{nodes.For: ("iter",), nodes.With: ("values",), nodes.AssignBlock: ("target",)},
    **{nodes.FilterBlock: ("filter",), nodes.CallBlock: ("call",), nodes.Macro: ()},
}
_UNSUPPORTED: dict[type, str] = {
    nodes.Extends: "`extends`",
    nodes.Include: "`include`",
    nodes.Import: "`import`",
    nodes.FromImport: "`import`",
    nodes.Block: "`block`",
    nodes.ScopedEvalContextModifier: "`autoescape`",
}


class Unsupported(Exception):
    """The graph cannot do exactly this. The argument names the construct."""


class OverBudget(Unsupported):
    """The budget for compiling is spent, so nothing more can be tried."""


def deferred(construct: object) -> str:
    """A refusal as the error of the conversations that reach the construct."""
    return f"{DEFERRED} {construct}. {_ADVICE}"


class Refusal(UnsupportedTokenizerError):
    as_failure: str  # the same, as the error of a conversation


def refusal(construct: object, line: int) -> Refusal:
    error = Refusal(f"The chat template cannot be compiled: line {line} has {construct}. {_ADVICE}")
    error.as_failure = f"line {line}: {deferred(construct)}"
    return error


class _Generation(ext.Extension):
    tags = {"generation"}

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        callee = nodes.Call(nodes.Name(GENERATION, "load"), [], [], None, None)
        return nodes.CallBlock(callee, [], [], body).set_lineno(line)


def parse(source: str) -> nodes.Template:
    if len(source) > MAX_SOURCE_CHARACTERS:
        line = source.count("\n", 0, MAX_SOURCE_CHARACTERS) + 1
        raise refusal(f"text beyond the limit of {MAX_SOURCE_CHARACTERS:,} characters", line)
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, ext.loopcontrols]
    )
    try:
        tree = environment.parse(source)
        every_node = list(tree.find_all(nodes.Node))
    except jinja2.TemplateSyntaxError as error:
        raise refusal(f"a syntax error ({error.message})", error.lineno) from None
    except (RecursionError, ValueError):
        raise refusal("the start of code that is too deep or too large to parse", 1) from None
    for node in every_node:
        if type(node) in _UNSUPPORTED:
            raise refusal(_UNSUPPORTED[type(node)], node.lineno)
        if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
            raise refusal(f"`.{node.attr}`, which reaches for Python's internals", node.lineno)
    return tree


def by_tools(without_tools: nodes.Template, with_tools: nodes.Template) -> nodes.Template:
    """Returns one template that runs the second where there are `tools`, and else the first."""
    has_none = nodes.Test(nodes.Name("tools", "load"), "none", [], [], None, None)
    first, second = ([nodes.With([], [], tree.body)] for tree in (without_tools, with_tools))
    return nodes.Template([nodes.If(has_none, first, [], second)]).set_lineno(1)  # type: ignore[return-value]


def has_generation_block(tree: nodes.Template) -> bool:
    return any(name.name == GENERATION for name in tree.find_all(nodes.Name))


def names_in(node: nodes.Node) -> set[str]:
    named = (nodes.Name, nodes.NSRef)
    return {each.name for each in (node, *node.find_all(named)) if isinstance(each, named)}


def mention(node: nodes.Node, key: str) -> nodes.Node | None:
    """The first place that has it as an attribute or as a string."""
    for word in (node, *node.find_all((nodes.Getattr, nodes.Const))):
        if key in (getattr(word, "attr", None), getattr(word, "value", None)):
            return word
    return None


def hidden_names(tree: nodes.Template) -> dict[tuple[int, str], set[str]]:
    """For each scope, by its node's id and its branch: the names that hide a template's variable.

    In jinja2, these are the names that the scope sets outside any `if`, before it or a scope around
    it mentions them. Until then they are undefined, also in inner scopes.
    """
    found: dict[tuple[int, str], set[str]] = {}

    def scan(node: nodes.Node, seen: set[str], hidden: set[str], inner: list[nodes.Node]) -> None:
        if isinstance(node, nodes.Name | nodes.NSRef | nodes.Macro):
            is_set = isinstance(node, nodes.Macro) or getattr(node, "ctx", None) == "store"
            hidden |= {node.name} - seen if is_set else set()
            seen.add(node.name)
        inner += [node] * (type(node) in _SCOPES)
        parts = list(node.iter_child_nodes(only=_SCOPES.get(type(node))))
        for part in reversed(parts) if isinstance(node, nodes.Assign) else parts:
            scan(part, seen, set() if isinstance(node, nodes.If) else hidden, inner)

    def analyze(node: nodes.Node, outer: set[str]) -> None:
        parameters = map(names_in, node.iter_child_nodes(only=("target", "targets", "args")))
        outer = outer.union(*parameters)
        for branch in ("body", "else_", "test"):
            seen, inner = set(outer), list[nodes.Node]()
            for part in node.iter_child_nodes(only=(branch,)):
                scan(part, seen, found.setdefault((id(node), branch), set()), inner)
            for each in inner:
                analyze(each, seen)

    analyze(tree, set())
    return defaultdict(set, found)


def strings_in(tree: nodes.Template) -> list[str]:
    constants = [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
    return constants + [node.data for node in tree.find_all(nodes.TemplateData)]


def reached_names(tree: nodes.Template) -> dict[str, set[str]]:
    """For each macro, the names from outside that it, or a macro that it may call, can use."""
    own: dict[str, set[str]] = {}
    for macro in tree.find_all(nodes.Macro):
        names = _unset_names(macro.defaults) | _unset_names(macro.body)
        own.setdefault(macro.name, set()).update(names - {each.name for each in macro.args})
    for between in own:
        for names in own.values():
            if between in names:
                names |= own[between]
    return own


def _unset_names(body: Sequence[nodes.Node]) -> set[str]:
    """The names that the body may use before it has set them."""
    names: set[str] = set()
    for node in reversed(body):
        match node:
            case nodes.Assign(target=nodes.Name(name=name)):
                names = names - {name} | names_in(node.node)
            case nodes.If():
                names |= names_in(node.test) | _unset_names(node.body)
                names |= _unset_names(node.elif_) | _unset_names(node.else_)
            case nodes.For():
                inner = _unset_names([node.test, *node.body] if node.test else node.body)
                names |= inner - {"loop", *names_in(node.target)}
                names |= names_in(node.iter) | _unset_names(node.else_)
            case _:
                names |= names_in(node)
    return names


def roles_of(tree: nodes.Template) -> tuple[str, ...]:
    """The usual roles, and the words that the template compares a role with or looks one up in."""
    assigned: dict[str, list[nodes.Node]] = {}
    for node in tree.find_all(nodes.Assign):
        if isinstance(node.target, nodes.Name):
            assigned.setdefault(node.target.name, []).append(node.node)
    aliases = {name for name, values in assigned.items() if any(map(_is_role, values))}

    def is_role(node: nodes.Node) -> bool:
        return _is_role(node) or (isinstance(node, nodes.Name) and node.name in aliases)

    named: list[str] = []
    for use in tree.find_all((nodes.Compare, nodes.Filter, nodes.Test, nodes.Getitem, nodes.Call)):
        operands = _operands(use)
        if any(map(is_role, operands)):
            for operand in operands:
                is_name = isinstance(operand, nodes.Name)
                for written in assigned.get(operand.name, []) if is_name else [operand]:  # type: ignore[attr-defined]
                    named += _words(written)
    return tuple(dict.fromkeys([*USUAL_ROLES, *named]))[:_MAX_ROLES]


def _operands(node: nodes.Node) -> list[nodes.Node]:
    match node:
        case nodes.Compare():
            return [node.expr, *(operand.expr for operand in node.ops)]
        case nodes.Filter(name="selectattr" | "rejectattr", args=[nodes.Const() as key, _, value]):
            return [nodes.Name(str(key.value), "load"), value]
        case nodes.Test():
            return [node.node, *node.args]
        case nodes.Getitem() if not isinstance(node.arg, nodes.Const):
            return [node.node, node.arg]
        case nodes.Call(node=nodes.Getattr(attr="get") as method, args=[key, *_]):
            return [] if isinstance(key, nodes.Const) else [method.node, key]
    return []


def _is_role(node: nodes.Node | None) -> bool:
    match node:
        case nodes.Name():
            return node.name.lower().endswith("role")
        case nodes.Getattr():
            return node.attr.endswith("role")
        case nodes.Getitem(arg=nodes.Const(value="role")):
            return True
        case nodes.Call(args=[nodes.Const(value="role"), *_]):
            return True
        case nodes.Filter():
            return _is_role(node.node)
        case nodes.Call(node=nodes.Getattr() as method):
            return _is_role(method.node)
    return False


def _words(written: nodes.Node) -> Iterator[str]:
    match written:
        case nodes.Const(value=str(word)) if re.fullmatch(r"\w[\w -]*", word):
            yield word
        case nodes.List() | nodes.Tuple():
            for item in written.items:
                yield from _words(item)
        case nodes.Dict():
            for pair in written.items:
                yield from _words(pair.key)
