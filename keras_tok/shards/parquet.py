"""Shards as Parquet: `token_ids`, a list of int32, any `assistant_mask`, and the kept columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok.corpus.parquet import Cell, import_pyarrow
from keras_tok.layers.core.tracing import unconverted
from keras_tok.shards.manifest import MASK, ROWS_AT_ONCE, IdBatch
from keras_tok.storage.paths import AnyPath


def write(batches: Iterable[IdBatch], paths: list[Path], columns: Sequence[str]) -> None:
    """A shard is held whole, since a column's type can show late: null, then 1, then 1.5."""
    arrow = import_pyarrow("Parquet")
    ids, masks = [], []
    kept: list[tuple[Any, ...]] = []
    for rows in batches:
        ids.append(arrow.ListArray.from_arrays(rows.splits.astype(np.int32), rows.ids))
        if rows.mask is not None:
            masks.append(arrow.ListArray.from_arrays(rows.splits.astype(np.int32), rows.mask))
        kept += rows.kept
    table = {"token_ids": arrow.chunked_array(ids)}
    table |= {MASK: arrow.chunked_array(masks)} if masks else {}
    for index, name in enumerate(columns):
        with _of_one_type(name):
            table[name] = _column(arrow, [values[index] for values in kept])
    with open(paths[0], "wb") as file, _of_one_type(", ".join(columns)):
        arrow.parquet.write_table(arrow.table(table), file, use_dictionary=list(columns))


def _column(arrow: Any, values: list[Any]) -> Any:
    """Each run of cells from one array is a slice of it. Other values are Python's own."""
    parts = []
    for is_cells, group in groupby(
        values, lambda value: isinstance(value, Cell) and id(value.array)
    ):
        first, *_ = run = list(group)
        if {bool, float} <= set(map(type, run)):  # pyarrow would turn true into 1.0
            raise arrow.ArrowTypeError("numbers beside true or false")
        parts.append(first.array.slice(first.row, len(run)) if is_cells else arrow.array(run))
    tables = [arrow.table([part], ["values"]) for part in parts]
    return arrow.concat_tables(tables, promote_options="permissive")["values"]


@contextmanager
def _of_one_type(name: str) -> Iterator[None]:
    try:
        yield
    except (import_pyarrow("Parquet").ArrowException, OverflowError, UnicodeError) as error:
        raise ValueError(
            f"The values of {name} do not fit one Parquet type ({str(error)[:200]}). Pass "
            "`--format jsonl`, or leave that column out of --keep."
        ) from None


def misfits(shards: list[list[AnyPath]]) -> dict[int, Callable[[list[Path]], None]]:
    """Readers take a folder's types from its first file, where a column may be null throughout."""
    arrow = import_pyarrow("Parquet")

    def schema_of(path: AnyPath) -> Any:
        with path.open("rb") as file:
            return arrow.parquet.read_schema(file)

    def rewrite(source: AnyPath, paths: list[Path]) -> None:
        with source.open("rb") as file, open(paths[0], "wb") as target:
            with _of_one_type(", ".join(common.names[1:])):
                table = arrow.parquet.ParquetFile(file).read().cast(common)
            arrow.parquet.write_table(table, target, use_dictionary=common.names[1:])

    schemas = [schema_of(path) for (path,) in shards]
    with _of_one_type("a kept column"):
        common = arrow.unify_schemas(schemas or [arrow.schema([])], promote_options="permissive")
    return {n: partial(rewrite, shards[n][0]) for n, own in enumerate(schemas) if own != common}


def read(shards: list[list[AnyPath]], key: str) -> tf.data.Dataset:
    """TensorFlow has no op for Parquet, so this one is read in Python."""
    arrow = import_pyarrow("Parquet")

    def batches() -> Iterator[tuple[Any, Any]]:
        for (path,) in shards:
            with path.open("rb") as file:
                parquet = arrow.parquet.ParquetFile(file)
                for batch in parquet.iter_batches(ROWS_AT_ONCE, columns=[key]):
                    values = batch[0].flatten().cast(arrow.int32())
                    yield values.to_numpy(), batch[0].value_lengths().to_numpy()

    def ragged(ids: tf.Tensor, lengths: tf.Tensor) -> tf.RaggedTensor:
        return tf.RaggedTensor.from_row_lengths(ids, tf.cast(lengths, tf.int64), validate=False)

    signature = (tf.TensorSpec([None], tf.int32),) * 2
    return tf.data.Dataset.from_generator(batches, output_signature=signature).map(
        unconverted(ragged)
    )
