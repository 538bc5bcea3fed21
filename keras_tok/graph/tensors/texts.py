"""Strings on their way through the normalizers, and the edits that keep track of their source."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    UPPER_HALF,
    count_below,
    count_to,
    following,
    interleave,
    lengths_of,
    pairs_at,
    positions,
    ranges,
    row_ids,
    splits_of,
    updated,
)
from keras_tok.graph.tensors.light_ops import (
    any_of,
    but_first,
    but_last,
    concat,
    gather,
    has_any,
    literal,
    vector,
)

# No valid UTF-8 holds this byte, so it can mark places in a text.
MARK = b"\xff"
# A step that can make a text over `SAFE_GROWTH` times as long checks the size of its result.
SAFE_GROWTH = 3
MAX_NORMALIZED_TEXT, MAX_NORMALIZED_BATCH = 128 << 20, 384 << 20


class Texts(NamedTuple):
    strings: tf.Tensor
    # For each byte of the joined strings, the start and end of what it came from in its row:
    # int32[bytes, 2]. None unless offsets were asked for.
    alignments: tf.Tensor | None = None

    @classmethod
    def tracked(cls, strings: tf.Tensor) -> "Texts":
        # Each (start, start + 1) is written as one int64, which is faster than stacking.
        starts = tf.cast(ranges(0, tf.strings.length(strings)), tf.int64)
        return cls(strings, tf.bitcast(starts * (UPPER_HALF + 1) + UPPER_HALF, tf.int32))


Step = Callable[[Texts], Texts]
T = TypeVar("T")


def run_steps(steps: Iterable[Callable[[T], T]], value: T) -> T:
    """Each step in turn, on texts or on words."""
    for step in steps:
        value = step(value)
    return value


class Spans(NamedTuple):
    """Half-open spans of a joined buffer, in order and not overlapping."""

    starts: tf.Tensor
    ends: tf.Tensor

    def at(self, index: tf.Tensor) -> "Spans":
        return Spans(gather(self.starts, index), gather(self.ends, index))

    def of(self, buffer: tf.Tensor) -> tf.Tensor:
        return vector(tf.raw_ops.Substr(input=buffer, pos=self.starts, len=self.ends - self.starts))


def joined(strings: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ReduceJoin(inputs=strings, reduction_indices=literal(0))


def byte_splits(strings: tf.Tensor) -> tf.Tensor:
    """Where each string lies once they are joined: ["ab", "c"] gives [0, 2, 3]."""
    return splits_of(tf.strings.length(strings))


def parted(buffer: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    """ "abc" and [0, 2, 3] give ["ab", "c"]."""
    return Spans(but_last(splits), but_first(splits)).of(buffer)


def to_bytes(buffer: tf.Tensor) -> tf.Tensor:
    return tf.io.decode_raw(buffer, tf.uint8)


def contains(strings: tf.Tensor, expression: str) -> tf.Tensor:
    """Whether each string has a match of the RE2 expression, which cannot be empty.

    Unlike a full match, a search stops at the first, and leaps to a first byte that all share.
    """
    shorter = tf.strings.regex_replace(strings, expression, "", replace_global=False)
    return tf.not_equal(shorter, strings)


def where_found(
    texts: Texts, expression: str, step: Step, check: Step = lambda texts: texts
) -> Texts:
    """Runs a step that changes only the strings with a match, and spares it the others.

    If there is any match, `check` then sees all the strings.
    """
    found = contains(texts.strings, expression)

    def changed() -> Texts:
        if texts.alignments is not None:
            return step(texts)
        rows = positions(found)
        return Texts(updated(texts.strings, rows, step(Texts(gather(texts.strings, rows))).strings))

    return tf.cond(any_of(found), lambda: check(changed()), lambda: texts)


def marked(strings: tf.Tensor, expression: str) -> tf.Tensor:
    """Puts a mark on either side of each match. Unlike `regex_split`, it reads past NUL."""
    return tf.strings.regex_replace(strings, expression, MARK + rb"\0" + MARK)


def matches(strings: tf.Tensor, expression: str) -> Spans:
    """["ab", "b"] and "b" give starts [1, 2] and ends [2, 3]."""
    marks = positions(tf.equal(to_bytes(joined(marked(strings, expression))), ord(MARK)))
    edges = marks - count_to(tf.size(marks))
    return Spans(*tf.unstack(tf.reshape(edges, literal((-1, 2))), 2, 1))


def aligned_spans(alignments: tf.Tensor, spans: Spans) -> tf.Tensor:
    """What each span came from: from its first byte's start to its last byte's end."""
    first, last = gather(alignments, spans.starts), gather(alignments, spans.ends - 1)
    return tf.stack([first[:, 0], last[:, 1]], 1)


def spliced(
    texts: Texts,
    spans: Spans,
    replacements: tf.Tensor,
    replacement_alignments: tf.Tensor | None,
) -> Texts:
    """The texts with each span replaced."""
    splits = byte_splits(texts.strings)
    kept = Spans(concat([0], spans.ends), concat(spans.starts, splits[-1:]))
    parts = interleave(kept.of(joined(texts.strings)), concat(replacements, [""]))
    growth = splits_of(tf.strings.length(replacements) - (spans.ends - spans.starts))
    spans_before = count_below(spans.starts, splits)
    strings = parted(joined(parts), splits + gather(growth, spans_before))
    if texts.alignments is None:
        return Texts(strings)
    # The replacements' bytes are listed after the old ones, so every part is one range of the list.
    new_splits = byte_splits(replacements)
    listed = tf.concat([texts.alignments, gather(replacement_alignments, row_ids(new_splits))], 0)
    new_splits += splits[-1]
    index = ranges(
        interleave(kept.starts, new_splits),
        interleave(kept.ends, following(new_splits, new_splits[-1])),
    )
    return Texts(strings, pairs_at(listed, index))


def within_limits(value: tf.Tensor, new_sizes: tf.Tensor) -> tf.Tensor:
    """`value`, unless the sizes that a normalizer gives the texts are too large to go on with."""
    new_sizes = tf.cast(new_sizes, tf.int64)
    longest, total = tf.reduce_max(new_sizes, literal(0)), tf.reduce_sum(new_sizes, literal(0))
    return checked(
        value,
        (longest <= MAX_NORMALIZED_TEXT) & (total <= MAX_NORMALIZED_BATCH),
        "Normalising makes the longest text",
        longest,
        "bytes and the batch",
        total,
        f"bytes, but the limits are {MAX_NORMALIZED_TEXT} and {MAX_NORMALIZED_BATCH}, for the "
        "memory that encoding takes. Cut the text, or use smaller batches.",
    )


def replaced(texts: Texts, spans: Spans, content: str) -> Texts:
    """Each span replaced by `content`, which stands for the span's last character."""
    if (size := len(content.encode())) > SAFE_GROWTH:
        splits = byte_splits(texts.strings)
        gains = tf.cast(size - (spans.ends - spans.starts), tf.int64)
        gained = gather(tf.cumsum(tf.pad(gains, [[1, 0]])), count_below(spans.starts, splits))
        new_sizes = lengths_of(tf.cast(splits, tf.int64) + gained)
        spans = spans._replace(starts=within_limits(spans.starts, new_sizes))
    alignments = None
    if texts.alignments is not None:
        starts = _last_characters(joined(texts.strings), spans.ends)
        alignments = aligned_spans(texts.alignments, Spans(starts, spans.ends))
    return spliced(texts, spans, tf.fill(tf.shape(spans.starts), content), alignments)


def _last_characters(buffer: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Where the character before each end begins: "aé" and [1, 3] give [0, 1]."""
    values, starts = tf.io.decode_raw(buffer, tf.int8), ends - literal(1)
    for _ in range(3):  # continuation bytes, which are below -0x40 when signed
        starts -= tf.cast(gather(values, starts) < literal(-0x40, tf.int8), tf.int32)
    return starts


def substituted(texts: Texts, expression: str, content: str) -> Texts:
    """Each match of an RE2 expression, which cannot be empty, replaced by `content`."""
    if texts.alignments is None and len(content.encode()) <= SAFE_GROWTH:
        rewrite = content.replace("\\", "\\\\")
        return Texts(tf.strings.regex_replace(texts.strings, expression, rewrite))
    spans = matches(texts.strings, expression)
    return tf.cond(has_any(spans.starts), lambda: replaced(texts, spans, content), lambda: texts)


def affixed(
    texts: Texts, affix: str, chosen: tf.Tensor | None = None, *, at_end: bool = False
) -> Texts:
    """Puts `affix` before or after the chosen strings, or all. It comes from an empty span."""
    affixes = literal(affix, tf.string) if chosen is None else tf.where(chosen, affix, "")
    strings = tf.strings.join([texts.strings, affixes] if at_end else [affixes, texts.strings])
    if texts.alignments is None:
        return Texts(strings)
    splits = byte_splits(texts.strings)
    added = tf.strings.length(strings) - lengths_of(splits)
    padded = tf.concat([texts.alignments, [[0, 0]]], 0)
    if at_end:
        index = ranges(but_last(splits), but_first(splits) + added)
        edges = gather(padded, tf.maximum(but_first(splits) - 1, 0))[:, 1]
        new_starts = byte_splits(strings)[1:] - added
    else:
        index = ranges(but_last(splits) - added, but_first(splits))
        edges = gather(padded, but_last(splits))[:, 0]
        new_starts = byte_splits(strings)[:-1]
    alignments = pairs_at(padded, tf.clip_by_value(index, 0, splits[-1]))
    edges = gather(tf.where(lengths_of(splits) > 0, edges, 0), row_ids(splits_of(added)))
    places = ranges(new_starts, new_starts + added)[:, None]
    return Texts(strings, tf.tensor_scatter_nd_update(alignments, places, tf.stack([edges] * 2, 1)))


def non_empty(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(strings) > literal(0)
