"""The values of a JSON file, one at a time: those of JSON Lines, or the items of an array."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from keras_tok.corpus.lines import INVALID, MAX_LINE_CHARACTERS, Lines

_BLANKS = re.compile(r"[\s\ufeff]*")  # files that were joined end to end have a mark between them
_LONGEST_WORD = 16  # of what may be cut off and not be a string, as `\ud83d\ude0` is


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"an object has the key {max(keys, key=keys.count)!r} twice")
    return fields


DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


class JsonOrLines(Lines):
    """A file that begins as JSON does is not split into lines, since one may be the whole file."""

    is_json = False

    def _split(self, chunks: Iterator[str]) -> Iterator[list[str]]:
        start = ""
        while not start.strip() and (chunk := next(chunks, None)) is not None:
            start += chunk
        self._rest, self._text, self._place = chain([start], chunks), "", 0
        self.is_json, self._line = start.lstrip()[:1] in ("", "[", "{"), 1
        return iter(()) if self.is_json else super()._split(self._rest)

    def values(self, is_part: Callable[[Any], bool]) -> Iterator[Any]:
        """An array is one value if its first item `is_part`. `number` is where each begins."""
        while opening := self._next_character():
            if opening != "[":
                yield self._value()
                continue
            line, items = self._line, self._items()
            for first in items:
                if is_part(first):
                    first, self.number = [first, *items], line
                yield first
                break
            yield from items

    def _items(self) -> Iterator[Any]:
        self._place += 1
        mark = "," if self._next_character() != "]" else self._taken()
        while mark == ",":
            yield self._value()
            mark = self._taken()
        if mark != "]":
            found = repr(mark) if mark else "the end of the file"
            cause = f"the array has {found} in place of a comma or its end. Is it cut off?"
            raise self.error(cause, self._line)

    def _taken(self) -> str:
        character = self._next_character()
        self._place += len(character)
        return character

    def _next_character(self) -> str:
        while True:
            self._advance(_BLANKS.match(self._text, self._place).end())  # type: ignore[union-attr]
            if self._place < len(self._text) or not self._read_more():
                return self._text[self._place : self._place + 1]

    def _advance(self, place: int) -> None:
        self._line += self._text.count("\n", self._place, place)
        self._place = place

    def _read_more(self) -> bool:
        """As much again as is held, so that a long value is parsed only a few times."""
        parts = [self._text[self._place :]]
        held = size = len(parts[0])
        if held > MAX_LINE_CHARACTERS:
            raise self.error("this row is over 64 MiB. Is a bracket or a quote not closed?")
        while size <= 2 * held and (chunk := next(self._rest, None)) is not None:
            parts.append(chunk)
            size += len(chunk)
        self._text, self._place = "".join(parts), 0
        return size > held

    def _value(self) -> Any:
        self._next_character()
        self.number = self._line
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._place)
                break
            except json.JSONDecodeError as error:
                line = self._line + self._text.count("\n", self._place, error.pos)
                is_cut = error.pos > len(self._text) - _LONGEST_WORD or "Unterm" in error.msg
                if is_cut and self._read_more():
                    continue
                cause = error.msg.removesuffix(" at") + f" on line {line}" * (line > self._line)
            except (ValueError, RecursionError) as error:
                cause = str(error)
            start = self._text[self._place : self._place + 60]
            raise (
                self.invalid()
                if INVALID in start
                else self.error(f"{start!r} is not valid JSON ({cause}). Is the file cut off?")
            )
        if self._text.find(INVALID, self._place, end) >= 0:
            raise self.invalid()
        self._advance(end)
        return value
