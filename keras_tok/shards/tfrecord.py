"""Shards as TFRecords: a `tf.train.Example` for each text, with `token_ids` and any mask."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_tok.layers.core.tracing import unconverted
from keras_tok.shards.manifest import MASK, ROWS_AT_ONCE, IdBatch
from keras_tok.storage.paths import AnyPath, as_os_error


def read(shards: list[list[AnyPath]], key: str) -> tf.data.Dataset:
    def parsed(records: tf.Tensor) -> tf.RaggedTensor:
        feature = {key: tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64)}
        return tf.cast(tf.io.parse_example(records, feature)[key], tf.int32)

    records = tf.data.TFRecordDataset([str(path) for (path,) in shards])
    return records.batch(ROWS_AT_ONCE).map(unconverted(parsed), tf.data.AUTOTUNE)


def write(batches: Iterable[IdBatch], paths: list[Path], _: Sequence[str]) -> None:
    on_disk = partial(as_os_error, paths[0].name, tf.errors.OpError)
    with on_disk():
        writer = tf.io.TFRecordWriter(str(paths[0].resolve()))
    for rows in batches:
        examples = _examples(rows, "token_ids")
        if rows.mask is not None:  # two messages end to end are one, with the features of both
            masks = _examples(rows._replace(ids=rows.mask.astype(np.int32)), MASK)
            examples = map(bytes.__add__, examples, masks)
        with on_disk():
            for example in examples:
                writer.write(example)
    with on_disk():
        writer.close()


def _examples(rows: IdBatch, key: str) -> Iterator[bytes]:
    """A serialised `tf.train.Example` for each text. Building them as messages is the slow way."""
    # Each id is a varint: 7 bits to a byte, low bits first, the top bit set on all but the last.
    count = max(1, -(-int(rows.ids.max(initial=0)).bit_length() // 7))
    digits = np.empty((len(rows.ids), count), np.uint8)
    used = np.ones((len(rows.ids), count), bool)
    sizes = np.ones(len(rows.ids), np.int64)
    for digit in range(count):
        rest = rows.ids >> 7 * digit
        more = rest > 127
        digits[:, digit] = rest.astype(np.uint8) | (more.view(np.uint8) << 7)
        if digit + 1 < count:
            used[:, digit + 1] = more
            sizes += more
    packed = digits[used].tobytes()
    edges = np.concatenate([[0], np.cumsum(sizes)])[rows.splits].tolist()
    return (_example_start(key, end - start) + packed[start:end] for start, end in pairwise(edges))


@lru_cache(maxsize=2**14)
def _example_start(key: str, size: int) -> bytes:
    """What comes before `size` bytes of ids. It depends on nothing else, as they come last."""
    values = tf.train.Feature(int64_list=tf.train.Int64List(value=[0] * size))
    example = tf.train.Example(features=tf.train.Features(feature={key: values}))
    serialised = example.SerializeToString()
    return bytes(serialised[: len(serialised) - size])
