"""One column of a CSV or TSV file."""

import csv
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from keras_tok.corpus.lines import MAX_LINE_CHARACTERS, Lines

_TITLE_LINES = 30
_NO_DELIMITER = "\udcfe"  # in no text


@dataclass(frozen=True)
class Header:
    index: int  # of its line
    delimiter: str
    cells: list[str]
    line: str

    @property
    def names(self) -> list[str]:
        return [cell.strip() for cell in self.cells]

    @property
    def is_wide(self) -> bool:
        return sum(map(bool, self.names)) > 1

    @property
    def is_spaced(self) -> bool:
        """Prose can hold ", text," too, but few headers have a space after their separators."""
        return f"{self.delimiter} " in self.line

    @property
    def has_number(self) -> bool:
        return any(name.isdigit() for name in self.names)


def find_header(head: list[str], field: str, *, alone: bool) -> Header | None:
    """The first line that names `field` beside other columns, or failing that, `alone`."""
    found = []
    for index, line in enumerate(head[:_TITLE_LINES]):
        for delimiter in "\t,;|":
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            except csv.Error:
                continue
            if matching_names([cell.strip() for cell in cells], field):
                used = delimiter if len(cells) > 1 else _NO_DELIMITER
                found.append(Header(index, used, cells, line))
    wide = [header for header in found if header.is_wide]
    if not wide:
        return found[0] if found and alone else None
    header = wide[0]
    if found[0].index < header.index and header.is_spaced:
        return found[0] if alone else None  # one column, with the field's name in one of its texts
    for later in wide[1:]:
        is_next = not any(line.strip(" ,;|\t") for line in head[header.index + 1 : later.index])
        if is_next and _is_title_of(header, later, field):
            header = later
    return header


def _is_title_of(first: Header, second: Header, field: str) -> bool:
    """Both lines name the field. Whether the second is the header, rather than a row of data."""
    if second.index == first.index or second.has_number or second.is_spaced:
        return False
    other_shape = (first.delimiter, len(first.names)) != (second.delimiter, len(second.names))
    better_match = field in second.names and field not in first.names
    return other_shape or better_match or first.has_number


def fits_rows(head: list[str], header: Header) -> bool:
    """Whether rows follow the header, all of its width. The last may be cut short by the head."""
    try:
        rows = list(csv.reader(head[header.index + 1 :], delimiter=header.delimiter))
    except csv.Error:
        return False
    widths = [len(row) for row in rows if "".join(row).strip()]
    return set(widths[:-1] or widths) == {len(header.cells)}


def matching_names(names: list[str], field: str) -> list[str]:
    """The names equal to `field`; if there are none, those equal to it but for case."""
    exact = [name for name in names if name == field]
    return exact or [name for name in names if name.strip().casefold() == field.casefold()]


def read_column(lines: Lines, field: str, *, quoted: bool = True) -> Iterator[str]:
    if not any(map(str.strip, lines.head)):
        return
    header = find_header(lines.head, field, alone=True)
    if header is None:
        first = next(index for index, line in enumerate(lines.head) if line.strip())
        raise lines.error(
            f"no header has a column {field!r}. The file begins {lines.head[first][:80]!r}. "
            "Name the column with --field, or add a header.",
            first + 1,
        )
    if len(matches := matching_names(header.names, field)) > 1:
        raise lines.error(
            f"{len(matches)} columns are named {field!r}. Rename all but one.", header.index + 1
        )
    if any(line.strip(" ,;|\t") for line in lines.head[: header.index]):
        warnings.warn(
            f"{lines.name}: the header is on line {header.index + 1}, and the lines above it are "
            "taken for a title.",
            stacklevel=2,
        )
    yield from _cells(lines, header, header.names.index(matches[0]), quoted)


def _cells(lines: Lines, header: Header, column: int, quoted: bool) -> Iterator[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    names = header.names
    width = max(index for index, name in enumerate(names) if name) + 1
    dialect = _dialect(lines.head[header.index :], header, quoted)
    first_line = header.index + 2
    try:
        for row in csv.reader(islice(lines, header.index + 1, None), **dialect):
            if "".join(row).strip() and not _is_header(row, names):
                if len(row) < width or any(row[len(names) :]):
                    raise lines.error(
                        f"this row has {len(row)} cells, and the header has {width}. Is it cut "
                        "off, or does a text hold a separator or a line break without quotes?",
                        first_line,
                    )
                yield row[column]
            first_line = lines.number + 1
    except csv.Error as error:
        way_out = " If quotes are plain text in this file, pass `--input-format plain-tsv`."
        cause = str(error).replace(f"'{_NO_DELIMITER}'", "the line's end")
        raise lines.error(
            f"a quote in this row is not closed or not doubled ({cause})."
            + way_out * (header.delimiter == "\t"),
            first_line,
        ) from None


def _is_header(row: list[str], names: list[str]) -> bool:
    """Files that were joined end to end repeat their header."""
    return len(names) > 1 and row[1:] == names[1:] and row[0].lstrip("\ufeff") == names[0]


def _dialect(head: list[str], header: Header, quoted: bool) -> dict[str, Any]:
    spaced = header.delimiter + " "
    dialect: dict[str, Any] = {
        "delimiter": header.delimiter,
        "strict": True,
        "skipinitialspace": head[0].count(spaced) == len(header.cells) - 1 > 0,
    }
    if not quoted or (header.delimiter == "\t" and _quotes_are_text(head, dialect)):
        dialect["quoting"] = csv.QUOTE_NONE
    return dialect


def _quotes_are_text(head: list[str], dialect: dict[str, Any]) -> bool:
    """Spreadsheets quote the cells of a TSV file, and most programs do not."""
    rows = [line + "\n" for line in head if line.strip()]
    if len({row.count("\t") for row in rows}) > 1:
        return False
    try:
        return len(list(csv.reader(rows, **dialect))) != len(rows)
    except csv.Error:
        return True
