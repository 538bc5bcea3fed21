"""Prompts for `generate`: the beginning of what each layer trains a model to write."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.rows.layout import token_count
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import lengths_of
from keras_tok.layers.causal_lm import CausalLMPreprocessor
from keras_tok.layers.chat import ChatPreprocessor
from keras_tok.layers.chat.inputs import chat_batch
from keras_tok.layers.core.base import refuse_overrides
from keras_tok.layers.core.inputs import Batch, text_batch
from keras_tok.layers.core.types import Features
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.format import RowFormat
from keras_tok.layers.seq2seq import Seq2SeqPreprocessor
from keras_tok.spec import Slot

LANGUAGES = ("language", "target_language")
_REPLY_SHARE = 4  # dropping turns keeps a quarter of the row free


@singledispatch
def prompts(layer: RowPreprocessor, x: Any, length: int) -> Features:
    """Rows of `length`, padded on the right for the sampler to fill."""
    raise TypeError(
        f"A {type(layer).__name__} makes no prompts. For `generate`, wrap a "
        "CausalLMPreprocessor, a Seq2SeqPreprocessor or a ChatPreprocessor."
    )


@prompts.register
def _(layer: CausalLMPreprocessor, x: Any, length: int) -> Features:
    return _text_prompts(layer, text_batch(x), layer.slots, length, "")


@prompts.register
def _(layer: Seq2SeqPreprocessor, x: Any, length: int) -> Features:
    x = x if isinstance(x, dict) else {"encoder_text": x}
    sources = text_batch(x["encoder_text"]).tensor
    begun = text_batch(x.get("decoder_text", tf.zeros_like(sources)))
    slots = (Slot(layer.start_id), *layer.templates[1])
    rows = _text_prompts(layer, begun, slots, length, "decoder_")
    # The labels of an empty target begin with the template's tokens, with the language filled in.
    languages = {name: x[name] for name in LANGUAGES if name in x}
    features, labels, _ = layer(sources, tf.zeros_like(sources), **languages)
    count, ids = slots.index(next(s for s in slots if s.content == "A")), rows["decoder_token_ids"]
    labels = labels.to_tensor() if isinstance(labels, tf.RaggedTensor) else labels
    rows["decoder_token_ids"] = tf.concat(
        [ids[..., :1], labels[..., : count - 1], ids[..., count:]], -1
    )
    return {name: features[name] for _, name, _ in layer.row_formats[0].outputs} | rows


@prompts.register
def _(layer: ChatPreprocessor, x: Any, length: int) -> Features:
    refuse_overrides(type(layer), "`generate`")
    prompter, batch = layer.for_prompts(), chat_batch(x)
    drops_turns = layer.overflow in (None, "drop_turns")
    room = min(layer.sequence_length or length, length - max(1, length // _REPLY_SHARE))
    advice = "shorten the prompt" if drops_turns else 'drop old turns with overflow="drop_turns"'

    def build(*vectors: tf.Tensor) -> Features:
        encoding = prompter.compiled.prompt_ids(batch.form, room if drops_turns else None, *vectors)
        return _lay_out(layer, encoding, [Slot("A")], length, "", advice)

    # The sampler takes only batches, so one conversation stays a batch of one row.
    return layer.traces.run(("prompts", length, batch.form), build, *batch.vectors)


def reply_marker_ids(layer: RowPreprocessor) -> tuple[int, ...]:
    """The special tokens that mark reasoning and calls, without which a reply cannot be parsed."""
    if not isinstance(layer, ChatPreprocessor):
        return ()
    replies = "".join(reply.text for reply in layer.reply_prober().samples())
    spec, markers = layer.engine.spec, layer.compiled.chat.markers.of_replies
    names = {
        id_: spec.vocabulary[id_] or "" for id_ in {*spec.special_ids} - {*layer.stop_token_ids}
    }
    return tuple(id_ for id_, name in names.items() if name in markers or name in replies)


def _text_prompts(
    layer: RowPreprocessor, texts: Batch, template: Sequence[Slot], length: int, side: str
) -> Features:
    """The texts in a template, without what follows them there."""
    refuse_overrides(type(layer), "`generate`")
    opening = template[: [slot.content for slot in template].index("A") + 1]
    encoder = layer.engine.target_encoder if side else layer.engine.encoder

    def build(texts: tf.Tensor) -> Features:
        return _lay_out(layer, encoder.encode(texts), opening, length, side, "shorten the prompt")

    return texts.run(layer.traces, ("prompts", length), build, texts.flat())


def _lay_out(
    layer: RowPreprocessor,
    encoding: Encoding,
    template: Sequence[Slot],
    length: int,
    side: str,
    advice: str,
) -> Features:
    """Raises if a prompt fills its row."""
    lengths = lengths_of(encoding.row_splits) + token_count(template)
    splits = refuse_where(
        encoding.row_splits,
        lengths >= length,
        *("The prompt in row ", tf.range(tf.size(lengths)), " has ", lengths, " "),
        f"tokens, which leaves no room for a reply in a row of {length}. Pass `generate` a greater "
        f"`max_length`, or {advice}.",
    )
    rows = RowFormat(layer.engine, length, side=side, padding_side="right")
    return rows.lay_out([encoding._replace(row_splits=splits)], template).outputs()
