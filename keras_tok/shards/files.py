"""The kinds of shard file: their names, and what writes and reads each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tensorflow as tf

from keras_tok.shards import jsonl, npy, parquet, tfrecord
from keras_tok.shards.ids import MASK, IdBatch
from keras_tok.shards.manifest import Manifest
from keras_tok.storage.paths import AnyPath


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]  # of a shard's files, the main one last
    write: Callable[
        [Iterable[IdBatch], list[Path], Sequence[str]], None
    ]  # rows, files, kept columns
    # Each shard's files and a key, to ragged batches of int32.
    read: Callable[[list[list[AnyPath]], str], tf.data.Dataset]
    # For the shards that do not fit the others: by index, what writes each anew.
    misfits: Callable[[list[list[AnyPath]]], dict[int, Callable[[list[Path]], None]]] = lambda _: {}

    def paths(self, folder: AnyPath, index: int) -> list[AnyPath]:
        return [folder / f"shard-{index:05}{suffix}" for suffix in self.suffixes]


FORMATS = {
    "jsonl": Format((".jsonl",), jsonl.write, jsonl.read),
    "npy": Format((".row_splits", ".npy"), npy.write, npy.read),
    "parquet": Format((".parquet",), parquet.write, parquet.read, parquet.misfits),
    "tfrecord": Format((".tfrecord",), tfrecord.write, tfrecord.read),
}


def format_of(manifest: Manifest) -> Format:
    kind = FORMATS[manifest.format]
    if manifest.format == "npy" and manifest.rendered_at:
        return replace(kind, suffixes=(".row_splits", f".{MASK}", ".npy"))
    return kind
