"""From conversations to the inputs of a chat model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self

import tensorflow as tf

from keras_tok.graph.chat.input_checks import raise_first
from keras_tok.graph.chat.overflow import length_errors, without_rows
from keras_tok.graph.chat.pipeline import ChatRules
from keras_tok.graph.chat.requests import USUAL_REPLY
from keras_tok.graph.reply.probes import Prober
from keras_tok.graph.tensors.light_ops import whole_branches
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
    line. A request's `reasoning_effort`, `chat_template_kwargs`, `add_generation_prompt`,
    `continue_final_message` and `tool_choice: "none"` count for its row.

    Args:
        tokenizer: Its own `sequence_length`, `add_bos`, `add_eos` and `special_tokens_in_strings`
            are ignored. Its `errors` and `max_text_bytes` hold.
        sequence_length: The length of a row. None cuts nothing, and pads to the longest row.
        chat_template: Jinja source, or the name of one of the tokenizer's templates. None is the
            tokenizer's own.
        add_generation_prompt: End with what opens the assistant's turn.
        tools: JSON schemas of the functions that the model may call. A row's own replace them.
        template_variables: More JSON data for the template, as in `{"enable_thinking": False}`.
        special_tokens_in_messages: If False, a marker that a message spells stays text, except
            those of reasoning and calls from the assistant or the system.
            True gives transformers' ids, and lets a message forge a turn.
        adapt_messages: Give the template each message in the form that it takes, and raise for a
            message, call or tool that it leaves out. False does only what transformers does.
        continue_final_message: End inside the last message, for the model to go on with.
        train_on: What `assistant_mask` covers, and so the loss: the replies with `"assistant"`, the
            last reply with `"last"`, or every token with `"all"`.
        overflow: For a row that is too long: `"cut"`, `"raise"`, or `"drop_turns"`, which drops as
            few of the oldest exchanges as it can, and then cuts, or for a prompt raises. None drops
            turns from a prompt, and cuts other rows. A cut that leaves no target raises.
        padding: `"max_length"`, `"longest"`, or `"none"` for ragged rows. None is `"max_length"`
            with a `sequence_length`, else `"longest"`.
        padding_side: `"left"` or `"right"`. None takes the tokenizer's own.
        truncation_side: The end that is cut off. None is `"left"` with a generation prompt or a
            message to continue, which keeps that, else `"right"`.
        pad_to_multiple_of: Pads further, to a multiple of this.
        outputs: Which of `token_ids`, `padding_mask`, `assistant_mask`, `position_ids`, `truncated`
            and `error` to give. None gives the first two, and the third unless rows are prompts.
            With `error`, a row that would raise has its message there, and no tokens.
        names: `"keras_hub"`, `"transformers"`, or a dict from the names above to others.
        made_at: A fixed time for `strftime_now`, in ISO format. None is the time of each call.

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
    train_on: Literal["assistant", "last", "all"] = "assistant"
    overflow: Literal["cut", "drop_turns", "raise"] | None = None
    made_at: str | None = None

    _output_keys = (*RowPreprocessor._output_keys, "assistant_mask", "truncated", "error")

    def _compile(self) -> None:
        super()._compile()
        prompts = self.add_generation_prompt or self.continue_final_message
        side = self.truncation_side or ("left" if prompts else "right")
        new_format = partial(self._new_format, self.sequence_length, truncation_side=side)
        masks: bool | None = new_format().wants("assistant_mask")
        if self.outputs is None and not prompts:
            masks = self.train_on == "last" or None
        self._check_together(masks)
        self._json = chat_options.as_json(self.tools, self.template_variables)
        given = {name: chat_options.from_json(text) for name, text in self._json.items()}
        guards, continues = not self.special_tokens_in_messages, self.continue_final_message
        rules = ChatRules(self.adapt_messages, continues, guards, self.train_on, masks)
        now = datetime.fromisoformat(self.made_at) if self.made_at else None
        settings = self.chat_template, rules, now, self.add_generation_prompt
        self.compiled = CompiledChat(self.engine, *settings, **given)
        self.row_format = new_format(more=["assistant_mask"] * self.compiled.chat.masks)
        self._encoder = self.compiled.encoder  # for an export to find

    def _check_together(self, masks: bool | None) -> None:
        if self.continue_final_message and (self.add_generation_prompt or masks):
            other = "the output `assistant_mask`" if masks else "`add_generation_prompt`"
            raise ValueError(
                f"`continue_final_message` ends inside a message, so it does not go with {other}. "
                "Leave one of them out."
            )
        if self.train_on == "last" and not masks:
            raise ValueError(
                'train_on="last" changes only `assistant_mask`. Add that to `outputs`.'
            )
        if self.overflow not in (None, "cut") and self.sequence_length is None:
            raise ValueError(f'overflow="{self.overflow}" needs a `sequence_length`. Pass one.')

    @property
    def stop_token_ids(self) -> list[int]:
        """The ids at which to stop generating: the tokenizer's, and those that end a turn here."""
        return list(dict.fromkeys([*self.tokenizer.stop_token_ids, *self.compiled.reply_end_ids()]))

    def for_prompts(self) -> Self:
        # This layer, or one like it whose rows end where the model is to go on.
        if self.add_generation_prompt or self.continue_final_message:
            return self
        return self.with_options(add_generation_prompt=True, train_on="assistant", outputs=None)

    def reply_prober(self) -> Prober:
        stops = [self.engine.spec.vocabulary[id_] or "" for id_ in self.stop_token_ids]
        return Prober(self.compiled.chat.template, stops)

    def call(self, conversations: ChatInput, reply: str = USUAL_REPLY) -> Features:
        return self._run(self._rows, conversations, reply)

    @tf.autograph.experimental.do_not_convert
    def render(self, conversations: ChatInput, reply: str = USUAL_REPLY) -> tf.Tensor:
        """The text of each conversation, with every turn and uncut, as a string tensor."""
        return self._run(self.compiled.render, conversations, reply)

    def _run(self, build: Callable[..., Any], conversations: ChatInput, reply: str) -> Any:
        samples, vectors, form = chat_batch(conversations, reply, self.engine.options.errors)
        key = build.__name__, form, reply
        return samples.run(self.traces, key, partial(build, form, reply), *vectors)

    @whole_branches()
    def _rows(self, form: str, reply: str, *vectors: tf.Tensor) -> Features:
        batch, length = self.compiled.conversations(form, reply, *vectors), self.sequence_length
        # Whoever names a side to cut has asked for a cut.
        overflow = self.overflow or ("cut" if self.truncation_side else None)
        prompts = batch.options.prompts
        every_row = tf.ones_like(prompts)
        may_prompt = form == "json" or self.add_generation_prompt or self.continue_final_message
        may_drop = {"drop_turns": every_row, None: prompts if may_prompt else None}.get(overflow)
        encoding, errors, lost_turns = self.compiled.encode(batch, length, may_drop)
        if length is not None:
            uncut = {"raise": every_row, "cut": ~every_row}.get(overflow or "", prompts)
            side = self.row_format.truncation_side
            errors = length_errors(encoding, length, side, uncut, prompts).errors(errors)
        if self.row_format.wants("error"):
            encoding = without_rows(encoding, errors != "")
        else:
            encoding = encoding._replace(row_splits=raise_first(encoding.row_splits, errors))
        rows = self.row_format.lay_out([encoding])
        return rows.outputs(truncated=rows["truncated"] | lost_turns & (errors == ""), error=errors)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._json}

    @classmethod
    def _arguments_from(cls, config: dict[str, Any], version: int) -> dict[str, Any]:
        for name in ("tools", "template_variables"):
            if isinstance(config.get(name), str):
                config[name] = chat_options.from_json(config[name])
        if version == 1:
            (config.get("template_variables") or {}).pop("continue_final_message", None)  # unread
            usual = ["token_ids", *["padding_mask"] * (config.get("padding") != "none")]
            config = {"overflow": "cut"} | config | {"outputs": config.get("outputs") or usual}
            config.pop("made_at", None)  # which was no option, but the day of making the layer
        return super()._arguments_from(config, version)
