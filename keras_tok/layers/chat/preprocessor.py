"""From conversations to the inputs of a chat model."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import partial
from typing import Any, Literal

import tensorflow as tf

from keras_tok.graph.chat.overflow import within_length
from keras_tok.graph.chat.pipeline import Rules
from keras_tok.graph.chat.requests import USUAL_REPLY
from keras_tok.layers.chat import options as chat_options
from keras_tok.layers.chat.compiled import CompiledChat
from keras_tok.layers.chat.inputs import ChatInput, chat_batch
from keras_tok.layers.chat.options import JSON
from keras_tok.layers.core.base import register
from keras_tok.layers.core.types import Features
from keras_tok.layers.rows.base import RowPreprocessor


@register
@dataclass(eq=False, repr=False)
class ChatPreprocessor(RowPreprocessor):
    """Renders conversations with a model's chat template, tokenizes them, and cuts and pads.

    A conversation is a list of messages, or an object with `messages` and perhaps `tools`, as an
    OpenAI request is. Pass one or a list of them, as Python values or as JSON text. In a graph or a
    model, pass a string tensor of JSON, or one dict of two string tensors `[rows, turns]`, `role`
    and `content`. In dense ones, a turn with neither is padding.

    An object with `prompt`, a list of messages, goes on with the list under the key `reply`, such
    as `"chosen"`. `assistant_mask` then covers only that.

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
        tools: JSON schemas of the functions that the model may call. A row's own replace them.
        template_variables: More JSON data for the template, as in `{"enable_thinking": False}`.
        special_tokens_in_messages: If False, a special token that a message spells, wholly or in
            part, stays text. True gives transformers' ids, and lets a message forge a turn.
        adapt_messages: Give the template each message in the form that it takes, and raise for
            calls or tools that it would leave out. False does only what transformers does.
        continue_final_message: End inside the last message, for the model to go on with.
        train_on: `"assistant"`, or `"last"` for an `assistant_mask` over the last reply alone.
        overflow: For a row that is too long: `"cut"`, `"raise"`, or `"drop_turns"`, which drops
            as few of the oldest exchanges as it can, and cuts what still does not fit.
        padding: `"max_length"`, `"longest"`, or `"none"` for ragged rows. None is `"max_length"`
            with a `sequence_length`, else `"longest"`.
        padding_side: `"left"` or `"right"`. None takes the tokenizer's own.
        truncation_side: The end that is cut off. None is `"left"` with a generation prompt or a
            message to continue, which keeps that, else `"right"`.
        pad_to_multiple_of: Pads further, to a multiple of this.
        outputs: Which of `token_ids`, `padding_mask`, `assistant_mask`, `position_ids` and
            `truncated` to give. None gives the first two.
        names: `"keras_hub"`, `"transformers"`, or a dict from the names above to others.
        made_at: The time for `strftime_now`, in ISO format. None is when the layer is made.

    Raises:
        UnsupportedTokenizerError: The graph cannot render this template exactly.
        ValueError: There is no template, or `assistant_mask` is asked for and the template does
            not show which text is a reply's.

    Examples:
        >>> tokenizer = kt.ByteTokenizer().with_tokens([kt.AddedToken("<end>")])
        >>> template = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}<end>{% endfor %}"
        >>> chat = kt.ChatPreprocessor(tokenizer, chat_template=template)
        >>> chat.render([{"role": "user", "content": "Hi"}]).numpy()
        b'u:Hi<end>'
        >>> chat([{"role": "user", "content": "Hi"}])["token_ids"].numpy().tolist()
        [117, 58, 72, 105, 256]
    """

    sequence_length: int | None = None
    _: KW_ONLY
    chat_template: str | None = None
    add_generation_prompt: bool = False
    tools: Sequence[Mapping[str, JSON]] | None = None
    template_variables: Mapping[str, JSON] | None = None
    special_tokens_in_messages: bool = False
    adapt_messages: bool = True
    continue_final_message: bool = False
    train_on: Literal["assistant", "last"] = "assistant"
    overflow: Literal["cut", "drop_turns", "raise"] = "cut"
    made_at: str | None = None

    _output_keys = ("token_ids", "padding_mask", "assistant_mask", "position_ids", "truncated")

    def _compile(self) -> None:
        super()._compile()
        prompts, continues = self.add_generation_prompt, self.continue_final_message
        side = self.truncation_side or ("left" if prompts or continues else "right")
        self.row_format = self._new_format(self.sequence_length, truncation_side=side)
        guards, masks = not self.special_tokens_in_messages, self.row_format.wants("assistant_mask")
        rules = Rules(self.adapt_messages, continues, guards, masks, self.train_on == "last")
        chat_options.check_together(rules, prompts, self.overflow, self.sequence_length)
        self._json = chat_options.as_json(self.tools, self.template_variables)
        given = {name: chat_options.from_json(text) for name, text in self._json.items()}
        now = datetime.fromisoformat(self.made_at) if self.made_at else datetime.now()
        self.__dict__["made_at"] = now.isoformat()
        self.compiled = CompiledChat(self.engine, self.chat_template, rules, now, prompts, **given)
        self._encoder = self.compiled.encoder  # for an export to find

    @property
    def stop_token_ids(self) -> list[int]:
        """The ids at which to stop generating: the tokenizer's, and the one that ends a reply."""
        return list(dict.fromkeys([*self.tokenizer.stop_token_ids, *self.compiled.reply_end_ids()]))

    def call(self, conversations: ChatInput, reply: str = USUAL_REPLY) -> Features:
        batch = chat_batch(conversations, reply)
        build = partial(self._rows, batch.form, reply)
        features, lost_replies = self.traces.run(("rows", batch.form, reply), build, *batch.vectors)
        self._warn_of_lost_targets(lost_replies, " The output `truncated` shows which are cut.")
        return tf.nest.map_structure(batch.samples.restore, features)

    @tf.autograph.experimental.do_not_convert
    def render(self, conversations: ChatInput, reply: str = USUAL_REPLY) -> tf.Tensor:
        """The text of each conversation, with every turn and uncut, as a string tensor."""
        batch = chat_batch(conversations, reply)
        build = partial(self.compiled.render, batch.form, reply)
        return self._run_on_rows(
            ("render", batch.form, reply), build, batch.samples, *batch.vectors
        )

    def _rows(self, form: str, reply: str, *vectors: tf.Tensor) -> tuple[Features, tf.Tensor]:
        """Also gives the rows whose cut took all that was to be trained on."""
        overflow, length = self.overflow, self.row_format.length
        room = length if overflow == "drop_turns" else None
        encoding, lost_turns = self.compiled.encode(form, reply, room, *vectors)
        if overflow == "raise":
            encoding = within_length(encoding, length)
        rows = self.row_format.lay_out([encoding])
        lost_replies = tf.zeros_like(lost_turns)
        if self.row_format.wants("assistant_mask") and length is not None:
            lost_replies = rows.layout.loses_all("assistant_mask")
        return rows.outputs(truncated=rows["truncated"] | lost_turns), lost_replies

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._json}

    @classmethod
    def _arguments_from(cls, config: dict[str, Any], version: int) -> dict[str, Any]:
        for name in ("tools", "template_variables"):
            if isinstance(config.get(name), str):
                config[name] = chat_options.from_json(config[name])
        if version == 1 and config.get("template_variables"):  # which the layer passed over
            config["template_variables"].pop("continue_final_message", None)
        return super()._arguments_from(config, version)
