"""One library's side of the benchmark, run as a worker in that library's environment.

It reads a JSON request a line and answers with a JSON line. Every run has a new tokenizer, so no
library's cache has seen the text before its first pass. keras_tok has no cache, and keeps its own.
"""

import base64
import hashlib
import json
import os
import statistics
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from itertools import chain, islice
from typing import NamedTuple

from references.corpora import BATCH_SIZE, batches, read_corpus

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# A lone pass stops after the batch that goes over this, and counts the text that it got through.
PASS_SECONDS = 3
SAMPLED_TEXTS, STREAMED_TOKENS = 400, 20_000


def load_ours(model):
    import keras_tok as kt

    if "preset" in model:
        return kt.Tokenizer.from_preset(model["preset"])
    return kt.Tokenizer.from_file(model["tiktoken"], pattern=model["pattern_name"])


def load_keras_hub(model):
    import keras_hub

    family = getattr(keras_hub.tokenizers, model["keras_hub"])
    if "proto" in model:
        return family(proto=model["proto"])
    if "merges" in model:
        return family(vocabulary=model["vocabulary"], merges=model["merges"])
    return family(vocabulary=model["vocabulary"], lowercase=True)


def as_dataset(layer, texts, batch_size=BATCH_SIZE, passes=1):
    """Traces the layer, which does not depend on the amount of text."""
    import tensorflow as tf

    dataset = tf.data.Dataset.from_tensor_slices(texts).batch(batch_size).repeat(passes)
    dataset = dataset.map(layer, num_parallel_calls=tf.data.AUTOTUNE)
    options = tf.data.Options()
    options.experimental_warm_start = False  # or work would begin before the clock does
    return dataset.with_options(options)


def load_tokenizers(model):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(model["json"])
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def load_tiktoken(model):
    import tiktoken

    with open(model["tiktoken"]) as lines:
        ranks = {base64.b64decode(token): int(rank) for token, rank in map(str.split, lines)}
    return tiktoken.Encoding("", pat_str=model["pattern"], mergeable_ranks=ranks, special_tokens={})


class Work(NamedTuple):
    corpus: str
    batch_size: int
    passes: int

    def batches(self):
        return batches(_texts(self.corpus), self.batch_size) * self.passes


_texts = cache(read_corpus)


@lru_cache(maxsize=1)
def _ours(model_items):
    return load_ours(dict(model_items))


@lru_cache(maxsize=1)
def _our_dataset(model_items, work):
    return as_dataset(_ours(model_items), _texts(work.corpus), work.batch_size, work.passes)


# Each way takes a model and the work, and gives an iterable of batches and a reader of their ids.


def keras_tok(model, work):
    return _our_dataset(tuple(model.items()), work), lambda batch: batch.to_list()


def keras_hub(model, work):
    dataset = as_dataset(load_keras_hub(model), _texts(work.corpus), work.batch_size, work.passes)
    return dataset, lambda batch: batch.to_list()


def tokenizers_0(model, work):
    encode = partial(load_tokenizers(model).encode_batch_fast, add_special_tokens=False)
    return map(encode, work.batches()), lambda batch: [each.ids for each in batch]


def tokenizers_1(model, work):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(model["json"]).compile()
    encode = partial(
        tokenizer.encode_batch, add_special_tokens=False, padding=None, truncation=None
    )
    return map(encode, work.batches()), lambda batch: [list(each.ids) for each in batch]


def gigatoken(model, work):
    import gigatoken

    tokenizer = gigatoken.Tokenizer(model["json"])
    tokenizer.encode_batch([""])  # it imports its array library on first use
    return map(tokenizer.encode_batch, work.batches()), lambda batch: batch.to_list()


def sentencepiece(model, work):
    import sentencepiece

    tokenizer = sentencepiece.SentencePieceProcessor(model_file=model["proto"], num_threads=CORES)
    # Its ids are compared after XLM-R's move, which is not timed.
    return map(tokenizer.encode, work.batches()), lambda batch: [
        [id_ + 1 if id_ else 3 for id_ in row] for row in batch
    ]


def tiktoken_one_thread(model, work):
    encode = load_tiktoken(model).encode_ordinary
    return (list(map(encode, batch)) for batch in work.batches()), list


def tiktoken_own_batches(model, work):
    encode = load_tiktoken(model).encode_ordinary_batch
    return (encode(batch, num_threads=CORES) for batch in work.batches()), list


def tiktoken_thread_per_batch(model, work):
    encode, inputs = load_tiktoken(model).encode_ordinary, work.batches()

    def results():
        with ThreadPoolExecutor(CORES) as pool:
            yield from pool.map(lambda batch: list(map(encode, batch)), inputs)

    return results(), list


WAYS = {
    "keras_tok": [keras_tok],
    "tokenizers 0.23": [tokenizers_0],
    "tokenizers 1.0": [tokenizers_1],
    "keras-hub": [keras_hub],
    "tiktoken": [tiktoken_one_thread, tiktoken_own_batches, tiktoken_thread_per_batch],
    "gigatoken": [gigatoken],
    "sentencepiece": [sentencepiece],
}


def digest(ids):
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:12]


def one_run(way, model, work):
    """MB/s of the first pass once the iterator is made, and of all passes with its making."""
    results, read = way(model, work)
    texts, first_pass = _texts(work.corpus), []
    began = time.perf_counter()
    results = iter(results)
    started = time.perf_counter()
    for batch in islice(results, len(batches(texts, work.batch_size))):
        first_pass.append(batch)
        if work.passes == 1 and time.perf_counter() - started > PASS_SECONDS:
            break
    passed = time.perf_counter()
    if work.passes > 1:
        deque(results, maxlen=0)
    ended = time.perf_counter()
    rows = [row for batch in first_pass for row in read(batch)]
    megabytes = sum(len(text.encode()) for text in texts[: len(rows)]) / 1e6
    return {
        "steady": megabytes / (passed - started),
        "with_start": megabytes * work.passes / (ended - began),
        "start": started - began,
        "digests": list(map(digest, rows)),
    }


def passes(side, model, **work):
    runs = [one_run(way, model, Work(**work)) for way in WAYS[side]]
    return max(runs, key=lambda run: run["steady"])


def _median_microseconds(function, inputs):
    times = []
    for each in inputs:
        start = time.perf_counter()
        function(each)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def one_text(side, model, corpus):
    """The median microseconds of a direct call on one `str`."""
    if side == "keras_tok":
        encode = _ours(tuple(model.items()))
    else:
        encode = partial(load_tokenizers(model).encode, add_special_tokens=False)
    encode("")
    texts = _texts(corpus)
    return {"time": _median_microseconds(encode, texts[:: max(len(texts) // SAMPLED_TEXTS, 1)])}


def decoding(side, model, corpus):
    """Millions of tokens a second in batches, and microseconds for each step of a stream."""
    texts = _texts(corpus)
    if side == "keras_tok":
        import keras_tok as kt

        tokenizer = _ours(tuple(model.items()))
        inputs = list(map(tokenizer, batches(texts)))
        rows = [row for batch in inputs for row in batch.to_list()]
        decode, step = tokenizer.detokenize, kt.DecodeStream(tokenizer).step
    else:
        from tokenizers.decoders import DecodeStream

        tokenizer = load_tokenizers(model)
        rows = [each.ids for each in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
        inputs = batches(rows)
        decode = partial(tokenizer.decode_batch, skip_special_tokens=False)
        step = partial(DecodeStream(skip_special_tokens=False).step, tokenizer)
    decode(inputs[0])
    start = time.perf_counter()
    deque(map(decode, inputs), maxlen=0)
    speed = sum(map(len, rows)) / (time.perf_counter() - start) / 1e6

    first, *ids = islice(chain.from_iterable(rows), STREAMED_TOKENS)
    step(first)
    start = time.perf_counter()
    deque(map(step, ids), maxlen=0)
    return {"batches": speed, "step": (time.perf_counter() - start) / len(ids) * 1e6}


def loading(side, model):
    """Seconds from cached files to a tokenizer, and to its first ids."""
    load = {"keras_tok": load_ours, "keras-hub": load_keras_hub, "tiktoken": load_tiktoken}[side]
    start = time.perf_counter()
    tokenizer = load(model)
    loaded = time.perf_counter()
    tokenizer.encode("Hello world") if side == "tiktoken" else tokenizer(["Hello world"])
    return {"load": loaded - start, "first_ids": time.perf_counter() - start}


TASKS = {task.__name__: task for task in (passes, one_text, decoding, loading)}

if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(TASKS[request.pop("task")](sys.argv[1], **request)), flush=True)
