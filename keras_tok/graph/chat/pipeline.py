"""One chat template's whole way from conversations to ids.

columns, or JSON -> checked and adapted -> oldest turns dropped -> rendered -> encoded and masked

A row that fails a step carries its error through the others, and has no text.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat import authorship, completeness, continuing, message_format, requests
from keras_tok.graph.chat.input_checks import ROW, Checks, TurnColumns, from_columns
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import (
    CONTINUES,
    PROMPTS,
    Conversations,
    Rendered,
    Template,
)
from keras_tok.graph.chat.markers import markers_of
from keras_tok.graph.chat.overflow import Encoded, encode_within
from keras_tok.graph.chat.probes import NoMask, TurnLayout
from keras_tok.graph.encode.pipeline import Encoder
from keras_tok.graph.json.document import MISSING
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.tensors.indexing import row_ids, splits_of
from keras_tok.graph.tensors.light_ops import any_of, gather, vector, whole_branches
from keras_tok.graph.tensors.texts import contains
from keras_tok.patterns import re2
from keras_tok.spec import Spec


class ChatRules(NamedTuple):
    adapts: bool
    continues: bool
    guards: bool
    train_on: str
    masks: bool | None  # None is wherever the template can give a mask


class Chat:
    """A template with its variables. A second source is for the rows that have tools."""

    def __init__(
        self,
        sources: Sequence[str],
        variables: Mapping[str, Any],
        now: datetime | None,
        rules: ChatRules,
        spec: Spec,
    ) -> None:
        self.rules, self._spec, trees = rules, spec, list(map(syntax.parse, sources))
        compile_with = partial(Template.of, reduce(syntax.by_tools, trees), now, rules.continues)
        tools = variables["tools"]
        if rules.adapts and tools is not None:
            probed = Template(trees[-1], variables, now)
            wraps = message_format.takes_wrapped_tools(probed)
            tools = [message_format.wrap_tool(tool) if wraps else tool for tool in tools] or None
            self._drops_tools = not message_format.writes_tools(probed)
        self.template = probed = compile_with({**variables, "tools": tools})
        if self.template.always_raises:  # Each row may bring the tools that it needs.
            with suppress(UnsupportedTokenizerError):
                probed = compile_with({**variables, "tools": message_format.PROBE_TOOLS})
            if probed.always_raises:
                raise self.template.always_raises
        layout, self._replies = TurnLayout(probed, trees), None
        with suppress(*[NoMask] * (rules.masks is None)):
            if rules.masks is not False and rules.train_on != "all":
                self._replies = layout.replies()
        self.masks = rules.masks is not False and (rules.train_on == "all" or bool(self._replies))
        self.markers = markers_of(probed, [added.token.content for added in spec.added])

    @cached_property
    def message_format(self) -> message_format.MessageFormat:
        adapts = self.rules.adapts
        return message_format.format_of(self.template) if adapts else message_format.MessageFormat()

    @whole_branches()
    def from_columns(self, columns: TurnColumns, *, strict: bool) -> Conversations:
        rules, prompts = self.rules, self.rules.continues or self.template.variables[PROMPTS]
        batch = from_columns(
            self.template.roles, columns, adapts=rules.adapts, strict=strict, prompts=prompts
        )
        return continuing.with_tags(batch, batch.options.prompts) if rules.continues else batch

    @whole_branches()
    def from_json(self, texts: tf.Tensor, reply: str) -> Conversations:
        masks, template = self._replies is not None, self.template
        batch = requests.from_json(template, texts, self.message_format, reply=reply, masks=masks)
        continues = gather(template.options[CONTINUES], batch.options.choices[CONTINUES])
        tagged = tf.cond(
            any_of(continues),
            lambda: continuing.with_tags(batch, continues)[:-1],
            lambda: batch[:-1],
        )
        return Conversations(*tagged)

    @whole_branches()
    def render(self, batch: Conversations, encoder: Encoder) -> Rendered:
        rendered, checks, document = self.template.render(batch), Checks(), batch.document
        has_raised = rendered.errors != ""
        if document is not None:
            contents = document.member(batch.contents, "content")
            is_odd = ~document.is_kind(contents, Kind.NOTHING, Kind.NULL, Kind.STRING, Kind.ARRAY)
            is_odd &= gather(has_raised, row_ids(batch.splits))
            checks.turn(is_odd, "has a `content` that is no string. Give it as text.")
        checks.row(
            has_raised, "The chat template raised for the conversation, at ", rendered.errors
        )
        if self.rules.adapts:
            completeness.check_written(self.template, batch, rendered, checks)
            self._check_fixed_tools(batch, rendered.texts, checks)
        if self.rules.continues or document is not None:
            rendered = continuing.cut_at_tags(rendered, batch.options.finals, checks)
        sizes, most = tf.strings.length(rendered.texts), min(encoder.max_text_bytes, tf.int32.max)
        advice = f" bytes, but max_text_bytes is {most}. Shorten it, or raise max_text_bytes."
        checks.row(sizes > most, f"{ROW} has ", sizes, advice)
        errors = checks.added_to(batch).errors
        texts, authors = (vector(tf.where(errors == "", column, "")) for column in rendered[:2])
        return rendered._replace(texts=texts, authors=authors, errors=errors)

    def _check_fixed_tools(self, batch: Conversations, texts: tf.Tensor, checks: Checks) -> None:
        """The layer's tools are static, so no source tracks them. The last one stands for all."""
        if tools := self.template.variables["tools"]:
            function = tools[-1].get("function")
            name = str((function if isinstance(function, Mapping) else tools[-1]).get("name", ""))
            is_lost = ~contains(texts, re2.escaped(name) or r"\C") | self._drops_tools
            is_lost &= batch.options.choices.get("tools", MISSING) == MISSING
            checks.row(is_lost, f"{ROW} has the layer's tool '{name}'{completeness.LEFT_OUT}")

    def encoder_of(self, rendered: Rendered, encoder: Encoder) -> Callable[..., Any]:
        """Returns `encoder.encode` for these texts, which leaves forged markers as text."""
        untrusted = None
        if self.rules.guards:
            untrusted = authorship.guarded_bytes(*rendered[:2], self.markers.of_replies)
        return partial(encoder.encode, rendered.texts, untrusted=untrusted)

    @whole_branches()
    def encode(
        self,
        batch: Conversations,
        encoder: Encoder,
        room: int | None = None,
        may_drop: tf.Tensor | None = None,
        *,
        sample: bool = False,
    ) -> Encoded:
        """In the rows of `may_drop`, drops the oldest exchanges until there are `room` tokens."""
        known, assistant = self.template.roles, self.template.roles.index("assistant")
        if self.rules.train_on == "last":
            is_reply = batch.role_ids == assistant
            before = splits_of(tf.cast(is_reply, tf.int32))
            later = gather(gather(before, batch.splits[1:]), row_ids(batch.splits)) - before[1:]
            batch = batch._replace(left_out=batch.left_out | is_reply & (later > 0))

        def encode_all(batch: Conversations) -> Encoded:
            rendered = self.render(batch, encoder)
            encode = partial(self.encoder_of(rendered, encoder), sample=sample)
            if self._replies is None:
                encoding = encode()
                mask = tf.ones_like(encoding.ids, tf.bool)
            else:
                encoding, tokens = authorship.encode_with_spans(encode, rendered.texts, self._spec)
                mask = authorship.reply_mask(tokens, rendered, batch, assistant, self._replies)
            encoding = encoding._replace(columns={"assistant_mask": mask} if self.masks else {})
            return Encoded(encoding, rendered.errors, tf.zeros_like(rendered.errors, tf.bool))

        if room is None or may_drop is None:
            return encode_all(batch)
        return encode_within(
            room, may_drop, known, batch, encode_all, ["assistant_mask"] * self.masks
        )
