"""Times ids and `assistant_mask` for conversations, against transformers' ids alone.

python -m benchmarks.chat_speed [--rounds 5] [--only dialogues | requests | growth | single | first]
"""

import argparse
import json
import random
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import tensorflow as tf
import transformers

import keras_tok as kt
from benchmarks.timing import seconds
from references.conversations import TOOLS
from references.data import SHARED, read_json_lines

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH, TARGET, JSON_TARGET, FIRST_CALL_SECONDS = 256, 2.5, 1.5, 10
# Every template runs on SmolLM2's vocabulary, with its own markers added.
TEMPLATES = {
    "SmolLM2": (None, []),
    "Llama 3.1": (
        "meta-llama-Llama-3.1-8B-Instruct",
        ["<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"],
    ),
    "Qwen3": ("Qwen-Qwen3-0.6B", ["<think>", "</think>", "<tool_call>", "</tool_call>"]),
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


def request(texts, rng):
    """A body with three tools, a call, its result and a reply, after up to two exchanges."""
    tools = [
        {"type": "function", "function": TOOLS[0]["function"] | {"name": f"tool_{number}"}}
        for number in rng.sample(range(100), 3)
    ]
    arguments = {"city": rng.choice(texts)[:20], "days": [rng.randrange(9), rng.randrange(9)]}
    call = {"type": "function", "function": {"name": "tool_1", "arguments": arguments}}
    *before, reply = dialogue(texts, rng, rng.choice([2, 4, 6]))
    calling = {"role": "assistant", "content": "", "tool_calls": [call]}
    result = {"role": "tool", "content": rng.choice(texts)}
    return {"messages": [*before, calling, result, reply], "tools": tools}


def ids_of(features):
    return tf.ragged.boolean_mask(features["token_ids"], features["padding_mask"]).to_list()


def measure(chat, theirs, batches, long_ones, rounds):
    assert ids_of(chat(batches[0])) == theirs.apply_chat_template(batches[0])["input_ids"]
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


def dialogues(texts, rng, rounds):
    """Prints its table, as the next two do, and yields what misses a target."""
    batches = [
        [dialogue(texts, rng, rng.choice([2, 4, 6, 8])) for _ in range(BATCH)] for _ in range(6)
    ]
    long_ones = [dialogue(texts, rng, turns) for turns in (200, 2000)]
    print(
        "| Template | transformers, a second | Direct call | `tf.data` | 2,000 turns against 200 |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, template in TEMPLATES.items():
        rate, direct, mapped, growth = measure(*both_sides(*template), batches, long_ones, rounds)
        print(f"| {name} | {rate:,.0f} | {direct:.1f}× | {mapped:.1f}× | {growth:.1f}× the time |")
        if max(direct, mapped) < TARGET:
            yield f"{name}: dialogues at under {TARGET} times transformers"


def measure_requests(chat, theirs, bodies, rounds):
    def reference():
        return [
            theirs.apply_chat_template(row["messages"], tools=row["tools"])["input_ids"]
            for row in map(json.loads, bodies)
        ]

    start = time.perf_counter()
    features = chat(tf.constant(bodies[:BATCH]))
    first_call = time.perf_counter() - start
    assert ids_of(features) == reference()[:BATCH]
    dataset = tf.data.Dataset.from_tensor_slices(bodies).batch(BATCH).cache().repeat()
    stream = iter(dataset.map(chat, num_parallel_calls=2))
    sides = [reference, lambda: [next(stream) for _ in range(8 * len(bodies) // BATCH)]]
    slow, fast = seconds(sides, rounds)
    return len(bodies) / slow, 8 * slow / fast, first_call


def requests(texts, rng, rounds):
    bodies = [json.dumps(request(texts, rng)) for _ in range(2 * BATCH)]
    print("| Template | `json.loads` and transformers, a second | `tf.data` | First call |")
    print("|---|--:|--:|--:|")
    for name in ("Llama 3.1", "Qwen3"):
        rate, ratio, first_call = measure_requests(*both_sides(*TEMPLATES[name]), bodies, rounds)
        print(f"| {name} | {rate:,.0f} | {ratio:.1f}× | {first_call:.1f} s |")
        if ratio < JSON_TARGET:
            yield f"{name}: requests at under {JSON_TARGET} times transformers"
        if first_call > FIRST_CALL_SECONDS:
            yield f"{name}: a first call of over {FIRST_CALL_SECONDS} s"


def growth(texts, rng, rounds):
    """How the time of one request grows with a call's arguments."""
    chat, _ = both_sides(*TEMPLATES["Qwen3"])
    arguments = {
        "Keys": lambda count: {f"key {number}": number for number in range(count)},
        "Floats": lambda count: {"a": [rng.random() for _ in range(count)]},
        "Nested lists": lambda count: {"a": [[[[], {}]]] * count},
        "Escapes": lambda count: {"a": 'é"\n' * 4 * count},
    }

    def body(value):
        row = request(texts, rng)
        row["messages"][-3]["tool_calls"][0]["function"]["arguments"] = value
        return tf.constant([json.dumps(row)])

    print("| Arguments | 100,000 against 10,000 |\n|---|--:|")
    for name, make in arguments.items():
        sides = [partial(chat.render, body(make(count))) for count in (10_000, 100_000)]
        short, long = seconds(sides, rounds)
        print(f"| {name} | {long / short:.1f}× the time |")
        if long > 20 * short:
            yield f"{name}: ten times the JSON at over 20 times the time"


def agent(texts, rng, turns):
    """A request whose assistant calls a tool again and again, with arguments as text."""
    body = request(texts, rng)
    question, calling, result, _ = body["messages"][-4:]
    function = calling["tool_calls"][0]["function"]
    calls = [
        {
            "type": "function",
            "function": function | {"arguments": json.dumps(function["arguments"])},
        }
    ]
    steps = [calling | {"tool_calls": calls}, result] * (turns // 2)
    return body | {"messages": [question, *steps]}


def single(texts, rng, rounds):
    """One item at a time, as a server has them: a prompt's ids, with Qwen3's template."""
    chat, theirs = both_sides(*TEMPLATES["Qwen3"])
    chat = chat.with_options(add_generation_prompt=True, outputs=None)
    apply = partial(theirs.apply_chat_template, add_generation_prompt=True)

    def reference(item):
        if not isinstance(item, str):
            return apply(item)["input_ids"]
        body = json.loads(item)
        return apply(body["messages"], tools=body["tools"])["input_ids"]

    work = {
        "A dialogue of four turns": (dialogue(texts, rng, 4), 3),
        "A request with tools, as JSON text": (json.dumps(request(texts, rng)), 4),
        "An agent's request of 101 turns": (json.dumps(agent(texts, rng, 100)), 4),
    }
    print("| One item | Our time | Over transformers' |\n|---|--:|--:|")
    for name, (item, target) in work.items():
        assert chat(item)["token_ids"].numpy().tolist() == reference(item)
        ours, slow = seconds([partial(chat, item), partial(reference, item)], 40 * rounds)
        print(f"| {name} | {1000 * ours:.1f} ms | {ours / slow:.1f}× |")
        if ours > target * slow:
            yield f"{name}: over {target} times transformers' time"


FIRST_REQUEST = """
import re, sys, time
start = time.perf_counter()
import tensorflow
imported = time.perf_counter() - start
import keras_tok as kt
tokenizer = kt.Tokenizer.from_preset(sys.argv[1])
start = time.perf_counter()
options = {"add_generation_prompt": True, "outputs": ["token_ids", "error"]}
error = kt.ChatPreprocessor(tokenizer, chat_template=sys.argv[2], **options)(sys.argv[3])["error"]
peak = int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 2**20
print(imported, time.perf_counter() - start, peak, int(error != ""))
"""
# Each template, with its targets in seconds and GB. None is the time of importing TensorFlow.
FIRST = {
    "Gemma 4": ("google-gemma-4-31B-it", 5.75, 1.5),
    "gpt-oss": ("openai-gpt-oss-120b", 3, 1.5),
    "Qwen3": ("Qwen-Qwen3-0.6B", None, 1.5),
    "functionary 3.2": ("meetkai-functionary-medium-v3.2", 5, 1.5),
}


def first(texts, rng, rounds):
    """Making the layer and its first request with tools, in a new process."""
    print("| Template | Seconds | Peak GB | Importing TensorFlow |\n|---|--:|--:|--:|")
    for name, (file, most, memory) in FIRST.items():
        source = (SHARED / "public" / "chat_templates" / f"{file}.jinja").read_text("utf-8")
        arguments = f"hf://{SMOLLM2}", source, json.dumps(agent(texts, rng, 2))
        printed = subprocess.check_output([sys.executable, "-c", FIRST_REQUEST, *arguments])
        imported, taken, peak, is_refused = map(float, printed.split())
        print(
            f"| {name}{', refused' * int(is_refused)} | {taken:.1f} | {peak:.1f} | {imported:.1f} |"
        )
        if taken > (most or imported) or peak > memory:
            yield f"{name}: a first request of over {most or imported:.1f} s or {memory} GB"


def main():
    tables = {table.__name__: table for table in (dialogues, requests, growth, single, first)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus", type=Path, default=SHARED / "corpus" / "english.jsonl")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    texts, missed = [row["text"] for row in read_json_lines(arguments.corpus)], []
    for name in arguments.only:
        missed += tables[name](texts, random.Random(0), arguments.rounds)
    if missed:
        raise SystemExit("\n".join(["Targets missed:", *missed]))


if __name__ == "__main__":
    main()
