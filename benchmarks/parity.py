"""Checks published tokenizers against their references, and prints the parity table.

    python -m benchmarks.parity CORPUS.jsonl ... [--files FOLDER] [--write docs/loading.md]

For each text it compares the ids, the ids with the template, and the decoded text. It also checks
the offsets, and the ids from an exported SavedModel.
"""

import argparse
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import tensorflow as tf

import keras_tok as kt
from references.corpora import batches, read_corpus
from references.parity import (
    FILES,
    REPOSITORIES,
    compare,
    load_file,
    load_repository,
    load_t5_preset,
)

_TABLE = re.compile(r"(?<=<!-- parity table -->\n).*?(?=<!-- end -->)", re.DOTALL)


def with_bad_spans(tokenizer, texts):
    """The texts whose spans are out of order or outside them, or whose ids change with offsets."""
    parts = (part.to_list() for part in tokenizer.tokenize_with_offsets(texts, unit="char"))
    rows = zip(texts, tokenizer(texts).to_list(), *parts, strict=True)
    return [
        text
        for text, bare, ids, starts, ends in rows
        if ids != bare
        or starts != sorted(starts)
        or not all(0 <= a <= b <= len(text) for a, b in zip(starts, ends, strict=True))
    ]


def served_otherwise(tokenizer, texts):
    """The texts for which an exported SavedModel gives other ids than the layer."""
    with tempfile.TemporaryDirectory() as folder:
        kt.export_saved_model(tokenizer, folder)
        model = tf.saved_model.load(folder)
    wrong = []
    for batch in batches(texts):
        served = model.signatures["serving_default"](text=tf.constant(batch))
        ids = tf.ragged.boolean_mask(served["token_ids"], served["padding_mask"]).to_list()
        rows = zip(batch, ids, tokenizer(batch).to_list(), strict=True)
        wrong += [text for text, theirs, ours in rows if theirs != ours]
    return wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--files", type=Path, help=f"a folder with {', '.join(FILES)}")
    parser.add_argument("--only", default="", help="just the tokenizers whose name has this")
    parser.add_argument("--write", type=Path, help="a page whose parity table to replace")
    arguments = parser.parse_args()

    texts = [text for path in arguments.corpora for text in read_corpus(path)]
    loaders = {f"hf://{name}": partial(load_repository, name) for name in REPOSITORIES}
    loaders["t5_small_multi"] = load_t5_preset
    if arguments.files:
        loaders |= {name: partial(load_file, arguments.files / name) for name in FILES}

    rows = [
        "| Tokenizer | Reference | Texts | Other ids | Ties | Other template | Other text "
        "| Bad spans | Other when served |",
        "|---|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    print(*rows, sep="\n")
    failed = False
    for name in (name for name in loaders if arguments.only in name):
        tokenizer, reference = loaders[name]()
        outcome = compare(tokenizer, reference, texts)
        spans, served = with_bad_spans(tokenizer, texts), served_otherwise(tokenizer, texts)
        lists = (texts, outcome.ids, outcome.ties, outcome.template, outcome.decoded, spans, served)
        counts = map(len, lists)
        rows.append(f"| `{name}` | {reference.name} | {' | '.join(f'{n:,}' for n in counts)} |")
        print(rows[-1], flush=True)
        if wrong := outcome.ids + outcome.template + outcome.decoded + spans + served:
            failed = True
            print(f"The shortest that differs: {min(wrong, key=len)[:200]!a}", file=sys.stderr)
    if arguments.write:
        page = arguments.write.read_text(encoding="utf-8")
        table = "\n".join(rows) + "\n"
        arguments.write.write_text(_TABLE.sub(lambda _: table, page), encoding="utf-8")
    sys.exit(failed)


if __name__ == "__main__":
    main()
