"""A tokenizer's chat templates, compiled with a layer's options, and their one encoder."""

import warnings
from datetime import datetime
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.chat.pipeline import Chat, Encoded, Rules, by_template, in_row_order
from keras_tok.graph.chat.requests import USUAL_REPLY
from keras_tok.graph.chat.tokenizing import added_for_chat, reply_end_id
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.layers.chat.inputs import turns_of
from keras_tok.layers.chat.options import choose_templates, encoder_for, token_variables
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
        rules: Rules,
        now: datetime,
        prompts: bool,
        *,
        tools: list[Any] | None,
        template_variables: dict[str, Any] | None,
    ) -> None:
        self._spec = spec = engine.spec
        variables = token_variables(spec) | {"documents": None} | (template_variables or {})
        variables |= {"tools": tools, "add_generation_prompt": prompts}
        self._sources = choose_templates(spec, chat_template, has_tools=tools is not None)
        self._settings = variables, now, rules
        self._chats = [Chat(self._sources[0], *self._settings)]
        if tools and not self._chats[0].reads_tools:
            warnings.warn(
                "This chat template never reads `tools`, so the model is not told of them. Pass "
                "`chat_template=` one for tools.",
                stacklevel=3,
            )
        self._layout = self._chats[0].layout
        added = added_for_chat(spec, self._layout.between_contents() if rules.guards else ())
        self.encoder = encoder_for(engine, added, guard=rules.guards)

    def description(self) -> list[Any]:
        """What decides the ids beside the vocabulary and its rules, as JSON data."""
        return [self._sources, self._settings[0], sorted(self._spec.chat_control_tokens)]

    def reply_end_ids(self) -> list[int]:
        """The token that ends a reply, if there is one."""
        after = self._layout.after_replies()
        found = reply_end_id(added_for_chat(self._spec, after), after)
        return [] if found is None else [found]

    def _parts(
        self, form: str, reply: str, *vectors: tf.Tensor
    ) -> list[tuple[Chat, Conversations]]:
        if form == "json":
            self._chats[1:] = self._chats[1:] or [
                Chat(s, *self._settings) for s in self._sources[1:]
            ]
            return by_template(self._chats, vectors[0], reply)
        chat, columns = self._chats[0], turns_of(*vectors, is_padded=form == "dense")
        return [(chat, chat.from_columns(columns, strict=self.encoder.strict))]

    def render(self, form: str, reply: str, *vectors: tf.Tensor) -> tf.Tensor:
        parts = self._parts(form, reply, *vectors)
        texts = [chat.render(batch, self.encoder).texts for chat, batch in parts]
        if len(texts) == 1:
            return texts[0]
        return tf.dynamic_stitch([batch.rows for _, batch in parts], texts)

    def view(self, conversation: bytes, reply: str) -> View:
        """Of one JSON text. The rules must ask for the mask."""
        with readable_errors():
            parts = self._parts("json", reply, tf.constant([conversation]))
            chat, batch = next(part for part in parts if len(part[1].rows))
            encoding, _ = chat.encode(batch, self.encoder, self._spec, None, sample=False)
            rendered, _, encode = chat.prepared(batch, self.encoder)
            spans = encode(offsets="char")
        columns = encoding.ids, spans.starts, spans.ends, encoding.columns["assistant_mask"]
        rows = zip(*(column.numpy().tolist() for column in columns), strict=True)
        tokens = [Token(id_, self._spec.vocabulary[id_] or "", *rest) for id_, *rest in rows]
        return View(rendered.texts.numpy()[0].decode(), tokens)

    def prompt_ids(self, form: str, room: int | None, *vectors: tf.Tensor) -> Encoding:
        """Drops old exchanges to come within `room`, as far as it can, and never cuts a row."""
        return self.encode(form, USUAL_REPLY, room, *vectors)[0]

    def encode(self, form: str, reply: str, room: int | None, *vectors: tf.Tensor) -> Encoded:
        parts = self._parts(form, reply, *vectors)
        results = [
            chat.encode(batch, self.encoder, self._spec, room, sample=is_sampling())
            for chat, batch in parts
        ]
        return in_row_order(results, [batch.rows for _, batch in parts])
