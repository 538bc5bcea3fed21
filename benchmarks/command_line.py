"""Measures the command line: `encode`'s speed beside the layer's own, and memory as input grows.

    python -m benchmarks.command_line CORPUS.jsonl ... [--megabytes 200] [--memory-megabytes 1000]

The input is the corpora, repeated. The command's time leaves out its start, which is measured on
one line of input; the layer runs on batches of 256 through a parallel `tf.data` map.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FORMATS = ("npy", "tfrecord", "parquet", "jsonl")
MEMORY_CASES = [("encode", ".jsonl"), ("encode", ".parquet"), ("count", ".jsonl.zst")]


def write_corpus(path, texts, repeats):
    import pyarrow
    import pyarrow.parquet

    if path.suffix == ".parquet":
        table = pyarrow.table({"text": texts})
        with pyarrow.parquet.ParquetWriter(path, table.schema) as file:
            for _ in range(repeats):
                file.write_table(table)
        return path
    lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    with pyarrow.output_stream(path) as file:  # it compresses by the suffix
        for _ in range(repeats):
            file.write(lines.encode())
    return path


def run_command(verb, preset, source, kind="npy"):
    """Seconds, and the peak of resident memory in MB."""
    output = source.parent / "shards"
    command = [sys.executable, "-m", "keras_tok", verb, preset, "--input", source]
    command += ["--output", output, "--format", kind] if verb == "encode" else []
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("keras-tok failed.")
    shutil.rmtree(output, ignore_errors=True)
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def layer_seconds(preset, texts, repeats):
    import tensorflow as tf

    import keras_tok as kt

    tokenizer = kt.Tokenizer.from_preset(preset)
    batches = tf.data.Dataset.from_tensor_slices(texts).batch(256).cache()
    dataset = batches.repeat(repeats).map(tokenizer, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    rows = iter(dataset)
    next(rows)
    start = time.perf_counter()
    for _ in rows:
        pass
    return time.perf_counter() - start


def print_memory(preset, texts, megabytes, most, folder):
    repeats = [max(1, round(size / megabytes)) for size in (most / 10, most)]
    sizes = " | ".join(f"Peak MB on {count * megabytes:,.0f} MB" for count in repeats)
    print(f"| Command | Input | {sizes} |\n|---|---|--:|--:|")
    for verb, suffix in MEMORY_CASES:
        source = folder / f"input{suffix}"
        peaks = [run_command(verb, preset, write_corpus(source, texts, n))[1] for n in repeats]
        source.unlink()
        print(f"| `{verb}` | `{suffix}` | {peaks[0]:,.0f} | {peaks[1]:,.0f} |", flush=True)


def print_speed(presets, texts, megabytes, size, folder, formats):
    repeats = max(1, round(size / megabytes))
    source = write_corpus(folder / "input.jsonl", texts, repeats)
    one_line = write_corpus(folder / "line.jsonl", ["a"], 1)
    print("\n| Preset | Layer, MB/s | " + " | ".join(f"`{kind}`" for kind in formats) + " |")
    print("|---|--:|" + "--:|" * len(formats))
    for preset in presets:
        layer = repeats * megabytes / layer_seconds(preset, texts, repeats)
        start_up = min(run_command("encode", preset, one_line)[0] for _ in range(2))
        cells = []
        for kind in formats:
            seconds, _ = run_command("encode", preset, source, kind)
            speed = repeats * megabytes / (seconds - start_up)
            cells.append(f"{speed:.1f} ({speed / layer:.2f})")
        print(f"| `{preset}` | {layer:.1f} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--presets", nargs="+", default=["bert_base_en_uncased", "gpt2_base_en"])
    parser.add_argument("--formats", nargs="+", default=FORMATS)
    parser.add_argument("--megabytes", type=int, default=200, help="for speed; 0 skips it")
    parser.add_argument("--memory-megabytes", type=int, default=1000, help="0 skips it")
    given = parser.parse_args()
    lines = [line for path in given.corpora for line in path.read_bytes().splitlines()]
    texts = [json.loads(line)["text"] for line in lines]
    megabytes = len("".join(texts).encode()) / 1e6

    with tempfile.TemporaryDirectory() as name:
        # Memory comes first: a child's peak starts from the size of the process that started it.
        if given.memory_megabytes:
            print_memory(given.presets[0], texts, megabytes, given.memory_megabytes, Path(name))
        if given.megabytes:
            print_speed(given.presets, texts, megabytes, given.megabytes, Path(name), given.formats)


if __name__ == "__main__":
    main()
