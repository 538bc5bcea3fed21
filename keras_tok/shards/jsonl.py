"""Shards as JSON Lines: `{"token_ids": [...]}`, any `assistant_mask`, and the kept columns."""

import json
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_tok.corpus.parquet import Cell
from keras_tok.layers.core.tracing import unconverted
from keras_tok.shards.manifest import MASK, ROWS_AT_ONCE, IdBatch
from keras_tok.storage.paths import AnyPath
from keras_tok.views import json_line


def json_lines(rows: IdBatch, columns: Sequence[str] = ()) -> bytes:
    ids, spans = rows.ids.tolist(), pairwise(rows.splits.tolist())
    if not columns and rows.mask is None:
        return "".join([f'{{"token_ids": {ids[start:end]}}}\n' for start, end in spans]).encode()
    flags, lines = None if rows.mask is None else rows.mask.view("uint8").tolist(), []
    for row, (start, end) in enumerate(spans):
        mask = "" if flags is None else f', "{MASK}": {flags[start:end]}'
        rest = f", {kept_line(columns, rows.kept[row])[1:]}" if columns else "}"
        lines.append(f'{{"token_ids": {ids[start:end]}{mask}{rest}\n')
    return "".join(lines).encode(errors="backslashreplace")  # a lone surrogate as JSON has it


def kept_line(
    columns: Sequence[str], values: Sequence[Any], advice: str = "Pass `--format parquet`, or leave"
) -> str:

    def default(value: Any) -> Any:
        if isinstance(value, bytes):
            raise TypeError("bytes")
        return value.as_python() if isinstance(value, Cell) else str(value)

    try:
        return json_line(dict(zip(columns, values, strict=True)), default)
    except TypeError as error:
        raise ValueError(
            f"One of {', '.join(columns)} holds {error}, which JSON cannot. {advice} that column "
            "out of --keep."
        ) from None


def kept_bytes(kept: list[tuple[Any, ...]]) -> bytes:
    """For a hash: equal values give equal bytes, however they are cut into batches."""

    def default(value: Any) -> Any:
        return value.for_hash() if isinstance(value, Cell) else repr(value)

    return "".join([json.dumps(values, default=default) for values in kept]).encode()


def write(batches: Iterable[IdBatch], paths: list[Path], columns: Sequence[str]) -> None:
    with open(paths[0], "wb") as file:
        file.writelines(json_lines(rows, columns) for rows in batches)


def read(shards: list[list[AnyPath]], key: str) -> tf.data.Dataset:
    before = r'"token_ids": \[[^]]*\], ' * (key == MASK)

    def parsed(lines: tf.Tensor) -> tf.RaggedTensor:
        lists = tf.strings.regex_replace(lines, rf'^\{{{before}"{key}": \[|\]\C*', "")
        parts = tf.raw_ops.StringSplit(input=lists, delimiter=", ", skip_empty=True)
        ids = tf.strings.to_number(parts.values, tf.int32)
        rows = parts.indices[:, 0]
        return tf.RaggedTensor.from_value_rowids(ids, rows, parts.shape[0], validate=False)

    lines = tf.data.TextLineDataset([str(path) for (path,) in shards])
    return lines.batch(ROWS_AT_ONCE).map(unconverted(parsed), tf.data.AUTOTUNE)
