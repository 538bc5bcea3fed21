"""A tokenizer's chat templates, compiled with a layer's options, and their one encoder."""

import warnings
from datetime import datetime
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.chat.pipeline import Chat, Encoded, Rules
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
        self._variables, self._chat = variables, Chat(self._sources, variables, now, rules)
        if tools and not self._chat.reads_tools:
            warnings.warn(
                "This chat template never reads `tools`, so the model is not told of them. Pass "
                "`chat_template=` one for tools.",
                stacklevel=3,
            )
        self._layout = self._chat.layout
        added = added_for_chat(spec, self._layout.between_contents() if rules.guards else ())
        self.encoder = encoder_for(engine, added, guard=rules.guards)

    def description(self) -> list[Any]:
        """What decides the ids beside the vocabulary and its rules, as JSON data."""
        return [self._sources, self._variables, sorted(self._spec.chat_control_tokens)]

    def reply_end_ids(self) -> list[int]:
        """The token that ends a reply, if there is one."""
        after = self._layout.after_replies()
        found = reply_end_id(added_for_chat(self._spec, after), after)
        return [] if found is None else [found]

    def _batch(self, form: str, reply: str, *vectors: tf.Tensor) -> Conversations:
        if form == "json":
            return self._chat.from_json(vectors[0], reply)
        columns = turns_of(*vectors, is_padded=form == "dense")
        return self._chat.from_columns(columns, strict=self.encoder.strict)

    def render(self, form: str, reply: str, *vectors: tf.Tensor) -> tf.Tensor:
        return self._chat.render(self._batch(form, reply, *vectors), self.encoder).texts

    def view(self, conversation: bytes, reply: str) -> View:
        """Of one JSON text. The rules must ask for the mask."""
        with readable_errors():
            batch = self._batch("json", reply, tf.constant([conversation]))
            encoding, _ = self._chat.encode(batch, self.encoder, self._spec, None, sample=False)
            rendered, _, encode = self._chat.prepared(batch, self.encoder)
            spans = encode(offsets="char")
        columns = encoding.ids, spans.starts, spans.ends, encoding.columns["assistant_mask"]
        rows = zip(*(column.numpy().tolist() for column in columns), strict=True)
        tokens = [Token(id_, self._spec.vocabulary[id_] or "", *rest) for id_, *rest in rows]
        return View(rendered.texts.numpy()[0].decode(), tokens)

    def prompt_ids(self, form: str, room: int | None, *vectors: tf.Tensor) -> Encoding:
        """Drops old exchanges to come within `room`, as far as it can, and never cuts a row."""
        return self.encode(form, USUAL_REPLY, room, *vectors)[0]

    def encode(self, form: str, reply: str, room: int | None, *vectors: tf.Tensor) -> Encoded:
        batch = self._batch(form, reply, *vectors)
        return self._chat.encode(batch, self.encoder, self._spec, room, sample=is_sampling())
