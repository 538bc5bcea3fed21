"""Runs `keras-tok` in this process, and reads what it wrote."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyarrow.parquet
import tensorflow as tf

from keras_tok.cli.main import run
from tests.formats import samples

COMMAND = [sys.executable, "-m", "keras_tok"]


def keras_tok(*arguments, stdin=b""):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    piped = io.TextIOWrapper(io.BytesIO(stdin))
    with mock.patch("sys.stdin", piped), redirect_stdout(out), redirect_stderr(err):
        status = run(list(map(str, arguments)))
    return SimpleNamespace(status=status, out=out.buffer.getvalue().decode(), err=err.getvalue())


def numbers_tokenizer(folder, size=20_000):
    """A tokenizer.json in which the word "7" has the id 7, so ids show order, loss and repeats."""
    model = {"type": "WordLevel", "unk_token": "0", "vocab": {str(n): n for n in range(size)}}
    document = {"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}
    return samples.file_with(folder, "tokenizer.json", document)


def numbered_rows(count):
    return [[number % 20_000, *range(120, 120 + number % 11)] for number in range(count)]


def as_lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_bytes())


def rows_in(folder):
    rows = []
    for path in (folder / shard["file"] for shard in manifest_of(folder)["shards"]):
        if path.suffix == ".jsonl":
            rows += [json.loads(line)["token_ids"] for line in path.read_bytes().splitlines()]
        elif path.suffix == ".parquet":
            rows += pyarrow.parquet.read_table(path)["token_ids"].to_pylist()
        elif path.suffix == ".npy":
            splits = np.load(path.with_suffix(".row_splits"))
            rows += tf.RaggedTensor.from_row_splits(np.load(path), splits).to_list()
        else:
            records = tf.data.TFRecordDataset(str(path)).batch(10**6).get_single_element()
            feature = {"token_ids": tf.io.RaggedFeature(tf.int64)}
            rows += tf.io.parse_example(records, feature)["token_ids"].to_list()
    return rows
