"""From conversations to the inputs of a chat model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, Self

import keras
import tensorflow as tf

from keras_tok.graph.chat.conversations import rendered
from keras_tok.graph.chat.jinja.template import ChatTemplate, Rendered
from keras_tok.graph.chat.probes import Layout
from keras_tok.graph.chat.tokenizing import added_for_chat, encode_chat
from keras_tok.graph.pack.packing import Packed, Padding
from keras_tok.graph.pack.truncation import Truncation
from keras_tok.layers.chat import options as chat_options
from keras_tok.layers.chat.inputs import ChatInput, chat_batch, symbolic_rows, turns_of
from keras_tok.layers.chat.options import JSON
from keras_tok.layers.core.types import Features
from keras_tok.layers.rows.output_names import Output
from keras_tok.layers.rows.padding import SIDES, PaddingMode, Side, choose_padding, restored
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import Signatures, TokenizerWrapper
from keras_tok.options import one_of, optional_number, switch
from keras_tok.spec import Slot


class ChatPreprocessor(TokenizerWrapper):
    """Renders conversations with a model's chat template, tokenizes them, and cuts and pads.

    A conversation is a list of `{"role": ..., "content": ...}`. Pass one, or a list of them. In a
    graph or a model, pass one dict of two string tensors `[rows, turns]`, ragged or dense; in dense
    ones, a turn whose role is `""` is padding.

    The template is compiled into the graph when the layer is made. The text is exactly that of
    transformers' `apply_chat_template`, or the template is refused with the construct and its
    line. For `strftime_now`, the time is that at which the layer was made, also after saving.

    Args:
        tokenizer: Its own `sequence_length`, `add_bos`, `add_eos` and `special_tokens_in_strings`
            are ignored. Its `errors` and `max_text_bytes` hold.
        sequence_length: The length of a row. None cuts nothing, and pads to the longest row.
        chat_template: Jinja source, or the name of one of the tokenizer's templates. None is the
            tokenizer's own.
        add_generation_prompt: End with what opens the assistant's turn.
        tools: JSON schemas of the functions that the model may call.
        template_variables: More JSON data for the template, as in `{"enable_thinking": False}`.
        special_tokens_in_messages: If False, a special token that a message spells, wholly or in
            part, stays text. True gives transformers' ids, and lets a message forge a turn.
        padding: `"max_length"`, `"longest"`, or `"none"` for ragged rows. None is `"max_length"`
            with a `sequence_length`, else `"longest"`.
        padding_side: `"left"` or `"right"`. None takes the tokenizer's own.
        truncation_side: The end that is cut off. None is `"left"` with a generation prompt, which
            keeps that prompt, else `"right"`.
        pad_to_multiple_of: Pads further, to a multiple of this.
        outputs: Which of `token_ids`, `padding_mask`, `assistant_mask` and `position_ids` to give.
            None gives the first two.
        names: `"keras_hub"`, `"transformers"`, or a dict from the names above to others.

    Raises:
        UnsupportedTokenizerError: The graph cannot render this template exactly.
        ValueError: There is no template, or `assistant_mask` is asked for and the template does
            not show where a reply ends.

    Examples:
        >>> tokenizer = kt.ByteTokenizer().with_tokens([kt.AddedToken("<end>")])
        >>> template = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<end>{% endfor %}"
        >>> chat = kt.ChatPreprocessor(tokenizer, chat_template=template)
        >>> chat.render([{"role": "user", "content": "Hi"}]).numpy()
        b'u:Hi<end>'
        >>> chat([{"role": "user", "content": "Hi"}])["token_ids"].numpy().tolist()
        [117, 58, 72, 105, 256]
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int | None = None,
        *,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        tools: Sequence[Mapping[str, JSON]] | None = None,
        template_variables: Mapping[str, JSON] | None = None,
        special_tokens_in_messages: bool = False,
        padding: PaddingMode | None = None,
        padding_side: Side | None = None,
        truncation_side: Side | None = None,
        pad_to_multiple_of: int | None = None,
        outputs: Sequence[str] | None = None,
        names: str | Mapping[str, str] = "keras_hub",
        **kwargs: Any,
    ) -> None:
        made_at = kwargs.pop("made_at", None) or datetime.now().isoformat()
        super().__init__(tokenizer, **kwargs)
        engine, self._made_at = engine_of(tokenizer), made_at
        length = optional_number("sequence_length", sequence_length, least=1)
        prompts = switch("add_generation_prompt", add_generation_prompt)
        self._guard = not switch("special_tokens_in_messages", special_tokens_in_messages)
        self._padding = choose_padding(engine, length, padding, padding_side, pad_to_multiple_of)
        if truncation_side is not None:
            one_of("truncation_side", truncation_side, SIDES)
        self._truncation = Truncation(
            length, side=truncation_side or ("left" if prompts else "right")
        )
        self._outputs = chat_options.chat_outputs(
            outputs, names, tokenizer.output_dtype, padded=not self._padding.ragged
        )
        self._options = {
            "sequence_length": length,
            "chat_template": chat_template,
            "add_generation_prompt": prompts,
            "special_tokens_in_messages": not self._guard,
            "padding": padding,
            "padding_side": padding_side,
            "truncation_side": truncation_side,
            "pad_to_multiple_of": self._padding.multiple,
            "outputs": outputs and list(outputs),
            "names": dict(names) if isinstance(names, Mapping) else names,
        }
        self._json = chat_options.as_json(tools, template_variables)

        variables = {
            **chat_options.token_variables(engine.spec),
            "documents": None,
            **(json.loads(self._json["template_variables"]) or {}),
            "tools": json.loads(self._json["tools"]),
            "add_generation_prompt": prompts,
        }
        source = chat_options.choose_template(
            engine.spec, chat_template, has_tools=tools is not None
        )
        self._template = ChatTemplate(source, variables, datetime.fromisoformat(made_at))
        layout = Layout(self._template)
        has_mask = any(output.key == "assistant_mask" for output in self._outputs)
        self._unmasked_prompt = layout.unmasked_prompt() if has_mask else None
        added = added_for_chat(engine.spec, layout.between_contents() if self._guard else ())
        self._encoder = chat_options.encoder_for(engine, added, guard=self._guard)

    @property
    def sequence_length(self) -> int | None:
        return self._options["sequence_length"]

    @tf.autograph.experimental.do_not_convert
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        inputs = args[0] if args else kwargs.get("conversations")
        values = inputs.values() if isinstance(inputs, Mapping) else ()
        if any(isinstance(value, keras.KerasTensor) for value in values):
            return keras.layers.Layer.__call__(self, inputs)
        return super().__call__(*args, **kwargs)

    def call(self, conversations: ChatInput) -> Features:
        batch = chat_batch(conversations)
        build = partial(self._pack, self._outputs, self._padding, is_padded=batch.is_padded)
        rows = self._traces.run(("pack", batch.is_padded), build, *batch.vectors)
        return {output.name: restored(batch.samples, rows[output.name]) for output in self._outputs}

    @tf.autograph.experimental.do_not_convert
    def render(self, conversations: ChatInput) -> tf.Tensor:
        """The text of each conversation, uncut, as a string tensor."""
        batch = chat_batch(conversations)

        def build(*vectors: tf.Tensor) -> tf.Tensor:
            return self._rendered(*vectors, is_padded=batch.is_padded).texts

        texts = self._traces.run(("render", batch.is_padded), build, *batch.vectors)
        return batch.samples.restore(texts)

    def _rendered(self, *vectors: tf.Tensor, is_padded: bool) -> Rendered:
        options = engine_of(self.tokenizer).options
        return rendered(
            self._template,
            turns_of(*vectors, is_padded=is_padded),
            strict=options.errors == "strict",
            max_text_bytes=options.max_text_bytes,
        )

    def _pack(
        self, outputs: Sequence[Output], padding: Padding, *vectors: tf.Tensor, is_padded: bool
    ) -> Features:
        encoding, is_reply = encode_chat(
            self._encoder,
            engine_of(self.tokenizer).spec,
            self._rendered(*vectors, is_padded=is_padded),
            guard=self._guard,
            prompt=self._unmasked_prompt,
        )
        if is_reply is not None:  # the one column that is laid out as it is, and padded below 1
            encoding = encoding._replace(word_ids=tf.cast(is_reply, tf.int32))
        packed = Packed([encoding], [Slot("A")], self._truncation, padding)

        def column(key: str) -> tf.Tensor:
            return packed.word_ids() > 0 if key == "assistant_mask" else getattr(packed, key)()

        return {output.name: tf.cast(column(output.key), output.dtype) for output in outputs}

    def _signatures(self) -> Signatures:
        outputs, padding = self._outputs, replace(self._padding, ragged=False)
        if self._padding.ragged:  # Serving cannot give ragged outputs
            keys = [*(output.key for output in outputs), "padding_mask"]
            names, dtype = self._options["names"], self.tokenizer.output_dtype
            outputs = chat_options.chat_outputs(keys, names, dtype, padded=True)

        def serve(role: tf.Tensor, content: tf.Tensor) -> Features:
            vectors = chat_batch({"role": role, "content": content}).vectors
            return self._pack(outputs, padding, *vectors, is_padded=True)

        inputs = [tf.TensorSpec([None, None], tf.string, name) for name in ("role", "content")]
        return {"serving_default": (serve, inputs)}

    def compute_output_spec(self, conversations: ChatInput) -> dict[str, keras.KerasTensor]:
        rows = symbolic_rows(conversations)
        shape, ragged = (*rows, self._padding.width), self._padding.ragged and bool(rows)
        return {o.name: keras.KerasTensor(shape, o.dtype, ragged=ragged) for o in self._outputs}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._json, "made_at": self._made_at}

    @classmethod
    def _from_checked_config(cls, config: dict[str, Any]) -> Self:
        for name in ("tools", "template_variables"):
            if isinstance(config.get(name), str):
                config[name] = json.loads(config[name])
        return super()._from_checked_config(config)
