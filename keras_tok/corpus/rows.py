"""The one reader of corpus files, and the texts in its rows. Conversations are another view."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from keras_tok.corpus.batches import Location, Records, batched, find_key
from keras_tok.corpus.json_rows import JsonRows
from keras_tok.corpus.parquet import parquet_rows
from keras_tok.corpus.paths import STANDARD_INPUT, format_by_name
from keras_tok.corpus.tables import find_header, table_rows
from keras_tok.corpus.text_files import OnBytes, TextFile, open_text
from keras_tok.options import MAX_TEXT_BYTES

INPUT_FORMATS = ("text", "jsonl", "csv", "tsv", "plain-tsv", "parquet")

_JSON_START = re.compile(r'(\[\s*)*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
_BYTE_ORDER_MARK = "\ufeff"  # files that were joined end to end have one in front of each part


@dataclass(frozen=True)
class ReadOptions:
    field: str | None = None
    keep: Sequence[str] = ()
    input_format: str | None = None
    encoding: str | None = None
    on_bytes: OnBytes = None
    columns: Mapping[str, str | None] | None = None  # these two are for conversations
    each_reply: bool = False
    on_bad_row: Callable[[str], object] | None = None  # is told why, in place of an error
    documents: bool = False  # a file of plain text is one text, and each text has its location


class Block(NamedTuple):
    """Rows come in blocks, since Python is slow to visit each. A row is a string or a dict."""

    first: Location
    numbers: Sequence[int]
    rows: Sequence[Any]
    kept: list[tuple[Any, ...]]  # for each row, a value of each kept column; empty if none is kept

    def location(self, index: int) -> Location:
        return self.first._replace(number=self.numbers[index])

    def column(self, name: str, flag: str) -> list[Any]:
        def key(index: int) -> str:
            keys = list(row) if isinstance(row := self.rows[index], dict) else []
            return find_key(keys, name, self.location(index), flag)

        try:
            usual = key(0)
            return [row[usual] for row in self.rows]
        except (LookupError, TypeError):
            return [row[key(index)] for index, row in enumerate(self.rows)]


def text_batches(path: str, options: ReadOptions) -> Iterator[Records]:
    """Yields each row's `field`, or the row itself if that is a string, as valid UTF-8."""
    field = options.field or "text"
    for block in read_rows(path, options):
        values = block.rows
        if dict in (types := set(map(type, values))):
            objects = (row if isinstance(row, dict) else {field: row} for row in values)
            rows = values if len(types) == 1 else list(objects)
            values = block._replace(rows=rows).column(field, "--field")
        try:
            texts = list(map(str.encode, values))
        except (TypeError, UnicodeError):
            texts = []
        if not texts or max(map(len, texts)) > MAX_TEXT_BYTES:
            texts = [as_utf8(value, block.location(n), field) for n, value in enumerate(values)]
        locations = list(map(block.location, range(len(texts)))) if options.documents else []
        yield Records(texts, block.kept, locations)


def read_rows(path: str, options: ReadOptions, chat_keys: Sequence[str] = ()) -> Iterator[Block]:
    """`chat_keys` are those by which a file of conversations is known. Blank lines are not rows."""
    is_empty = True
    for block in _blocks(path, options, chat_keys):
        if block.rows:
            is_empty = False
            yield block
    if is_empty and path != STANDARD_INPUT:
        warnings.warn(f"{path} has no {'conversations' if chat_keys else 'texts'}.", stacklevel=2)


def _blocks(path: str, options: ReadOptions, chat_keys: Sequence[str]) -> Iterator[Block]:
    keys = chat_keys or [options.field or "text"]
    if (kind := options.input_format or format_by_name(path)) == "parquet":
        done, only = 0, None if chat_keys else keys[0]
        for rows, kept in parquet_rows(path, only, options.keep, options.on_bytes):
            yield Block(Location(path, 0, "row"), range(done + 1, done + 1 + len(rows)), rows, kept)
            done += len(rows)
        return
    with open_text(path, options.encoding, options.on_bytes) as file:
        has_keys = bool(chat_keys or options.field)
        if not options.input_format and (kind is None or (kind == "text" and has_keys)):
            kind = _format_by_content(file, keys, has_keys) or kind
        if (kind is None and has_keys or kind == "text" and chat_keys) and file.head.strip():
            raise file.error(
                1,
                f"{file.head.strip()[:60]!r} begins neither JSON objects nor a table with the "
                f"column {' or '.join(map(repr, keys[:3]))}. Say what it is with --input-format.",
            )
        parts: Any = _lines(file)
        unit = "line"
        if options.documents and kind in (None, "text") and not options.input_format:
            whole = next(batched(file.chunks, len, MAX_TEXT_BYTES + 2**20))  # more is refused later
            parts, unit = [([1], ["".join(whole)])], "document"
        elif kind == "jsonl":
            parts = JsonRows(file, bool(chat_keys), goes_on=options.on_bad_row is not None)
        elif kind not in (None, "text"):
            parts = table_rows(file, keys, kind, bool(options.input_format))
        # Single rows are joined into blocks, which stay small since a row can be long.
        for group in batched(parts, lambda part: len(part[1]), 32):
            numbers, rows = (list(chain(*each)) for each in zip(*group, strict=True))
            block = Block(Location(file.name, 0, unit), numbers, rows, [])
            columns = [block.column(name, "--keep") for name in options.keep if rows]
            yield block._replace(kept=list(zip(*columns, strict=True)))


def _format_by_content(file: TextFile, keys: Sequence[str], has_keys: bool) -> str | None:
    """For a file whose name does not tell. Returns None for what looks like plain text."""
    if _JSON_START.match(file.head.lstrip()):
        return "jsonl"
    lines = re.split(r"\r*\n|\r", file.head.lstrip())
    if (header := find_header(lines, keys)) is None or header.spaces:
        return None
    if has_keys or (header.line == 0 and header.is_wide):
        return "csv" if header.is_wide or header.line == 0 else None
    below = lines[header.line + 1 :][:1]
    if header.is_wide and "".join(below).count(header.delimiter) >= len(header.names) - 1:
        cause = "this can be a table's header, or text. Say which with --input-format."
        raise file.error(header.line + 1, cause)
    return None


def _lines(file: TextFile) -> Iterator[tuple[list[int], list[str]]]:
    for first, lines in file.line_blocks():
        texts = [line.lstrip(_BYTE_ORDER_MARK).rstrip("\r") for line in lines]
        numbers = [number for number, text in enumerate(texts, first) if text.strip()]
        yield numbers, list(filter(str.strip, texts))


def as_utf8(text: object, location: Location | str, field: str = "text") -> bytes:
    if not isinstance(text, str):
        found = "null" if text is None else repr(text)[:60]
        raise ValueError(f"{location}: {field!r} is {found}, and a text is a string.")
    try:
        raw = text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{location}: this row holds {text[error.start]!a}, half of a surrogate pair, which is "
            "not a character. Was it cut in the middle of an emoji?"
        ) from None
    if len(raw) > MAX_TEXT_BYTES:
        raise ValueError(f"{location}: this is over {MAX_TEXT_BYTES >> 20} MiB. Split it up.")
    return raw
