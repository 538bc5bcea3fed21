"""A parsed regular expression."""

from dataclasses import dataclass
from typing import Literal

from keras_tok.unicode.tables import CharacterSet


@dataclass(frozen=True, eq=False)
class CharacterClass:
    members: CharacterSet


@dataclass(frozen=True)
class Sequence:
    items: tuple["Expression", ...]


@dataclass(frozen=True)
class Alternation:
    options: tuple[Sequence, ...]


@dataclass(frozen=True)
class Repeat:
    body: "Expression"
    least: int
    most: int | None
    mode: Literal["greedy", "lazy", "possessive"] = "greedy"


@dataclass(frozen=True)
class Anchor:
    place: Literal["text_start", "text_end", "line_start", "line_end"]


@dataclass(frozen=True, eq=False)
class Lookahead:
    """Asks whether the next character is a member."""

    members: CharacterSet
    negated: bool


Expression = CharacterClass | Sequence | Alternation | Repeat | Anchor | Lookahead


class InexactPatternError(Exception):
    """Says what a pattern has that RE2 cannot run exactly."""


def children(node: Expression) -> tuple[Expression, ...]:
    match node:
        case Sequence(items) | Alternation(items):
            return items
        case Repeat(body):
            return (body,)
    return ()


def walk(node: Expression) -> list[Expression]:
    return [node, *(below for child in children(node) for below in walk(child))]


def can_be_empty(node: Expression) -> bool:
    match node:
        case CharacterClass():
            return False
        case Sequence(items):
            return all(map(can_be_empty, items))
        case Alternation(options):
            return any(map(can_be_empty, options))
        case Repeat(body, least):
            return least == 0 or can_be_empty(body)
    return True
