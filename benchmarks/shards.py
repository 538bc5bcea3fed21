"""Measures `pack_documents` on `read_shards` beside `pack_documents` on the texts themselves.

    python -m benchmarks.shards CORPUS.jsonl ... [--megabytes 50]

Each side makes its dataset and is read to its end in batches of 32 rows of 1,024 ids. The texts are
in memory already; the shards' side includes the check of their hashes. The best of three counts.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import tensorflow as tf

import keras_tok as kt

FORMATS = ("npy", "tfrecord", "parquet", "jsonl")


def packing_seconds(make_documents, tokenizer):
    def once():
        start = time.perf_counter()
        for _ in kt.pack_documents(make_documents(), tokenizer, 1024).batch(32).prefetch(2):
            pass
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--preset", default="gpt2_base_en")
    parser.add_argument("--megabytes", type=int, default=50)
    arguments = parser.parse_args()
    lines = [line for path in arguments.corpora for line in path.read_bytes().splitlines()]
    texts = [json.loads(line)["text"].encode() for line in lines]
    repeats = max(1, round(arguments.megabytes * 1e6 / sum(map(len, texts))))
    megabytes = repeats * sum(map(len, texts)) / 1e6

    tokenizer = kt.Tokenizer.from_preset(arguments.preset)
    in_memory = tf.data.Dataset.from_tensor_slices(texts).repeat(repeats)
    again = packing_seconds(lambda: in_memory, tokenizer)
    print("| From | MB of text a second | Over tokenizing again |\n|---|--:|--:|")
    print(f"| The texts | {megabytes / again:.0f} | |", flush=True)
    for kind in FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "keras_tok", "encode", arguments.preset]
            command += ["--input", *arguments.corpora * repeats, "--output", folder]
            subprocess.run([*command, "--format", kind], check=True, capture_output=True)
            seconds = packing_seconds(partial(kt.read_shards, folder), tokenizer)
        print(f"| `{kind}` | {megabytes / seconds:.0f} | {again / seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
