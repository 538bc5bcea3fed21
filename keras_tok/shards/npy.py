"""Shards as NumPy arrays: where each text begins, any mask, and all the ids end to end."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_tok.layers.core.tracing import unconverted
from keras_tok.shards.manifest import MASK, ROWS_AT_ONCE, IdBatch
from keras_tok.storage.paths import AnyPath

_HEADER_BYTES = 128  # NumPy pads a vector's header to this, whatever its length


def write(batches: Iterable[IdBatch], paths: list[Path], _: Sequence[str]) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context(open(path, "wb")) for path in paths]
        splits_file, *mask_files, ids_file = files

        def write_headers(tokens: int, texts: int) -> None:
            kinds = [("<i8", texts + 1), *[("|b1", tokens)] * len(mask_files), ("<i4", tokens)]
            for file, (dtype, length) in zip(files, kinds, strict=True):
                file.seek(0)
                header = {"descr": dtype, "fortran_order": False, "shape": (length,)}
                np.lib.format.write_array_header_1_0(file, header)

        write_headers(tokens := 0, texts := 0)
        splits_file.write(bytes(8))
        for rows in batches:
            ids_file.write(rows.ids.astype("<i4").tobytes())
            splits_file.write((rows.splits[1:] + tokens).astype("<i8").tobytes())
            if rows.mask is not None:
                mask_files[0].write(rows.mask.tobytes())
            tokens, texts = tokens + len(rows.ids), texts + len(rows.splits) - 1
        write_headers(tokens, texts)


def read(shards: list[list[AnyPath]], key: str) -> tf.data.Dataset:
    file, dtype = (1, tf.uint8) if key == MASK else (-1, tf.int32)

    def batches(paths: tf.Tensor) -> tf.data.Dataset:
        splits = tf.io.decode_raw(tf.io.read_file(paths[0]), tf.int64)[_HEADER_BYTES // 8 :]
        ids = tf.io.decode_raw(tf.io.read_file(paths[file]), dtype)
        ids = tf.cast(ids[_HEADER_BYTES // dtype.size :], tf.int32)

        def batch(first: tf.Tensor) -> tf.RaggedTensor:
            edges = splits[first : first + ROWS_AT_ONCE + 1]
            values = ids[edges[0] : edges[-1]]
            return tf.RaggedTensor.from_row_splits(values, edges - edges[0], validate=False)

        firsts = tf.data.Dataset.range(0, tf.size(splits, tf.int64) - 1, ROWS_AT_ONCE)
        return firsts.map(unconverted(batch))

    names = [list(map(str, paths)) for paths in shards]
    return tf.data.Dataset.from_tensor_slices(names).flat_map(unconverted(batches))
