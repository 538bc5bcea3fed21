"""The rows of a CSV or TSV file. Whatever can be read in two ways stops the reading."""

import csv
import importlib.util
from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from typing import Any, NamedTuple

from keras_tok.corpus.text_files import MAX_LINE_CHARACTERS, TextFile

_TITLE_LINES = 30
_NO_DELIMITER = "\udcfe"  # in no text
_BLANK = " ,;|\t\r"
_PLAIN_QUOTES = "If quotes are plain text in this file, pass `--input-format plain-tsv`."

# The limit on a cell's size is a setting of the parser's module, so we load a copy of our own.
_spec: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(MAX_LINE_CHARACTERS)


class Header(NamedTuple):
    line: int  # from 0
    delimiter: str
    names: list[str]
    spaces: int  # after its separators. Prose can hold ", text," too, but few headers have them.

    @property
    def is_wide(self) -> bool:
        return sum(map(bool, self.names)) > 1


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells: list[str] = next(_csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except _csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _width(cells: list[str]) -> int:
    """Counts up to the last cell that is filled, since a spreadsheet pads its rows."""
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _names_a_key(cells: list[str], keys: Sequence[str]) -> bool:
    return not {key.casefold() for key in keys}.isdisjoint(map(str.casefold, cells))


def find_header(head: list[str], keys: Sequence[str]) -> Header | None:
    """Returns the first line that names a key, unless that is a title and a likelier follows."""
    found = []
    for (index, line), delimiter in product(enumerate(head[:_TITLE_LINES]), "\t,;|"):
        if _names_a_key(names := _cells(line, delimiter), keys):
            used = delimiter if len(names) > 1 else _NO_DELIMITER
            found.append(Header(index, used, names, line.count(f"{delimiter} ")))

    def doubts(header: Header) -> tuple[bool, ...]:
        first = found[0]
        is_apart = any(line.strip(_BLANK) for line in head[first.line + 1 : header.line])
        is_data = header.line > first.line and (header.spaces > 0 or (is_apart and first.is_wide))
        is_title = any(name.isdigit() or name.endswith(":") for name in header.names)
        is_prose = header.spaces > 0 and len({len(other.names) for other in found}) > 1
        return is_data, is_title, not header.is_wide, is_prose

    return min(found, key=doubts, default=None)


def _checked_header(file: TextFile, head: list[str], keys: Sequence[str]) -> Header:
    if (header := find_header(head, keys)) is None:
        raise file.error(
            1,
            f"no header has a column {' or '.join(map(repr, keys[:3]))}. The file begins "
            f"{file.head.strip()[:80]!r}. Name the column with --field, or add a header.",
        )
    for index, line in enumerate(head[: header.line]):
        is_a_row = _width(_cells(line, header.delimiter)) == _width(header.names)
        is_a_header = _names_a_key([line.strip('" ')], keys) and head[index + 1].strip(_BLANK)
        if is_a_row or is_a_header:
            raise file.error(
                header.line + 1,
                f"this can be the header, but line {index + 1} can be one too, or a row. Delete "
                "a title, or put this line in quotes if it is a text.",
            )
    return header


def table_rows(
    file: TextFile, keys: Sequence[str], kind: str, is_stated: bool
) -> Iterator[tuple[list[int], list[dict[str, str]]]]:
    """Yields rows after the numbers of their lines. `is_stated` means the user named the `kind`."""
    blocks = (lines for _, lines in file.line_blocks())
    if not "".join(head := next(blocks, [])).strip() and not any(map(str.strip, chain(*blocks))):
        return
    header = _checked_header(file, head, keys)
    has_tabs = header.delimiter == "\t" or (kind != "csv" and header.delimiter == _NO_DELIMITER)
    layout = _Layout(header.names, head[header.line], keys, has_tabs, is_stated)
    dialect: dict[str, Any] = {"delimiter": header.delimiter, "strict": True}
    dialect["skipinitialspace"] = header.spaces == len(header.names) - 1 > 0
    if kind == "plain-tsv" or (has_tabs and _has_plain_quotes(head, header, dialect)):
        dialect["quoting"] = csv.QUOTE_NONE
    raw: list[str] = []  # the lines of the row being read

    def lines() -> Iterator[str]:
        for line in islice(chain(head, chain.from_iterable(blocks)), header.line + 1, None):
            raw.append(line)
            yield line + "\n"

    number = header.line + 2
    try:
        for cells in _csv.reader(lines(), **dialect):
            try:
                row = layout.row(cells, raw)
            except ValueError as error:
                raise file.error(number, str(error)) from None
            if row:
                yield [number], [row]
            number += len(raw)
            raw.clear()
    except _csv.Error as error:
        cause = str(error).replace(f"'{_NO_DELIMITER}'", "the line's end")
        cause = f"a quote in this row is not closed or not doubled ({cause})."
        raise file.error(number, cause + f" {_PLAIN_QUOTES}" * has_tabs) from None


def _has_plain_quotes(head: list[str], header: Header, dialect: dict[str, Any]) -> bool:
    """Spreadsheets quote the cells of a TSV file, and most programs do not."""
    rows = [line + "\n" for line in head[header.line :] if line.strip()]
    try:
        list(_csv.reader(rows, **dialect))
    except _csv.Error as error:
        may_go_on = "end of data" in str(error) and not header.is_wide  # beyond the head
        return not may_go_on and len({row.count("\t") for row in rows}) == 1
    return False


class _Layout:
    """The header, and the checks that each row has its shape."""

    def __init__(
        self, names: list[str], line: str, keys: Sequence[str], has_tabs: bool, is_stated: bool
    ) -> None:
        self._line, self._keys, self._has_tabs = line.strip(), keys, has_tabs
        self._doubts_quotes = has_tabs and not is_stated
        self._set_header(names)

    def _set_header(self, names: list[str]) -> None:
        self._names, self._width = names, _width(names)
        # A second column of one name gets a space after it, so it is kept, and seen as a twin.
        self._columns = [name + " " * names[:index].count(name) for index, name in enumerate(names)]
        self._key = next(n for n, name in enumerate(names) if _names_a_key([name], self._keys))
        self._extra: int | None = None  # empty cells that end each row, beyond the header's

    def row(self, cells: list[str], raw: list[str]) -> dict[str, str] | None:
        """Returns None for an empty row, and for a header, which joined files repeat."""
        names, width = self._names, self._width
        # In a table of one column, `""` is an empty text, where a blank line is none.
        if not (raw[0] if len(names) == 1 else "".join(cells)).strip():
            return None
        may_be_header = len(raw[0]) < 4096 and names[self._key].casefold() in raw[0].casefold()
        if may_be_header and self._is_header(cells, raw[0]):
            return None
        could_be_rows = len(raw) > 1 and all(n.count("\t") >= width - 1 for n in raw if n.strip())
        if could_be_rows and self._doubts_quotes:
            raise ValueError(
                f"a quoted cell joins {len(raw)} lines that could each be a row. {_PLAIN_QUOTES} "
                "If the cell is one, pass `--input-format tsv`."
            )
        extra = max(len(cells) - len(names), 0)
        self._extra = extra if self._extra is None else self._extra
        # An empty cell too many is a trailing separator, or else a text was split at its comma.
        later = cells[self._key + 1 : len(names)]
        has_space = extra and '"' not in raw[0] and any(cell[:1] == " " for cell in later)
        is_split = not self._has_tabs and extra and (has_space or extra != self._extra)
        if len(cells) < width or any(cells[len(names) :]) or is_split:
            raise ValueError(
                f"this row has {len(cells)} cells, and the header has {width}. Is it cut off, or "
                "does a text hold a separator or a line break without quotes?"
            )
        return {name: cell for name, cell in zip(self._columns, cells, strict=False) if name}

    def _is_header(self, cells: list[str], line: str) -> bool:
        new, old = [cell.lstrip("\ufeff").strip(' "') for cell in cells], self._names
        is_marked = line.startswith("\ufeff") and _names_a_key(new, self._keys)
        if is_marked or (len(old) > 1 and sorted(new) == sorted(old)):
            self._set_header(new)
            return True
        is_alike = sorted(map(str.casefold, new)) == sorted(map(str.casefold, old))
        if is_alike and (len(old) > 1 or line.strip() == self._line):
            raise ValueError(
                "this line can be a header again, or a text. Pass joined files apart, or write "
                "the texts as JSON Lines."
            )
        return False
