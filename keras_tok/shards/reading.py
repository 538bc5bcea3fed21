"""A folder of shards as a dataset."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_tok.layers.core.tracing import unconverted
from keras_tok.options import switch
from keras_tok.shards import jsonl, npy, parquet, tfrecord
from keras_tok.shards.manifest import MANIFEST, MASK, read_manifest
from keras_tok.storage.paths import AnyPath, PathLike, as_path

# Each has `write(batches, paths, kept columns)`, and `read(each shard's paths, key)`, which gives
# ragged batches of int32.
FORMATS = {"jsonl": jsonl, "npy": npy, "parquet": parquet, "tfrecord": tfrecord}


def read_shards(folder: PathLike, *, allow_unfinished: bool = False) -> tf.data.Dataset:
    """Each text's ids as an int32 vector, in order, from a folder that `keras-tok encode` wrote.

    From `encode --chat`, each is a dict of that, `token_ids`, and the booleans `assistant_mask`.

    It checks every shard against the manifest first, which reads the folder once, and names one
    that is missing or has changed.

    Args:
        folder: The shards, in any format, and their `manifest.json`.
        allow_unfinished: Read the shards that are there, though their run did not reach its end.
    """
    folder = as_path(folder).absolute()
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(
            f"{folder} has no {MANIFEST}. Pass the --output folder of `keras-tok encode`."
        )
    manifest = read_manifest(folder)
    if not switch("allow_unfinished", allow_unfinished) and not manifest.complete:
        raise ValueError(
            f"{folder} is unfinished: it has {manifest.texts:,} texts so far. Run the same "
            "`keras-tok encode` again to finish it, or pass `allow_unfinished=True`."
        )
    kind = FORMATS[manifest.format]
    shards = [manifest.paths(folder, index) for index in range(len(manifest.shards))]
    for shard, paths in zip(manifest.shards, shards, strict=True):
        if fault := shard.fault(paths):
            raise fault
    scheme = str(folder).partition("://")[0]
    is_readable = isinstance(folder, Path) or scheme in tf.io.gfile.get_registered_schemes()

    def column(key: str, dtype: tf.DType) -> tf.data.Dataset:
        if not shards:
            return tf.data.Dataset.range(0).map(lambda size: tf.zeros([size], dtype))
        batches = kind.read(shards, key) if is_readable else _downloaded(kind, shards, key)
        return batches.flat_map(unconverted(lambda batch: _rows(tf.cast(batch, dtype))))

    rows = column("token_ids", tf.int32)
    if manifest.rendered_at:
        rows = tf.data.Dataset.zip({"token_ids": rows, MASK: column(MASK, tf.bool)})
    return rows.apply(tf.data.experimental.assert_cardinality(manifest.texts))


def _downloaded(kind: Any, shards: list[list[AnyPath]], key: str) -> tf.data.Dataset:
    """For a store that TensorFlow's readers do not reach: one shard at a time, in Python."""

    def batches() -> Iterator[tf.RaggedTensor]:
        for urls in shards:
            with tempfile.TemporaryDirectory(prefix="keras-tok-") as stage:
                for url in urls:
                    Path(stage, url.name).write_bytes(url.read_bytes())
                yield from kind.read([[Path(stage, url.name) for url in urls]], key)

    signature = tf.RaggedTensorSpec([None, None], tf.int32)
    return tf.data.Dataset.from_generator(batches, output_signature=signature)


def _rows(batch: tf.RaggedTensor) -> tf.data.Dataset:
    """`unbatch` would give ragged rows, and a function to make each a vector is ten times as slow.

    This op gives vectors, and `tf.data` does not call a function that only picks an argument.
    """
    sparse = batch.to_sparse()
    slices = tf.raw_ops.SparseTensorSliceDataset(
        indices=sparse.indices, values=sparse.values, dense_shape=sparse.dense_shape
    )
    parts = ([None, 1], tf.int64), ([None], batch.dtype), ([1], tf.int64)
    rows = tf.data.experimental.from_variant(slices, tuple(tf.TensorSpec(*part) for part in parts))
    return rows.map(unconverted(lambda indices, ids, length: ids))
