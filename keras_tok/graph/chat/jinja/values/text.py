"""Python's string methods on run-time texts. Whatever moves a byte moves its author too."""

import json
import sys
from functools import cache

import tensorflow as tf
from markupsafe import escape

from keras_tok.graph.chat.jinja.values import case_and_order
from keras_tok.graph.chat.jinja.values.base import (
    BY_MESSAGE,
    BY_TEMPLATE,
    Flag,
    Number,
    Series,
    Text,
    authors_of,
    by_message,
    one_at_a_time,
)
from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.tensors.indexing import count_below, lengths_of, positions, row_ids, updated
from keras_tok.graph.tensors.light_ops import vector
from keras_tok.graph.tensors.texts import Spans, Texts, byte_splits, joined, matches, spliced
from keras_tok.patterns import re2

_JSON_ESCAPES = [json.dumps(chr(code))[1:-1] for code in range(128)]
_LINE_BREAK = r"\r\n|[\r\v\f\x1c-\x1e\x85\x{2028}\x{2029}]"


def of_number(number: Number) -> Text:
    data = tf.strings.as_string(number.tensor)
    return Text(data, tf.strings.regex_replace(data, ".", BY_TEMPLATE))


def length(text: Text) -> Number:
    return Number(tf.cast(tf.strings.length(text.data, unit="UTF8_CHAR"), tf.int64))


def contains(text: Text, part: str | Text, only: tf.Tensor | bool = True) -> Flag:
    """A part that is computed is looked for row by row, and `only` in those."""
    if isinstance(part, str):
        return Flag(tf.strings.regex_full_match(text.data, rf"\C*{re2.escaped(part)}\C*"))
    return Flag(has_parts(text.data, tf.where(only, part.data, "")))


@traced_once
def has_parts(texts: tf.Tensor, parts: tf.Tensor) -> tf.Tensor:
    """["abc", "abc"] and ["b", "x"] give [True, False]."""

    def has_part(row: tf.Tensor) -> tf.Tensor:
        pieces = tf.raw_ops.StringSplitV2(input=texts[row][None], sep=parts[row], maxsplit=1)
        return tf.size(pieces.values) > 1

    rows = positions(tf.not_equal(parts, ""))
    found = tf.map_fn(has_part, rows, fn_output_signature=tf.bool)
    return vector(updated(tf.ones_like(parts, tf.bool), rows, found))


def recased(text: Text, name: str) -> Text:
    """`lower` or `upper`. Beyond ASCII, bytes may move, and so none stays the template's."""
    data = getattr(case_and_order, name)(text.data)
    is_in_place = tf.equal(data, getattr(tf.strings, name)(text.data))
    return Text(data, tf.where(is_in_place, text.authors, by_message(data).authors), text.copies)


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
    return _escaped(text, r'[\x00-\x1f"\\]', _JSON_ESCAPES)


def escaped_for_html(text: Text) -> Text:
    return _escaped(text, "[&<>'\"]", [str(escape(chr(code))) for code in range(128)])


def _escaped(text: Text, characters: str, escapes: list[str]) -> Text:
    spans = matches(text.data, characters)
    codes = tf.gather(tf.io.decode_raw(joined(text.data), tf.uint8), spans.starts)
    codes = tf.cast(codes, tf.int32)
    authors = tf.gather([BY_MESSAGE * len(spelling) for spelling in escapes], codes)
    return _rewritten(text, spans, tf.gather(escapes, codes), authors, 6)


def indented(text: Text, indent: str) -> Text:
    """As the filter `indent`: before each line but the first, unless it is empty."""
    data = tf.strings.regex_replace(text.data + "\n", _LINE_BREAK, "\n")
    data = tf.strings.substr(data, tf.zeros_like(data, tf.int32), tf.strings.length(data) - 1)
    rewrite = r"\1".join(["\n" + indent.replace("\\", "\\\\"), ""])
    data = vector(tf.strings.regex_replace(data, r"\n([^\n])", rewrite))
    return Text(data, by_message(data).authors, text.copies * (1 + len(indent)))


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
