"""One chat template's whole way from conversations to ids.

columns, or JSON -> checked and adapted -> oldest turns dropped -> rendered -> encoded and masked
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat import authorship, input_checks, requests, tokenizing
from keras_tok.graph.chat.continuing import continued
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import Conversations, Rendered, Template
from keras_tok.graph.chat.message_format import PROBE_TOOLS, Forms, forms_of
from keras_tok.graph.chat.overflow import without_oldest
from keras_tok.graph.chat.probes import Layout
from keras_tok.graph.encode.input_checks import checked_texts
from keras_tok.graph.encode.pipeline import Encoder, Encoding
from keras_tok.graph.tensors.indexing import lengths_of
from keras_tok.graph.tensors.light_ops import gather, vector
from keras_tok.spec import Spec


class Rules(NamedTuple):
    adapts: bool
    continues: bool
    guards: bool
    masks: bool
    masks_last: bool


class Encoded(NamedTuple):
    encoding: Encoding
    lost_turns: tf.Tensor  # for each row


class Chat:
    """Compiles the template for roles and contents now, and for JSON when that first comes.

    A second source is for the rows that have tools.
    """

    def __init__(
        self, sources: Sequence[str], variables: Mapping[str, Any], now: datetime, rules: Rules
    ) -> None:
        self.rules, self._prompts = rules, variables["add_generation_prompt"]
        tree = reduce(syntax.by_tools, map(syntax.parse, sources))
        self._template = probed = Template(tree, variables, now)
        if self._template.always_raises:  # Each row may bring the tools that it needs.
            with suppress(UnsupportedTokenizerError):
                probed = Template(tree, {**variables, "tools": PROBE_TOOLS}, now)
            if probed.always_raises:
                raise self._template.always_raises
        self.layout, self._roles = Layout(probed), probed.roles
        self.reads_tools = "tools" in syntax.names_in(tree)
        self._replies = self.layout.replies() if rules.masks else None

    @cached_property
    def _forms(self) -> Forms:
        return forms_of(self._template) if self.rules.adapts else Forms()

    def from_columns(self, columns: input_checks.Columns, *, strict: bool) -> Conversations:
        adapts = self.rules.adapts
        return input_checks.from_columns(self._roles, columns, adapts=adapts, strict=strict)

    def from_json(self, texts: tf.Tensor, reply: str) -> Conversations:
        options = {"prompts": self._prompts or self.rules.continues, "masks": self.rules.masks}
        return requests.from_json(self._roles, texts, self._forms, reply=reply, **options)

    def render(self, batch: Conversations, encoder: Encoder) -> Rendered:
        render = partial(input_checks.rendered, self._template)
        texts, authors, errors = continued(render, batch) if self.rules.continues else render(batch)
        texts = checked_texts(texts, strict=encoder.strict, max_text_bytes=encoder.max_text_bytes)
        with tf.control_dependencies([texts]):
            return Rendered(vector(texts), tf.identity(authors), errors)

    def prepared(
        self, batch: Conversations, encoder: Encoder
    ) -> tuple[Rendered, tf.Tensor, Callable[..., Encoding]]:
        """The texts, which of their bytes are a message's, and what encodes them."""
        chats = self.render(batch, encoder)
        untrusted = authorship.untrusted_bytes(chats.authors)
        guarded = untrusted if self.rules.guards else None
        return chats, untrusted, partial(encoder.encode, chats.texts, untrusted=guarded)

    def encode(
        self, batch: Conversations, encoder: Encoder, spec: Spec, room: int | None, *, sample: bool
    ) -> Encoded:
        """With `room`, the oldest exchanges of a row that has more tokens are dropped."""

        def fits(batch: Conversations) -> tf.Tensor:
            return lengths_of(self.prepared(batch, encoder)[-1]().row_splits) <= room

        lost_turns = tf.zeros_like(batch.rows, tf.bool)
        if room is not None:
            batch, lost_turns = without_oldest(self._roles, batch, fits)
        if self.rules.masks_last:
            batch = input_checks.with_last_reply_alone(self._roles, batch)
        chats, untrusted, encode = self.prepared(batch, encoder)
        encode = partial(encode, sample=sample)
        if self._replies is None:
            return Encoded(encode(), lost_turns)
        opens_row = gather(batch.role_ids, batch.splits[:-1]) == self._roles.index("assistant")
        is_json = batch.document is not None
        encoding = tokenizing.with_mask(
            encode, spec, chats, self._replies, opens_row, untrusted, has_results=is_json
        )
        return Encoded(encoding, lost_turns)
