"""Compares `train` with the libraries' own trainers: tokens on held-out text, and time.

    python -m benchmarks.training CORPUS.jsonl ... [--vocabulary-size 8000] [--runs 3]

Every tenth text is held out. Our time includes tracing the splitter and building the layer.
"""

import argparse
import json
import statistics
import time
from functools import partial
from pathlib import Path

import keras_tok as kt
from references.trainers import (
    their_byte_pairs,
    their_sentence_pieces,
    their_word_pieces,
    their_words,
)


def ours(cls, texts, size, **options):
    tokenizer = cls.train(texts, vocabulary_size=size, **options)
    return lambda held_out: len(tokenizer(held_out).values)


def measure(train, texts, held_out, size, runs):
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        count_tokens = train(texts, size)
        seconds.append(time.perf_counter() - start)
    return count_tokens(held_out), statistics.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--vocabulary-size", type=int, default=8000)
    parser.add_argument("--runs", type=int, default=3, help="the median time is shown")
    arguments = parser.parse_args()
    lines = (line for path in arguments.corpora for line in path.read_bytes().splitlines())
    everything = [json.loads(line)["text"] for line in lines]
    texts = [text for index, text in enumerate(everything) if index % 10]
    run = partial(
        measure,
        texts=texts,
        held_out=everything[::10],
        size=arguments.vocabulary_size,
        runs=arguments.runs,
    )

    pairs = {
        "Word": (partial(ours, kt.WordTokenizer), their_words),
        "WordPiece": (partial(ours, kt.WordPieceTokenizer), their_word_pieces),
        "Byte-level BPE": (partial(ours, kt.BytePairTokenizer), their_byte_pairs),
    }
    for kind in ("unigram", "bpe"):
        pairs[f"SentencePiece {kind}"] = (
            partial(ours, kt.SentencePieceTokenizer, model_type=kind),
            partial(their_sentence_pieces, model_type=kind),
        )
    print("| Kind | Held-out tokens | The library's | Ratio | Seconds | The library's | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, trainers_of_kind in pairs.items():
        (tokens, seconds), (their_tokens, their_seconds) = map(run, trainers_of_kind)
        print(
            f"| {name} | {tokens:,} | {their_tokens:,} | {tokens / their_tokens:.3f} "
            f"| {seconds:.1f} | {their_seconds:.1f} | {seconds / their_seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
