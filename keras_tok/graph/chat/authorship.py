"""Who wrote each byte of a rendered conversation: a message or the template, and in whose turn."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_tok.graph.chat.jinja.control.marks import REPLY, RESULT
from keras_tok.graph.chat.jinja.template import Conversations, Rendered
from keras_tok.graph.chat.jinja.values.text import BY_ASSISTANT, BY_TEMPLATE
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    first_from,
    flags_at,
    positions,
    previous,
    ranges,
    row_ids,
    rows_of,
)
from keras_tok.graph.tensors.light_ops import any_of, concat, gather
from keras_tok.graph.tensors.texts import Spans, byte_splits, joined, matches, to_bytes
from keras_tok.patterns import re2
from keras_tok.spec import SPACE_MARK, ByteLevel, PrefixSpace, Spec
from keras_tok.unicode.byte_level import unspell

MARKER = r"<[^<>\s]{1,60}>|\[/?[A-Z_]{2,60}\]"  # such as `<|user|>` or `[INST]`
_WINDOW = 200  # bytes, which hold any marker


class Replies(NamedTuple):
    """How a template's marks differ from what a model writes. A generation block's do not."""

    prompt: bytes = b""  # the part of the generation prompt that a reply's mark takes in
    header: bytes = b""  # the part of that with which every reply begins
    ends_at_next_marker: bool = False


def without_marks(authors: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(authors, r"[()\[\]]", "")


def _byte_authors(authors: tf.Tensor) -> tf.Tensor:
    return to_bytes(joined(without_marks(authors)))


def guarded_bytes(texts: tf.Tensor, authors: tf.Tensor, allowed: Collection[str]) -> tf.Tensor:
    """Flags the bytes that no special token may take: those of messages.

    The `allowed` markers are spared where the assistant or the system wrote them.
    """
    values = _byte_authors(authors)
    is_guarded = values != ord(BY_TEMPLATE)
    if not allowed:
        return is_guarded
    in_marker = flags_at(ranges(*matches(texts, re2.longest_of(allowed))), tf.size(values))
    return is_guarded & ~(in_marker & (values == ord(BY_ASSISTANT)))


def reply_mask(
    tokens: Spans, rendered: Rendered, batch: Conversations, assistant: int, replies: Replies
) -> tf.Tensor:
    """Flags the tokens that overlap what the model writes. `assistant` is the id of that role."""
    texts, authors = rendered[:2]
    opens_row = gather(concat(batch.role_ids, [-1]), batch.splits[:-1]) == assistant
    untrusted = _byte_authors(authors) != ord(BY_TEMPLATE)
    mask = overlapping(tokens, _reply_spans(texts, authors, untrusted, opens_row, replies))
    if batch.document is None:
        return mask
    results = marked_spans(authors, RESULT)
    return mask & ~overlapping(tokens, results.at(positions(results.starts < results.ends)))


def marked_spans(authors: tf.Tensor, pair: bytes = REPLY) -> Spans:
    """["t(m)", "(m)"] gives the spans 1 to 2 and 2 to 3 of the joined texts."""
    values = to_bytes(joined(authors))
    marks = positions(values <= max(REPLY + RESULT))
    kinds, edges = gather(values, marks), marks - tf.range(tf.size(marks))
    return Spans(*(gather(edges, positions(tf.equal(kinds, mark))) for mark in pair))


def _reply_spans(
    texts: tf.Tensor,
    authors: tf.Tensor,
    untrusted: tf.Tensor,
    opens_row: tf.Tensor,
    replies: Replies,
) -> Spans:
    """What the model writes. `opens_row` says in which rows the assistant speaks first."""
    spans = marked_spans(authors)
    if replies == Replies():
        return spans
    spans = spans.at(positions(spans.starts < spans.ends))
    if replies.header:
        spans = tf.cond(
            any_of(opens_row),
            lambda: _from_header(spans, texts, untrusted, opens_row, replies.header),
            lambda: spans,
        )
    if replies.ends_at_next_marker:
        spans = _with_next_marker(spans, texts, untrusted)
    return _without_prompt(spans, joined(texts), untrusted, replies.prompt)


def _from_header(
    spans: Spans, texts: tf.Tensor, untrusted: tf.Tensor, opens_row: tf.Tensor, header: bytes
) -> Spans:
    """A template may write its default system prompt in the step of the first message."""
    headers = matches(texts, re2.escaped(header.decode())).starts
    headers = concat(gather(headers, positions(~gather(untrusted, headers))), [tf.int32.max])
    found, rows = (
        first_from(headers, spans.starts),
        rows_of(byte_splits(texts), spans.starts),
    )
    is_first = gather(opens_row, rows) & tf.not_equal(rows, previous(rows, -1))
    return Spans(tf.where(is_first & (found < spans.ends), found, spans.starts), spans.ends)


def _with_next_marker(spans: Spans, texts: tf.Tensor, untrusted: tf.Tensor) -> Spans:
    """In GLM's template, a reply has no end token, and the `<|user|>` after it ends it."""
    edges = byte_splits(texts)
    limits = tf.minimum(gather(edges[1:], rows_of(edges, spans.starts)), spans.ends + _WINDOW)
    after = Spans(spans.ends, limits).of(joined(texts))
    rest = tf.strings.regex_replace(after, rf"^\s*(?:{MARKER})", "", replace_global=False)
    ends = spans.ends + tf.strings.length(after) - tf.strings.length(rest)
    return Spans(spans.starts, tf.where(gather(untrusted, ends - 1), spans.ends, ends))


def whole_markers(prompt: bytes) -> list[int]:
    """Each length of a beginning, less a marker that it would cut: "a<b>" gives [0, 1, 1, 1, 4]."""
    lengths = list(range(len(prompt) + 1))
    for marker in re.finditer(MARKER.encode(), prompt):
        lengths[marker.start() : marker.end()] = [marker.start()] * len(marker[0])
    return lengths


def _without_prompt(spans: Spans, buffer: tf.Tensor, untrusted: tf.Tensor, prompt: bytes) -> Spans:
    """Each span less the beginning that it shares with the prompt.

    A message that merely begins like the rest of the prompt, as "<b>" and "<think>" do, keeps that.
    """
    if not prompt:
        return spans
    places = spans.starts[:, None] + tf.range(len(prompt))
    inside = places < spans.ends[:, None]
    places = tf.minimum(places, tf.size(untrusted) - 1)
    agrees = inside & tf.equal(
        tf.gather(to_bytes(buffer), places), tf.constant([*prompt], tf.uint8)
    )
    agrees &= ~tf.gather(untrusted, places) | tf.reduce_all(agrees, 1, keepdims=True)
    shared = tf.reduce_sum(tf.math.cumprod(tf.cast(agrees, tf.int32), 1), 1)
    return Spans(spans.starts + gather(whole_markers(prompt), shared), spans.ends)


def overlapping(tokens: Spans, spans: Spans) -> tf.Tensor:
    """Whether each token overlaps a span: it ends inside the first one that it is not past."""
    first_ahead = count_below(spans.ends, tokens.starts + 1)
    return tokens.ends > tf.gather(tf.concat([spans.starts, [tf.int32.max]], 0), first_ahead)


def encode_with_spans(
    encode: Callable[..., Encoding], texts: tf.Tensor, description: Spec
) -> tuple[Encoding, Spans]:
    """Also gives where each token lies in the joined texts, as transformers sees it for a mask.

    Offsets make encoding half as slow again, and tokens that spell out their text need none.
    """
    steps = description.splitters
    is_spelled = ByteLevel() in steps and PrefixSpace() not in steps
    # A tokenizer that samples would give other tokens the second time.
    if not is_spelled or description.trim_offsets or description.sampling is not None:
        encoding = encode(offsets="byte")
        return encoding, _from_offsets(encoding, texts, description)
    encoding = encode()
    spellings = tf.gather(_spellings(description), encoding.ids)
    edges = byte_splits(spellings)
    same_rows = tf.equal(tf.gather(edges, encoding.row_splits), byte_splits(texts))
    return encoding, tf.cond(
        tf.equal(joined(spellings), joined(texts)) & tf.reduce_all(same_rows),
        lambda: Spans(edges[:-1], edges[1:]),
        lambda: _from_offsets(encode(offsets="byte"), texts, description),
    )


def _spellings(description: Spec) -> tf.Tensor:
    spellings = [unspell(token or "") or b"" for token in description.vocabulary]
    for added in description.added:
        spellings[added.id] = added.token.content.encode()
    return constant(np.array(spellings, object), tf.string)


def _from_offsets(encoding: Encoding, texts: tf.Tensor, description: Spec) -> Spans:
    row_starts = tf.gather(byte_splits(texts), row_ids(encoding.row_splits))
    starts, ends = encoding.starts + row_starts, encoding.ends + row_starts
    if SPACE_MARK in description.token_ids:
        # There a span includes the spaces that "▁" stands for, and a prepended one has a byte.
        starts = tf.minimum(starts, tf.maximum(previous(ends, 0), row_starts))
        ends = tf.maximum(ends, starts + 1)
    return Spans(starts, ends)
