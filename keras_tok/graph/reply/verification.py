"""Checks a learned format: awkward replies must parse back to the messages that they came from."""

import json
from typing import Any

import tensorflow as tf

from keras_tok.graph.reply import probes
from keras_tok.graph.reply.format import ReplyFormat
from keras_tok.graph.reply.messages import parse_replies
from keras_tok.graph.reply.probes import CONTENT, IDS, KEYS, NAMES, THOUGHT, VALUES, Prober

_TEXT = f" \"é\" \\n 'a', <b> {{x: [1]}} &\n{VALUES[0]}\n "
_AWKWARD = {
    KEYS[0]: _TEXT,
    KEYS[1]: "42",
    "a": {"b": [1.5, None, True, _TEXT]},
    "c": False,
    "d": None,
}
_PROSE = f'{CONTENT}, f(a="b"), g {{"c": 1}} "d" [e]'
_CALLS: Any = ([], [{}], [_AWKWARD], [{KEYS[0]: VALUES[0]}, {}], [{}, _AWKWARD])


def verified_format(prober: Prober) -> ReplyFormat:
    form, cases = probes.learn_format(prober), {}
    for content, thought in (
        (_PROSE, ""),
        (f'{{"a": "{CONTENT}"}}', ""),
        (_PROSE, THOUGHT),
        ("", ""),
        ("", THOUGHT),
    ):
        for calls in _CALLS if form.calls else [[]]:
            reply = prober.reply(content, thought, calls, **(prober.thinking if thought else {}))
            # gpt-oss writes the text beside a call as reasoning, so the two are one message.
            if not (content and calls) or reply != prober.reply("", content, calls):
                cases[reply] = content, thought, calls
    opened = [is_in_reasoning(prompt, form) for prompt, *_ in cases]
    with tf.init_scope():
        messages, _ = parse_replies(
            texts := tf.constant([reply.text for reply in cases]),
            form,
            tf.constant(opened),
            tf.constant(False),
            lambda rows, names, keys: tf.where(
                (keys == KEYS[0]) | (keys == KEYS[1]), '"string"', ""
            ),
            lambda: texts,
        )
    for (_, text, _), case, message in zip(cases, cases.values(), messages.numpy(), strict=True):
        if (found := _parts(json.loads(message))) != (expected := _written_parts(text, *case)):
            raise probes.refusal(f"{text!r:.300} would give {found!r:.200}, not {expected!r:.200}")
    return form


def is_in_reasoning(prompt: str, form: ReplyFormat) -> bool:
    return form.reasoning is not None and prompt.rstrip().endswith(form.reasoning[0])


def _parts(message: dict[str, Any]) -> list[Any]:
    calls = [
        (call["function"]["name"], json.loads(call["function"]["arguments"]), call["id"] in IDS)
        for call in message.get("tool_calls", ())
    ]
    return [message["content"] or "", message.get("reasoning_content", ""), *calls]


def _written_parts(text: str, content: str, thought: str, calls: list[Any]) -> list[Any]:
    """Those of the message's parts that the template wrote."""
    written = [
        (name, arguments, id_ in text)
        for name, id_, arguments in zip(NAMES, IDS, calls, strict=False)
        if name in text
    ]
    return [content * (CONTENT in text), thought * (THOUGHT in text), *written]
