"""A tokenizer's chat template, compiled with a layer's options, and its encoder."""

from datetime import datetime
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.input_checks import raise_first
from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.chat.overflow import Encoded
from keras_tok.graph.chat.pipeline import Chat, ChatRules
from keras_tok.graph.chat.requests import USUAL_REPLY
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.layers.chat.inputs import turns_of
from keras_tok.layers.chat.options import choose_template, encoder_for, token_variables
from keras_tok.layers.core.sampling import is_sampling
from keras_tok.layers.core.tracing import readable_errors
from keras_tok.layers.tokenizer.engine import Engine
from keras_tok.views import Token, View


class CompiledChat:
    """Its methods take the form and the vectors of a `ChatBatch`, and the key of the reply."""

    def __init__(
        self,
        engine: Engine,
        chat_template: str | None,
        rules: ChatRules,
        now: datetime | None,
        prompts: bool,
        *,
        tools: list[Any] | None,
        template_variables: dict[str, Any] | None,
    ) -> None:
        self._spec = spec = engine.spec
        variables = token_variables(spec) | {"documents": None} | (template_variables or {})
        self._variables = variables | {"tools": tools, "add_generation_prompt": prompts}
        has_tools = bool(tools) if rules.adapts else tools is not None
        # The layer's source, and the one for rows with their own tools if that is another.
        sources = (choose_template(spec, chat_template, has_tools=on) for on in (has_tools, True))
        self._sources = list(dict.fromkeys(sources))
        self.chat = Chat(self._sources, self._variables, now, rules, spec)
        markers = self.chat.markers.written if rules.guards else ()
        self.encoder = encoder_for(engine, markers, guard=rules.guards)

    def description(self) -> list[Any]:
        """What decides the ids beside the vocabulary and its rules, as JSON data."""
        return [self._sources, self._variables, sorted(self._spec.chat_control_tokens)]

    def reply_end_ids(self) -> list[int]:
        """The tokens that end a reply or a call in this template."""
        ids = {added.token.content: added.id for added in self._spec.added}
        return [ids[token] for token in self.chat.markers.stops]

    def conversations(self, form: str, reply: str, *vectors: tf.Tensor) -> Conversations:
        if form == "json":
            return self.chat.from_json(vectors[0], reply)
        columns = turns_of(*vectors, is_padded=form == "dense")
        return self.chat.from_columns(columns, strict=self.encoder.strict)

    def render(self, form: str, reply: str, *vectors: tf.Tensor) -> tf.Tensor:
        rendered = self.chat.render(self.conversations(form, reply, *vectors), self.encoder)
        return raise_first(rendered.texts, rendered.errors)

    def encode(self, batch: Conversations, room: int | None, may_drop: tf.Tensor | None) -> Encoded:
        return self.chat.encode(batch, self.encoder, room, may_drop, sample=is_sampling())

    def prompt_ids(self, form: str, room: int | None, *vectors: tf.Tensor) -> Encoding:
        """Drops old exchanges to come within `room`, as far as it can, and never cuts a row."""
        batch = self.conversations(form, USUAL_REPLY, *vectors)
        encoding, errors, _ = self.encode(batch, room, tf.ones_like(batch.errors, tf.bool))
        return encoding._replace(row_splits=raise_first(encoding.row_splits, errors))

    def view(self, conversation: bytes, reply: str) -> View:
        """Of one JSON text. The rules must ask for the mask."""
        with readable_errors():
            batch = self.conversations("json", reply, tf.constant([conversation]))
            rendered = self.chat.render(batch, self.encoder)
            text = raise_first(rendered.texts, rendered.errors).numpy()[0].decode()
            spans = self.chat.encoder_of(rendered, self.encoder)(offsets="char")
            mask = self.chat.encode(batch, self.encoder).encoding.columns["assistant_mask"]
        columns = (
            column.numpy().tolist() for column in (spans.ids, spans.starts, spans.ends, mask)
        )
        rows = zip(*columns, strict=True)
        return View(
            text, [Token(id_, self._spec.vocabulary[id_] or "", *rest) for id_, *rest in rows]
        )
