"""From conversations to the inputs of a chat model."""

import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any, Literal, Self

import tensorflow as tf

from keras_tok.datasets.targets import next_token_targets
from keras_tok.graph.chat.overflow import within_length
from keras_tok.graph.chat.pipeline import Rules
from keras_tok.graph.chat.requests import USUAL_REPLY
from keras_tok.graph.rows.truncation import Truncation
from keras_tok.graph.tensors.indexing import splits_of
from keras_tok.graph.tensors.rows import padded
from keras_tok.layers.chat import options as chat_options
from keras_tok.layers.chat.compiled import CompiledChat
from keras_tok.layers.chat.inputs import ChatInput, as_arrays, chat_batch, is_one_conversation
from keras_tok.layers.chat.options import JSON
from keras_tok.layers.core.types import Features
from keras_tok.layers.rows.base import RowPreprocessor, with_room_to_reply
from keras_tok.layers.rows.format import PaddingMode, Side
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.wrapper import Signatures
from keras_tok.options import one_of, switch

_LATER_OPTIONS = {
    "adapt_messages": True,
    "continue_final_message": False,
    "train_on": "assistant",
    "overflow": "cut",
}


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

    _output_keys = ("token_ids", "padding_mask", "assistant_mask", "position_ids", "truncated")
    _fixed_names = RowPreprocessor._fixed_names | {"stop_token_ids"}
    _keeps_whole = False  # for `generate`, which refuses a prompt that is too long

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
        adapt_messages: bool = True,
        continue_final_message: bool = False,
        train_on: Literal["assistant", "last"] = "assistant",
        overflow: Literal["cut", "drop_turns", "raise"] = "cut",
        padding: PaddingMode | None = None,
        padding_side: Side | None = None,
        truncation_side: Side | None = None,
        pad_to_multiple_of: int | None = None,
        outputs: Sequence[str] | None = None,
        names: str | Mapping[str, str] = "keras_hub",
        **kwargs: Any,
    ) -> None:
        made_at = kwargs.pop("made_at", None)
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
        self._made_at = made_at or datetime.now().isoformat()
        prompts = switch("add_generation_prompt", add_generation_prompt)
        trusts = switch("special_tokens_in_messages", special_tokens_in_messages)
        adapts = switch("adapt_messages", adapt_messages)
        continues = switch("continue_final_message", continue_final_message)
        one_of("train_on", train_on, ("assistant", "last"))
        one_of("overflow", overflow, ("cut", "drop_turns", "raise"))
        if truncation_side is None:
            truncation_side = "left" if prompts or continues else "right"
        self._row_format = self._new_format(truncation_side=truncation_side)
        self._options |= {
            "chat_template": chat_template,
            "add_generation_prompt": prompts,
            "special_tokens_in_messages": trusts,
        }
        # Only where they are used, since a user's subclass may not know them.
        later = [adapts, continues, train_on, overflow]
        for (name, usual), value in zip(_LATER_OPTIONS.items(), later, strict=True):
            if value != usual:
                self._options[name] = value
        masks = self._row_format.wants("assistant_mask")
        rules = Rules(adapts, continues, not trusts, masks, train_on == "last")
        chat_options.check_together(rules, prompts, overflow, sequence_length)
        self._json = chat_options.as_json(tools, template_variables, is_loaded=bool(made_at))
        given = {name: chat_options.from_json(text) for name, text in self._json.items()}
        now = datetime.fromisoformat(self._made_at)
        self._chat = CompiledChat(self._compiled, chat_template, rules, now, prompts, **given)
        self._encoder = self._chat.encoder  # for an export to find

    @property
    def sequence_length(self) -> int | None:
        return self._row_format.length

    @cached_property
    def stop_token_ids(self) -> list[int]:
        """The ids at which to stop generating: the tokenizer's, and the one that ends a reply."""
        return list(dict.fromkeys([*self.tokenizer.stop_token_ids, *self._chat.reply_end_ids()]))

    def call(self, conversations: ChatInput, reply: str = USUAL_REPLY) -> Features:
        batch = chat_batch(conversations, reply)
        build = partial(self._pack, batch.form, reply)
        features, lost_replies = self._traces.run(
            ("pack", batch.form, reply), build, *batch.vectors
        )
        self._warn_of_lost_targets(lost_replies, " The output `truncated` shows which are cut.")
        return tf.nest.map_structure(batch.samples.restore, features)

    @tf.autograph.experimental.do_not_convert
    def render(self, conversations: ChatInput, reply: str = USUAL_REPLY) -> tf.Tensor:
        """The text of each conversation, with every turn and uncut, as a string tensor."""
        batch = chat_batch(conversations, reply)
        build = partial(self._chat.render, batch.form, reply)
        return self._run_on_rows(
            ("render", batch.form, reply), build, batch.samples, *batch.vectors
        )

    def _pack(self, form: str, reply: str, *vectors: tf.Tensor) -> tuple[Features, tf.Tensor]:
        """Also gives the rows whose cut took all that was to be trained on."""
        overflow, length = self._options.get("overflow"), self._row_format.length
        room = length if overflow == "drop_turns" else None
        encoding, lost_turns = self._chat.encode(form, reply, room, *vectors)
        if overflow == "raise":
            encoding = within_length(encoding, length)
        uncut = Truncation(None) if self._keeps_whole else None
        rows = self._row_format.lay_out([encoding], truncation=uncut)
        lost_replies = tf.zeros_like(lost_turns)
        if self._row_format.wants("assistant_mask") and length is not None:
            lost_replies = rows.packed.loses_all("assistant_mask")
        return rows.outputs(truncated=rows["truncated"] | lost_turns), lost_replies

    def _signatures(self) -> Signatures:
        def serve(role: tf.Tensor, content: tf.Tensor) -> Features:
            return self({"role": role, "content": content})

        signatures = {"serving_default": self._served(serve, ["role", "content"], rank=2)}
        body, inputs = signatures["json"] = self._served(self, ["conversation"])
        if type(self).call is not ChatPreprocessor.call:
            try:
                tf.function(body, autograph=False).get_concrete_function(*inputs)
            except Exception as error:  # a subclass that knows only roles and contents
                name = type(self).__name__
                warnings.warn(
                    f"{name}.call does not take JSON text ({error!r:.200}), so the export has no "
                    "signature `json`.",
                    stacklevel=3,
                )
                del signatures["json"]
        return signatures

    def _for_task(self, x: Any) -> Any:
        features = self(x)
        keys = {output.name: output.key for output in self._row_format.outputs}
        return next_token_targets({keys.get(name, name): rows for name, rows in features.items()})

    def _task_prompts(self, x: Any, length: int) -> Features:
        drops_turns = self._options.get("overflow") == "drop_turns"
        changes = {
            name: _LATER_OPTIONS[name] for name in {"train_on", "overflow"} & {*self._options}
        }
        if drops_turns:
            del changes["overflow"]
        prompter = self._with_options(
            sequence_length=min(self._row_format.length or length, length - 1)
            if drops_turns
            else None,
            add_generation_prompt=not self._options.get("continue_final_message"),
            padding="longest",
            padding_side="right",
            pad_to_multiple_of=None,
            outputs=["token_ids", "padding_mask"],
            names="keras_hub",
            **changes,
        )
        prompter._keeps_whole = True
        advice = "" if drops_turns else 'drop old turns with overflow="drop_turns"'

        def filled(ids: tf.Tensor, mask: tf.Tensor) -> Features:
            # The sampler takes only batches, so one conversation becomes one of one row.
            lengths = tf.reshape(tf.reduce_sum(tf.cast(mask, tf.int32), -1), [-1])
            splits = with_room_to_reply(splits_of(lengths), 0, length, advice)
            ids = padded(tf.gather_nd(ids, tf.where(mask)), splits, length, 0)
            return {"token_ids": ids, "padding_mask": tf.sequence_mask(lengths, length)}

        rows = prompter(x)
        return self._traces.run(
            ("prompts", length), filled, rows["token_ids"], rows["padding_mask"]
        )

    def _task_arrays(self, x: Any) -> Any:
        return as_arrays(x)

    def _is_one_sample(self, x: Any) -> bool:
        return is_one_conversation(x)

    def _task_stop_ids(self) -> list[int]:
        return self._chat.reply_end_ids()

    def _task_template(self) -> str | None:
        return self._options["chat_template"]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._json, "made_at": self._made_at}

    @classmethod
    def _from_checked_config(cls, config: dict[str, Any]) -> Self:
        for name in ("tools", "template_variables"):
            if isinstance(config.get(name), str):
                config[name] = chat_options.from_json(config[name])
        return super()._from_checked_config(config)
