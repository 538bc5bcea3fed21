"""Times direct calls on one item beside transformers, and every layer in each way of calling it.

python -m benchmarks.one_request CORPUS.jsonl [--layers]
"""

import argparse
import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
import tokenizers
import transformers

import keras_tok as kt
from benchmarks.timing import seconds
from references.corpora import read_corpus
from references.pins import COMMITS, pinned_file

PLACES = ["token_ids", "padding_mask", "offsets", "word_ids", "sequence_ids", "sample_index"]
LABELS = ["O", "B-X", "I-X"]


def on_each(function, items):
    """Each call takes the next item, so that no cache has seen it."""
    items = itertools.cycle(items)
    return lambda: function(*next(items))


def beside_peers(texts):
    name = "google-bert/bert-base-uncased"
    theirs = transformers.AutoTokenizer.from_pretrained(name, revision=COMMITS[name])
    their_gpt2 = tokenizers.Tokenizer.from_file(
        pinned_file("openai-community/gpt2", "tokenizer.json")
    )
    bert, gpt2 = map(kt.Tokenizer.from_preset, ("bert_base_en_uncased", "gpt2_base_en"))
    pairs = [(first[:60], second) for first, second in itertools.pairwise(texts)]
    rows = [(ids[:50],) for ids in bert(texts).to_list() if len(ids) >= 50]
    pad = partial(theirs, max_length=128, padding="max_length", truncation=True)
    print("| Work | Ours, µs | Theirs, µs | Ours over theirs |\n|---|--:|--:|--:|")
    for work, functions, items in (
        (
            "A pair through BERT's `Preprocessor`, length 128",
            (kt.Preprocessor(bert, 128), pad),
            pairs,
        ),
        ("`decode` of one row of 50 ids", (bert.decode, theirs.decode), rows),
        ("One text through GPT-2", (gpt2, their_gpt2.encode), [(text,) for text in texts]),
    ):
        ours, peer = seconds([on_each(function, items) for function in functions], 1000)
        print(f"| {work} | {ours * 1e6:.0f} | {peer * 1e6:.0f} | {ours / peer:.1f} |", flush=True)


def functions_of_texts():
    """By name, a function of a vector of texts. A step after a preprocessor is timed with it."""
    bert, t5 = map(kt.Tokenizer.from_preset, ("bert_base_en_uncased", "t5_small_multi"))
    rows, embed = kt.Preprocessor(bert, 128, outputs=PLACES), kt.TokenEmbedding(30522, 8)
    entities, answers, decode = kt.EntitySpans(LABELS), kt.AnswerSpans(), kt.Detokenizer(bert)
    seq2seq, plain = kt.Seq2SeqPreprocessor(t5, 128, 128), kt.Preprocessor(bert, 128)
    embed.build()

    def scores(features, count):
        return tf.one_hot(features["token_ids"] % count, count)

    def spans(texts):
        return tf.tile([[0, 3]], [tf.size(texts), 1])

    return {
        "Tokenizer": bert,
        "Preprocessor": plain,
        "Preprocessor, with offsets and word ids": rows,
        "CausalLMPreprocessor": kt.CausalLMPreprocessor(bert, 128),
        "MaskedLMPreprocessor": kt.MaskedLMPreprocessor(bert, 128),
        "MaskedLMPreprocessor, whole words": kt.MaskedLMPreprocessor(bert, 128, whole_word=True),
        "Seq2SeqPreprocessor": lambda x: seq2seq(x, x),
        "SpanCorruptionPreprocessor": kt.SpanCorruptionPreprocessor(t5, 128, 32),
        "Chunker": kt.Chunker(bert, 32),
        "Detokenizer": lambda x: decode(plain(x)["token_ids"]),
        "TokenEmbedding": lambda x: embed(plain(x)),
        "next_token_targets": lambda x: kt.next_token_targets(plain(x)),
        "EntitySpans": lambda x: entities(x, f := rows(x), scores(f, 3)),
        "AnswerSpans": lambda x: answers(x, f := rows(x, x), *tf.unstack(scores(f, 2), 2, 2)),
        "align_spans": lambda x: kt.align_spans(
            rows(x), spans(x)[:, None], tf.fill([tf.size(x), 1], "X"), LABELS
        ),
        "align_answers": lambda x: kt.align_answers(rows(x, x), spans(x)),
        "align_labels": lambda x: kt.align_labels(
            rows(x)["word_ids"], tf.zeros([tf.size(x), 128], tf.int32)
        ),
    }, [bert, t5, embed.embeddings.value]


def every_way(texts):
    functions, layers = functions_of_texts()
    module, signature = tf.Module(), [tf.TensorSpec([None], tf.string)]
    module.layers = [*layers, *(f for f in functions.values() if hasattr(f, "get_config"))]
    module.functions = {
        name: tf.function(partial(lambda f, x: f(x), f), input_signature=signature, autograph=False)
        for name, f in functions.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder)
        served = tf.saved_model.load(folder)
    print("\n| ms: direct / `tf.data` / export | One text | 256 texts |\n|---|---|---|")
    for name, function in functions.items():
        cells = []
        for size, rounds in ((1, 100), (256, 7)):
            batches = [(tf.constant(texts[n : n + size]),) for n in range(0, size * 7, size)]
            dataset = tf.data.Dataset.from_tensor_slices(np.array(texts[: size * 7], object))
            mapped = (
                dataset.batch(size)
                .repeat()
                .map(tf.autograph.experimental.do_not_convert(partial(function)))
            )
            options = tf.data.Options()
            options.autotune.enabled = False  # or a queue would fill while the others are timed
            ways = on_each(function, batches), iter(mapped.with_options(options)).get_next
            times = seconds([*ways, on_each(served.functions[name], batches)], rounds)
            cells.append(" / ".join(f"{each * 1e3:.2f}" for each in times))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--layers", action="store_true", help="also time every layer in every way")
    arguments = parser.parse_args()
    beside_peers(corpus := read_corpus(arguments.corpus))
    if arguments.layers:
        every_way(corpus)
