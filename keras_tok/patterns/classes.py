"""Rewrites a pattern over characters as an RE2 pattern over their classes.

Two characters are of one class if no part of the pattern tells them apart. The graph replaces each
character with one byte for its class and runs RE2 on those. So the pattern follows our frozen
tables and not RE2's, and its lack of lookahead is made up for: a byte also says whether the next
character is one that the pattern looks ahead for.

    pattern   \\s+(?!\\S)      classes   1: not space   2: space   66: space before a non-space
    RE2       [2 66]*[2]
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.patterns.parser import parse
from keras_tok.patterns.tree import (
    Alternation,
    Anchor,
    CharacterClass,
    Expression,
    InexactPatternError,
    Lookahead,
    Repeat,
    Sequence,
    can_be_empty,
    children,
    walk,
)
from keras_tok.spec import Pattern
from keras_tok.spec.known_patterns import is_gpt2_pattern
from keras_tok.unicode.tables import CODE_POINTS, CharacterSet, set_of

LOOKAHEAD_FLAG = 64
_MAX_REPEATS = 1000  # RE2's limit
_NEWLINE = ord("\n")
_ANCHORS = {"text_start": r"\A", "text_end": r"\z", "line_start": "(?m:^)", "line_end": "(?m:$)"}


@dataclass(frozen=True, eq=False)
class ClassPattern:
    classes: NDArray[np.uint8]  # of each code point
    expression: str
    # The classes below this are those looked ahead for. The character before one gains the flag.
    looked_for_below: int | None


@lru_cache(maxsize=16)
def compile_pattern(pattern: Pattern) -> ClassPattern:
    """Raises `UnsupportedTokenizerError` unless RE2 finds exactly the same matches."""
    try:
        tree = _without_possessives(parse(pattern.text, oniguruma=pattern.syntax == "oniguruma"))
        _check_repeats(tree)
        return _Writer(tree).result
    except InexactPatternError as cause:
        raise UnsupportedTokenizerError(
            f"The pattern `{pattern.text[:300]}` has {cause}, which the graph's regular "
            "expressions (RE2) cannot run exactly."
        ) from None


def _check_repeats(tree: Expression) -> None:
    def copies(node: Expression) -> int:
        own = max(node.least, node.most or 1) if isinstance(node, Repeat) else 1
        return own * max(map(copies, children(node)), default=1)

    if can_be_empty(tree):
        raise InexactPatternError("a way to match no text at all")
    if any(isinstance(node, Repeat) and can_be_empty(node.body) for node in walk(tree)):
        raise InexactPatternError("a repeat of something that can be empty")
    if copies(tree) > _MAX_REPEATS:
        raise InexactPatternError(f"a count over {_MAX_REPEATS}")


def _without_possessives(tree: Alternation) -> Alternation:
    """Makes greedy each outermost `x++` that could gain nothing by giving a character back."""
    options = []
    for option in tree.options:
        items = list(option.items)
        for index, item in reversed(list(enumerate(items))):
            match item:
                case Repeat(CharacterClass(members) as body, least, most, "possessive"):
                    takes_newlines = members[_NEWLINE] and most is None
                    if takes_newlines and items[index + 1 : index + 2] == [Anchor("line_end")]:
                        items[index + 1] = Anchor("text_end")
                    if _never_backtracks(members, items[index + 1 :]):
                        items[index] = Repeat(body, least, most)
        options.append(Sequence(tuple(items)))
    return Alternation(tuple(options))


def _never_backtracks(members: CharacterSet, rest: list[Expression]) -> bool:
    """Whether `rest` either always matches, or never matches at one of the members."""
    if all(isinstance(item, Repeat) and item.least == 0 for item in rest):
        return True
    match rest[0]:
        case CharacterClass(following) | Repeat(CharacterClass(following), least=1):
            return not (members & following).any()
    return rest[0] == Anchor("text_end")


def _partition(sets: list[CharacterSet], limit: int) -> NDArray[np.uint8]:
    """A class from 0 for each code point. The members of the first set take the lowest classes."""
    edges = np.unique(np.concatenate([[0], *(np.flatnonzero(np.diff(s)) + 1 for s in sets)]))
    signatures = np.stack([~members[edges] for members in sets], axis=1)
    distinct, of_range = np.unique(signatures, axis=0, return_inverse=True)
    if len(distinct) > limit:
        raise InexactPatternError(f"over {limit} kinds of character")
    return np.repeat(of_range.reshape(-1).astype(np.uint8), np.diff(edges, append=CODE_POINTS))


class _Writer:
    def __init__(self, tree: Expression) -> None:
        nodes = walk(tree)
        looked_for = [node.members for node in nodes if isinstance(node, Lookahead)]
        by_line = any(isinstance(node, Anchor) and "line" in node.place for node in nodes)
        if any(not np.array_equal(members, looked_for[0]) for members in looked_for):
            raise InexactPatternError("lookaheads for different characters")
        if looked_for and by_line:
            raise InexactPatternError("both a lookahead and `^` or `$`")
        sets = looked_for + [node.members for node in nodes if isinstance(node, CharacterClass)]
        if by_line:
            # RE2 knows a line's end by its byte, so the newline's class is its own value.
            classes = _partition([set_of("\n"), *sets], 127 - _NEWLINE) + np.uint8(_NEWLINE)
        else:
            classes = _partition(sets, LOOKAHEAD_FLAG if looked_for else 128)
        self.names, self.examples = np.unique(classes, return_index=True)
        self.flags = (0, LOOKAHEAD_FLAG) if looked_for else (0,)
        below = int(looked_for[0][self.examples].sum()) if looked_for else None
        self.result = ClassPattern(classes, self.write(tree), below)

    def any_member(self, members: CharacterSet, flags: tuple[int, ...]) -> str:
        names = self.names[members[self.examples]].tolist()
        listed = "".join(rf"\x{name + flag:02x}" for flag in flags for name in names)
        return f"[{listed}]" if listed else r"\x{100}"  # which no class is

    def write(self, node: Expression) -> str:
        match node:
            case CharacterClass(members):
                return self.any_member(members, self.flags)
            case Alternation(options):
                return f"(?:{'|'.join(map(self.write, options))})"
            case Sequence((*before, last, Lookahead(_, negated))):
                return self.write(Sequence(tuple(before))) + self.looking_ahead(last, negated)
            case Sequence(items):
                looks = [i + 1 for i, item in enumerate(items[:-1]) if isinstance(item, Lookahead)]
                if not looks:
                    return "".join(map(self.write, items))
                return self.write(Sequence(items[: looks[0]])) + self.write(
                    Sequence(items[looks[0] :])
                )
            case Repeat(body, least, most, "greedy" | "lazy" as mode):
                count = f"{{{least},{'' if most is None else most}}}"
                return f"(?:{self.write(body)}){count}{'?' if mode == 'lazy' else ''}"
            case Anchor(place):
                return _ANCHORS[place]
            case Repeat():
                raise InexactPatternError("a possessive repeat that may change what matches")
        raise InexactPatternError("a lookahead that does not follow a character")

    def looking_ahead(self, node: Expression, negated: bool) -> str:
        """`node`, with the lookahead's answer read from its last character."""
        flags = (0 if negated else LOOKAHEAD_FLAG,)
        match node:
            case CharacterClass(members):
                return self.any_member(members, flags)
            case Repeat(CharacterClass(members) as body, least, most, mode) if least:
                shorter = Repeat(body, least - 1, most and most - 1, mode)
                return self.write(shorter) + self.any_member(members, flags)
        raise InexactPatternError("a lookahead that does not follow a character")


def check_pattern(pattern: Pattern) -> None:
    """Raises `UnsupportedTokenizerError` for a pattern that the graph cannot follow."""
    if not pattern.text:
        raise UnsupportedTokenizerError("The pattern is empty, so it would match everywhere.")
    if pattern.syntax != "literal" and not is_gpt2_pattern(pattern):
        compile_pattern(pattern)
