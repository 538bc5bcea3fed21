"""The rows of a CSV or TSV file."""

import csv
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from keras_tok.corpus.columns import Columns, matching_names
from keras_tok.corpus.lines import MAX_LINE_CHARACTERS, Lines

_TITLE_LINES = 30
_NO_DELIMITER = "\udcfe"  # in no text
_BLANK = " ,;|\t\r"
_PLAIN_QUOTES = "If quotes are plain text in this file, pass `--input-format plain-tsv`."


@dataclass(frozen=True)
class _Header:
    index: int  # of its line
    delimiter: str
    names: list[str]
    spaces: int  # after its separators. Prose can hold ", text," too, but few headers have them.

    @property
    def is_wide(self) -> bool:
        return sum(map(bool, self.names)) > 1


def _find_header(head: list[str], field: str) -> _Header | None:
    """The first line that names the field, unless that is a title and a likelier one follows."""
    found = []
    for index, line in enumerate(head[:_TITLE_LINES]):
        for delimiter in "\t,;|":
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            if matching_names(names := [cell.strip() for cell in cells], field):
                used = delimiter if len(cells) > 1 else _NO_DELIMITER
                found.append(_Header(index, used, names, line.count(f"{delimiter} ")))

    def doubts(header: _Header) -> tuple[bool, ...]:
        first = found[0]
        is_apart = any(line.strip(_BLANK) for line in head[first.index + 1 : header.index])
        is_data = header.index > first.index and (header.spaces > 0 or (is_apart and first.is_wide))
        is_title = any(name.isdigit() or name.endswith(":") for name in header.names)
        is_prose = header.spaces > 0 and len({len(other.names) for other in found}) > 1
        return is_data, is_title, not header.is_wide, is_prose

    return min(found, key=doubts, default=None)


def looks_like_table(head: list[str], field: str | None, *, is_txt: bool) -> bool:
    header = _find_header(head, field or "text")
    if header is None or header.spaces:
        return False
    is_first = not any(map(str.strip, head[: header.index]))
    if not header.is_wide:
        return bool(field) and is_first and not is_txt
    if field or is_first or is_txt:
        return bool(field) or is_first
    try:  # Below a title, rows of its width have to follow. The last may be cut short by the head.
        rows = csv.reader(head[header.index + 1 :], delimiter=header.delimiter)
        widths = [len(row) for row in rows if "".join(row).strip()]
    except csv.Error:
        return False
    return set(widths[:-1] or widths) == {len(header.names)}


def columns_beside(head: list[str], fields: Iterable[str]) -> Columns | None:
    """Every column of the first header that names one of the fields."""
    found = [(header, field) for field in fields if (header := _find_header(head, field))]
    if not found:
        return None
    header, field = min(found, key=lambda pair: (not pair[0].is_wide, pair[0].index))
    (own, *_), named = matching_names(header.names, field), filter(None, header.names)
    return Columns(own, tuple(name for name in named if name != own))


def table_rows(
    lines: Lines, columns: Columns, kind: str, is_stated: bool
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each row's text and kept cells. `is_stated` says that the user has named the `kind`."""
    if not any(map(str.strip, lines.head)):
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    header = _checked_header(lines, columns.field)
    has_tabs = header.delimiter == "\t" or (kind != "csv" and header.delimiter == _NO_DELIMITER)
    dialect = _dialect(lines, header, has_tabs, kind, is_stated)
    layout = _Layout(lines, columns, header.names, has_tabs)
    raw: list[str] = []  # the lines of the row being read

    def remembered() -> Iterator[str]:
        for line in islice(lines, header.index + 1, None):
            raw.append(line)
            yield line + "\n"

    try:
        for row in csv.reader(remembered(), **dialect):
            if has_tabs and len(raw) > 1 and not is_stated:
                layout.check_line_breaks(raw)
            # In a table of one column, `""` is an empty text, where a blank line is none.
            is_row = raw[0].strip() if len(header.names) == 1 else "".join(row).strip()
            if is_row and (cells := layout.cells(row, raw)):
                yield cells[0], tuple(cells[1:])
            raw.clear()
    except csv.Error as error:
        cause = str(error).replace(f"'{_NO_DELIMITER}'", "the line's end")
        raise lines.error(
            f"a quote in this row is not closed or not doubled ({cause})."
            + f" {_PLAIN_QUOTES}" * has_tabs,
            lines.number - len(raw) + 1,
        ) from None


def _checked_header(lines: Lines, field: str) -> _Header:
    filled = [(index, line) for index, line in enumerate(lines.head) if line.strip(_BLANK)]
    first, start = filled[0] if filled else (0, "")
    if (header := _find_header(lines.head, field)) is None:
        raise lines.error(
            f"no header has a column {field!r}. The file begins {start[:80]!r}. "
            "Name the column with --field, or add a header.",
            first + 1,
        )
    if first < header.index:
        if start.strip('"') == field and filled[1][0] < header.index:
            raise lines.error(
                f"this line or line {first + 1} can be the header. Delete the title, or put this "
                "line in quotes if it is a text.",
                header.index + 1,
            )
        warnings.warn(
            f"{lines.name}: the header is on line {header.index + 1}, and the lines above it are "
            "taken for a title.",
            stacklevel=2,
        )
    Columns(field).among(header.names, "", lambda cause: lines.error(cause, header.index + 1))
    return header


def _dialect(
    lines: Lines, header: _Header, has_tabs: bool, kind: str, is_stated: bool
) -> dict[str, Any]:
    """Spreadsheets quote the cells of a TSV file, and most programs do not."""
    spaced = header.spaces == len(header.names) - 1 > 0
    quoted: dict[str, Any] = {
        "delimiter": header.delimiter,
        "strict": True,
        "skipinitialspace": spaced,
    }
    unquoted = quoted | {"quoting": csv.QUOTE_NONE}
    rows = [line + "\n" for line in lines.head[header.index :] if line.strip()]
    if kind == "plain-tsv" or not has_tabs or len({row.count("\t") for row in rows}) > 1:
        return unquoted if kind == "plain-tsv" else quoted
    try:
        joins_lines = len(list(csv.reader(rows, **quoted))) < len(rows)
        is_indented = any(row[0] == "\t" for row in rows)  # as code inside a cell is
        if not joins_lines or is_stated or is_indented or not header.is_wide:
            return quoted
    except csv.Error as error:
        if "end of data" in str(error) and not header.is_wide:  # the head may end inside a cell
            return quoted
    warnings.warn(
        f"{lines.name}: its quotes do not pair up as a spreadsheet's do, so they are read as plain "
        "text. Say so with `--input-format plain-tsv`.",
        stacklevel=2,
    )
    return unquoted


class _Layout:
    """Where the wanted cells are, and the checks that each row has that shape."""

    def __init__(self, lines: Lines, columns: Columns, names: list[str], has_tabs: bool) -> None:
        self._lines, self._columns, self._warned = lines, columns, set[str]()
        self._has_tabs = has_tabs
        self._set_header(names)

    def _set_header(self, names: list[str]) -> None:
        found = self._columns.among(names, "the header has no column", self._error)
        self._names, self._places = names, list(map(names.index, found))
        self._width = max(index for index, name in enumerate(names) if name) + 1
        self._extra: int | None = None  # empty cells that end each row, beyond the header's

    def cells(self, row: list[str], raw: list[str]) -> list[str] | None:
        """None for a header, which files that were joined end to end repeat, in any order."""
        field = self._names[self._places[0]]
        if len(raw[0]) < 4096 and field.casefold() in raw[0].casefold():
            names = [cell.lstrip("\ufeff").strip(' "') for cell in row]
            if self._is_header(names, is_marked=raw[0].startswith("\ufeff")):
                self._set_header(names)
                return None
        extra = max(len(row) - len(self._names), 0)
        self._extra = extra if self._extra is None else self._extra
        # An empty cell too many is a trailing separator, or else a text was split at its comma.
        later = [] if self._has_tabs else row[self._places[0] + 1 : len(self._names)]
        has_space = '"' not in raw[0] and any(cell[:1] == " " for cell in later)
        is_split = extra and later and (has_space or extra != self._extra)
        if len(row) < self._width or any(row[len(self._names) :]) or is_split:
            raise self._error(
                f"this row has {len(row)} cells, and the header has {self._width}. Is it cut off, "
                "or does a text hold a separator or a line break without quotes?",
                len(raw),
            )
        if extra:
            self._warn("rows end in more empty cells than the header has, which are left out.")
        return [row[place] for place in self._places]

    def _is_header(self, names: list[str], *, is_marked: bool) -> bool:
        new, old = ([name.casefold() for name in each] for each in (names, self._names))
        if sorted(new) != sorted(old):
            return False
        if is_marked or (new == old and len(new) > 1):
            return True
        if len(new) > 1 and sorted(names) == sorted(self._names):
            self._warn("this line is taken for a new header, with the columns in another order.")
            return True
        self._warn("this line repeats the header, and is read as a text.")
        return False

    def check_line_breaks(self, raw: list[str]) -> None:
        """A cell of several lines in a TSV file may be rows between two stray quotes."""
        cause = (
            f"a quoted cell joins {len(raw)} lines that could each be a row. {_PLAIN_QUOTES} "
            "If the cell is one, pass `--input-format tsv`."
        )
        if len(self._names) == 1:
            self._warn(cause, "quotes")
        elif all(line.count("\t") >= self._width - 1 for line in raw if line.strip()):
            if not all(line.startswith("\t") for line in raw[1:] if line.strip()):
                raise self._error(cause, len(raw))
            self._warn(cause, "quotes")  # it is likelier to be indented code

    def _error(self, cause: str, row_lines: int = 1) -> ValueError:
        return self._lines.error(cause, max(self._lines.number - row_lines + 1, 1))

    def _warn(self, cause: str, kind: str = "") -> None:
        if (kind or cause) not in self._warned:
            self._warned.add(kind or cause)
            warnings.warn(str(self._error(cause)), stacklevel=2)
