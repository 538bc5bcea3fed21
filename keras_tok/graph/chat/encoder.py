"""From rendered conversations to ids that no message has forged, and to the assistant's tokens."""

import re
from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from keras_tok.graph.chat import shadows
from keras_tok.graph.chat.template import Rendered
from keras_tok.graph.encode.pipeline import Encoder, Encoding
from keras_tok.graph.tensors.indexing import previous, row_ids
from keras_tok.graph.tensors.texts import Spans, byte_splits, joined
from keras_tok.spec import SPACE_MARK, Added, Spec


def added_for_chat(description: Spec, glue: Sequence[str]) -> tuple[Added, ...]:
    """The added tokens, with those that mark turns made special, and all found in text.

    Some files do not flag their turn markers. A pair of tags such as `<think>` and `</think>` is no
    marker, since replies hold those. A template spells `<s>` even if that is a control symbol.
    """
    plain = {added.token.content for added in description.added if not added.token.special}

    def marks_turns(content: str) -> bool:
        tag = re.fullmatch(r"</?(.+)>", content)
        is_paired = tag is not None and {f"<{tag[1]}>", f"</{tag[1]}>"} <= plain
        is_text = re.fullmatch(r"[\w\s]*|.", content) is not None
        return not is_paired and not is_text and any(content in part for part in glue)

    return tuple(
        Added(a.id, replace(a.token, special=a.token.special or marks_turns(a.token.content)))
        for a in description.added
    )


def encode_chat(
    encoder: Encoder, description: Spec, chats: Rendered, *, guard: bool, prompt: bytes | None
) -> tuple[Encoding, tf.Tensor | None]:
    """The tokens, and which of them are the assistant's if there is a `prompt` to leave out."""
    foreign = shadows.foreign_bytes(chats.shadows)
    encoding = encoder.encode(
        chats.texts, offsets=None if prompt is None else "byte", foreign=foreign if guard else None
    )
    if prompt is None:
        return encoding, None
    spans = shadows.assistant_spans(chats.shadows)
    spans = shadows.without_prompt(spans, joined(chats.texts), foreign, prompt)
    return encoding, shadows.overlapping(_token_spans(encoding, chats.texts, description), spans)


def _token_spans(encoding: Encoding, texts: tf.Tensor, description: Spec) -> Spans:
    """In the joined texts, and as transformers has them."""
    row_starts = tf.gather(byte_splits(texts), row_ids(encoding.row_splits))
    starts, ends = encoding.starts + row_starts, encoding.ends + row_starts
    if SPACE_MARK in description.token_ids:
        # There a span includes the spaces that "▁" stands for, and a prepended one has a byte.
        starts = tf.minimum(starts, tf.maximum(previous(ends, 0), row_starts))
        ends = tf.maximum(ends, starts + 1)
    return Spans(starts, ends)
