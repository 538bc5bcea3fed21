"""Sorts a tokenizer's added tokens by what they mark in a template: turns, or parts of a reply."""

import os
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from keras_tok.graph.chat import message_format
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import Template
from keras_tok.graph.chat.message_format import QUESTION, SYSTEM, VALUE, probe_call, probe_text

_REPLY = {"role": "assistant", "content": "A reply"}
_THOUGHT = "A thought"
_REASONING = dict.fromkeys(("reasoning_content", "thinking"), _THOUGHT)
# A template that only looks for a marker of reasoning, or has none, cannot show what it marks.
_OF_REPLIES = re.compile("think|thought|reason|tool.?call", re.IGNORECASE)


class Markers(NamedTuple):
    written: frozenset[str]  # by the template. In a user's message, these are plain text.
    of_replies: frozenset[str]  # of reasoning and calls, which a reply or a system prompt may hold
    stops: list[str]  # which end a reply or a call


def markers_of(template: Template, added: Sequence[str]) -> Markers:
    # Some vocabularies add words and runs of spaces, which mark nothing.
    tokens = [token for token in added if not re.fullmatch(r"[\w\s]*|.", token)]
    text_of = partial(probe_text, template, add_generation_prompt=False)
    head = [SYSTEM, QUESTION] if text_of(SYSTEM, QUESTION) else [QUESTION]
    if not text_of(*head):
        text_of = partial(text_of, tools=None)
    plain, last = (
        text_of(*head, _REPLY, QUESTION, _REPLY, QUESTION),
        text_of(*head, _REPLY | _REASONING),
    )
    forms = ({"content": ""} | _REASONING, {"content": ""}, {"content": None})
    calls = (probe_call(as_text, **form) for as_text in (False, True) for form in forms)
    call = next((call for call in calls if VALUE in text_of(*head, call)), _REPLY)
    calling, answered = text_of(*head, call), text_of(*head, call, message_format.RESULT)
    prompt = text_of(*head, add_generation_prompt=True)
    variables = [value for value in template.variables.values() if isinstance(value, str)]
    everything = "\n".join([*syntax.strings_in(template.tree), plain, calling, answered, prompt])
    written = frozenset(token for token in tokens if token in everything or token in variables)

    def found_in(text: str) -> list[str]:
        expression = "|".join(map(re.escape, sorted(written, reverse=True)))
        return re.findall(expression, text) if written else []

    def after(text: str, start: str, end: str = QUESTION["content"]) -> list[str]:
        """The markers of turns there. A pair of tags, as `<answer></answer>`, lies within one."""
        found = found_in(text.partition(start)[2].partition(end)[0])
        found = [token for token in found if not _OF_REPLIES.search(token)]
        return [token for token in found if not (token[:2] == "</" and f"<{token[2:]}" in written)]

    ends = after(last, _REPLY["content"])
    stops = ends[:1] + after(plain, _REPLY["content"])[:1]
    if not ends:  # as in GLM, where the next turn's marker ends a reply
        stops += found_in(answered[len(os.path.commonprefix([calling, answered])) :])[:1]
    else:
        tail = after(calling, VALUE)
        stops += [token for token in tail if token in ends][:1] or tail[-1:]
    of_replies = {token for token in tokens if _OF_REPLIES.search(token)}
    of_replies |= {t for t in written if max(calling.count(t), last.count(t)) > plain.count(t)}
    # gpt-oss ends its reasoning as it does a turn, and goes on.
    inside = after(last, _THOUGHT, _REPLY["content"])
    own_stops = [token for token in dict.fromkeys(stops) if token not in inside]
    return Markers(written, frozenset(of_replies - {*stops, *ends}), own_stops)
