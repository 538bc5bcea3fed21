"""The conversations of a file, each as one JSON text."""

import base64
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from keras_tok.corpus.batches import Records, batched
from keras_tok.corpus.columns import Columns
from keras_tok.corpus.conversation_shapes import SHAPE_KEYS, conversation_of, is_message, with_lists
from keras_tok.corpus.json_values import JsonOrLines
from keras_tok.corpus.lines import open_lines
from keras_tok.corpus.parquet import parquet_objects
from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.corpus.reading import MAX_TEXT_BYTES, kind_by_name
from keras_tok.corpus.tables import columns_beside, table_rows

_KEYS = {*SHAPE_KEYS, "input", "system", "history", "tools"}


class Conversation(bytes):
    """A JSON text that knows where it came from, for the error of a later step."""

    place: str


def conversation_batches(
    path: str,
    field: str | None = None,
    *,
    keep: Sequence[str] = (),
    input_format: str | None = None,
    encoding: str | None = None,
    on_bytes: Callable[[int], object] | None = None,
) -> Iterator[Records]:
    has_columns = kind_by_name(path, input_format) == "parquet"  # whose nulls are left out

    def converted(place: str, row: Any) -> tuple[bytes, tuple[Any, ...]]:
        text, names = as_conversation(row, field, place), [*row] if isinstance(row, dict) else []
        if missing := [name for name in keep if name not in names and not has_columns]:
            raise ValueError(f"{place}: this row has no {missing[0]!r} for --keep. It has {names}.")
        return text, tuple(row.get(name) for name in keep)

    is_empty, rows = True, _rows(path, field, keep, input_format, encoding, on_bytes)
    for batch in batched((converted(*row) for row in rows), lambda row: len(row[0]), 2**16):
        is_empty = False
        yield Records([text for text, _ in batch], [kept for _, kept in batch if kept])
    if is_empty and path != STANDARD_INPUT:
        warnings.warn(f"{path} has no conversations.", stacklevel=2)


def as_conversation(row: Any, field: str | None, place: str) -> Conversation:
    if isinstance(row, dict):  # pandas writes NaN where a row has no value
        row = {key: value if value == value else None for key, value in row.items()}
    try:
        value = conversation_of(row, field)
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_as_text)
        conversation = Conversation(text.encode())
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{place}: this row holds {error.object[error.start]!a}, half of a surrogate pair, "
            "which is not a character. Was it cut in the middle of an emoji?"
        ) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{place}: {error}") from None
    if len(conversation) > MAX_TEXT_BYTES:
        raise ValueError(f"{place}: this conversation is over 32 MiB. Split it into several.")
    conversation.place = place
    return conversation


def _as_text(value: Any) -> str:
    """For Parquet's values that JSON has no type for."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _rows(
    path: str,
    field: str | None,
    keep: Sequence[str],
    input_format: str | None,
    encoding: str | None,
    on_bytes: Callable[[int], object] | None,
) -> Iterator[tuple[str, Any]]:
    """Each row after its place."""
    kind = kind_by_name(path, input_format)
    if kind == "parquet":
        for number, row in enumerate(parquet_objects(path, keep, on_bytes), 1):
            yield f"{path}, row {number}", with_lists(row)
        return
    with open_lines(path, encoding, on_bytes, JsonOrLines) as lines:
        if lines.is_json:
            rows = lines.values(is_message)
        elif kind not in ("jsonl", "text") and (
            columns := columns_beside(lines.head, [field] if field else SHAPE_KEYS)
        ):
            rows = _of_table(lines, columns, field, kind or "csv", bool(input_format))
        else:
            wanted = repr(field) if field else ", ".join(SHAPE_KEYS)
            raise lines.error(
                f"{''.join(lines.head).strip()[:60]!r} begins neither JSON objects nor a table "
                f"with a column of conversations ({wanted}).",
                1,
            )
        for row in rows:
            yield f"{lines.name}, line {lines.number}", row


def _of_table(
    lines: JsonOrLines, columns: Columns, field: str | None, kind: str, is_stated: bool
) -> Iterator[dict[str, Any]]:
    names = [field or columns.field, *columns.keep]
    usual = [name.casefold() for name in names]
    names = [
        new if new in _KEYS and new not in names and old != field else old
        for old, new in zip(names, usual, strict=True)
    ]
    for first, others in table_rows(lines, columns, kind, is_stated):
        yield with_lists(dict(zip(names, (first, *others), strict=True)))
