"""Prints what offsets and the Preprocessor cost, and the latency of one sentence when served.

python -m benchmarks.overheads CORPUS.jsonl ...
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import tensorflow as tf
import tensorflow_text as tf_text

import keras_tok as kt
from benchmarks.scaling import PRESETS
from benchmarks.sides import as_dataset
from references.corpora import read_corpus

SENTENCE = "The quick brown fox jumped over the tokenizer's lazy dog."


def pass_seconds(layers, texts, repeats):
    """The median time of a pass through `tf.data` for each layer. They take turns."""
    times = [[] for _ in layers]
    datasets = [as_dataset(layer, texts) for layer in layers]
    for _ in range(repeats):
        for dataset, record in zip(datasets, times, strict=True):
            results = iter(dataset)  # this ends the last one, which can wait a tenth of a second
            start = time.perf_counter()
            for _ in results:
                pass
            record.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def export_fast_bert(folder):
    """tensorflow-text's own BERT tokenizer, with nothing around it but dense output."""
    module = tf.Module()
    vocabulary = kt.Tokenizer.from_preset(PRESETS[0]).get_vocabulary()
    module.tokenizer = tf_text.FastBertTokenizer(vocabulary, lower_case_nfd_strip_accents=True)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def serve(text):
        return {"token_ids": module.tokenizer.tokenize(text).to_tensor()}

    tf.saved_model.save(module, folder, serve)


def latencies(folders):
    """The median microseconds of each SavedModel on one sentence. They take turns."""
    models = [tf.saved_model.load(folder) for folder in folders]
    text, times = tf.constant([SENTENCE]), [[] for _ in folders]
    for _ in range(20):
        for model, record in zip(models, times, strict=True):
            serve = model.signatures["serving_default"]
            for _ in range(50):
                start = time.perf_counter()
                serve(text=text)
                record.append(time.perf_counter() - start)
    return [statistics.median(record) * 1e6 for record in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="*", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    tokenizers = [kt.Tokenizer.from_preset(name) for name in PRESETS]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [f"{scratch}/{name}" for name in ("fast_bert", *PRESETS)]
        export_fast_bert(folders[0])
        for tokenizer, folder in zip(tokenizers, folders[1:], strict=True):
            kt.export_saved_model(tokenizer, folder)
        baseline, *served = latencies(folders)

    print(f"FastBertTokenizer serves one sentence in {baseline:.0f} µs.\n")
    print("| Preset | One sentence | Time with offsets | `Preprocessor` speed |")
    print("|---|---|---|---|")
    for name, tokenizer, latency in zip(PRESETS, tokenizers, served, strict=True):
        layers = [tokenizer, tokenizer.tokenize_with_offsets, kt.Preprocessor(tokenizer, 128)]
        runs = [
            pass_seconds(layers, read_corpus(path), arguments.repeats) for path in arguments.corpora
        ]
        offsets = " / ".join(f"{spans / bare:.1f}×" for bare, spans, _ in runs)
        kept = " / ".join(f"{bare / packed:.0%}" for bare, _, packed in runs)
        print(
            f"| `{name}` | {latency:.0f} µs, {latency / baseline:.1f}× | {offsets} | {kept} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
