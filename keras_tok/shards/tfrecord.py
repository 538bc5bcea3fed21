"""Shards as TFRecords: a `tf.train.Example` for each text, with `token_ids` and any mask."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_tok.layers.core.tracing import unconverted
from keras_tok.shards.encoders import MASK, ROWS_AT_ONCE, Rows
from keras_tok.storage.files import Place


def read(shards: list[list[Place]], key: str) -> tf.data.Dataset:
    def parsed(records: tf.Tensor) -> tf.RaggedTensor:
        feature = {key: tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64)}
        return tf.cast(tf.io.parse_example(records, feature)[key], tf.int32)

    records = tf.data.TFRecordDataset([str(path) for (path,) in shards])
    return records.batch(ROWS_AT_ONCE).map(unconverted(parsed), tf.data.AUTOTUNE)


def write(batches: Iterable[Rows], paths: list[Path], _: Sequence[str]) -> None:
    with _as_os_error():
        writer = tf.io.TFRecordWriter(str(paths[0].resolve()))
    for rows in batches:
        with _as_os_error():
            for example in _whole_examples(rows):
                writer.write(example)
    with _as_os_error():
        writer.close()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        cause = error.message.rpartition("; ")[2]
        raise OSError(errno.ENOSPC if "space" in cause else errno.EIO, cause) from None


def _whole_examples(rows: Rows) -> Iterator[bytes]:
    """Two messages end to end are one message with the features of both."""
    examples = _examples(rows, "token_ids")
    if rows.mask is None:
        return examples
    masks = _examples(rows._replace(ids=rows.mask.astype(np.int32)), MASK)
    return map(bytes.__add__, examples, masks)


def _examples(rows: Rows, key: str) -> Iterator[bytes]:
    """A serialised `tf.train.Example` for each text. Building them as messages is the slow way."""
    # Each id is a varint: 7 bits to a byte, low bits first, the top bit set on all but the last.
    count = max(1, -(-int(rows.ids.max(initial=0)).bit_length() // 7))
    digits = np.empty((len(rows.ids), count), np.uint8)
    used = np.ones((len(rows.ids), count), bool)
    sizes = np.ones(len(rows.ids), np.int64)
    for place in range(count):
        rest = rows.ids >> 7 * place
        more = rest > 127
        digits[:, place] = rest.astype(np.uint8) | (more.view(np.uint8) << 7)
        if place + 1 < count:
            used[:, place + 1] = more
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
