"""Times ids and `assistant_mask` for conversations, against transformers' ids alone.

python -m benchmarks.chat_speed [--rounds 5]
"""

import argparse
import random
import statistics
import time
from pathlib import Path

import tensorflow as tf
import transformers

import keras_tok as kt
from tests.data import SHARED, read_json_lines

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH, TARGET = 256, 2.5
# Every template runs on SmolLM2's vocabulary, with its own markers added.
TEMPLATES = {
    "SmolLM2": (None, []),
    "Llama 3.1": (
        "meta-llama-Llama-3.1-8B-Instruct",
        ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
    ),
    "Qwen3": ("Qwen-Qwen3-0.6B", ["<think>", "</think>"]),
}
OUTPUTS = ["token_ids", "padding_mask", "assistant_mask"]


def dialogue(texts, rng, turns):
    roles = ["user", "assistant"] * (turns // 2)
    return [{"role": role, "content": rng.choice(texts)} for role in roles]


def both_sides(file, markers):
    ours = kt.Tokenizer.from_preset(f"hf://{SMOLLM2}").with_tokens(
        list(map(kt.AddedToken, markers))
    )
    theirs = transformers.PreTrainedTokenizerFast.from_pretrained(SMOLLM2)
    theirs.add_tokens(markers, special_tokens=True)
    path = SHARED / "public" / "chat_templates" / f"{file}.jinja"
    theirs.chat_template = path.read_text(encoding="utf-8") if file else theirs.chat_template
    return kt.ChatPreprocessor(ours, chat_template=theirs.chat_template, outputs=OUTPUTS), theirs


def seconds(functions, rounds):
    """The median time of each, taking turns so that a busy machine slows all alike."""
    times = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, own in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def measure(chat, theirs, batches, long_ones, rounds):
    features = chat(batches[0])
    ids = tf.ragged.boolean_mask(features["token_ids"], features["padding_mask"]).to_list()
    assert ids == theirs.apply_chat_template(batches[0])["input_ids"]
    rows = [row for batch in batches for row in batch]
    columns = {
        key: tf.ragged.constant([[message[key] for message in row] for row in rows])
        for key in ("role", "content")
    }
    dataset = tf.data.Dataset.from_tensor_slices(columns).batch(BATCH).cache().repeat()
    # Without a deep queue, so that little is made ahead while another side is being timed.
    stream = iter(dataset.map(chat, num_parallel_calls=2))
    sides = [
        lambda: [theirs.apply_chat_template(batch) for batch in batches],
        lambda: [chat(batch) for batch in batches],
        lambda: [next(stream) for _ in range(4 * len(batches))],
    ]
    reference, direct, mapped = seconds(sides, rounds)
    short, long = seconds([lambda row=row: chat([row]) for row in long_ones], rounds)
    return len(rows) / reference, reference / direct, 4 * reference / mapped, long / short


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus", type=Path, default=SHARED / "corpus" / "english.jsonl")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    texts, rng = [row["text"] for row in read_json_lines(arguments.corpus)], random.Random(0)
    batches = [
        [dialogue(texts, rng, rng.choice([2, 4, 6, 8])) for _ in range(BATCH)] for _ in range(6)
    ]
    long_ones = [dialogue(texts, rng, turns) for turns in (200, 2000)]
    print(
        "| Template | transformers, a second | Direct call | `tf.data` | 2,000 turns against 200 |"
    )
    print("|---|--:|--:|--:|--:|")
    missed = []
    for name, template in TEMPLATES.items():
        rate, direct, mapped, growth = measure(
            *both_sides(*template), batches, long_ones, arguments.rounds
        )
        print(f"| {name} | {rate:,.0f} | {direct:.1f}× | {mapped:.1f}× | {growth:.1f}× the time |")
        missed += [name] * (max(direct, mapped) < TARGET)
    if missed:
        raise SystemExit(f"Below the target of {TARGET} times transformers: {', '.join(missed)}")


if __name__ == "__main__":
    main()
