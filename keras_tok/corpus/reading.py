"""The texts in text, JSON Lines, CSV and TSV files."""

import glob
import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from keras_tok.corpus.lines import STANDARD_INPUT, Lines, open_lines
from keras_tok.corpus.tables import find_header, fits_rows, matching_names, read_column

INPUT_FORMATS = ("text", "jsonl", "csv", "tsv", "plain-tsv")
MAX_TEXT_BYTES = 32 * 2**20

_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
}


def expand_paths(patterns: Any) -> list[str]:
    """Each path as given, and each glob's files in the order of their names."""
    if isinstance(patterns, str | os.PathLike):
        patterns = [patterns]
    paths = []
    for pattern in patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise TypeError(f"A file to read is a path or a glob, not {pattern!r}.")
        name = os.path.expanduser(pattern)
        if os.path.isdir(name):
            raise IsADirectoryError(f"{name} is a folder. For its files, pass '{Path(name, '*')}'.")
        if name == STANDARD_INPUT or os.path.exists(name):
            paths.append(name)
        elif matches := sorted(filter(os.path.isfile, glob.glob(name, recursive=True))):
            paths += matches
        else:
            raise FileNotFoundError(f"No file matches {name} (looked from {Path.cwd()}).")
    return paths


def read_texts(
    path: str,
    field: str | None = None,
    *,
    input_format: str | None = None,
    encoding: str | None = None,
    on_bytes: Callable[[int], object] | None = None,
) -> Iterator[bytes]:
    """Each text as valid UTF-8. Blank lines and empty rows are not texts."""
    with open_lines(path, encoding, on_bytes) as lines:
        kind = input_format or _format_of(path, lines, field)
        texts: Iterable[str]
        if kind == "text":
            texts = (line.removesuffix("\n").removesuffix("\r") for line in lines if line.strip())
        elif kind == "jsonl":
            texts = _json_lines(lines, field or "text")
        else:
            texts = read_column(lines, field or "text", quoted=kind != "plain-tsv")
        encoded = None
        for text in texts:
            try:
                encoded = text.encode()
            except UnicodeEncodeError as error:
                raise lines.error(
                    f"the text holds {text[error.start]!a}, half of a surrogate pair, which is not "
                    "a character. Was it cut in the middle of an emoji?"
                ) from None
            if len(encoded) > MAX_TEXT_BYTES:
                raise lines.error("this text is over the limit of 32 MiB. Split it into several.")
            yield encoded
        if encoded is None and path != STANDARD_INPUT:
            warnings.warn(f"{path} has no texts.", stacklevel=2)


def _format_of(path: str, lines: Lines, field: str | None) -> str:
    """By the file's name where that tells; otherwise by how the file begins."""
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    first = next((line for line in lines.head if line.strip()), "")
    name = re.escape(json.dumps(field or "text", ensure_ascii=False))
    if re.match(rf'\s*\{{\s*(".*)?{name}\s*:', first, re.IGNORECASE):
        return "jsonl"
    if suffix != ".txt" and _is_json_object(first):
        return "jsonl"
    header = find_header(lines.head, field or "text", alone=False)
    if header and not header.is_spaced:
        below_title = suffix != ".txt" and fits_rows(lines.head, header)
        if field or header.line == first or below_title:
            return "csv"
    if field and suffix != ".txt" and first:
        if first.strip().casefold() == field.casefold():
            return "csv"
        raise lines.error(
            f"nothing here names the field {field!r}. For plain text leave out --field; otherwise "
            "say what this is with --input-format.",
            1,
        )
    return "text"


def _is_json_object(line: str) -> bool:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(record, dict) and bool(record)


def _json_lines(lines: Lines, field: str) -> Iterator[str]:
    for line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            record = _parsed(line, lines)
        text = record.get(field) if isinstance(record, dict) else record
        yield text if isinstance(text, str) else _text_of(record, field, lines)


def _parsed(line: str, lines: Lines) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too deeply nested or too long a number").removesuffix(" at")
        raise lines.error(
            f"{line[:60]!r} is not valid JSON ({cause}). JSON Lines has one whole object on each "
            "line; is the file cut off or indented?"
        ) from None


def _text_of(record: Any, field: str, lines: Lines) -> str:
    if not isinstance(record, dict):
        raise lines.error(
            f"this is a JSON {type(record).__name__}, and JSON Lines has one object on each line."
        )
    if len(keys := matching_names(list(record), field)) != 1:
        raise lines.error(
            f"this object has no key {field!r}. It has {', '.join(map(repr, record))[:200]}. "
            "Name the right one with --field."
        )
    if not isinstance(text := record[keys[0]], str):
        raise lines.error(f"{keys[0]!r} is {json.dumps(text)[:60]}, and a text is a string.")
    return text
