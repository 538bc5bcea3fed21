"""Seeded conversations, and what transformers makes of them."""

import random
import re
from dataclasses import dataclass, field
from datetime import datetime
from itertools import accumulate
from unittest import mock

import tensorflow as tf
from transformers.utils import chat_template_utils

from keras_tok import ChatPreprocessor, UnsupportedTokenizerError
from keras_tok.graph.chat.input_checks import TurnColumns, from_columns
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import Template
from keras_tok.graph.chat.probes import TurnLayout

NOW = datetime(2026, 3, 4, 5, 6, 7)
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "description": 'The weather in a city, in <°C> & "words".',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Its name."},
                    "unit": {"type": "string", "enum": ["C", "F"], "description": "The scale."},
                    "days": {"type": "array", "items": {"type": "integer"}, "description": "When."},
                },
                "required": ["city"],
            },
        },
    }
]
SETTINGS = [
    {"add_generation_prompt": prompt, "tools": tools}
    for tools in (None, TOOLS)
    for prompt in (False, True)
]
_PIECES = [
    *("Hello", "a b", "naïve 你好 🙂", 'say "x" \\ <b>&', "{{ x }}", "\x00\x7f", "a,b,,c", "aaa"),
    *(" ", "  ", "\n", "\n\n", "\t", "\r\n", "\u3000", "\x1f", "\x85", "\u200b"),
    *("<think>", "</think>", "<tool_response>", "</tool_response>", "/no_think", "/think"),
]
_ROLES = ("system", "user", "assistant", "tool")


def seeded_conversations(source, count, seed=0):
    """Half alternate as a chat does, and half have any order of roles."""
    rng = random.Random(seed)
    markers = re.findall(r"<[^<>\s'\"{}]{1,40}>|\[/?[A-Z_ ]{2,30}\]|(?<=['\"])/\w+", source)
    pools = [_PIECES, sorted(set(markers)) or _PIECES]

    def content():
        return "".join(rng.choice(rng.choice(pools)) for _ in range(rng.choice([0, 1, 1, 2, 3, 6])))

    def roles():
        length = rng.randint(1, 7)
        if rng.random() < 0.5:
            return rng.choices(_ROLES, k=length)
        return ["system"] * (rng.random() < 0.5) + (["user", "assistant"] * 4)[:length]

    return [[{"role": role, "content": content()} for role in roles()] for _ in range(count)]


def reference_text(source, conversation, *, keeps_nulls=False, **variables):
    """The text, or the error. `apply_chat_template` drops the nulls and calls this."""
    if not keeps_nulls:
        conversation = chat_template_utils._normalize_chat_messages(conversation)
    with mock.patch.object(chat_template_utils, "datetime", mock.Mock(now=lambda: NOW)):
        try:
            texts, _ = chat_template_utils.render_jinja_template(
                [conversation], chat_template=source, **TOKENS | variables
            )
        except Exception as error:
            return error
    return texts[0]


def compiled(source, **variables):
    defaults = {"tools": None, "documents": None, "add_generation_prompt": False}
    template = Template.of(syntax.parse(source), NOW, False, TOKENS | defaults | variables)
    if template.always_raises:
        raise template.always_raises
    return template


def render(template, conversations):
    """Each conversation's text, authors and error."""
    turns = [turn for conversation in conversations for turn in conversation]
    columns = TurnColumns(
        *(tf.constant([turn[key] for turn in turns], tf.string) for key in ("role", "content")),
        tf.constant([0, *accumulate(map(len, conversations))]),
    )
    batch = from_columns(template.roles, columns, adapts=False, strict=False, prompts=False)
    texts, authors, _, errors = template.render(batch)
    columns = texts, authors, errors
    return [
        [text.decode() for text in row] for row in zip(*(c.numpy() for c in columns), strict=True)
    ]


@dataclass
class Outcome:
    rendered_by_reference: int
    refusal: str | None = None
    wrong: list = field(default_factory=list)
    mask: str = ""  # why there is none


def agrees(wanted, text, authors, error):
    if isinstance(wanted, str):
        is_whole = len(re.sub(r"[()\[\]]", "", authors)) == len(text.encode())
        return not error and text == wanted and is_whole
    is_own = type(wanted).__name__ == "TemplateError"  # `raise_exception`, whose words must match
    return bool(error) and (not is_own or error.endswith(str(wanted)))


def compare(source, conversations, **variables):
    expected = [reference_text(source, conversation, **variables) for conversation in conversations]
    outcome = Outcome(sum(isinstance(text, str) for text in expected))
    try:
        template = compiled(source, **variables)
        layout = TurnLayout(template, [template.tree])
    except UnsupportedTokenizerError as error:
        outcome.refusal = str(error)
        return outcome
    try:
        layout.replies()
    except ValueError:
        outcome.mask = "No `assistant_mask`"
    for conversation, wanted, (text, authors, error) in zip(
        conversations, expected, render(template, conversations), strict=True
    ):
        if not agrees(wanted, text, authors, error):
            outcome.wrong.append((conversation, wanted, error or text))
    return outcome


# The block begins and ends inside words and beside spaces, and is empty for an empty reply.
WITH_BLOCK = (
    "{% for m in messages %}<|endoftext|>{% if m.role == 'assistant' %}{{ 'An' if loop.last }}"
    "{% generation %}{{ m.content }}{% endgeneration %}d <s>{% else %}{{ m.content }}{% endif %}"
    "{% endfor %}"
)
# Qwen2 composes the accent, and SmolLM2 drops the control character, so the tokens shift.
_SHIFTED = [{"role": role, "content": "e\u0301" * 9 + " \x04" * 9} for role in _ROLES]


def differing_ids(tokenizer, reference, source, count, *, guard=False):
    """The conversations whose ids, or whose mask for a generation block, are not transformers'."""
    has_block = "endgeneration" in source
    keys = ["input_ids", "assistant_masks"][: 1 + has_block]
    options = {"padding": "none", "names": "transformers", "outputs": keys}
    chat = ChatPreprocessor(
        tokenizer, chat_template=source, special_tokens_in_messages=not guard, **options
    )
    markers = "" if guard else f"{source} <|end|>"  # the guard changes nothing for other contents
    differing = []
    for batch in (seeded_conversations(markers, count), [_SHIFTED]):
        expected = reference.apply_chat_template(
            batch, chat_template=source, return_assistant_tokens_mask=has_block
        )
        for key, rows in chat(batch).items():
            triples = zip(batch, rows.to_list(), expected[key], strict=True)
            differing += [conversation for conversation, ours, theirs in triples if ours != theirs]
    return differing
