"""Seeded assistant messages, and what a template makes a model write for each, by transformers."""

import json
import random
import re
from typing import NamedTuple

import keras_tok as kt
from references.conversations import reference_text

TEXTS = [
    "Paris",
    'She said "no", twice.',
    "a\\b \\n c's \\\"",
    "naïve 北京 🦜 \u2028x",
    "line one\n\n  line two\ttab",
    '{"a": [1, 2]}',
    "<b>x</b> & [y] </c>",
    "42",
    "True",
    "null",
    "\x01 \x7f \U000e0001",
]
_KEYS = ["city", "days", "é", "a b", "name", "arguments", "x_1"]
_NAMES = ["get_weather", "files.read-2", "search"]
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}
MARKERS = r"<\|[\w▁]+\|?>|<\w+\|>|<｜[\w▁]+｜>|</?seed:\w+>|<sep>|\[/?[A-Z_]{4,}\]"
QUESTION = {"role": "user", "content": "What now?"}


class Case(NamedTuple):
    request: dict
    text: str  # what follows the prompt
    message: dict  # with only the parts that the template wrote


def _value(rng, depth):
    if depth and rng.random() < 0.4:
        items = {key: _value(rng, depth - 1) for key in rng.sample(_KEYS, rng.randint(0, 3))}
        return items if rng.random() < 0.5 else list(items.values())
    return rng.choice([*TEXTS, " padded \n", "", 0, -7, 1.5, 1e22, True, False, None])


def _tool(name, arguments):
    properties = {
        key: {"type": _TYPES.get(type(value), "object"), "description": "A value."}
        for key, value in arguments.items()
    }
    parameters = {"type": "object", "properties": properties, "required": []}
    function = {"name": name, "description": "A tool.", "parameters": parameters}
    return {"type": "function", "function": function}


def seeded_message(rng):
    """A message, and tools whose schemas fit its calls."""
    calls = {
        name: {key: _value(rng, 2) for key in rng.sample(_KEYS, rng.randint(0, 3))}
        for name in rng.sample(_NAMES, rng.choice([0, 1, 1, 2, 3]))
    }
    has_content = not calls or rng.random() < 0.4
    message = {"role": "assistant", "content": f"Said {rng.choice(TEXTS)}" * has_content}
    if rng.random() < 0.5:
        message["reasoning_content"] = message["thinking"] = f"Mused {rng.choice(TEXTS)}"
    if calls:
        message["tool_calls"] = [
            {
                "id": f"call{n:05}",
                "type": "function",
                "function": {"name": name, "arguments": given},
            }
            for n, (name, given) in enumerate(calls.items())
        ]
    return message, [_tool(name, calls.get(name, {})) for name in _NAMES]


def _render(source, messages, **variables):
    try:
        text = reference_text(source, messages, keeps_nulls=True, **variables)
    except Exception:
        return ""
    return text if isinstance(text, str) else ""


def seeded_cases(source, count, seed=0):
    """Those whose rendering begins with the generation prompt, in a message that it can show."""
    rng, cases = random.Random(seed), []
    for _ in range(count):
        (message, tools), thinks = seeded_message(rng), rng.choice([None, True, False])
        options = {} if thinks is None else {"enable_thinking": thinks}
        prompt = _render(source, [QUESTION], tools=tools, add_generation_prompt=True, **options)
        full = _render(source, [QUESTION, message], tools=tools, **options)
        if not full and "tool_calls" in message:  # the template takes arguments as text
            calls = [
                call | {"function": {**f, "arguments": json.dumps(f["arguments"])}}
                for call in message["tool_calls"]
                for f in [call["function"]]
            ]
            full = _render(
                source, [QUESTION, message | {"tool_calls": calls}], tools=tools, **options
            )
        if not (prompt and full.startswith(prompt)):
            continue
        text = full[len(prompt) :]
        written = {"content": message["content"] if "Said" in text else ""}
        written["reasoning_content"] = message["reasoning_content"] if "Mused" in text else ""
        written["tool_calls"] = [
            call["function"]
            for call in message.get("tool_calls", ())
            if call["function"]["name"] in text
        ]
        as_reasoning = dict.fromkeys(("reasoning_content", "thinking"), message["content"])
        if written["content"] and full == _render(
            source, [QUESTION, message | as_reasoning | {"content": ""}], tools=tools, **options
        ):
            written |= {"content": "", "reasoning_content": message["content"]}
        request = {"messages": [QUESTION], "tools": tools, "chat_template_kwargs": options}
        cases.append(Case(request, text, written))
    return cases


def parts_of(message):
    """A parsed message in the form of `Case.message`."""
    message = json.loads(message)
    calls = [call["function"] for call in message.get("tool_calls", ())]
    return {
        "content": message["content"] or "",
        "reasoning_content": message.get("reasoning_content", ""),
        "tool_calls": [call | {"arguments": json.loads(call["arguments"])} for call in calls],
    }


def chat_for(source, **options):
    """With a tokenizer of bytes, in which each of the template's markers is a special token."""
    markers = re.findall(MARKERS, source)
    tokenizer = kt.ByteTokenizer(
        special_tokens=sorted({*markers}), start_token="<s>", end_token="</s>"
    )
    return kt.ChatPreprocessor(
        tokenizer, chat_template=source, add_generation_prompt=True, **options
    )


def wrong_cases(parse, cases):
    """Each case that does not come back, with what came instead."""
    ids = parse.tokenizer([case.text for case in cases])
    messages = parse(ids, [case.request for case in cases])["message"].numpy()
    pairs = zip(cases, map(parts_of, messages), strict=True)
    spell = json.JSONEncoder(sort_keys=True).encode  # which tells 1 from True
    return [(case, found) for case, found in pairs if spell(found) != spell(case.message)]
