"""From conversations to the inputs of a chat model."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Self

import tensorflow as tf

from keras_tok.datasets.targets import next_token_targets
from keras_tok.graph.chat.conversations import rendered
from keras_tok.graph.chat.jinja.template import ChatTemplate, Rendered
from keras_tok.graph.chat.probes import Layout
from keras_tok.graph.chat.tokenizing import added_for_chat, encode_chat
from keras_tok.layers.chat import options as chat_options
from keras_tok.layers.chat.inputs import ChatInput, chat_batch, turns_of
from keras_tok.layers.chat.options import JSON
from keras_tok.layers.core.types import Features
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.format import PaddingMode, Side
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.wrapper import Signatures
from keras_tok.options import switch


class ChatPreprocessor(RowPreprocessor):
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

    _output_keys = ("token_ids", "padding_mask", "assistant_mask", "position_ids")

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
        super().__init__(
            tokenizer,
            sequence_length=sequence_length,
            padding=padding,
            padding_side=padding_side,
            truncation_side=truncation_side,
            pad_to_multiple_of=pad_to_multiple_of,
            outputs=outputs,
            names=names,
            **kwargs,
        )
        engine, self._made_at = self._compiled, made_at
        prompts = switch("add_generation_prompt", add_generation_prompt)
        self._guard = not switch("special_tokens_in_messages", special_tokens_in_messages)
        if truncation_side is None:
            truncation_side = "left" if prompts else "right"
        self._row_format = self._new_format(truncation_side=truncation_side)
        self._options |= {
            "chat_template": chat_template,
            "add_generation_prompt": prompts,
            "special_tokens_in_messages": not self._guard,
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
        has_mask = self._row_format.wants("assistant_mask")
        self._unmasked_prompt = layout.unmasked_prompt() if has_mask else None
        added = added_for_chat(engine.spec, layout.between_contents() if self._guard else ())
        self._encoder = chat_options.encoder_for(engine, added, guard=self._guard)

    @property
    def sequence_length(self) -> int | None:
        return self._row_format.length

    def call(self, conversations: ChatInput) -> Features:
        batch = chat_batch(conversations)
        build = partial(self._pack, is_padded=batch.is_padded)
        return self._run_on_rows(("pack", batch.is_padded), build, batch.samples, *batch.vectors)

    @tf.autograph.experimental.do_not_convert
    def render(self, conversations: ChatInput) -> tf.Tensor:
        """The text of each conversation, uncut, as a string tensor."""
        batch = chat_batch(conversations)

        def build(*vectors: tf.Tensor) -> tf.Tensor:
            return self._rendered(*vectors, is_padded=batch.is_padded).texts

        texts = self._traces.run(("render", batch.is_padded), build, *batch.vectors)
        return batch.samples.restore(texts)

    def _rendered(self, *vectors: tf.Tensor, is_padded: bool) -> Rendered:
        options = self._compiled.options
        return rendered(
            self._template,
            turns_of(*vectors, is_padded=is_padded),
            strict=options.errors == "strict",
            max_text_bytes=options.max_text_bytes,
        )

    def _pack(self, *vectors: tf.Tensor, is_padded: bool) -> Features:
        encoding, is_reply = encode_chat(
            self._encoder,
            self._compiled.spec,
            self._rendered(*vectors, is_padded=is_padded),
            guard=self._guard,
            prompt=self._unmasked_prompt,
        )
        if is_reply is not None:
            encoding = encoding.with_columns(assistant_mask=is_reply)
        return self._row_format.lay_out([encoding]).outputs()

    def _signatures(self) -> Signatures:
        def serve(role: tf.Tensor, content: tf.Tensor) -> Features:
            return self({"role": role, "content": content})

        return {"serving_default": self._served(serve, ["role", "content"], rank=2)}

    def _for_task(self, x: Any) -> Any:
        return next_token_targets(super()._for_task(x))

    def _task_prompts(self, x: Any, length: int) -> Features:
        return self._with_options(
            sequence_length=length,
            add_generation_prompt=True,
            padding="max_length",
            padding_side="right",
            outputs=["token_ids", "padding_mask"],
            names="keras_hub",
        )(x)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._json, "made_at": self._made_at}

    @classmethod
    def _from_checked_config(cls, config: dict[str, Any]) -> Self:
        for name in ("tools", "template_variables"):
            if isinstance(config.get(name), str):
                config[name] = json.loads(config[name])
        return super()._from_checked_config(config)
