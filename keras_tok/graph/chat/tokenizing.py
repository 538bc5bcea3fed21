"""From rendered conversations to ids that no message has forged, and to the assistant's tokens."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import tensorflow as tf

from keras_tok.graph.chat import authorship
from keras_tok.graph.chat.jinja.template import Rendered
from keras_tok.graph.chat.token_spans import encode_with_spans
from keras_tok.graph.encode.pipeline import Encoder, Encoding
from keras_tok.graph.tensors.texts import joined
from keras_tok.spec import Added, Spec


def added_for_chat(description: Spec, between_contents: Sequence[str]) -> tuple[Added, ...]:
    """The added tokens, with those that mark turns made special, and all found in text.

    Some files do not flag their turn markers. A pair of tags such as `<think>` and `</think>` is no
    marker, since replies hold those. A template spells `<s>` even if that is a control symbol.
    """
    ordinary = {added.token.content for added in description.added if not added.token.special}

    def marks_turns(content: str) -> bool:
        if content in description.chat_control_tokens:
            return True
        tag = re.fullmatch(r"</?(.+)>", content)
        is_paired = tag is not None and {f"<{tag[1]}>", f"</{tag[1]}>"} <= ordinary
        is_text = re.fullmatch(r"[\w\s]*|.", content) is not None
        return not is_paired and not is_text and any(content in part for part in between_contents)

    return tuple(
        Added(a.id, replace(a.token, special=a.token.special or marks_turns(a.token.content)))
        for a in description.added
    )


def encode_chat(
    encoder: Encoder, description: Spec, chats: Rendered, *, guard: bool, prompt: bytes | None
) -> tuple[Encoding, tf.Tensor | None]:
    """The tokens, and which of them are the assistant's if there is a `prompt` to leave out."""
    untrusted = authorship.untrusted_bytes(chats.authors)
    encode = partial(encoder.encode, chats.texts, untrusted=untrusted if guard else None)
    if prompt is None:
        return encode(), None
    encoding, tokens = encode_with_spans(encode, chats.texts, description)
    replies = authorship.assistant_spans(chats.authors)
    replies = authorship.without_prompt(replies, joined(chats.texts), untrusted, prompt)
    return encoding, authorship.overlapping(tokens, replies)
