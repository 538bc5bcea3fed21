"""Times masking, span corruption, sampling and packing, and sizes up `retrain`, beside their peers.

python -m benchmarks.pre_training CORPUS.jsonl ... [--only noise sampling packing retraining]
"""

import argparse
from collections import deque
from functools import partial
from itertools import chain

import numpy as np
import sentencepiece
import tensorflow as tf
import transformers
from huggingface_hub import hf_hub_download

import keras_tok as kt
from benchmarks.sides import CORES
from benchmarks.timing import seconds
from references.corpora import batches, read_corpus
from references.data import SHARED

LENGTH, ROWS, ROUNDS = 512, 64, 5
PHI3 = SHARED / "public" / "vocab" / "phi3"
RETRAINED = {
    "BERT": "google-bert/bert-base-uncased",
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "XLM-R": "FacebookAI/xlm-roberta-base",
    "Phi-3": PHI3,
}


def taking(dataset, function, count):
    """Takes so many results at each call, from one iterator that has started."""
    # The map comes last, or TensorFlow adds a queue that fills while the other side is timed.
    iterator = iter(dataset.repeat().map(function, CORES))
    return lambda: deque((next(iterator) for _ in range(count)), maxlen=0)


def noise(texts):
    """In a parallel map, and in direct calls as a data loader calls the collator."""
    roberta, t5 = map(kt.Tokenizer.from_preset, ("roberta_base_en", "t5_small_multi"))
    documents = tf.data.Dataset.from_tensor_slices(texts).repeat()
    corrupter = kt.SpanCorruptionPreprocessor(t5, LENGTH, 114)
    rows = kt.pack_documents(documents, roberta, LENGTH, add_special_tokens=True)
    rows = list(rows.batch(ROWS).take(20))
    t5_rows = list(kt.pack_documents(documents, t5, corrupter.input_length).batch(ROWS).take(20))
    collator = transformers.DataCollatorForLanguageModeling(
        transformers.AutoTokenizer.from_pretrained("FacebookAI/roberta-base"), return_tensors="np"
    )
    lists = [[{"input_ids": ids} for ids in batch["token_ids"].numpy().tolist()] for batch in rows]
    masker = kt.MaskedLMPreprocessor(roberta, LENGTH)
    ways = {"DataCollatorForLanguageModeling": (lambda: list(map(collator, lists)), LENGTH)}
    for name, layer, inputs, length in (
        ("Masking", masker, rows, LENGTH),
        ("Span corruption", corrupter, t5_rows, corrupter.input_length),
    ):
        noised = partial(layer, seed=[1, 2])
        ways[f"{name}, direct"] = (
            partial(lambda f, each: list(map(f, each)), noised, inputs),
            length,
        )
        dataset = tf.data.Dataset.from_tensor_slices(tf.nest.map_structure(_stacked, *inputs))
        # Ten passes, so that the two batches which are made ahead hardly count.
        ways[f"{name}, tf.data"] = taking(dataset, noised, 200), 10 * length
    times = seconds([run for run, _ in ways.values()], ROUNDS)
    for (name, (_, length)), time in zip(ways.items(), times, strict=True):
        print(f"{name}: {len(rows) * ROWS * length / time / 1e6:.1f} million tokens/s")


def _stacked(*batches):
    return tf.stack(batches)


def sampling(texts):
    xlm_r = hf_hub_download(RETRAINED["XLM-R"], "sentencepiece.bpe.model")
    groups = batches(texts)
    for name, file, option in (
        ("XLM-R", xlm_r, "alpha"),
        ("Mistral", PHI3.parent / "mistral" / "tokenizer.model", "dropout"),
    ):
        sampler = kt.Tokenizer.from_file(file).with_sampling(**{option: 0.1})
        dataset = tf.data.Dataset.from_tensor_slices(texts).batch(256)
        theirs = sentencepiece.SentencePieceProcessor(model_file=str(file), num_threads=CORES)
        encode = partial(theirs.encode, enable_sampling=True, nbest_size=-1, alpha=0.1)
        ways = [
            taking(dataset, partial(sampler, training=True), len(groups)),
            lambda encode=encode: deque(map(encode, groups), maxlen=0),
        ]
        ours, others = seconds(ways, ROUNDS)
        print(f"Sampling, {name}: {others / ours:.2f} times sentencepiece's speed")


def packing(texts):
    gpt2 = kt.Tokenizer.from_preset("gpt2_base_en")
    ids = (
        tf.data.Dataset.from_tensor_slices(gpt2(texts)[:, :2048])
        .ragged_batch(256)
        .cache()
        .repeat(20)
    )
    examples = kt.pack_examples(ids.map(lambda rows: {"token_ids": rows}), 2048)
    packed = [rows.batch(ROWS) for rows in (examples, kt.pack_documents(ids, gpt2, 2048))]
    ours, others = seconds([partial(deque, rows, maxlen=0) for rows in packed], ROUNDS)
    full = np.concatenate([rows["padding_mask"] for rows in packed[0]]).mean()
    print(f"pack_examples: {others / ours:.2f} times pack_documents' speed, rows {full:.2%} full")


def retraining(texts):
    held_out, seen = texts[::10], [text for index, text in enumerate(texts) if index % 10]
    for name, source in RETRAINED.items():
        ours = kt.Tokenizer.from_preset(f"hf://{source}" if isinstance(source, str) else source)
        theirs = transformers.AutoTokenizer.from_pretrained(source)
        theirs = theirs.train_new_from_iterator(batches(seen), 8000, show_progress=False)
        count = tf.size(ours.retrain(seen, vocabulary_size=8000)(held_out).values).numpy()
        other = sum(
            map(len, theirs(held_out, add_special_tokens=False, verbose=False)["input_ids"])
        )
        print(f"retrain, {name}: {count / other:.3f} times train_new_from_iterator's tokens")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (noise, sampling, packing, retraining)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](list(chain.from_iterable(map(read_corpus, arguments.corpora))))
