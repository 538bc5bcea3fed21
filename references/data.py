"""The texts that tests and benchmarks share, and the way to the data outside the project."""

import json
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
CORPORA = ("english", "multilingual", "code")


def shared_path(name):
    """A file or folder in `../shared`. Skips the test where it is absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(
            f"needs ../shared/{name}, which is other people's data and is not in the project"
        )
    return path


def read_json_lines(path):
    with open(path, encoding="utf-8", newline="\n") as lines:
        return [json.loads(line) for line in lines]


@cache
def corpus(name):
    return [row["text"] for row in read_json_lines(shared_path(f"corpus/{name}.jsonl"))]


def llama_cpp_cases(name):
    """llama.cpp's 46 texts for a vocabulary, and the ids of each."""
    stem = f"public/expected/ggml-vocab-{name}.gguf"
    texts = shared_path(f"{stem}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = shared_path(f"{stem}.out").read_text().split("\n")[: len(texts)]
    return texts, [[int(number) for number in line.split()] for line in lines]


HARD_CASES = read_json_lines(ROOT / "references" / "hard_cases.jsonl")
HARD_TEXTS = [case["text"] for case in HARD_CASES]
