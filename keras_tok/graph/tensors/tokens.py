"""Tokens in groups, and the ways to rearrange them."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.indexing import (
    count_below,
    count_to,
    one_each_splits,
    positions,
    updated,
)
from keras_tok.graph.tensors.light_ops import concat, gather, literal


class Tokens(NamedTuple):
    ids: tf.Tensor
    splits: tf.Tensor  # the tokens of each word, later of each segment, at last of each row
    # int32[tokens, 2], if offsets were asked for. A model counts bytes from the start of the word.
    spans: tf.Tensor | None = None
    begins_word: tf.Tensor | None = None  # if word ids were asked for

    def at(self, index: tf.Tensor, splits: tf.Tensor) -> "Tokens":
        """The tokens at `index`, in new groups."""
        spans, begins_word = (
            None if column is None else gather(column, index)
            for column in (self.spans, self.begins_word)
        )
        return Tokens(gather(self.ids, index), splits, spans, begins_word)

    def where(self, keep: tf.Tensor) -> "Tokens":
        index = positions(keep)
        return self.at(index, count_below(index, self.splits))

    def regrouped(self, splits: tf.Tensor) -> "Tokens":
        """Joins neighbouring groups: `splits` says which groups make up each new one."""
        return self._replace(splits=gather(self.splits, splits))

    def groups(self, index: tf.Tensor) -> "Tokens":
        """The groups at `index`: [[1], [2, 3]] and [1, 1, 0] give [[2, 3], [2, 3], [1]]."""
        only_ids = self.spans is None and self.begins_word is None
        (splits,), values = tf.raw_ops.RaggedGather(
            params_nested_splits=[self.splits],
            params_dense_values=self.ids if only_ids else count_to(tf.size(self.ids)),
            indices=index,
            OUTPUT_RAGGED_RANK=1,
        )
        return Tokens(values, splits) if only_ids else self.at(values, splits)

    def with_groups(
        self, places: tf.Tensor, others: "Tokens", which: tf.Tensor | None = None
    ) -> "Tokens":
        """Replaces the group at each place with one of `others`: by default, each in turn."""
        # The last edge of `others` and the first of `self` make an empty group between them.
        splits = concat(others.splits, self.splits + tf.size(others.ids))
        mine = tf.raw_ops.Range(
            start=tf.size(others.splits), limit=tf.size(splits) - literal(1), delta=literal(1)
        )
        index = updated(mine, places, count_to(tf.size(places)) if which is None else which)
        spans, begins_word = (
            None if column is None else concat(theirs, column)
            for column, theirs in zip(self[2:], others[2:], strict=True)
        )
        return Tokens(concat(others.ids, self.ids), splits, spans, begins_word).groups(index)


# From words, and whether spans are wanted, to each word's tokens.
Algorithm = Callable[[tf.Tensor, bool], Tokens]


def one_each(ids: tf.Tensor, words: tf.Tensor, with_spans: bool) -> Tokens:
    """One token for each whole word."""
    if not with_spans:
        return Tokens(ids, one_each_splits(ids))
    lengths = tf.strings.length(words)
    return Tokens(ids, one_each_splits(ids), tf.stack([tf.zeros_like(lengths), lengths], 1))


def once_each(algorithm: Algorithm, words: tf.Tensor, with_spans: bool) -> Tokens:
    """Runs the algorithm once for each distinct word."""
    distinct, index = tf.unique(words)
    return algorithm(distinct, with_spans).groups(index)


def unless_known(
    ids: tf.Tensor, algorithm: Algorithm, words: tf.Tensor, with_spans: bool
) -> Tokens:
    """A word with an id is that token. The algorithm runs once for each distinct word with -1."""
    misses = positions(ids < literal(0))
    distinct, which = tf.unique(gather(words, misses))
    known = one_each(ids, words, with_spans)
    return known.with_groups(misses, algorithm(distinct, with_spans), which)
