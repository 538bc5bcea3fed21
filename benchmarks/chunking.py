"""Times `Chunker` on long documents, beside semantic-text-splitter and semchunk.

python -m benchmarks.chunking CORPUS.jsonl ...
"""

import argparse
from pathlib import Path

import semchunk
import tensorflow as tf
import tokenizers
from semantic_text_splitter import TextSplitter

import keras_tok as kt
from benchmarks.timing import seconds
from references.corpora import batches, read_corpus
from references.pins import pinned_address, pinned_file

MODELS = {"BERT": "google-bert/bert-base-uncased", "GPT-2": "openai-community/gpt2"}
MAX_TOKENS, TEXTS_IN_DOCUMENT = 256, 200


def compare(chunker, theirs, documents, rounds):
    splitter, counts = TextSplitter.from_huggingface_tokenizer(theirs, MAX_TOKENS), {}

    def by_semchunk():  # a new one each time, since it remembers what it has counted
        count = lambda text: len(theirs.encode(text, add_special_tokens=False))  # noqa: E731
        return semchunk.chunkerify(count, MAX_TOKENS)(documents)

    ways = [
        lambda: [chunker(documents)["text"]],
        lambda: splitter.chunk_all(documents),
        by_semchunk,
    ]
    times = seconds(
        [lambda way=way: counts.update({way: sum(map(len, way()))}) for way in ways], rounds
    )
    size = sum(len(document.encode()) for document in documents) / 1e6
    ours, *others = (counts[way] for way in ways)
    speeds = " | ".join(f"{size / each:.2f}" for each in times)
    return f"{speeds} | {min(times[1:]) / times[0]:.1f} | {ours / min(others):.2f}"


def growth(chunker, texts, rounds):
    whole = "\n\n".join(texts).encode()
    sizes = [
        tf.constant([(whole * (1 + 10**7 // len(whole)))[:size].decode(errors="ignore")])
        for size in (10**6, 10**7)
    ]
    small, large = seconds([lambda text=text: chunker(text) for text in sizes], rounds)
    return f"{large / small:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(
        "| Tokenizer | Corpus | Ours, MB/s | semantic-text-splitter | semchunk | Our speed over "
        "the faster | Our chunks over the fewer | 10 MB over 1 MB |\n" + "|---" * 8 + "|"
    )
    for name, repository in MODELS.items():
        tokenizer = kt.Tokenizer.from_preset(pinned_address(repository))
        chunker = kt.Chunker(tokenizer, MAX_TOKENS, add_special_tokens=False)  # as the others count
        theirs = tokenizers.Tokenizer.from_file(pinned_file(repository, "tokenizer.json"))
        for path in arguments.corpora:
            texts = read_corpus(path)
            documents = ["\n\n".join(batch) for batch in batches(texts, TEXTS_IN_DOCUMENT)]
            row = compare(chunker, theirs, documents, arguments.rounds)
            print(f"| {name} | {path.stem} | {row} | {growth(chunker, texts, 1)} |", flush=True)
