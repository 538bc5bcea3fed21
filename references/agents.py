"""Seeded conversations with calls, results, reasoning and tools, compared with transformers."""

import copy
import itertools
import json
import random
from dataclasses import dataclass, field
from functools import cache

import tensorflow as tf

from keras_tok import ByteTokenizer, UnsupportedTokenizerError
from keras_tok.graph.chat.jinja.syntax import DEFERRED
from keras_tok.graph.chat.message_format import MessageFormat
from keras_tok.graph.chat.pipeline import Chat, ChatRules
from keras_tok.graph.chat.requests import from_json
from keras_tok.layers.tokenizer.engine import engine_of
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
        variables = {"enable_thinking": rng.random() < 0.5, "reasoning_effort": "high"}
        variables |= {"add_generation_prompt": rng.random() < 0.5}
        chosen = dict(rng.sample(sorted(variables.items()), rng.choice([0, 0, 1, 3])))
        return {"model": "any", "messages": messages, "chat_template_kwargs": chosen, **tools}

    return [request() for _ in range(count)]


def adapted(request, form):
    """The steps of `adapt_messages`, in Python."""
    messages = []
    for given in copy.deepcopy(request["messages"]):
        message = {k: v for k, v in given.items() if v is not None or k == "content"}
        blank = form.beside_calls if message.get("tool_calls") else '""'
        is_blank = message.get("content") is None or (
            form.calls_need_null and message["content"] == ""
        )
        if is_blank and blank:
            message["content"] = json.loads(blank)
        if isinstance(message.get("content"), list) and message["role"] in form.joins_parts:
            message["content"] = "\n".join(part["text"] for part in message["content"])
        for function in (call["function"] for call in message.get("tool_calls", [])):
            arguments = function["arguments"]
            if isinstance(arguments, str) and not form.text_arguments:
                function["arguments"] = json.loads(arguments)
            if form.text_arguments and not isinstance(arguments, str):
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
    rules = ChatRules(adapts=True, continues=False, guards=True, train_on="assistant", masks=False)
    return Chat([source], TOKENS | defaults | variables, NOW, rules, _bytes().spec)


@cache
def _bytes():
    return engine_of(ByteTokenizer())


def _rows(rendered):
    columns = (column.numpy() for column in (rendered.texts, rendered.authors, rendered.errors))
    return [[text.decode() for text in row] for row in zip(*columns, strict=True)]


def render_each(chat, requests, form):
    """Each request's text, authors and error, from the template alone."""
    texts = tf.constant([json.dumps(request) for request in requests], tf.string)
    batch = from_json(chat.template, texts, form, reply="completion", masks=False)
    assert not any(batch.errors.numpy())
    return _rows(chat.template.render(batch))


def _reference(source, request, variables, *, adapts):
    own = {"tools": request["tools"]} if "tools" in request else {}
    own |= request.get("chat_template_kwargs", {})
    return reference_text(source, request["messages"], keeps_nulls=adapts, **variables | own)


def compare_requests(source, requests, **variables):
    """A tally for the requests without tools of their own, and one for those with."""
    tallies = Tally(), Tally()
    try:
        chat = new_chat(source, **variables)
    except UnsupportedTokenizerError as error:
        return Tally(refused=[str(error)]), Tally(refused=[str(error)])
    for form in (MessageFormat(), chat.message_format):
        results = render_each(chat, requests, form)
        for given, (text, authors, error) in zip(requests, results, strict=True):
            request = adapted(given, form) if form.adapts else given
            wanted = _reference(source, request, variables, adapts=form.adapts)
            tally = tallies["tools" in request]
            if agrees(wanted, text, authors, error):
                tally.exact += isinstance(wanted, str)
            elif DEFERRED in error:
                tally.refused += [error] * isinstance(wanted, str)
            else:
                tally.wrong.append((form.adapts, given, wanted, error or text))
    if not variables:
        tallies[0].wrong += breaches_of_completeness(source, chat, worded_requests(len(requests)))
    return tallies


def worded_requests(count, seed=0):
    """Requests in which each part has a word of its own, with the words that must be written."""
    rng, numbers = random.Random(seed), itertools.count(1000)

    def request():
        words = []

        def word(is_needed=True):
            text = f"w{next(numbers)}w"
            words.extend([text] * is_needed)
            return text

        def call():
            function = {"name": word(), "arguments": json.dumps({"key": word()})}
            return {"id": f"call{next(numbers):05}", "type": "function", "function": function}

        def tool():
            schema = {
                "type": "object",
                "properties": {"key": {"type": "string", "description": "It."}},
            }
            function = {"name": word(), "description": "Does it.", "parameters": schema}
            return {"type": "function", "function": function}

        roles = rng.choice([[], [], ["system"], ["system"], ["developer"], ["system", "developer"]])
        messages = [{"role": role, "content": word()} for role in roles]
        for _ in range(rng.randint(1, 2)):
            messages.append({"role": "user", "content": word()})
            if rng.random() < 0.1:
                messages.append({"role": rng.choice(["system", "user", "tool"]), "content": word()})
            if rng.random() < 0.4:
                calls = [call() for _ in range(rng.choice([1, 1, 2]))]
                text = word(is_needed=False) if rng.random() < 0.3 else None
                messages.append({"role": "assistant", "content": text, "tool_calls": calls})
                messages += [
                    {"role": "tool", "content": word(), "tool_call_id": c["id"]} for c in calls
                ]
            messages.append({"role": "assistant", "content": word()})
        if (chance := rng.random()) < 0.2:
            messages[-1]["reasoning_content"] = word()
        elif chance < 0.3:
            messages[-1]["content"] = f"<think>\n{word()}\n</think>\n\n{messages[-1]['content']}"
        tools = {"tools": [tool(), tool()]} if rng.random() < 0.4 else {}
        return {"messages": messages, **tools}, words

    return [request() for _ in range(count)]


def breaches_of_completeness(source, chat, worded):
    """The rows that lose a word and do not raise, and those that raise though none is lost."""
    texts = tf.constant([json.dumps(request) for request, _ in worded])
    rendered = chat.render(chat.from_json(texts, "completion"), _bytes().encoder)
    breaches = []
    for (request, words), (text, _, error) in zip(worded, _rows(rendered), strict=True):
        given = adapted(request, chat.message_format)
        for message in given["messages"]:
            if message["role"] not in chat.template.roles:
                message["role"] = "system"
        wanted = _reference(source, given, {}, adapts=True)
        is_whole = isinstance(wanted, str) and all(word in wanted for word in words)
        if DEFERRED not in error and (bool(error) == is_whole or text not in ("", wanted)):
            breaches.append((request, wanted, error or text))
    return breaches
