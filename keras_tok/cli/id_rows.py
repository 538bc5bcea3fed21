"""Rows of ids as people type them, or as `encode` prints them."""

import json
import re
import sys
from collections.abc import Iterator
from itertools import islice

from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.corpus.text_files import open_text


def ids_in(text: str) -> list[int]:
    """`1 2`, `1,2`, `[1, 2]` and `{"token_ids": [1, 2]}` all give `[1, 2]`."""
    if text.lstrip().startswith("{"):
        try:
            text = json.dumps(json.loads(text)["token_ids"])
        except (ValueError, KeyError, RecursionError):
            raise ValueError(f'{text.strip()[:60]!r} is not {{"token_ids": [...]}}.') from None
    parts = text.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()
    for part in parts:
        if not re.fullmatch(r"-?[0-9]{1,18}", part):
            raise ValueError(f"{part[:40]!r} is not an id. Ids are whole numbers, as in 7592 2088.")
    return list(map(int, parts))


def rows_of_ids(given: list[list[int]] | None, size: int) -> Iterator[list[list[int]]]:
    """Batches of rows: those given, or else those on standard input."""
    if given is not None:
        yield [_in_range(row, size) for row in given]
    elif sys.stdin.isatty():
        yield from ([_in_range(ids_in(line), size)] for line in sys.stdin)
    else:
        rows = _piped_rows(size)
        while batch := list(islice(rows, 256)):
            yield batch


def _piped_rows(size: int) -> Iterator[list[int]]:
    with open_text(STANDARD_INPUT) as file:
        for first, lines in file.line_blocks():
            for number, line in enumerate(lines, first):
                try:
                    yield from [_in_range(ids_in(line), size)] if line.strip() else ()
                except ValueError as error:
                    raise file.error(number, str(error)) from None


def _in_range(ids: list[int], size: int) -> list[int]:
    if max(ids, default=0) >= size:
        raise ValueError(
            f"The id {max(ids)} is out of range: this tokenizer's run from 0 to {size - 1}. "
            "Did another tokenizer make these ids?"
        )
    return [id_ for id_ in ids if id_ >= 0]
