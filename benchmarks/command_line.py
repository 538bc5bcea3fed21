"""Measures the command line's peak of memory as its input grows.

    python -m benchmarks.command_line CORPUS.jsonl ... [--megabytes 1000]

The input is the corpora, repeated. `benchmarks.whole_job` measures speed.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.whole_job import process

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


def peak_megabytes(verb, preset, source):
    output = source.parent / "shards"
    command = [sys.executable, "-m", "keras_tok", verb, preset, "--input", source]
    command += ["--output", output, "--format", "npy"] if verb == "encode" else []
    _, peak, *_ = process(*command)
    shutil.rmtree(output, ignore_errors=True)
    return peak


def print_memory(preset, texts, megabytes, most, folder):
    repeats = [max(1, round(size / megabytes)) for size in (most / 10, most)]
    sizes = " | ".join(f"Peak MB on {count * megabytes:,.0f} MB" for count in repeats)
    print(f"| Command | Input | {sizes} |\n|---|---|--:|--:|")
    for verb, suffix in MEMORY_CASES:
        source = folder / f"input{suffix}"
        peaks = [peak_megabytes(verb, preset, write_corpus(source, texts, n)) for n in repeats]
        source.unlink()
        print(f"| `{verb}` | `{suffix}` | {peaks[0]:,.0f} | {peaks[1]:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--preset", default="bert_base_en_uncased")
    parser.add_argument("--megabytes", type=int, default=1000)
    given = parser.parse_args()
    lines = [line for path in given.corpora for line in path.read_bytes().splitlines()]
    texts = [json.loads(line)["text"] for line in lines]
    megabytes = len("".join(texts).encode()) / 1e6

    with tempfile.TemporaryDirectory() as name:
        print_memory(given.preset, texts, megabytes, given.megabytes, Path(name))


if __name__ == "__main__":
    main()
