"""The index of a batch of JSON texts, and how to find things in it.

A node is the number of a value's or a key's first lexeme. The functions take a tensor of nodes, and
give `MISSING` or "" where a node has no such thing.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.json.lexemes import Kind, is_among
from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.tensors.indexing import positions, row_ids, run_indices, scattered, tally
from keras_tok.graph.tensors.light_ops import gather, has_any
from keras_tok.graph.tensors.texts import Spans

# Every document begins with these texts, so that their nodes are known before it is read.
PREAMBLE = ("", "null", "true", "false", '""', "[]", "{}", ":")
MISSING, NULL = 0, 1
CONSTANTS: tuple[tuple[Any, int], ...] = (
    (None, NULL),
    (True, 3),
    (False, 5),
    ("", 7),
    ([], 9),
    ({}, 12),
)
NOT_JSON = 15  # a COLON, which is free to stand for anything else
KEY_TO_VALUE = 2  # past the colon


class Document(NamedTuple):
    """Up to `firsts`, each has an entry for each lexeme."""

    kinds: tf.Tensor
    texts: tf.Tensor  # a string's text, and a number as Python prints it
    starts: tf.Tensor  # in `spelled`
    ends: tf.Tensor
    counts: tf.Tensor  # of an array's items, or an object's keys
    firsts: tf.Tensor  # in `children`
    children: tf.Tensor  # items and keys, with those of one parent side by side
    keys: tf.Tensor
    key_texts: tf.Tensor
    key_parents: tf.Tensor
    spelled: tf.Tensor  # one string: all values as `json.dumps(ensure_ascii=False)` writes them

    def is_kind(self, nodes: tf.Tensor, *kinds: int) -> tf.Tensor:
        return is_among(gather(self.kinds, nodes), *kinds)

    def dumped(self, nodes: tf.Tensor) -> tf.Tensor:
        """The node of `[1,2.0]` gives "[1, 2.0]"."""
        return Spans(self.starts, self.ends).at(nodes).of(self.spelled)

    def members(self, key: str) -> tf.Tensor:
        """A table from each node to its value under the key: `{"a": 1}` at 17 has 20 for "a"."""
        found = positions(tf.equal(self.key_texts, key))
        values = gather(self.keys, found) + KEY_TO_VALUE
        return scattered(gather(self.key_parents, found), values, tf.shape(self.kinds))

    def member(self, nodes: tf.Tensor, key: str) -> tf.Tensor:
        return gather(self.members(key), nodes)

    def children_of(self, nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The nodes of `[1, 2]` and `{"a": 3}` give those of 1, 2 and "a", and [0, 2, 3]."""
        firsts = gather(self.firsts, nodes)
        places, splits = run_indices(firsts, firsts + gather(self.counts, nodes))
        return gather(self.children, places), splits

    def child(self, nodes: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """The node of `[7, 8]` and the place 1 give that of 8."""
        is_there = (places >= 0) & (places < gather(self.counts, nodes))
        # The list of children ends with MISSING.
        places = tf.where(is_there, gather(self.firsts, nodes) + places, tf.size(self.children) - 1)
        return gather(self.children, places)


@traced_once
def string_among(document: Document, nodes: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
    """Each node's key or item with that text: `{"a": 1}` and "a" give the node of "a"."""
    children, splits = document.children_of(nodes)
    owners = row_ids(splits)
    is_it = tf.equal(gather(document.texts, children), gather(texts, owners))
    found = positions(is_it & document.is_kind(children, Kind.STRING))
    return scattered(gather(owners, found), gather(children, found), tf.shape(nodes))


def numbers_of(document: Document, nodes: tf.Tensor) -> tf.Tensor:
    """The nodes of 2, true and "a" give [2.0, 1.0, NaN]."""
    kinds = gather(document.kinds, nodes)
    others = gather([{Kind.TRUE: "1", Kind.FALSE: "0"}.get(kind, "nan") for kind in Kind], kinds)
    is_number = is_among(kinds, Kind.INTEGER, Kind.FLOAT)
    written = tf.where(is_number, gather(document.texts, nodes), others)
    return tf.strings.to_number(written, tf.float64)


def _exact_number(document: Document, nodes: tf.Tensor) -> tf.Tensor:
    """One spelling for equal numbers: true, 1 and 1.0 give "1". Any other value keeps its own."""
    values = numbers_of(document, nodes)
    is_whole = tf.equal(values, tf.floor(values)) & ~document.is_kind(nodes, Kind.INTEGER)
    whole = tf.where(tf.equal(values, 0), "0", tf.strings.as_string(values, precision=0))
    return tf.where(is_whole, whole, document.dumped(nodes))


@traced_once
def are_equal(document: Document, lefts: tf.Tensor, rights: tf.Tensor) -> tf.Tensor:
    """Python's `==`: `{"a": 1, "b": 2}` equals `{"b": 2.0, "a": true}`. One step for each level."""

    def compare(differs: tf.Tensor, *pairs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        spelled_apart = positions(tf.not_equal(*map(document.dumped, pairs[1:])))
        rows, left, right = (gather(column, spelled_apart) for column in pairs)
        kinds, counts = (
            tf.equal(gather(column, left), gather(column, right))
            for column in (document.kinds, document.counts)
        )
        goes_on = kinds & counts & document.is_kind(left, Kind.ARRAY, Kind.OBJECT)
        is_same_number = tf.equal(_exact_number(document, left), _exact_number(document, right))
        differs += tally(gather(rows, positions(~goes_on & ~is_same_number)), tf.size(differs))
        rows, left, right = (gather(column, positions(goes_on)) for column in (rows, left, right))
        (mine, splits), (theirs, _) = document.children_of(left), document.children_of(right)
        rows, right = (gather(column, row_ids(splits)) for column in (rows, right))
        is_key = document.is_kind(right, Kind.OBJECT)
        keys = string_among(
            document, tf.where(is_key, right, MISSING), gather(document.texts, mine)
        )
        theirs = tf.where(is_key, tf.where(keys > MISSING, keys + KEY_TO_VALUE, MISSING), theirs)
        mine = tf.where(is_key, mine + KEY_TO_VALUE, mine)
        return tuple(tf.reshape(column, [-1]) for column in (differs, rows, mine, theirs))

    first = (tf.zeros_like(lefts), tf.range(tf.size(lefts)), lefts, rights)
    return tf.equal(tf.while_loop(lambda _, rows, *__: has_any(rows), compare, first)[0], 0)
