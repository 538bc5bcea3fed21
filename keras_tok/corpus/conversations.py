"""The conversations of a corpus file, each as one JSON text."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from keras_tok.corpus import conversation_shapes as shapes
from keras_tok.corpus.batches import Location, Records
from keras_tok.corpus.rows import ReadOptions, as_utf8, read_rows


def header_keys(options: ReadOptions) -> list[str]:
    """Returns the names, one of which a table's header has. An error lists the first few."""
    named = [name for name in (options.field, *(options.columns or {}).values()) if name]
    return named or ["messages", "prompt", "chosen", *shapes.OUR_KEYS]


def conversation_batches(path: str, options: ReadOptions) -> Iterator[Records]:
    for block in read_rows(path, options, header_keys(options)):
        pairs = [
            (text, index)
            for index, row in enumerate(block.rows)
            for text in as_conversations(row, options, block.location(index))
        ]
        kept = [block.kept[index] for _, index in pairs if block.kept]
        yield Records([text for text, _ in pairs], kept, [block.location(n) for _, n in pairs])


def as_conversations(row: Any, options: ReadOptions, location: Location | str) -> list[bytes]:
    def as_text(value: Any) -> str:  # for Parquet's values that JSON has no type for
        return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)

    if isinstance(row, dict):  # pandas writes NaN where a row has no value
        row = {key: value if value == value else None for key, value in row.items()}
    try:
        if isinstance(row, ValueError):
            raise row
        whole = shapes.conversation_of(row, options.field, options.columns or {})
        texts = [
            json.dumps(each, ensure_ascii=False, allow_nan=False, default=as_text)
            for each in (shapes.each_reply(whole) if options.each_reply else [whole])
        ]
    except (ValueError, RecursionError) as error:
        if options.on_bad_row is None:
            raise ValueError(f"{location}: {error}") from None
        options.on_bad_row(f"{location}: {error}")
        return []
    return [as_utf8(text, location) for text in texts]
