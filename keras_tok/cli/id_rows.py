"""Rows of ids as people type them, or as `encode` prints them."""

import json
import re
import sys
from collections.abc import Iterator

from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.corpus.text_files import open_text


def _ids_in(text: str, size: int) -> list[int]:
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
        if int(part) >= size:
            raise ValueError(
                f"The id {part} is out of range: this tokenizer's run from 0 to {size - 1}. "
                "Did another tokenizer make these ids?"
            )
    return [id_ for id_ in map(int, parts) if id_ >= 0]


def rows_of_ids(given: list[str], size: int) -> Iterator[list[list[int]]]:
    """Batches of rows: the one given, or else those on standard input."""
    if given or sys.stdin.isatty():
        yield from ([_ids_in(line, size)] for line in ([" ".join(given)] if given else sys.stdin))
        return
    with open_text(STANDARD_INPUT) as file:
        for first, lines in file.line_blocks():
            rows = []
            for number, line in enumerate(lines, first):
                try:
                    rows += [_ids_in(line, size)] if line.strip() else []
                except ValueError as error:
                    raise file.error(number, str(error)) from None
            yield from filter(None, [rows])
