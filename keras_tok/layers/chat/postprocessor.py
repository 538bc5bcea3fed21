"""From the ids that a chat model generated to an OpenAI message."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.requests import USUAL_REPLY
from keras_tok.graph.decode.decoders import Decoding, is_among
from keras_tok.graph.reply import request as requests
from keras_tok.graph.reply.messages import parse_replies
from keras_tok.graph.reply.verification import is_in_reasoning, verified_format
from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.indexing import count_below, first_from, positions, run_indices
from keras_tok.graph.tensors.light_ops import (
    any_of,
    but_first,
    but_last,
    concat,
    gather,
    has_any,
    vector,
    whole_branches,
)
from keras_tok.graph.tensors.texts import contains, non_empty
from keras_tok.layers.chat.inputs import ChatInput, chat_batch
from keras_tok.layers.chat.preprocessor import ChatPreprocessor
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import id_batch
from keras_tok.layers.core.record import RecordLayer
from keras_tok.layers.core.types import Features, IdInput
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.patterns.re2 import escaped

_DECODING = Decoding(out_of_range="skip")


@register
@dataclass(eq=False, repr=False)
class ChatPostprocessor(RecordLayer):
    """Parses what a chat model generated into OpenAI messages, with reasoning and calls.

    The format is learned from the chat template, so parsing undoes rendering. A model's slips never
    raise: reasoning that does not close is all reasoning, and a broken call stays in `content`.

    Call it with `token_ids`, one row or a batch of them without the prompt, and optionally with
    `request`, what `chat` got. That gives `stop`, `max_tokens` or `max_completion_tokens`, the
    types of the tools' arguments, and whether the prompt has opened the reasoning. The result has:

    - `message`: JSON text with `role`, `content`, and any `reasoning_content` and `tool_calls`.
    - `finish_reason`: `"stop"`, `"tool_calls"` or `"length"`.
    - `completion_tokens`: how many ids count, with the one that stopped the row.
    - `error`, if `chat` has that output: why a row's `stop` or `max_tokens` is refused, or `""`.

    Args:
        chat: The layer that made the prompts.

    Raises:
        UnsupportedTokenizerError: The template's replies cannot be parsed exactly.

    Examples:
        >>> tokenizer = kt.ByteTokenizer(end_token="<end>")
        >>> template = "{% for m in messages %}{{ m.content }}<end>{% endfor %}"
        >>> parse = kt.ChatPostprocessor(kt.ChatPreprocessor(tokenizer, chat_template=template))
        >>> parse([72, 105, 256, 0])["message"].numpy()
        b'{"role": "assistant", "content": "Hi"}'
    """

    chat: ChatPreprocessor

    _input_type, _inner_layer = "int32", "chat"

    def _compile(self) -> None:
        if not isinstance(self.chat, ChatPreprocessor):
            raise TypeError(f"`chat` is a ChatPreprocessor, not a {type(self.chat).__name__}.")
        self._prompter, prober = self.chat.for_prompts(), self.chat.reply_prober()
        self._format = verified_format(prober)
        self._tools = json.dumps(prober.template.variables["tools"])
        openings = [is_in_reasoning(prompt, self._format) for prompt in prober.prompts()]
        self._is_opened = any(openings[:1])
        has_switches = bool(prober.template.switches and self._format.reasoning)  # like /no_think
        self._opening_varies = len(set(openings)) > 1 or has_switches

    @property
    def tokenizer(self) -> Tokenizer:
        return self.chat.tokenizer

    def call(self, token_ids: IdInput, request: ChatInput | None = None) -> Features:
        ids = id_batch(token_ids)
        if ids.rank not in (1, 2):
            raise ValueError(f"`token_ids` has {ids.rank} axes. Pass one row of ids, or a batch.")
        rows, splits = ids.last_axis()
        given = None if request is None else chat_batch(request)
        key = given and (given.form, given.samples.rank)
        vectors = ids.flat(), splits, *(given.vectors if given else ())
        return rows.run(self.traces, key, partial(self._parse, *key or (None, 0)), *vectors)

    @tf.autograph.experimental.do_not_convert
    def max_tokens(self, request: ChatInput) -> tf.Tensor:
        """How many ids each request allows, for a loop that generates. No limit is `2**31 - 1`."""
        samples, vectors, form = chat_batch(request)
        bodies = vectors[0] if form == "json" else tf.zeros_like(samples.flat(), tf.string)
        return samples.restore(self.traces.run("limits", requests.limits_of, bodies).max_tokens)

    @whole_branches()
    def _parse(self, form: str | None, rank: int, ids: Any, splits: Any, *vectors: Any) -> Features:
        starts = but_last(splits)
        bodies, flags = tf.zeros_like(starts, tf.string), tf.zeros_like(starts, tf.bool)
        is_opened, continues = flags | self._is_opened, flags
        if form is not None:
            count = tf.size(vectors[0]) if form == "json" else tf.size(vectors[1]) - 1
            message = "`request` has", count, "rows, but `token_ids` has", tf.size(starts), "rows."
            owners = tf.range(tf.size(starts)) * min(rank, 1)  # one request serves every row
            owners = checked(owners, tf.equal(count, tf.size(starts)) | (rank == 0), *message)
            bodies = gather(vectors[0], owners) if form == "json" else bodies
            prompt_ends = self._prompt_ends(form, count, vectors)
            is_opened, continues = (gather(flags, owners) for flags in prompt_ends)
        limits, reports = requests.limits_of(bodies), self.chat.row_format.wants("error")
        if not reports:
            problem = "The request in row ", tf.range(tf.size(starts)), " ", limits.errors
            starts = refuse_where(starts, non_empty(limits.errors), *problem)

        texts, counts, has_stopped = self._decode(ids, starts, but_first(splits), limits)
        messages, has_calls = parse_replies(
            texts,
            self._format,
            is_opened,
            continues,
            partial(requests.argument_types, bodies, self._tools),
            partial(requests.earlier_ids, bodies),
        )
        reasons = tf.where(has_stopped, tf.where(has_calls, "tool_calls", "stop"), "length")
        result = {"message": messages, "finish_reason": reasons, "completion_tokens": counts}
        if reports:
            result["error"] = tf.where(non_empty(limits.errors), "The request " + limits.errors, "")
        return {name: vector(column) for name, column in result.items()}

    def _prompt_ends(self, form: str, count: tf.Tensor, vectors: Any) -> tuple[Any, Any]:
        """Which prompts end within reasoning, and which within a message. Few need rendering."""
        usual = tf.fill([count], self._is_opened), tf.fill([count], False)

        def render() -> tuple[tf.Tensor, tf.Tensor]:
            compiled = self._prompter.compiled
            batch = compiled.conversations(form, USUAL_REPLY, *vectors)
            continues, is_opened = non_empty(batch.options.finals), usual[0]
            if self._format.reasoning:
                opening, closing = map(escaped, self._format.reasoning)
                texts = compiled.chat.render(batch, compiled.encoder).texts
                ends = "|".join([closing, *map(escaped, compiled.chat.markers.stops)])
                last_part = tf.strings.regex_replace(texts, f"(?s)^.*(?:{ends})", "")
                has_just_opened = contains(texts, rf"{opening}\s*\z")
                is_within = tf.where(continues, contains(last_part, opening), has_just_opened)
                is_opened = tf.where(non_empty(texts), is_within, is_opened)
            return vector(is_opened), vector(continues)

        if self.chat.continue_final_message or (self._opening_varies and form != "json"):
            return render()
        if form != "json":
            return usual
        needs_it = r"\S" if self._opening_varies else '"continue_final_message"'
        return tf.cond(any_of(contains(vectors[0], needs_it)), render, lambda: usual)

    def _decode(self, ids: Any, starts: Any, ends: Any, limits: requests.Limits) -> Any:
        """Each row's text up to where it ends, how many ids count, and whether it has stopped."""
        decoder, stop_ids = self.chat.engine.decoder, self.chat.stop_token_ids
        pad_id = self.tokenizer.pad_token_id
        is_padding = (ids < 0) if pad_id in (None, *stop_ids) else (ids < 0) | (ids == pad_id)
        real = positions(~is_padding)
        starts = tf.minimum(first_from(concat(real, [tf.int32.max]), starts), ends)
        last = gather(concat([-1], real), count_below(real, ends))
        ends = starts + tf.clip_by_value(last + 1 - starts, 0, limits.max_tokens)
        stops = concat(positions(is_among(ids, stop_ids)), [tf.int32.max])
        first_stop = first_from(stops, starts)
        has_stopped = first_stop < ends
        kept, splits = run_indices(starts, tf.minimum(first_stop, ends))
        ids = gather(ids, kept)
        texts = decoder.decode(ids, splits, _DECODING)
        counts = tf.where(has_stopped, first_stop + 1, ends) - starts

        def cut_at_strings() -> tuple[tf.Tensor, ...]:
            cuts, completions = requests.first_stops(texts, limits)
            is_cut = cuts < tf.int32.max
            # The ids that lie wholly after the stop string do not count.
            edges = tf.cumsum(concat([0], decoder.spelled_sizes(ids)))
            beyond = tf.maximum(tf.strings.length(texts) - completions, 0)
            needed = count_below(edges, gather(edges, but_first(splits)) - beyond)
            texts_before = tf.strings.substr(texts, tf.zeros_like(cuts), cuts)
            return (
                texts_before,
                tf.where(is_cut, needed - splits[:-1], counts),
                has_stopped | is_cut,
            )

        return tf.cond(has_any(limits.stops), cut_at_strings, lambda: (texts, counts, has_stopped))
