"""Parses the syntax that Oniguruma and fancy-regex share, with each one's meaning.

Whatever is not recognised is refused, so nothing is read by guesswork.
"""

import re
import string

from keras_tok.patterns.tree import (
    Alternation,
    Anchor,
    CharacterClass,
    Expression,
    InexactPatternError,
    Lookahead,
    Repeat,
    Sequence,
)
from keras_tok.unicode.tables import CODE_POINTS, CharacterSet, named_set, set_names, set_of

_MAX_DEPTH = 50
_MAX_SETS = 500  # each takes a megabyte while the pattern compiles
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "a": "\a"}
_LONG_NAMES = {"Letter": "L", "Mark": "M", "Number": "N", "Punctuation": "P", "Symbol": "S"}
# The two characters outside ASCII that fold to an ASCII letter: long s and the Kelvin sign.
_CASE_GROUPS = [
    letter + letter.upper() + {"s": "\u017f", "k": "\u212a"}.get(letter, "")
    for letter in string.ascii_lowercase
]
# Ignoring case, Oniguruma lets one character such as "ß" or "ﬁ" match these two.
_LIGATURES = ("ss", "st", "ff", "fi", "fl")


def parse(text: str, *, oniguruma: bool) -> Alternation:
    parser = _Parser(text, oniguruma)
    tree = parser.choice(ignore_case=False, depth=0)
    if parser.position < len(text):
        raise InexactPatternError("an unmatched `)`")
    return tree


class _Parser:
    def __init__(self, text: str, oniguruma: bool) -> None:
        self.text = text
        self.oniguruma = oniguruma
        self.position = 0
        self.sets = 0

    def take(self, expression: str) -> re.Match[str] | None:
        found = re.compile(expression, re.DOTALL).match(self.text, self.position)
        if found:
            self.position = found.end()
        return found

    def refuse(self) -> InexactPatternError:
        rest = self.text[self.position : self.position + 8]
        return InexactPatternError(f"the syntax at `{rest}`" if rest else "an unfinished end")

    def choice(self, ignore_case: bool, depth: int) -> Alternation:
        if depth > _MAX_DEPTH:
            raise InexactPatternError(f"groups nested over {_MAX_DEPTH} deep")
        ignore_case |= bool(self.take(r"\(\?i\)"))
        options = [self.sequence(ignore_case, depth)]
        while self.take(r"\|"):
            options.append(self.sequence(ignore_case, depth))
        return Alternation(tuple(options))

    def sequence(self, ignore_case: bool, depth: int) -> Sequence:
        items = []
        while not self.take(r"(?=[|)]|\Z)"):
            ahead = self.text[self.position : self.position + 2].lower()
            if ignore_case and self.oniguruma and ahead in _LIGATURES:
                raise InexactPatternError(f"`{ahead}` in any case, which also matches a ligature")
            items.append(self.repeated(self.atom(ignore_case, depth)))
        return Sequence(tuple(items))

    def repeated(self, body: Expression) -> Expression:
        if sign := self.take(r"[?*+]"):
            least, most = {"?": (0, 1), "*": (0, None), "+": (1, None)}[sign[0]]
        elif count := self.take(r"\{([0-9]{1,6})(,([0-9]{0,6}))?\}"):
            least = int(count[1])
            most = int(count[3]) if count[3] else None if count[2] else least
            if most is not None and most < max(least, 1):
                raise InexactPatternError(f"the count `{count[0]}`")
            # Oniguruma reads `x{1,3}+` as `(x{1,3})+`, and `x{2}?` as `(x{2})?`.
            if self.oniguruma and self.take(r"(?=\+)" if count[2] else r"(?=[+?])"):
                return self.repeated(Repeat(body, least, most))
        else:
            return body
        if self.take(r"\?"):
            return Repeat(body, least, most, "lazy")
        return Repeat(body, least, most, "possessive" if self.take(r"\+") else "greedy")

    def atom(self, ignore_case: bool, depth: int) -> Expression:
        if look := self.take(r"\(\?([=!])"):
            match self.group(ignore_case, depth):
                case Alternation((Sequence((CharacterClass(members),)),)):
                    return Lookahead(members, negated=look[1] == "!")
            raise InexactPatternError("a lookahead of more than one character")
        if self.take(r"\(\?i:"):
            return self.group(True, depth)
        if self.take(r"\((\?:|\?<[A-Za-z]\w*>|(?!\?))"):
            return self.group(ignore_case, depth)
        if self.take(r"\^"):
            return Anchor("line_start" if self.oniguruma else "text_start")
        if self.take(r"\$"):
            return Anchor("line_end" if self.oniguruma else "text_end")
        if anchor := self.take(r"\\[Az]"):
            return Anchor("text_start" if anchor[0] == r"\A" else "text_end")
        if self.take(r"\."):
            return CharacterClass(~self.counted(set_of("\n")))
        if self.take(r"\["):
            return CharacterClass(self.bracketed(ignore_case, depth))
        if self.take(r"(?=[(*+?{])"):
            raise self.refuse()
        shorthand = self.shorthand(ignore_case, bracketed=False)
        if shorthand is not None:
            return CharacterClass(self.counted(shorthand))
        return CharacterClass(self.counted(_cased(set_of(self.character()), ignore_case)))

    def group(self, ignore_case: bool, depth: int) -> Alternation:
        inside = self.choice(ignore_case, depth + 1)
        if not self.take(r"\)"):
            raise InexactPatternError("an unmatched `(`")
        return inside

    def counted(self, members: CharacterSet) -> CharacterSet:
        self.sets += 1
        if self.sets > _MAX_SETS:
            raise InexactPatternError(f"over {_MAX_SETS} characters and sets")
        return members

    def bracketed(self, ignore_case: bool, depth: int) -> CharacterSet:
        if depth > _MAX_DEPTH or self.take(r"(?=:|\^?\])"):
            raise self.refuse()
        negated = self.take(r"\^")
        members = self.union(ignore_case, depth)
        while self.take("&&"):
            members &= self.union(ignore_case, depth)
        self.take(r"\]")
        return self.counted(~members if negated else members)

    def union(self, ignore_case: bool, depth: int) -> CharacterSet:
        listed, named = set_of(""), set_of("")
        while not self.take(r"(?=\]|&&)"):
            if not self.oniguruma and self.take(r"(?=--|~~)"):
                raise self.refuse()
            if self.take(r"\["):
                named |= self.bracketed(ignore_case, depth + 1)
            elif (shorthand := self.shorthand(ignore_case, bracketed=True)) is not None:
                named |= shorthand
            else:
                first = last = ord(self.character())
                if self.take(r"-(?![\]\[-])"):
                    last = ord(self.character())
                if last < first:
                    raise InexactPatternError("a range that runs backwards")
                listed[first : last + 1] = True
        return _cased(listed, ignore_case) | named

    def shorthand(self, ignore_case: bool, *, bracketed: bool) -> CharacterSet | None:
        if found := self.take(r"\\([sdwSDW])"):
            word = "oniguruma_bracketed_word" if bracketed else "oniguruma_word"
            names = {"s": "White_Space", "d": "Nd", "w": word if self.oniguruma else "rust_word"}
            name, negated = names[found[1].lower()], found[1].isupper()
        elif found := self.take(
            r"\\([pP])(?:\{(\^?)(\w+)\}" + (")" if self.oniguruma else r"|(\w))")
        ):
            name = found[3] or found[4]
            name, negated = _LONG_NAMES.get(name, name), (found[1] == "P") != bool(found[2])
            if not name[0].isupper() or name not in [*set_names(), *"LMNPSZC"]:
                raise InexactPatternError(f"the property `{found[0]}`")
        else:
            return None
        if ignore_case and name not in ("White_Space", "Nd", "N"):
            raise InexactPatternError(f"`{found[0]}` in any case")
        return ~named_set(name) if negated else named_set(name)

    def character(self) -> str:
        if found := self.take(
            r"\\(?:x\{([0-9a-fA-F]{1,6})\}|u([0-9a-fA-F]{4})|x([0-7][0-9a-fA-F]))"
        ):
            code = int(found[1] or found[2] or found[3], 16)
            if code < CODE_POINTS:
                return chr(code)
        elif found := self.take(r"\\([nrtfva])"):
            return _CONTROLS[found[1]]
        elif found := self.take(r"\\([^0-9A-Za-z<>])|([^\\])"):
            return found[1] or found[2]
        elif self.oniguruma and (found := self.take(r"\\([<>])")):
            return found[1]
        raise self.refuse()


def _cased(members: CharacterSet, ignore_case: bool) -> CharacterSet:
    if not ignore_case:
        return members
    if members[0x80:].any():
        raise InexactPatternError("a character outside ASCII in any case")
    groups = [group for group in _CASE_GROUPS if members[ord(group[0])] or members[ord(group[1])]]
    return members | set_of("".join(groups))
