"""Reads the benchmarks' input: JSON Lines with the key `text`."""

import json

BATCH_SIZE = 256


def read_corpus(path):
    with open(path, encoding="utf-8-sig", newline="\n") as lines:
        return [json.loads(line)["text"] for line in lines if line.strip()]


def batches(texts, size=BATCH_SIZE):
    return [texts[start : start + size] for start in range(0, len(texts), size)]
