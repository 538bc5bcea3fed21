"""The kinds of shard file: their names, and what writes and reads each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from keras_tok.formats.files import Place
from keras_tok.shards import jsonl, npy, parquet, tfrecord
from keras_tok.shards.encoders import Rows


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]  # of a shard's files, the main one last
    write: Callable[[Iterable[Rows], list[Path], Sequence[str]], None]  # rows, files, kept columns
    read: Callable[[list[list[Place]]], tf.data.Dataset]  # each shard's files, to ragged batches
    # For the shards that do not fit the others: by index, what writes each anew.
    misfits: Callable[[list[list[Place]]], dict[int, Callable[[list[Path]], None]]] = lambda _: {}

    def paths(self, folder: Place, index: int) -> list[Place]:
        return [folder / f"shard-{index:05}{suffix}" for suffix in self.suffixes]


FORMATS = {
    "jsonl": Format((".jsonl",), jsonl.write, jsonl.read),
    "npy": Format((".row_splits", ".npy"), npy.write, npy.read),
    "parquet": Format((".parquet",), parquet.write, parquet.read, parquet.misfits),
    "tfrecord": Format((".tfrecord",), tfrecord.write, tfrecord.read),
}
