"""Shards as NumPy arrays: where each text begins, any mask, and all the ids end to end."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tensorflow as tf

from keras_tok.layers.core.tracing import unconverted
from keras_tok.shards.manifest import MASK, ROWS_AT_ONCE, IdBatch
from keras_tok.storage.paths import AnyPath


def write(batches: Iterable[IdBatch], paths: list[Path], _: Sequence[str]) -> None:
    with ExitStack() as stack:
        splits_file, *mask_files, ids_file = (stack.enter_context(open(p, "wb")) for p in paths)

        def write_headers(tokens: int, texts: int) -> None:
            _write_header(ids_file, "<i4", tokens)
            _write_header(splits_file, "<i8", texts + 1)
            for file in mask_files:
                _write_header(file, "|b1", tokens)

        write_headers(tokens := 0, texts := 0)
        splits_file.write(bytes(8))
        for rows in batches:
            ids_file.write(rows.ids.astype("<i4").tobytes())
            splits_file.write((rows.splits[1:] + tokens).astype("<i8").tobytes())
            if rows.mask is not None:
                mask_files[0].write(rows.mask.tobytes())
            tokens, texts = tokens + len(rows.ids), texts + len(rows.splits) - 1
        write_headers(tokens, texts)


def _write_header(file: BinaryIO, dtype: str, length: int) -> None:
    """NumPy pads a header so that it keeps its size as the length grows."""
    file.seek(0)
    header = {"descr": dtype, "fortran_order": False, "shape": (length,)}
    np.lib.format.write_array_header_1_0(file, header)


def read(shards: list[list[AnyPath]], key: str) -> tf.data.Dataset:
    file, dtype = (1, tf.uint8) if key == MASK else (-1, tf.int32)

    def batches(paths: tf.Tensor, header_sizes: tf.Tensor) -> tf.data.Dataset:
        splits = tf.io.decode_raw(tf.io.read_file(paths[0]), tf.int64)[header_sizes[0] // 8 :]
        ids = tf.io.decode_raw(tf.io.read_file(paths[file]), dtype)
        ids = tf.cast(ids[header_sizes[file] // dtype.size :], tf.int32)

        def batch(first: tf.Tensor) -> tf.RaggedTensor:
            edges = splits[first : first + ROWS_AT_ONCE + 1]
            values = ids[edges[0] : edges[-1]]
            return tf.RaggedTensor.from_row_splits(values, edges - edges[0], validate=False)

        firsts = tf.data.Dataset.range(0, tf.size(splits, tf.int64) - 1, ROWS_AT_ONCE)
        return firsts.map(unconverted(batch))

    names = [list(map(str, paths)) for paths in shards]
    header_sizes = [list(map(_header_size, paths)) for paths in shards]
    return tf.data.Dataset.from_tensor_slices((names, header_sizes)).flat_map(unconverted(batches))


def _header_size(path: AnyPath) -> int:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        return file.tell()
