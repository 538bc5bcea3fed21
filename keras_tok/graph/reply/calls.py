"""Finds the calls in replies. What is no whole and valid call stays text."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.json.document import KEY_TO_VALUE, MISSING, Document
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.json.reader import read
from keras_tok.graph.json.writing import as_string, quoted
from keras_tok.graph.reply import literals
from keras_tok.graph.reply.format import CallFormat, JsonFields, Tags
from keras_tok.graph.tensors.indexing import flags_at, positions, row_ids, tally
from keras_tok.graph.tensors.light_ops import gather, vector
from keras_tok.graph.tensors.texts import MARK, contains, marked, non_empty

# Takes each argument's row, function and key, and gives the text of the types in its schema.
TypesOf = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]

_TYPE_NAMES = {Kind.NULL: "null", Kind.TRUE: "boolean", Kind.FALSE: "boolean", Kind.ARRAY: "array"}
_TYPE_NAMES |= {Kind.INTEGER: "integer|number", Kind.FLOAT: "number", Kind.OBJECT: "object"}
_ID_COUNT = 10**9  # an id has nine digits, which even Mistral's templates take


class Calls(NamedTuple):
    """An entry for each call. A list of calls gives several with one source."""

    sources: tf.Tensor  # the number of the text that it was found in
    names: tf.Tensor
    ids: tf.Tensor
    arguments: tf.Tensor  # JSON text
    is_valid: tf.Tensor


def call_pattern(form: CallFormat) -> str:
    """Also matches a call that is cut off, so that nothing in its strings is taken for a call."""
    return rf"(?s){form.head}(?:{form.body}\s*{form.tail}|{form.unfinished_body}\z)"


def take_calls(
    texts: tf.Tensor, form: CallFormat, types_of: TypesOf, salts: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each text without its calls, and those as the items of a JSON list. `salts` vary the ids."""
    rows, columns, pieces = _split(marked(texts, call_pattern(form)))
    is_whole = tf.strings.regex_full_match(pieces, rf"(?s){form.head}{form.body}\s*{form.tail}")
    found = positions(is_whole & (columns % 2 == 1))
    inner = tf.strings.regex_replace(gather(pieces, found), rf"\s*{form.tail}\z", "", False)
    # What follows the name keeps the match from ending within it.
    head = rf"^{form.head}(\z|{form.tags.opening})" if form.tags else rf"^{form.head}([{{\[])"
    inner = tf.strings.regex_replace(inner, head, rb"\1" + MARK + rb"\2" + MARK + rb"\3", False)
    names, ids, bodies = tf.unstack(tf.reshape(_split(inner + MARK * 2, 3)[2], [-1, 4]), 4, 1)[:3]
    if form.fields:
        calls = _from_objects(bodies, form.fields)
    elif form.tags:
        owners = gather(rows, found)
        arguments, is_valid = _from_tags(bodies, form, form.tags, types_of, owners, names)
        calls = Calls(tf.range(tf.size(found)), names, ids, arguments, is_valid)
    else:
        bodies = literals.from_raw_strings(bodies, form.quote) if form.quote else bodies
        document, roots, _ = read(bodies)
        is_valid = document.is_kind(roots, Kind.OBJECT)
        calls = Calls(tf.range(tf.size(found)), names, ids, document.dumped(roots), is_valid)

    is_broken = flags_at(gather(calls.sources, positions(~calls.is_valid)), tf.size(found))
    calls = Calls(*(gather(c, positions(~gather(is_broken, calls.sources))) for c in calls))
    taken = gather(found, calls.sources)
    rest = tf.where(flags_at(taken, tf.size(pieces)), "", pieces)
    owners, count = gather(rows, taken), tf.size(texts)
    hashes = gather(tf.strings.to_hash_bucket_fast(salts + texts, _ID_COUNT), owners)
    numbers = tf.range(tf.size(owners)) - gather(tf.cumsum(tally(owners, count), 0, True), owners)
    new_ids = tf.as_string((hashes + tf.cast(numbers, tf.int64)) % _ID_COUNT, width=9, fill="0")
    items = [
        *('{"id": ', quoted(tf.where(non_empty(calls.ids), calls.ids, new_ids))),
        *(', "type": "function", "function": {"name": ', quoted(calls.names)),
        *(', "arguments": ', as_string(calls.arguments), "}}"),
    ]
    return _join(rest, rows, count), _join(tf.strings.join(items), owners, count, ", ")


def _from_objects(bodies: tf.Tensor, fields: JsonFields) -> Calls:
    """For calls that are JSON objects with the name inside, alone or in a list."""
    is_list = tf.strings.regex_full_match(bodies, r"(?s)\[.*")
    document, roots, _ = read(tf.where(is_list, bodies, "[" + bodies + "]"))
    calls, splits = document.children_of(roots)

    def follow(path: tuple[str, ...] | None) -> tf.Tensor:
        return reduce(document.member, path, calls) if path else tf.zeros_like(calls)

    names, arguments = follow(fields.name), follow(fields.arguments)
    if fields.name is None:
        is_object = document.is_kind(calls, Kind.OBJECT)
        names = document.child(tf.where(is_object, calls, MISSING), tf.zeros_like(calls))
        arguments = tf.where(names > MISSING, names + KEY_TO_VALUE, MISSING)
    is_valid = document.is_kind(names, Kind.STRING) & document.is_kind(arguments, Kind.OBJECT)
    is_valid &= gather(document.counts, calls) <= fields.key_count  # or a key would be lost
    names, ids = (gather(document.texts, nodes) for nodes in (names, follow(fields.id)))
    return Calls(row_ids(splits), names, ids, document.dumped(arguments), is_valid)


def _from_tags(
    bodies: tf.Tensor,
    form: CallFormat,
    tags: Tags,
    types_of: TypesOf,
    rows: tf.Tensor,
    names: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each call's arguments as a JSON object, and whether no key comes twice."""
    bodies = tf.strings.regex_replace(bodies, rf"{tags.closing}\z", "", False)
    parted = MARK + rb"\1" + MARK + rb"\2" + MARK
    bodies = tf.strings.regex_replace(bodies, rf"(?:^|{tags.closing}\s*){tags.opening}", parted)
    owners, columns, pieces = _split(bodies)
    firsts = positions(columns % 3 == 1)
    owners, (keys, flags, texts) = (
        gather(owners, firsts),
        (gather(pieces, firsts + n) for n in range(3)),
    )
    document, roots, _ = read(literals.from_python(texts) if form.writes_python else texts)
    is_text = non_empty(flags) | (roots == MISSING)
    is_text |= _must_be_string(
        types_of(gather(rows, owners), gather(names, owners), keys), document, roots
    )
    members = quoted(keys) + ": " + tf.where(is_text, quoted(texts), document.dumped(roots))
    _, index, counts = tf.unique_with_counts(tf.as_string(owners) + MARK + keys)
    is_repeated = flags_at(gather(owners, positions(gather(counts, index) > 1)), tf.size(names))
    return "{" + _join(members, owners, tf.size(names), ", ") + "}", ~is_repeated


def _must_be_string(types: tf.Tensor, document: Document, values: tf.Tensor) -> tf.Tensor:
    """Where the schema allows a string, and not what the text would be as JSON."""
    is_string = contains(types, '"string"')
    for kind, name in _TYPE_NAMES.items():
        is_string &= ~(document.is_kind(values, kind) & contains(types, f'"(?:{name})"'))
    return is_string


def _split(texts: tf.Tensor, most: int = -1) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The pieces between marks, after the row and the column of each."""
    index, pieces, _ = tf.raw_ops.StringSplitV2(input=texts, sep=MARK, maxsplit=most)
    return *tf.unstack(tf.cast(index, tf.int32), 2, 1), pieces


def _join(pieces: tf.Tensor, rows: tf.Tensor, count: tf.Tensor, between: str = "") -> tf.Tensor:
    return vector(tf.strings.unsorted_segment_join(pieces, rows, count, between))
