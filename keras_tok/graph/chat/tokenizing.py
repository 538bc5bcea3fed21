"""From rendered conversations to ids that no message has forged, and to the assistant's tokens."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import tensorflow as tf

from keras_tok.graph.chat import authorship
from keras_tok.graph.chat.jinja.control.marks import RESULT
from keras_tok.graph.chat.jinja.template import Rendered
from keras_tok.graph.chat.token_spans import encode_with_spans
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.indexing import positions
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


def reply_end_id(added: Sequence[Added], after_replies: Sequence[str]) -> int | None:
    """The first special token that follows a reply."""
    for text in after_replies:
        special = [a for a in added if a.token.special and a.token.content in text]
        if special:
            return min(
                special, key=lambda a: (text.index(a.token.content), -len(a.token.content))
            ).id
    return None


def with_mask(
    encode: Callable[..., Encoding],
    description: Spec,
    chats: Rendered,
    replies: authorship.Replies,
    opens_row: tf.Tensor,
    untrusted: tf.Tensor,
    *,
    has_results: bool,
) -> Encoding:
    """What `encode` gives, with the column `assistant_mask`."""
    encoding, tokens = encode_with_spans(encode, chats.texts, description)
    spans = authorship.reply_spans(chats.texts, chats.authors, untrusted, opens_row, replies)
    mask = authorship.overlapping(tokens, spans)
    if has_results:
        results = authorship.marked_spans(chats.authors, RESULT)
        results = results.at(positions(results.starts < results.ends))
        mask &= ~authorship.overlapping(tokens, results)
    return encoding.with_columns(assistant_mask=mask)
