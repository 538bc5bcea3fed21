"""Seeded conversations with calls, results, reasoning and tools, compared with transformers."""

import copy
import json
import random
from dataclasses import dataclass, field

import tensorflow as tf

from keras_tok import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja.syntax import DEFERRED
from keras_tok.graph.chat.message_format import Forms
from keras_tok.graph.chat.pipeline import Chat, Rules
from keras_tok.graph.chat.requests import from_json
from references.conversations import NOW, TOKENS, agrees, reference_text

_TEXTS = [
    *("Hello", "a b", "naïve 你好 🙂", 'say "x" \\ <b>&', "it's", " padded ", "two\nlines\t", ""),
    *("<think>\nhm\n</think>\n\nSo.", '{"a": 1}', "\x00\x7f\u2028"),
]
_SCALARS = [*_TEXTS, 0, -7, 10**20, 1.5, 1e-07, 2.0, 1e22, 0.1 + 0.2, True, False, None]
_KEYS = ["city", "Unit", "days", "type", "items", "é", "a b", "description", "x1", "Zone"]
_NAMES = ["get_weather", "search", "run_code"]


def _value(rng, depth):
    kind = rng.random() if depth else 1
    if kind < 0.2:
        return [_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return _object(rng, depth - 1) if kind < 0.4 else rng.choice(_SCALARS)


def _object(rng, depth):
    return {key: _value(rng, depth) for key in rng.sample(_KEYS, rng.randint(0, 3))}


def _schema(rng, depth, kind=None):
    kinds = ["string", "integer", "number", "boolean", *["array", "object"] * (depth > 0)]
    schema = {"type": (kind := kind or rng.choice(kinds))}
    if rng.random() < 0.9:
        schema["description"] = rng.choice(_TEXTS[:7])
    if kind == "array" and rng.random() < 0.9:
        schema["items"] = _schema(rng, depth - 1)
    elif kind == "object":
        names = rng.sample(_KEYS, rng.randint(0, 3))
        schema["properties"] = {name: _schema(rng, depth - 1) for name in names}
        if rng.random() < 0.8:
            schema["required"] = names[: rng.randint(0, 2)]
    elif rng.random() < 0.4:
        extras = [{"enum": ["C", "F"]}, {"default": rng.choice(_SCALARS)}, {"nullable": True}]
        extras += [{"type": [kind, "null"]}, {"oneOf": [{"type": "string"}, {"type": "number"}]}]
        schema |= rng.choice(extras)
    return schema


def seeded_tools(rng):
    def function(name):
        about = rng.choice(_TEXTS[:7])
        return {"name": name, "description": about, "parameters": _schema(rng, 3, "object")}

    return [{"type": "function", "function": function(n)} for n in _NAMES[: rng.randint(1, 3)]]


def _exchange(rng):
    def said(role):
        text = rng.choice(_TEXTS)
        parts = [{"type": "text", "text": each} for each in (text, rng.choice(_TEXTS))]
        message = {"role": role, "content": parts if rng.random() < 0.04 else text}
        if role == "assistant" and rng.random() < 0.4:
            keys = rng.sample(["reasoning_content", "thinking", "reasoning"], rng.choice([1, 1, 2]))
            message |= {key: rng.choice([*_TEXTS[:7], None]) for key in keys}
        return message | ({"tool_calls": None, "name": None} if rng.random() < 0.1 else {})

    def call():
        arguments = _object(rng, 2)
        arguments = json.dumps(arguments) if rng.random() < 0.15 else arguments
        function = {"name": rng.choice(_NAMES), "arguments": arguments}
        return {"id": f"call{rng.randrange(10**5):05}", "type": "function", "function": function}

    yield said("user")
    for _ in range(rng.choice([0, 1, 1, 2])):
        calls, message = [call() for _ in range(rng.choice([1, 1, 1, 2, 3]))], said("assistant")
        if (chance := rng.random()) < 0.7:
            message["content"] = None if chance < 0.25 else ""
        if chance < 0.1:
            del message["content"]
        yield message | {"tool_calls": calls}
        for each in calls:
            yield said("tool") | {"tool_call_id": each["id"], "name": each["function"]["name"]}
    yield said("assistant")


def seeded_requests(count, seed=0, *, with_tools=0.6):
    rng = random.Random(seed)

    def request():
        messages = [{"role": "system", "content": rng.choice(_TEXTS)}] * (rng.random() < 0.4)
        messages += [each for _ in range(rng.randint(1, 2)) for each in _exchange(rng)]
        messages = messages[: rng.randint(2, len(messages))] if rng.random() < 0.4 else messages
        tools = {"tools": seeded_tools(rng)} if rng.random() < with_tools else {}
        return {"model": "any", "messages": messages, **tools}

    return [request() for _ in range(count)]


def adapted(request, forms):
    """The steps of `adapt_messages`, in Python. None if they refuse the request."""
    if request.get("tools") and forms.drops_tools:
        return None
    messages = []
    for given in copy.deepcopy(request["messages"]):
        message = {k: v for k, v in given.items() if v is not None or k == "content"}
        if message.get("content") is None and forms.no_content:
            message["content"] = json.loads(forms.no_content)
        if message.get("tool_calls") and forms.drops_calls:
            return None
        if message.get("tool_calls") and forms.drops_calls_beside_content:
            if message.get("content"):
                return None
            message["content"] = None
        if isinstance(message.get("content"), list) and message["role"] in forms.joins_parts:
            message["content"] = "".join(part["text"] for part in message["content"])
        for function in (call["function"] for call in message.get("tool_calls", [])):
            arguments = function["arguments"]
            if forms.arguments == "object" and isinstance(arguments, str):
                function["arguments"] = json.loads(arguments)
            if forms.arguments == "text" and not isinstance(arguments, str):
                function["arguments"] = json.dumps(arguments, ensure_ascii=False)
        messages.append(message)
    return request | {"messages": messages}


@dataclass
class Tally:
    exact: int = 0  # of those that transformers renders
    refused: list = field(default_factory=list)
    wrong: list = field(default_factory=list)


def new_chat(source, **variables):
    defaults = {"tools": None, "documents": None, "add_generation_prompt": False}
    rules = Rules(adapts=True, continues=False, guards=True, masks=False, masks_last=False)
    return Chat([source], TOKENS | defaults | variables, NOW, rules)


def render_each(chat, requests, forms):
    """Each request's text, authors and error."""
    texts = tf.constant([json.dumps(request) for request in requests], tf.string)
    options = {"reply": "completion", "prompts": False, "masks": False}
    batch = from_json(chat._roles, texts, forms, **options)
    columns = (column.numpy() for column in chat._template.render(batch))
    return [[text.decode() for text in row] for row in zip(*columns, strict=True)]


def compare_requests(source, requests, **variables):
    """A tally for the requests without tools of their own, and one for those with."""
    tallies = Tally(), Tally()
    try:
        chat = new_chat(source, **variables)
    except UnsupportedTokenizerError as error:
        return Tally(refused=[str(error)]), Tally(refused=[str(error)])
    for forms in (Forms(), chat._forms):
        pairs = [(each, adapted(each, forms) if forms.adapts else each) for each in requests]
        pairs = [pair for pair in pairs if pair[1]]
        results = render_each(chat, [given for given, _ in pairs], forms)
        for (given, request), (text, authors, error) in zip(pairs, results, strict=True):
            own = {"tools": request["tools"]} if "tools" in request else {}
            wanted = reference_text(
                source, request["messages"], keeps_nulls=forms.adapts, **variables | own
            )
            tally = tallies[bool(own)]
            if agrees(wanted, text, authors, error):
                tally.exact += isinstance(wanted, str)
            elif DEFERRED in error:
                tally.refused += [error] * isinstance(wanted, str)
            else:
                tally.wrong.append((forms.adapts, given, wanted, error or text))
    return tallies
