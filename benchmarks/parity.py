"""Checks published tokenizers against their references, and prints the parity table.

    python -m benchmarks.parity CORPUS.jsonl ... [--files FOLDER] [--write docs/loading.md]

For each text it compares the ids, the ids with the template, and the decoded text. It also checks
the offsets, and the ids from an exported SavedModel.
"""

import argparse
import re
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import tensorflow as tf

import keras_tok as kt
from benchmarks import parity_references as references
from benchmarks.corpora import batches, read_corpus
from benchmarks.pins import pinned_address, pinned_file

REPOSITORIES = (
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "albert/albert-base-v2",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "answerdotai/ModernBERT-base",
    "sentence-transformers/all-mpnet-base-v2",
    "openai/whisper-tiny",
)
FILES = (
    "clip/tokenizer.json",
    "falcon/tokenizer.json",
    "phi3/tokenizer.json",
    "mistral/tokenizer.model",
    "qwen2/qwen.tiktoken",
    "xlnet/spiece.model",
)
_TABLE = re.compile(r"(?<=<!-- parity table -->\n).*?(?=<!-- end -->)", re.DOTALL)


def load_repository(name):
    reference = references.JsonReference(pinned_file(name, "tokenizer.json"))
    return kt.Tokenizer.from_preset(pinned_address(name)), reference


def load_t5_preset():
    reference = references.T5Reference(pinned_file("google-t5/t5-small", "spiece.model"))
    return kt.Tokenizer.from_preset("t5_small_multi"), reference


def load_file(path):
    if path.suffix == ".tiktoken":
        reference = references.TiktokenReference(path, references.QWEN_PATTERN)
        return kt.Tokenizer.from_file(path, pattern="qwen2"), reference
    if path.suffix == ".json":
        return kt.Tokenizer.from_preset(path.parent), references.JsonReference(path)
    if path.parent.name == "xlnet":
        return kt.models.XLNetTokenizer(path), references.XLNetReference(path)
    return kt.Tokenizer.from_file(path), references.ProtoReference(path)


@dataclass
class Outcome:
    """The texts that differ, by what differs. A tie is another segmentation of equal score."""

    ties: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    template: list[str] = field(default_factory=list)
    decoded: list[str] = field(default_factory=list)


def compare(tokenizer, reference, texts):
    outcome = Outcome()
    preprocess = kt.Preprocessor(tokenizer)
    for batch in batches(texts):
        ragged, inputs = tokenizer(batch), preprocess(batch)
        decoded = tokenizer.detokenize(ragged).numpy()
        padded, masks = inputs["token_ids"].numpy(), inputs["padding_mask"].numpy()
        for row, (text, ids) in enumerate(zip(batch, ragged.to_list(), strict=True)):
            if ids != (expected := reference.encode(text)):
                (outcome.ties if reference.is_tie(ids, expected) else outcome.ids).append(text)
            if padded[row][masks[row]].tolist() != reference.with_template(ids):
                outcome.template.append(text)
            if decoded[row].decode() != reference.decode(ids):
                outcome.decoded.append(text)
    return outcome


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
