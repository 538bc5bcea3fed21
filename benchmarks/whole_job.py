"""Times JSON Lines to `npy` shards as a whole process, beside `datasets.map` and gigatoken.

    python -m benchmarks.whole_job CORPUS.jsonl ... [--megabytes 500] [--batch-sizes]

Each document is made of random slices of one corpus, so no text repeats and every seam is a new
word. "The graph" is the tokenizer in a parallel `tf.data` map, on such text that is in memory.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.workers import ROOT, python_for
from references.corpora import read_corpus

MODELS = {
    "bert_base_en_uncased": "google-bert/bert-base-uncased",
    "gpt2_base_en": "openai-community/gpt2",
}
SLICE, IN_MEMORY_BYTES = 200, 50 * 10**6


def documents(corpora):
    pick, wholes = random.Random(0), ["\n".join(read_corpus(path)) for path in corpora]
    while True:
        whole = pick.choice(wholes)
        starts = (pick.randrange(len(whole)) for _ in range(pick.randint(1, 20)))
        yield "".join(whole[start : start + SLICE] for start in starts)


def write_input(path, corpora, size):
    with open(path, "wb") as file:
        for text in documents(corpora):
            file.write(json.dumps({"text": text}, ensure_ascii=False).encode() + b"\n")
            if file.tell() >= size:
                return path


def by_datasets(file, source, output):
    import datasets
    import tokenizers

    datasets.disable_progress_bars()
    tokenizer = tokenizers.Tokenizer.from_file(file)

    def encode(batch):
        rows = tokenizer.encode_batch_fast(batch["text"], add_special_tokens=False)
        return {"token_ids": [row.ids for row in rows]}

    dataset = datasets.Dataset.from_json(source, cache_dir=output)
    dataset.map(encode, batched=True, remove_columns="text")  # which writes Arrow files


def by_gigatoken(file, source, output):
    import awkward
    import gigatoken
    import numpy as np

    tokenizer = gigatoken.Tokenizer(file)
    os.mkdir(output)
    with open(source, "rb") as lines:
        for number, block in enumerate(iter(lambda: lines.readlines(32 * 10**6), [])):
            rows = tokenizer.encode_batch([json.loads(line)["text"] for line in block])
            np.save(f"{output}/{number}.npy", np.asarray(awkward.flatten(rows)))
            np.save(f"{output}/{number}.lengths.npy", np.asarray(awkward.num(rows)))


def by_the_graph(preset, source, sizes):
    """Prints megabytes of the file a second, for each size of batch."""
    import tensorflow as tf

    import keras_tok as kt
    from benchmarks.timing import seconds
    from keras_tok.corpus.batches import BATCH_BYTES

    with open(source, "rb") as file:
        lines = file.readlines(IN_MEMORY_BYTES)
    size, tokenizer = sum(map(len, lines)), kt.Tokenizer.from_preset(preset)
    texts = tf.data.Dataset.from_tensor_slices([json.loads(line)["text"] for line in lines])

    def one_pass(batch_bytes):
        batches = texts.batch(batch_bytes * len(lines) // size, drop_remainder=False).cache()
        count = len(batches)
        rows = iter(batches.repeat().map(tokenizer, tf.data.AUTOTUNE))
        return lambda: sum(1 for _ in islice(rows, count))

    sizes = [2**power for power in range(17, 23)] if sizes == "all" else [BATCH_BYTES]
    times = seconds(list(map(one_pass, sizes)), 2)
    print(
        json.dumps(
            {batch: round(size / 1e6 / each, 1) for batch, each in zip(sizes, times, strict=True)}
        )
    )


def process(*command):
    """Its seconds, its peak of memory in MB, the cores that it kept busy, and its output."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), cwd=ROOT, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    seconds = time.perf_counter() - start
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return seconds, peak, (usage.ru_utime + usage.ru_stime) / seconds, output


def in_process(function, *arguments, python=sys.executable):
    code = f"import sys, benchmarks.whole_job as job; job.{function.__name__}(*sys.argv[1:])"
    return process(python, "-c", code, *arguments)


def compare(preset, source, tenth, given):
    from references.pins import pinned_file

    output, file = source.parent / "shards", pinned_file(MODELS[preset], "tokenizer.json")
    encode = (
        sys.executable,
        "-m",
        "keras_tok",
        "encode",
        preset,
        "--format",
        "npy",
        "--output",
        output,
    )
    ways = {
        "keras-tok encode": lambda: process(*encode, "--input", source),
        "keras-tok encode, on a tenth": lambda: process(*encode, "--input", tenth),
        "datasets.map": lambda: in_process(by_datasets, file, source, output),
        "gigatoken": lambda: in_process(
            by_gigatoken, file, source, output, python=python_for("gigatoken")
        ),
    }
    if "bert" in preset:
        del ways["gigatoken"]  # which has only BPE
    speeds = in_process(by_the_graph, preset, source, "all" if given.batch_sizes else "one")[-1]
    print(f"{preset}: the graph, MB/s by the bytes of a batch: {speeds.decode()}", end="")
    for name, way in islice(ways.items(), 2 if given.alone else None):
        seconds, peak, cores, _ = way()
        speed = (tenth if "tenth" in name else source).stat().st_size / 1e6 / seconds
        print(f"{preset}: {name}: {speed:.1f} MB/s, {cores:.1f} cores, {peak:,.0f} MB", flush=True)
        shutil.rmtree(output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--presets", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--batch-sizes", action="store_true", help="time the graph at six sizes")
    parser.add_argument("--alone", action="store_true", help="leave the other libraries out")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        inputs = [
            write_input(Path(name, f"{size}.jsonl"), given.corpora, size)
            for size in (given.megabytes * 10**6, given.megabytes * 10**5)
        ]
        for preset in given.presets:
            compare(preset, *inputs, given)
