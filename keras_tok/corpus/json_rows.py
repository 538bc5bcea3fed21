"""The rows of a JSON file in flat memory: the values of JSON Lines, or the items of an array."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from keras_tok.corpus.text_files import MAX_LINE_CHARACTERS, TextFile

_BLANKS = re.compile(r"[\s\ufeff]*")  # files that were joined end to end have a mark between them
_LONGEST_WORD = 16  # of what may be cut off and not be a string, as `\ud83d\ude0` is


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r} twice")
    return fields


STRICT_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and any(str(key).lower() in ("role", "from") for key in value)


class JsonRows:
    """With `of_chats`, a list of messages is one row, and a repeated key is an error.

    With `goes_on`, a broken line outside an array gives its error as its row.
    """

    def __init__(self, file: TextFile, of_chats: bool, goes_on: bool) -> None:
        self._file, self._of_chats, self._goes_on = file, of_chats, goes_on
        self._parse = (STRICT_DECODER if of_chats else json.JSONDecoder()).raw_decode
        self._text, self._index, self._line = "", 0, 1
        self._may_be_lines = True  # until a try on the text that is held has failed

    def __iter__(self) -> Iterator[tuple[Sequence[int], Sequence[Any]]]:
        """Yields rows after the numbers of their first lines."""
        while opening := self._peek():
            line = self._line
            if opening != "[":
                rows = self._whole_lines() or [self._value(self._goes_on)]
                yield range(line, line + len(rows)), rows
                continue
            items = self._items()
            for number, item in items:
                if self._of_chats and is_message(item):
                    number, item = line, [item, *(later for _, later in items)]
                yield [number], [item]

    def _whole_lines(self) -> Sequence[Any]:
        """The fast path: each line that is held is one value, and none is an array."""
        end = self._text.rfind("\n", self._index) if self._may_be_lines else -1
        lines = list(map(str.rstrip, self._text[self._index : max(end, 0)].split("\n")))
        self._may_be_lines = False
        try:
            rows, ends = zip(*map(self._parse, lines), strict=True)
        except (ValueError, RecursionError):
            return ()
        if ends != tuple(map(len, lines)) or list in map(type, rows):
            return ()
        self._advance(end)
        return rows

    def _items(self) -> Iterator[tuple[int, Any]]:
        self._index += 1
        mark, item = "," if self._peek() != "]" else self._take(), None
        while mark == ",":
            self._peek()
            yield self._line, (item := self._value())
            mark = self._take()
        if mark != "]":
            found = repr(mark) if mark else "the end of the file"
            cause = f"the array has {found} in place of a comma or its end. Is it cut off?"
            raise self._file.error(self._line, cause)
        if isinstance(item, str) and self._peek():  # as `["id", "text"]` on each line
            raise self._file.error(self._line, "a row is a list here. Write it as an object.")

    def _take(self) -> str:
        character = self._peek()
        self._index += len(character)
        return character

    def _peek(self) -> str:
        """Skips blanks, and returns the next character, or "" at the end."""
        while True:
            self._advance(_BLANKS.match(self._text, self._index).end())  # type: ignore[union-attr]
            if self._index < len(self._text) or not self._read_more():
                return self._text[self._index : self._index + 1]

    def _advance(self, index: int) -> None:
        self._line += self._text.count("\n", self._index, index)
        self._index = index

    def _read_more(self) -> bool:
        """Doubles what is held, so that a long value is parsed only a few times."""
        parts = [self._text[self._index :]]
        held = size = len(parts[0])
        if held > MAX_LINE_CHARACTERS:
            raise self._file.error(self._line, "this row is over 64 MiB. Is a quote not closed?")
        while size <= 2 * held and (chunk := next(self._file.chunks, None)) is not None:
            parts.append(chunk)
            size += len(chunk)
        self._text, self._index, self._may_be_lines = "".join(parts), 0, True
        return size > held

    def _value(self, goes_on: bool = False) -> Any:
        while True:
            try:
                value, end = self._parse(self._text, self._index)
                self._advance(end)
                return value
            except json.JSONDecodeError as error:
                line = self._line + self._text.count("\n", self._index, error.pos)
                is_cut = error.pos > len(self._text) - _LONGEST_WORD or "Unterm" in error.msg
                if is_cut and self._read_more():
                    continue
                cause = error.msg.removesuffix(" at") + f" on line {line}" * (line > self._line)
            except (ValueError, RecursionError) as error:
                cause = str(error)
            start = self._text[self._index : self._index + 60]
            cause = f"{start!r} is not valid JSON ({cause}). Is the file cut off?"
            if not goes_on:
                raise self._file.error(self._line, cause)
            while (end := self._text.find("\n", self._index)) < 0 and self._read_more():
                pass
            self._index = end if end >= 0 else len(self._text)
            return ValueError(cause)
