"""Python's string methods on run-time texts. Whatever moves a byte moves its author too."""

import json
import sys
from functools import cache

import tensorflow as tf

from keras_tok.graph.chat.jinja.values import (
    BY_MESSAGE,
    BY_TEMPLATE,
    Flag,
    Number,
    Series,
    Text,
    authors_of,
    one_at_a_time,
)
from keras_tok.graph.tensors.indexing import count_below, lengths_of, positions, row_ids
from keras_tok.graph.tensors.texts import Spans, Texts, byte_splits, joined, matches, spliced
from keras_tok.patterns import re2

_JSON_ESCAPES = [json.dumps(chr(code))[1:-1] for code in range(128)]


def of_number(number: Number) -> Text:
    data = tf.strings.as_string(number.tensor)
    return Text(data, tf.strings.regex_replace(data, ".", BY_TEMPLATE))


def length(text: Text) -> Number:
    return Number(tf.cast(tf.strings.length(text.data, unit="UTF8_CHAR"), tf.int64))


def contains(text: Text, part: str) -> Flag:
    return Flag(tf.strings.regex_full_match(text.data, rf"\C*{re2.escaped(part)}\C*"))


def has_affix(text: Text, affix: tf.Tensor | bytes, *, at_end: bool) -> Flag:
    sizes = tf.strings.length(text.data)
    size = tf.minimum(tf.strings.length(affix), sizes)
    start = sizes - size if at_end else tf.zeros_like(size)
    return Flag(tf.equal(tf.strings.substr(text.data, start, size), affix))


def between(text: Text, start: tf.Tensor, stop: tf.Tensor) -> Text:
    """`text[start:stop]`, for places from 0 to its length in characters."""
    start, stop = (
        tf.strings.length(tf.strings.substr(text.data, tf.zeros_like(end), end, unit="UTF8_CHAR"))
        for end in (start, stop)
    )
    return _bytes(text, start, tf.maximum(stop - start, 0))


def characters(text: Text) -> Series:
    count = length(text).tensor

    def at(index: tf.Tensor) -> Text:
        start = tf.clip_by_value(one_at_a_time(index), 0, count)
        return between(text, start, start + 1)

    return Series(count, at)


def strip(text: Text, characters: str | None, *, left: bool = True, right: bool = True) -> Text:
    if characters == "":
        return text
    run, data = _any_of(characters) + "+", text.data
    if left:
        data = tf.strings.regex_replace(data, f"^{run}", "", replace_global=False)
    start = tf.strings.length(text.data) - tf.strings.length(data)
    if right:
        data = tf.strings.regex_replace(data, f"{run}$", "", replace_global=False)
    return Text(data, tf.strings.substr(text.authors, start, tf.strings.length(data)), text.copies)


def split(text: Text, separator: str, most: int = -1, *, from_end: bool = False) -> Series:
    return _parts(text, _matches(text, re2.escaped(separator), most, from_end=from_end))


def split_at_whitespace(text: Text) -> Series:
    text = strip(text, None)
    parts = _parts(text, matches(text.data, _any_of(None) + "+"))
    return Series(parts.length * tf.cast(tf.not_equal(text.data, ""), tf.int64), parts.at)


def replace(text: Text, old: str, new: str, most: int = -1) -> Text:
    spans = _matches(text, re2.escaped(old), most)
    count = tf.shape(spans.starts)
    growth = max(1, len(new.encode()) / len(old.encode()))
    return _rewritten(text, spans, tf.fill(count, new), tf.fill(count, authors_of(new)), growth)


def escaped_for_json(text: Text) -> Text:
    spans = matches(text.data, r'[\x00-\x1f"\\]')
    codes = tf.gather(tf.io.decode_raw(joined(text.data), tf.uint8), spans.starts)
    codes = tf.cast(codes, tf.int32)
    authors = tf.gather([BY_MESSAGE * len(escape) for escape in _JSON_ESCAPES], codes)
    return _rewritten(text, spans, tf.gather(_JSON_ESCAPES, codes), authors, 6)


def _bytes(text: Text, start: tf.Tensor, size: tf.Tensor) -> Text:
    data, authors = (
        tf.ensure_shape(tf.strings.substr(column, start, size), [None])
        for column in (text.data, text.authors)
    )
    return Text(data, authors, text.copies)


def _matches(text: Text, expression: str, most: int, *, from_end: bool = False) -> Spans:
    """The first or last `most` matches in each text, or all if it is negative."""
    spans = matches(text.data, expression)
    if most < 0:
        return spans
    splits = count_below(spans.starts, byte_splits(text.data))
    edges = tf.gather(splits[1:] - 1 if from_end else splits, row_ids(splits))
    return spans.at(positions(tf.abs(tf.range(tf.size(edges)) - edges) < min(most, 2**31 - 1)))


def _parts(text: Text, separators: Spans) -> Series:
    """What lies around the separators, which are spans of the joined texts."""
    edges = byte_splits(text.data)
    splits = count_below(separators.starts, edges)
    counts = lengths_of(splits)
    # One more at each end, for the first and the last part to read and not use.
    ends_before = tf.concat([[0], separators.ends], 0)
    starts_after = tf.concat([separators.starts, [0]], 0)

    def at(index: tf.Tensor) -> Text:
        index = tf.clip_by_value(tf.cast(one_at_a_time(index), tf.int32), 0, counts)
        start = tf.where(index > 0, tf.gather(ends_before, splits[:-1] + index), edges[:-1])
        end = tf.where(index < counts, tf.gather(starts_after, splits[:-1] + index), edges[1:])
        return _bytes(text, start - edges[:-1], end - start)

    return Series(tf.cast(counts + 1, tf.int64), at)


def _rewritten(
    text: Text, spans: Spans, data: tf.Tensor, authors: tf.Tensor, growth: float
) -> Text:
    return Text(
        spliced(Texts(text.data), spans, data, None).strings,
        spliced(Texts(text.authors), spans, authors, None).strings,
        text.copies * growth,
    )


def _any_of(characters: str | None) -> str:
    """None is Python's whitespace, of which `tf.strings.strip` knows only 6 of 29."""
    codes = sorted(set(map(ord, _whitespace() if characters is None else characters)))
    return "[" + "".join(rf"\x{{{code:x}}}" for code in codes) + "]"


@cache
def _whitespace() -> str:
    return "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))
