"""Renders a few simple conversations, to learn how a template lays out its turns."""

import os
import re
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_tok.graph.chat.authorship import Replies, marked_spans, whole_markers
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import Conversations, Template

_DIALOGUE = ("user", "assistant", "user", "assistant")
_PROBES = (_DIALOGUE, ("system", *_DIALOGUE), ("user", "assistant"), ("user",), ("system", "user"))
_CONTENTS = [f"Probe number {number} of the layout" for number in range(5)]
_WAY_OUT = (
    "Leave `assistant_mask` out of `outputs`, or pass `chat_template=` a version with "
    "`{% generation %}` and `{% endgeneration %}` around what the assistant writes."
)


class _Probe(NamedTuple):
    roles: tuple[str, ...]
    text: bytes
    spans: list[tuple[int, int]]

    def place_of(self, turn: int) -> tuple[int, int] | None:
        start = self.text.rfind(content := _CONTENTS[turn].encode())
        return None if start < 0 else (start, start + len(content))


class Layout:
    """Raises for a template that drops its contents, or that does not end on a short input."""

    def __init__(self, template: Template) -> None:
        self._template = template
        for roles in _PROBES:  # which refuses a loop or a text that grows without end
            template.render_static([{"role": role, "content": _CONTENTS[0]} for role in roles])
        role_ids = [template.roles.index(role) for roles in _PROBES for role in roles]
        contents = [content for roles in _PROBES for content in _CONTENTS[: len(roles)]]
        with tf.init_scope():
            splits = [0, *accumulate(map(len, _PROBES))]
            columns = role_ids, contents, [False] * splits[-1], splits, [*range(len(_PROBES))]
            batch = Conversations(*map(tf.constant, columns))
            texts, authors, errors = (column.numpy() for column in template.render(batch))
            spans = [np.array(marked_spans(tf.constant([row]))) for row in authors]
        self._probes = [
            _Probe(roles, text, [*zip(*marked, strict=True)])
            for roles, text, marked, error in zip(_PROBES, texts, spans, errors, strict=True)
            if not error
        ]
        self._first_error = errors[0].decode()
        shows_user = [probe.place_of(probe.roles.index("user")) for probe in self._probes]
        if (
            self._probes
            and not any(shows_user)
            and (line := syntax.line_of_text_parts(template.tree))
        ):
            construct = "`text` read from a content, as if it were a list, and drops a string"
            raise syntax.refusal(construct, line)

    def between_contents(self) -> list[str]:
        """What the template writes between one content and the next."""
        pattern = "|".join(_CONTENTS)
        texts = [probe.text.decode() for probe in self._probes]
        return [part for text in texts for part in re.split(pattern, text)[1:-1]]

    def after_replies(self) -> list[str]:
        """What follows a reply: the last within its turn, one in the middle, and the last."""
        dialogues = [probe for probe in self._probes if "assistant" in probe.roles]
        if not dialogues:
            return []
        (roles, text, spans), last = dialogues[0], len(dialogues[0].roles) - 1
        ends = [dialogues[0].place_of(turn) for turn in (roles.index("assistant"), last)]
        tails = [text[place[1] :].partition(b"Probe number")[0] for place in ends if place]
        limit = max((end for _, end in spans), default=0)
        own = text[ends[1][1] : limit] if ends[1] else b""
        return [tail.decode() for tail in (own, *tails)]

    def replies(self) -> Replies:
        """Raises unless the marked spans are the assistant's replies."""
        template = self._template
        if template.hidden_generation_line:
            raise _no_mask(
                f"the generation block at line {template.hidden_generation_line} is inside a macro "
                "or another block, where transformers misplaces it"
            )
        if syntax.has_generation_block(template.tree):
            return Replies()
        probe, tails = self._dialogue(), []
        for turn, role in enumerate(probe.roles):
            start, end = probe.place_of(turn) or (-1, -1)
            limits = [last for first, last in probe.spans if first <= start and end <= last]
            if bool(limits) != (role == "assistant"):
                raise _no_mask("it does not write each reply in its own step of a loop")
            tails += [probe.text[end:limit] for limit in limits[:1]]
        return Replies(*self._generation_prompt(probe), ends_at_next_marker=not tails[0].strip())

    def _generation_prompt(self, probe: _Probe) -> tuple[bytes, bytes]:
        """What a prompt has where a longer conversation has a reply, and what the two share."""
        turn = probe.roles.index("assistant")
        messages = [{"role": probe.roles[i], "content": _CONTENTS[i]} for i in range(turn)]
        prompt = self._template.render_static(messages, add_generation_prompt=True)
        question, reply = probe.place_of(turn - 1), probe.place_of(turn)
        if prompt is None or question is None or reply is None:
            raise _no_mask("it gives no generation prompt after a user's message")
        start = max(first for first, _ in probe.spans if first <= reply[0])
        tail = prompt.rpartition(_CONTENTS[turn - 1])[2].encode()
        own = tail[len(os.path.commonprefix([tail, probe.text[question[1] : start]])) :]
        shared = whole_markers(own)[len(os.path.commonprefix([own, probe.text[start : reply[0]]]))]
        return own, own[:shared].decode(errors="ignore").encode()

    def _dialogue(self) -> _Probe:
        for probe in self._probes:
            if "assistant" in probe.roles:
                return probe
        raise _no_mask(f"it raises for a simple dialogue, at {self._first_error}")


def _no_mask(cause: str) -> ValueError:
    return ValueError(
        f"`assistant_mask` cannot be found for this chat template: {cause}. {_WAY_OUT}"
    )
