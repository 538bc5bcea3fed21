"""Parquet files, through pyarrow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from keras_tok.corpus.batches import BATCH_BYTES, Records
from keras_tok.corpus.columns import Columns
from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.storage.files import place, size_of

_MOST_ROWS = 1024  # at once, since a file's sizes say little about texts that it stores only once


@dataclass(slots=True)
class Cell:
    """A kept value, left in its array so that it keeps its type."""

    array: Any
    row: int

    def as_python(self) -> Any:
        """A time becomes text, which JSON can hold, with all of its digits."""
        value = self.array[self.row]
        is_time = str(value.type).startswith(("time", "date"))
        try:
            return (value.cast("string") if is_time else value).as_py()
        except (OverflowError, ValueError):  # in a list, a time beyond the range of Python's
            raise TypeError(f"a {value.type}") from None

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


def parquet_batches(
    path: str, columns: Columns, on_bytes: Callable[[int], object] | None
) -> Iterator[Records]:
    def error(cause: str) -> ValueError:
        return ValueError(f"{path}: {cause}")

    with _opened(path) as (arrow, file):
        names, done = columns.among(file.schema_arrow.names, "there is no column", error), 0
        _check_is_text(arrow, file.schema_arrow.field(names[0]), error)
        for table in _tables(path, file, list({*names}), on_bytes):
            texts, *kept = (_without_dictionary(arrow, table[name]) for name in names)
            texts.validate(full=True)
            if texts.null_count:
                row = done + texts.to_pylist().index(None) + 1
                raise error(f"{names[0]!r} is null in row {row}, and a text is a string.")
            done += len(texts)
            cells = ([Cell(array, row) for row in range(len(texts))] for array in kept)
            as_bytes = texts.cast(arrow.large_binary()).to_pylist()
            yield Records(as_bytes, list(zip(*cells, strict=True)))


def parquet_objects(
    path: str, needed: Sequence[str], on_bytes: Callable[[int], object] | None
) -> Iterator[dict[str, Any]]:
    """Each row, without the nulls that stand for the keys which a struct lacks."""
    with _opened(path) as (arrow, file):
        for name in set(needed) - set(file.schema_arrow.names):
            raise ValueError(f"{path} has no column {name!r}. It has {file.schema_arrow.names}.")
        kind = arrow.struct(list(file.schema_arrow))
        is_time = [str(column.type).startswith(("time", "date")) for column in kind]
        for table in _tables(path, file, None, on_bytes):
            pairs = zip(table.columns, is_time, strict=True)
            columns = [(each.cast("string") if time else each).to_pylist() for each, time in pairs]
            for values in zip(*columns, strict=True):
                yield _without_nulls(dict(zip(table.schema.names, values, strict=True)), kind)


def _without_nulls(value: Any, kind: Any) -> Any:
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
    with place(path).open("rb") as source:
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


def _tables(
    path: str, file: Any, names: list[str] | None, on_bytes: Callable[[int], object] | None
) -> Iterator[Any]:
    rows, file_bytes = file.metadata.num_rows, size_of(place(path)) or 0
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    size = sum(group.total_byte_size for group in groups)
    at_once = max(1, min(_MOST_ROWS, BATCH_BYTES * rows // max(size, 1)))
    for table in file.iter_batches(at_once, columns=names, use_threads=False):
        yield table
        if on_bytes:
            on_bytes(file_bytes * len(table) // rows)


def _check_is_text(arrow: Any, column: Any, error: Callable[[str], ValueError]) -> None:
    kind = column.type.value_type if arrow.types.is_dictionary(column.type) else column.type
    if kind not in (arrow.string(), arrow.large_string(), arrow.string_view(), arrow.null()):
        raise error(
            f"the column {column.name!r} holds {kind}, not text. Name another with --field."
        )


def _without_dictionary(arrow: Any, values: Any) -> Any:
    return values.dictionary_decode() if arrow.types.is_dictionary(values.type) else values
