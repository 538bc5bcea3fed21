"""What a request says about its reply: where it ends, and the types of the tools' arguments."""

from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.json.document import KEY_TO_VALUE, MISSING, numbers_of
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.reader import read
from keras_tok.graph.tensors.indexing import count_below, positions, row_ids
from keras_tok.graph.tensors.light_ops import any_of, concat, gather, vector
from keras_tok.graph.tensors.rows import any_in_rows, joined_rows
from keras_tok.graph.tensors.texts import MARK, byte_splits, contains, joined, matches, non_empty

_LIMITS = ("max_tokens", "max_completion_tokens")  # the later one wins


class Limits(NamedTuple):
    max_tokens: tf.Tensor
    stops: tf.Tensor  # flat, for all rows
    stop_rows: tf.Tensor
    errors: tf.Tensor


def limits_of(requests: tf.Tensor) -> Limits:
    """An empty text is no request. Most set no limit, and are not parsed at all."""
    unlimited, blank = tf.fill(tf.shape(requests), tf.int32.max), tf.zeros_like(requests)
    none = Limits(unlimited, tf.zeros([0], tf.string), tf.zeros([0], tf.int32), blank)

    def parse() -> Limits:
        document, roots, errors = read(requests)
        errors = tf.where(non_empty(errors) & non_empty(requests), "is no JSON " + errors + ".", "")
        most = none.max_tokens
        for key in _LIMITS:
            nodes = document.member(roots, key)
            is_given, values = (
                ~document.is_kind(nodes, Kind.NOTHING, Kind.NULL),
                numbers_of(document, nodes),
            )
            is_count = (
                document.is_kind(nodes, Kind.INTEGER, Kind.FLOAT)
                & (values >= 0)
                & (values % 1 == 0)
            )
            errors = tf.where(is_given & ~is_count, f"has a `{key}` that is no count.", errors)
            most = tf.where(
                is_count, tf.saturate_cast(tf.where(is_count, values, 0), tf.int32), most
            )
        stop = document.member(roots, "stop")
        items, splits = document.children_of(stop)
        is_wrong = ~document.is_kind(stop, Kind.NOTHING, Kind.NULL, Kind.STRING, Kind.ARRAY)
        is_wrong |= any_in_rows(~document.is_kind(items, Kind.STRING), splits)
        errors = tf.where(is_wrong, "has a `stop` that is no string and no list of them.", errors)
        nodes, rows = concat(stop, items), concat(tf.range(tf.size(stop)), row_ids(splits))
        stops = gather(document.texts, nodes)
        used = positions(document.is_kind(nodes, Kind.STRING) & non_empty(stops))
        return Limits(*map(vector, (most, gather(stops, used), gather(rows, used), errors)))

    keys = "|".join([*_LIMITS, "stop"])
    may_limit = contains(requests, rf'"(?:{keys})"\s*:|^\s*[^\s{{\[]|[^\s}}\]]\s*\z')
    return tf.cond(any_of(may_limit), parse, lambda: none)


def first_stops(texts: tf.Tensor, limits: Limits) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each text's first stop string begins and ends, or `int32.max` if it has none."""
    distinct, index = tf.unique(limits.stops)

    def search(number: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tuple[tf.Tensor, ...]:
        stop, rows = distinct[number], gather(limits.stop_rows, positions(index == number))
        where, pieces, _ = tf.raw_ops.StringSplitV2(input=gather(texts, rows), sep=stop, maxsplit=1)
        seconds = positions(where[:, 1])
        rows = gather(rows, gather(where[:, 0], seconds))[:, None]
        found = tf.strings.length(gather(pieces, seconds - 1))
        return (
            number + 1,
            tf.tensor_scatter_nd_min(starts, rows, found),
            tf.tensor_scatter_nd_min(ends, rows, found + tf.strings.length(stop)),
        )

    none = vector(tf.fill(tf.shape(texts), tf.int32.max))
    return tf.while_loop(lambda n, *_: n < tf.size(distinct), search, (0, none, none))[1:]


def argument_types(
    requests: tf.Tensor, tools: str, rows: tf.Tensor, names: tf.Tensor, keys: tf.Tensor
) -> tf.Tensor:
    """For each argument, the text of its schema's types. `tools` serve rows that have none."""
    own = tf.where(contains(requests, '"tools"'), requests, "")
    document, roots, _ = read(concat(own, [f'{{"tools": {tools}}}']))
    lists = document.member(roots, "tools")
    each, splits = document.children_of(
        tf.where(document.is_kind(lists, Kind.ARRAY), lists, MISSING)
    )
    wrapped = document.member(each, "function")
    functions = tf.where(wrapped > MISSING, wrapped, each)
    properties = document.member(document.member(functions, "parameters"), "properties")
    properties = tf.where(document.is_kind(properties, Kind.OBJECT), properties, MISSING)
    known, key_splits = document.children_of(properties)
    schemas = known + KEY_TO_VALUE
    types = [document.dumped(document.member(schemas, key)) for key in ("type", "anyOf", "oneOf")]
    has_strings = contains(document.dumped(document.member(schemas, "enum")), r'^\["')
    types = tf.strings.join([*types, tf.where(has_strings, '"string"', "")])

    def labels(*columns: tf.Tensor) -> tf.Tensor:
        return tf.strings.join([tf.as_string(columns[0]), *columns[1:]], MARK)

    owners, rows = (
        row_ids(key_splits),
        tf.where(gather(document.counts, gather(lists, rows)) > 0, rows, tf.size(own)),
    )
    texts = (
        gather(document.texts, n)
        for n in (gather(document.member(functions, "name"), owners), known)
    )
    in_schemas = labels(gather(row_ids(splits), owners), *texts)
    distinct, index = tf.unique(concat(in_schemas, labels(rows, names, keys)))
    by_label = tf.strings.unsorted_segment_join(types, index[: tf.size(types)], tf.size(distinct))
    return gather(by_label, index[tf.size(types) :])


def earlier_ids(requests: tf.Tensor) -> tf.Tensor:
    """The ids that each request holds. A new id is a hash with them, so it is none of them."""
    spans = matches(requests, r'"id"\s*:\s*"[^"]*"')
    found = tf.strings.regex_replace(spans.of(joined(requests)), r"\s", "")
    return joined_rows(found, count_below(spans.starts, byte_splits(requests)))
