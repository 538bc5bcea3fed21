"""The conversations of a corpus file, each as one JSON text."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from keras_tok.corpus.batches import Location, Records
from keras_tok.corpus.conversation_shapes import SHAPE_KEYS, conversation_of, with_lists
from keras_tok.corpus.rows import ReadOptions, read_rows
from keras_tok.corpus.texts import as_utf8

_KEYS = {*SHAPE_KEYS, "input", "system", "history", "tools"}


def conversation_batches(path: str, options: ReadOptions) -> Iterator[Records]:
    for block in read_rows(path, options, [options.field] if options.field else SHAPE_KEYS):
        locations = list(map(block.location, range(len(block.rows))))
        pairs = zip(block.rows, locations, strict=True)
        texts = [as_conversation(row, options.field, location) for row, location in pairs]
        yield Records(texts, block.kept, locations)


def as_conversation(row: Any, field: str | None, location: Location | str) -> bytes:
    if isinstance(row, dict):  # pandas writes NaN where a row has no value
        names = {key.strip().casefold(): key for key in row}
        names = {key: name for name, key in names.items() if name in _KEYS and key != field}
        row = with_lists(
            {names.get(k) or k: each if each == each else None for k, each in row.items()}
        )
    try:
        value = conversation_of(row, field)
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, default=_as_text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{location}: {error}") from None
    return as_utf8(text, location)


def _as_text(value: Any) -> str:
    """For Parquet's values that JSON has no type for."""
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)
