"""Parquet files, through pyarrow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from keras_tok.corpus.batches import BATCH_BYTES, find_key
from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.corpus.text_files import OnBytes
from keras_tok.storage.paths import as_path, size_of

_MOST_ROWS = 1024  # at once, since a file's sizes say little about texts that it stores only once


@dataclass(slots=True)
class Cell:
    """A kept value, left in its array so that it keeps its type."""

    array: Any
    row: int

    def as_python(self) -> Any:
        try:
            return _values(self.array.slice(self.row, 1))[0]
        except (OverflowError, ValueError):  # in a list, a time beyond the range of Python's
            raise TypeError(f"a {self.array.type}") from None

    def for_hash(self) -> Any:
        try:
            return self.as_python()
        except TypeError:
            return self.array.slice(self.row, 1).to_string(window=2**30, container_window=2**30)


def import_pyarrow(purpose: str) -> Any:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise ImportError(
            f"{purpose} needs pyarrow. Install keras-tok with its `parquet` extra, "
            "keras-tok[parquet], or run: pip install pyarrow"
        ) from None
    return pyarrow


def parquet_rows(
    path: str, only: str | None, keep: Sequence[str], on_bytes: OnBytes
) -> Iterator[tuple[list[Any], list[tuple[Cell, ...]]]]:
    """Yields rows and their kept cells. A row is the value of the column `only`, or else a dict."""
    with _opened(path) as (arrow, file):
        names, count = file.schema_arrow.names, file.metadata.num_rows
        kept = [find_key(names, name, path, "--keep") for name in keep]
        read = [find_key(names, only, path, "--field")] if only else names
        size = sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups))
        at_once = max(1, min(_MOST_ROWS, BATCH_BYTES * count // max(size, 1)))
        file_bytes = size_of(as_path(path)) or 0
        for table in file.iter_batches(at_once, columns=[*{*read, *kept}], use_threads=False):
            columns = [_values(table[name]) for name in read]
            rows = [
                dict(zip(read, row, strict=True)) for row in zip(*columns, strict=True) if not only
            ]
            kind = arrow.struct(list(table.schema))
            arrays = [table[name] for name in kept]
            arrays = [a.dictionary_decode() if hasattr(a, "dictionary") else a for a in arrays]
            cells = [tuple(Cell(each, row) for each in arrays) for row in range(len(table)) if kept]
            yield columns[0] if only else [_without_nulls(row, kind) for row in rows], cells
            if on_bytes:
                on_bytes(file_bytes * len(table) // count)


def _values(array: Any) -> list[Any]:
    """A time becomes text, which JSON can hold, with all of its digits."""
    is_time = str(array.type).startswith(("time", "date"))
    return (array.cast("string") if is_time else array).to_pylist()


def _without_nulls(value: Any, kind: Any) -> Any:
    """Drops the nulls that stand for the keys which a struct lacks."""
    if isinstance(value, dict):
        return {k: _without_nulls(v, kind[k].type) for k, v in value.items() if v is not None}
    if not isinstance(value, list):
        return value
    if hasattr(kind, "item_type"):  # a map, whose nulls were written
        return {key: _without_nulls(item, kind.item_type) for key, item in value}
    return [_without_nulls(item, kind.value_type) for item in value]


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    if path == STANDARD_INPUT:
        raise ValueError("Parquet is read from its end, so it cannot be piped. Pass the file.")
    arrow = import_pyarrow("Parquet")
    with as_path(path).open("rb") as source:
        try:
            # A buffer makes it read a page at a time, where it would take a whole row group.
            options = {
                "buffer_size": 2**20,
                "pre_buffer": False,
                "page_checksum_verification": True,
            }
            yield arrow, arrow.parquet.ParquetFile(source, **options)
        except (arrow.ArrowException, OSError, UnicodeError) as cause:
            summary = str(cause).strip().partition("\n")[0][:200]
            raise ValueError(
                f"{path}: this is cut off, damaged or not Parquet ({summary!r}). Copy it again."
            ) from None
