"""Joins the texts of ids one at a time, and holds back what a later id can still change.

Each id's text comes from the table that the graph decodes with, so a step runs no op:

    id -> its text -> whole characters -> the edits of the joined text -> stop strings

A stage takes the next piece and whether it is the last, and gives what is settled.
"""

import codecs
import os
import re
from collections.abc import Callable, Sequence

from keras_tok import spec as s
from keras_tok.graph.decode.spellings import Spellings
from keras_tok.graph.decode.steps import NO_BYTE

Stage = Callable[[str, bool], str]

_INVALID_BYTE = re.compile("[\udc80-\udcff]")  # as `surrogateescape` writes one
_REPLACEMENT = "\ufffd"


class Speller:
    """Gives whole characters: `[b"a\\xc3", b"\\xa9"]` gives `"a"`, then `"é"`.

    `first_mark` is for a Metaspace after byte fallback. It is deleted from the first token, which
    may be a run of byte tokens.
    """

    def __init__(self, table: Spellings, first_mark: str = "") -> None:
        self._table, self._first_mark = table, first_mark
        self._first_offset = table.first_offset
        self._unfinished, self._has_bytes = b"", False
        self._held: int | None = None  # the latest entry, where the last token differs
        self._given = 0  # how many of its bytes are out, since both of its texts begin with them

    def step(self, token_id: int) -> str:
        table, entry = self._table, token_id + self._first_offset
        if token_id != table.silent_id:
            self._first_offset = 0
        if not table.last_offset:
            return self._spelled(entry)
        text = "" if self._held is None else self._spelled(self._held, self._given)
        self._held = entry
        if table.byte_values is not None:
            return text
        both = (table.texts[entry], table.texts[entry + table.last_offset])
        self._given = len(os.path.commonprefix(both))
        return text + self._characters(both[0][: self._given], "replace")

    def flush(self) -> str:
        table = self._table
        text = (
            "" if self._held is None else self._spelled(self._held + table.last_offset, self._given)
        )
        if table.byte_values is None:
            return text + self._unfinished.decode(errors="replace")
        return text + _REPLACEMENT * len(self._unfinished)

    def _spelled(self, entry: int, given: int = 0) -> str:
        table = self._table
        if table.byte_values is None:
            return self._characters(table.texts[entry][given:], "replace")
        # Byte fallback gives a U+FFFD for each invalid byte, and any other token ends a character.
        if (value := table.byte_values[entry]) == NO_BYTE:
            text = _REPLACEMENT * len(self._unfinished) + table.texts[entry].decode()
            if not self._has_bytes:
                text = text.replace(self._first_mark, "")
            self._unfinished, self._first_mark = b"", ""
            return text
        text, self._has_bytes = self._characters(bytes([value]), "surrogateescape"), True
        if _INVALID_BYTE.search(text):
            self._first_mark = ""
        return _INVALID_BYTE.sub(_REPLACEMENT, text).replace(self._first_mark, "")

    def _characters(self, raw: bytes, errors: str) -> str:
        raw = self._unfinished + raw
        text, used = codecs.utf_8_decode(raw, errors, False)
        self._unfinished = raw[used:]
        return text


class _Replacing:
    """With "</w>" for " ", the pieces `"a<"` and `"/w>b"` give `"a"`, then `" b"`."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new, self._held = old, new, ""

    def __call__(self, piece: str, is_last: bool) -> str:
        *parts, rest = (self._held + piece).split(self._old)
        settled = len(rest) if is_last else _start_of_partial_match(rest, [self._old])
        self._held = rest[settled:]
        return self._new.join([*parts, rest[:settled]])


class _Stripping:
    """Drops up to `start` copies of a character from the front, and up to `stop` from the end."""

    def __init__(self, content: str, start: int, stop: int) -> None:
        self._content, self._start, self._stop, self._held = content, start, stop, ""

    def __call__(self, piece: str, is_last: bool) -> str:
        if self._start:
            dropped = min(self._start, len(piece) - len(piece.lstrip(self._content)))
            piece = piece[dropped:]
            self._start = 0 if piece else self._start - dropped
        if not self._stop:
            return piece
        text = self._held + piece
        settled = max(len(text.rstrip(self._content)), len(text) - self._stop)
        self._held = text[settled:]
        return text[:settled]


class Stopping:
    """Gives the text before the leftmost stop string.

    With `["abc", "b"]`, the piece `"ab"` has stopped, but its "a" waits: a "c" would take it too.
    """

    def __init__(self, stops: Sequence[str], specials: Sequence[str] = ()) -> None:
        """`specials` are the texts of skipped tokens that the stop strings hold."""
        # A lone surrogate, which no decoded text has, stands in for each of them.
        self._marks = {text: chr(0xD800 + index) for index, text in enumerate(specials)}
        marked = list(stops)
        for text, mark in self._marks.items():
            marked = [stop.replace(text, mark).replace(text.strip(), mark) for stop in marked]
        self._stops, self._held = list({*stops, *marked}), ""
        self._pattern = re.compile("|".join(map(re.escape, self._stops)))
        self._unmarked = dict.fromkeys(map(ord, self._marks.values()))
        self.stopped = self.is_over = False

    def __call__(self, piece: str, is_last: bool) -> str:
        if self.is_over:
            return ""
        text = self._held + piece
        settled = len(text) if is_last else _start_of_partial_match(text, self._stops)
        if found := self._pattern.search(text):
            self.stopped, self.is_over = True, found.start() <= settled
            settled = min(settled, found.start())
        self._held = text[settled:]
        return text[:settled].translate(self._unmarked)

    def skipped(self, special: str, rest: Callable[[], str]) -> str:
        """Takes one of `specials`. If it is a whole stop string, `rest` ends the text."""
        mark = self._marks[special]
        return self(rest() + mark, True) if mark in self._stops else self(mark, False)


class Withholding:
    """Leaves out a prompt's end that was held back. With "ab", "a", "bc" give "", "c"."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __call__(self, piece: str, is_last: bool) -> str:
        shared = len(os.path.commonprefix([self._text, piece]))
        self._text = self._text[shared:] if shared == len(piece) else ""
        return piece[shared:]


def _start_of_partial_match(text: str, phrases: Sequence[str]) -> int:
    """Where the longest end of `text` that could grow into a phrase begins: "xab", "abc" give 1."""
    least = len(text)
    for phrase in phrases:
        start = text.find(phrase[0], max(len(text) - len(phrase) + 1, 0), least)
        while start >= 0 and not phrase.startswith(text[start:]):
            start = text.find(phrase[0], start + 1, least)
        least = least if start < 0 else start
    return least


def new_stages(table: Spellings) -> tuple[Speller, list[Stage]] | None:
    """None if any later id can change any earlier text, as under a regular expression."""
    is_joined, first_mark = table.are_bytes, ""
    edits: list[Stage] = []
    for step in table.later:
        match step:
            case s.DecodeFuse():
                is_joined = True
            case s.DecodeMetaspace(mark, strip_first) if not (is_joined or edits):
                first_mark = mark * strip_first
                edits.append(_Replacing(mark, " "))
            case s.DecodeMetaspace(mark, strip_first) if is_joined:  # all is one first token
                edits.append(_Replacing(mark, "" if strip_first else " "))
            case s.DecodeSuffix(suffix) if is_joined and suffix:  # and one last token
                edits.append(_Replacing(suffix, ""))
            case s.DecodeReplace(s.Pattern(old, "literal"), new) if is_joined:
                edits.append(_Replacing(old, new))
            case s.DecodeStrip(content, start, stop) if is_joined:
                edits.append(_Stripping(content, start, stop))
            case _:
                return None
    return Speller(table, first_mark), edits
