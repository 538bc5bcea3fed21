"""Renders a few simple conversations, to learn how a template lays out its turns."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from jinja2 import nodes

from keras_tok.graph.chat.authorship import Replies, marked_spans, whole_markers
from keras_tok.graph.chat.input_checks import TurnColumns, from_columns
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import Template
from keras_tok.graph.chat.message_format import PROBE_TOOLS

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


class NoMask(ValueError):
    """The template does not show which text is a reply's."""


class TurnLayout:
    """Raises for a template that drops its contents, or that does not end on a short input.

    `trees` are those that the template was made from.
    """

    def __init__(self, template: Template, trees: Sequence[nodes.Template]) -> None:
        self._template, self._blocks = template, set(map(syntax.has_generation_block, trees))
        tools = template.variables["tools"] and PROBE_TOOLS  # since many take long
        texts = [template.render_static(_messages(roles), tools=tools) for roles in _PROBES]
        pairs = [pair for pair in zip(_PROBES, texts, strict=True) if pair[1] is not None]
        shows_user = any(_CONTENTS[roles.index("user")] in (text or "") for roles, text in pairs)
        if pairs and not shows_user and (node := syntax.mention(template.tree, "text")):
            construct = "`text` read from a content, as if it were a list, and drops a string"
            raise syntax.refusal(construct, node.lineno)
        self._roles = next((roles for roles, _ in pairs if "assistant" in roles), _DIALOGUE)

    def replies(self) -> Replies:
        """Raises unless the marked spans are the assistant's replies."""
        template = self._template
        if template.hidden_generation_line:
            raise _no_mask(
                f"the generation block at line {template.hidden_generation_line} is inside a macro "
                "or another block, where transformers misplaces it"
            )
        if len(self._blocks) > 1:
            raise _no_mask("of its templates with and without tools, one has a generation block")
        if True in self._blocks:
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
        messages = _messages(probe.roles[:turn])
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
        """Renders a dialogue in the graph, which alone marks its replies."""
        template, count = self._template, len(self._roles)
        with tf.init_scope():
            columns = (self._roles, _CONTENTS[:count], [0, count])
            turns = TurnColumns(*map(tf.constant, columns))
            batch = from_columns(template.roles, turns, adapts=False, strict=False, prompts=False)
            texts, authors, _, errors = template.render(batch)
            spans = np.array(marked_spans(authors))
        if error := errors.numpy()[0].decode():
            raise _no_mask(f"it raises for a simple dialogue, at {error}")
        return _Probe(self._roles, texts.numpy()[0], [*zip(*spans, strict=True)])


def _messages(roles: Sequence[str]) -> list[dict[str, str]]:
    return [{"role": role, "content": _CONTENTS[turn]} for turn, role in enumerate(roles)]


def _no_mask(cause: str) -> NoMask:
    return NoMask(f"`assistant_mask` cannot be found for this chat template: {cause}. {_WAY_OUT}")
