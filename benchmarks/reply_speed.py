"""Compares `ChatPostprocessor` with transformers' `parse_response`: its messages, and its time.

    python -m benchmarks.reply_speed [--only NAME]

The templates are those for which TRL ships a response template. The tokenizer is SmolLM2's, with
each template's markers added.
"""

import argparse
import itertools
import json
import re
from importlib import resources

import tensorflow as tf
import transformers
from trl.chat_template_utils import add_response_schema

import keras_tok as kt
from benchmarks.timing import seconds
from references.pins import COMMITS, pinned_address
from references.replies import MARKERS, parts_of, seeded_cases

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FAMILIES = (
    *("qwen3", "qwen3_5_think", "glm4moe", "laguna", "llama3_1", "gptoss", "nemotron_3_nano"),
    *("gemma4", "deepseekv3", "deepseek_r1_distill", "lfm2_2_5", "olmo3_instruct", "minicpm5"),
)
TIMED = ("qwen3", "qwen3_5_think")


def both_parsers(source):
    markers = sorted({*re.findall(MARKERS, source), "</s>"})
    theirs = transformers.AutoTokenizer.from_pretrained(MODEL, revision=COMMITS[MODEL])
    theirs.add_special_tokens({"additional_special_tokens": markers})
    theirs.chat_template = source
    ids = dict(zip(markers, theirs.convert_tokens_to_ids(markers), strict=True))
    ours = kt.Tokenizer.from_preset(pinned_address(MODEL), special_tokens=ids, end_token="</s>")
    chat = kt.ChatPreprocessor(ours, chat_template=source, add_generation_prompt=True)
    return kt.ChatPostprocessor(chat), add_response_schema(theirs)


def their_parts(message):
    reasoning = message.get("reasoning_content") or message.get("thinking") or ""
    return {
        "content": (message.get("content") or "").strip(),
        "reasoning_content": reasoning.strip(),
        "tool_calls": [call["function"] for call in message.get("tool_calls", ())],
    }


def compare(name):
    source = (resources.files("trl") / f"chat_templates/{name}.jinja").read_text(encoding="utf-8")
    try:
        parse, theirs = both_parsers(source)
    except kt.UnsupportedTokenizerError as error:
        return print(f"{name}: refused. {error!s:.150}")
    cases = seeded_cases(source, 400 if name in TIMED else 60)[:256]
    if not cases:
        return print(f"{name}: no reply follows its generation prompt")
    bodies = [json.dumps(case.request) for case in cases]
    prefixes, rows = [], []
    for prefix, case in zip(parse.chat.render(bodies).numpy(), cases, strict=True):
        # As `generate` gives it: up to the first stop token.
        ids = theirs.encode(case.text, add_special_tokens=False)
        rows.append(ids[: int(parse(ids)["completion_tokens"])])
        prefixes.append(prefix.decode())

    def their_message(index):
        tools = cases[index].request["tools"]
        return theirs.parse_response(rows[index], prefix=prefixes[index], tools=tools)

    differences, readable = [], []
    for index, ours in enumerate(map(parts_of, parse(rows, bodies)["message"].numpy())):
        try:
            other = their_parts(their_message(index))
            readable.append(index)
        except Exception as error:
            other = error
        if ours != other:
            differences.append((len(rows[index]), index, ours == cases[index].message, other))
    right = sum(is_right for _, _, is_right, _ in differences)
    print(f"{name}: {len(differences)} of {len(cases)} differ; ours is right in {right}")
    for _, index, _, other in sorted(differences)[:1]:
        print(f"    {cases[index].text!r} is to them {other!r}")
    if name in TIMED:
        batch = [*itertools.islice(itertools.cycle(readable), 256)]
        ids, requests = (
            tf.ragged.constant([rows[n] for n in batch]),
            tf.constant([bodies[n] for n in batch]),
        )
        bulk = seconds([lambda: parse(ids, requests), lambda: [*map(their_message, batch)]], 15)
        one, other = itertools.cycle(batch), itertools.cycle(batch)
        single = seconds(
            [lambda: parse(rows[n := next(one)], bodies[n]), lambda: their_message(next(other))],
            512,
        )
        print(
            f"    256 replies: {bulk[1] / bulk[0]:.1f} times their speed ({bulk[0] * 1e3:.1f} ms)"
        )
        print(f"    One: {single[0] / single[1]:.1f} times their time ({single[0] * 1e6:.0f} µs)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="", help="just the families whose name matches")
    only = parser.parse_args().only
    for family in filter(re.compile(only).search, FAMILIES):
        compare(family)
