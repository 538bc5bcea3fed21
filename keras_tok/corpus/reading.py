"""The texts of a corpus file, by its kind."""

import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from keras_tok.corpus.batches import Records, batched
from keras_tok.corpus.columns import Columns
from keras_tok.corpus.lines import DECOMPRESSORS, Lines, open_lines
from keras_tok.corpus.parquet import parquet_batches
from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.corpus.tables import looks_like_table, table_rows

INPUT_FORMATS = ("text", "jsonl", "csv", "tsv", "plain-tsv", "parquet")
MAX_TEXT_BYTES = 32 * 2**20

_BY_SUFFIX = {".ndjson": "jsonl", ".json": "jsonl", ".tab": "tsv", ".pq": "parquet"}
_BY_SUFFIX |= {f".{kind}": kind for kind in ("jsonl", "csv", "tsv", "parquet")}
_BYTE_ORDER_MARK = "\ufeff"  # files that were joined end to end have one in front of each part
_parse_json = json.JSONDecoder().raw_decode  # a line's first value, and where it ends
_Row = tuple[str, tuple[Any, ...]]  # a text, and its kept values


def read_texts(path: str, field: str | None = None, **options: Any) -> Iterator[bytes]:
    return chain.from_iterable(batch.texts for batch in read_batches(path, field, **options))


def read_batches(
    path: str,
    field: str | None = None,
    *,
    keep: Sequence[str] = (),
    input_format: str | None = None,
    encoding: str | None = None,
    on_bytes: Callable[[int], object] | None = None,
) -> Iterator[Records]:
    """Each text as valid UTF-8. Blank lines and empty rows are not texts."""
    kind, columns = kind_by_name(path, input_format), Columns(field or "text", tuple(keep))

    def from_lines() -> Iterator[Records]:
        with open_lines(path, encoding, on_bytes) as lines:
            chosen = kind or _kind_of(lines, field, is_txt=_suffix(path) == ".txt")
            if chosen == "text" and keep:
                raise ValueError(f"{lines.name} is plain text, which has no columns for --keep.")
            if chosen in ("text", "jsonl"):
                yield from _line_batches(lines, columns if chosen == "jsonl" else None)
            else:
                yield from _batches(table_rows(lines, columns, chosen, bool(input_format)), lines)

    count = 0
    for batch in parquet_batches(path, columns, on_bytes) if kind == "parquet" else from_lines():
        if max(map(len, batch.texts), default=0) > MAX_TEXT_BYTES:
            number = count + 1 + [len(text) > MAX_TEXT_BYTES for text in batch.texts].index(True)
            raise ValueError(f"{path}: text {number} is over 32 MiB. Split it into several.")
        count += len(batch.texts)
        yield batch
    if not count and path != STANDARD_INPUT:
        warnings.warn(f"{path} has no texts.", stacklevel=2)


def _suffix(path: str) -> str:
    name = Path(path.lower().partition("?")[0] if path.startswith("http") else path.lower())
    return (name.with_suffix("") if name.suffix in (".gz", *DECOMPRESSORS) else name).suffix


def kind_by_name(path: str, input_format: str | None) -> str | None:
    return input_format or _BY_SUFFIX.get(_suffix(path))


def _kind_of(lines: Lines, field: str | None, *, is_txt: bool) -> str:
    """For a file whose name does not tell. Whatever is not plain text is said."""
    start = "\n".join(lines.head).lstrip()
    first, kind = start.partition("\n")[0], "text"
    key = re.escape(json.dumps(field or "text", ensure_ascii=False))
    if re.match(r'(\[\s*)?\{\s*"(?:[^"\\\n]|\\.)*"\s*:', start):
        has_field = first[0] == "{" and re.search(rf"{key}\s*:", first, re.IGNORECASE)
        ends_like_json = first.rstrip()[-1] in "{}[],"
        kind, seen = "jsonl" if has_field or (ends_like_json and not is_txt) else "text", "JSON"
    elif looks_like_table(lines.head, field, is_txt=is_txt):
        kind, seen = "csv", "a table"
    elif field and first and not is_txt:
        cause = f"nothing here names the field {field!r}. For plain text leave out --field"
        raise lines.error(f"{cause}; otherwise say what this is with --input-format.", 1)
    else:
        return kind
    warnings.warn(
        f"{lines.name} begins like {seen}, and is read as {kind}. Say what it is with "
        "--input-format.",
        stacklevel=2,
    )
    return kind


def _line_batches(lines: Lines, columns: Columns | None) -> Iterator[Records]:
    """A block at a time, since Python is slow to visit each line."""
    for first, block in lines.blocks():
        if columns is None:
            texts = (line.lstrip(_BYTE_ORDER_MARK).rstrip("\r") for line in block)
            yield Records([text.encode() for text in texts if text.strip()], [])
            continue
        try:  # the usual block: each line is one object, with these very keys
            records, ends = zip(*map(_parse_json, block), strict=True)
            kept = [tuple([r[key] for key in columns.keep]) for r in records if columns.keep]
            batch = Records([record[columns.field].encode() for record in records], kept)
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            ends = ()
        if ends and ends == tuple(map(len, block)):
            yield batch
        else:
            yield from _batches(_json_records(lines, first, block, columns), lines)


def _json_records(lines: Lines, first: int, block: list[str], columns: Columns) -> Iterator[_Row]:
    for lines.number, line in enumerate(block, first):
        if not (line := line.lstrip(_BYTE_ORDER_MARK).strip()):
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "too deeply nested or too long a number")
            raise lines.error(
                f"{line[:60]!r} is not valid JSON ({cause.removesuffix(' at')}). JSON Lines has "
                "one whole object on each line; is the file cut off or indented?"
            ) from None
        if isinstance(record, str):
            record = {columns.field: record}
        if not isinstance(record, dict):
            kind = type(record).__name__
            raise lines.error(f"this is a JSON {kind}, and JSON Lines has one object on each line.")
        key, *kept = columns.among(list(record), "this object has no key", lines.error)
        if not isinstance(text := record[key], str):
            raise lines.error(f"{key!r} is {json.dumps(text)[:60]}, and a text is a string.")
        yield text, tuple(record[name] for name in kept)


def _batches(rows: Iterable[_Row], lines: Lines) -> Iterator[Records]:
    def encoded(row: _Row) -> tuple[bytes, tuple[Any, ...]]:
        try:
            return row[0].encode(), row[1]
        except UnicodeEncodeError as error:
            raise lines.error(
                f"the text holds {error.object[error.start]!a}, half of a surrogate pair, which is "
                "not a character. Was it cut in the middle of an emoji?"
            ) from None

    for batch in batched(map(encoded, rows), lambda row: len(row[0]), 2**16):
        yield Records([text for text, _ in batch], [kept for _, kept in batch if kept])
