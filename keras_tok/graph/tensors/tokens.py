"""Tokens in groups, and the ways to rearrange them."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.indexing import count_below, positions, updated


class Tokens(NamedTuple):
    ids: tf.Tensor
    splits: tf.Tensor  # the tokens of each word, later of each segment, at last of each row
    # int32[tokens, 2], if offsets were asked for. A model counts bytes from the start of the word.
    spans: tf.Tensor | None = None
    begins_word: tf.Tensor | None = None  # if word ids were asked for

    def at(self, index: tf.Tensor, splits: tf.Tensor) -> "Tokens":
        """The tokens at `index`, in new groups."""
        spans, begins_word = (
            None if column is None else tf.gather(column, index)
            for column in (self.spans, self.begins_word)
        )
        return Tokens(tf.gather(self.ids, index), splits, spans, begins_word)

    def where(self, keep: tf.Tensor) -> "Tokens":
        index = positions(keep)
        return self.at(index, count_below(index, self.splits))

    def regrouped(self, splits: tf.Tensor) -> "Tokens":
        """Joins neighbouring groups: `splits` says which groups make up each new one."""
        return self._replace(splits=tf.gather(self.splits, splits))

    def groups(self, index: tf.Tensor) -> "Tokens":
        """The groups at `index`: [[1], [2, 3]] and [1, 1, 0] give [[2, 3], [2, 3], [1]]."""
        only_ids = self.spans is None and self.begins_word is None
        (splits,), values = tf.raw_ops.RaggedGather(
            params_nested_splits=[self.splits],
            params_dense_values=self.ids if only_ids else tf.range(tf.size(self.ids)),
            indices=index,
            OUTPUT_RAGGED_RANK=1,
        )
        return Tokens(values, splits) if only_ids else self.at(values, splits)

    def with_groups(self, places: tf.Tensor, others: "Tokens", which: tf.Tensor) -> "Tokens":
        """Replaces the group at each place with one of `others`."""
        count = tf.size(self.splits) - 1
        return self.followed_by(others).groups(updated(tf.range(count), places, count + which))

    def followed_by(self, other: "Tokens") -> "Tokens":
        spans, begins_word = (
            None if mine is None else tf.concat([mine, theirs], 0)
            for mine, theirs in zip(self[2:], other[2:], strict=True)
        )
        splits = tf.concat([self.splits[:-1], other.splits + self.splits[-1]], 0)
        return Tokens(tf.concat([self.ids, other.ids], 0), splits, spans, begins_word)


# From words, and whether spans are wanted, to each word's tokens.
Algorithm = Callable[[tf.Tensor, bool], Tokens]


def one_each(ids: tf.Tensor, words: tf.Tensor, with_spans: bool) -> Tokens:
    """One token for each whole word."""
    lengths = tf.strings.length(words)
    spans = tf.stack([tf.zeros_like(lengths), lengths], 1) if with_spans else None
    return Tokens(ids, tf.range(tf.size(ids) + 1), spans)


def once_each(algorithm: Algorithm, words: tf.Tensor, with_spans: bool) -> Tokens:
    """Runs the algorithm once for each distinct word."""
    distinct, index = tf.unique(words)
    return algorithm(distinct, with_spans).groups(index)


def unless_known(
    ids: tf.Tensor, algorithm: Algorithm, words: tf.Tensor, with_spans: bool
) -> Tokens:
    """A word with an id is that token. The algorithm runs once for each distinct word with -1."""
    known, misses = one_each(ids, words, with_spans), positions(ids < 0)

    def with_misses() -> Tokens:
        distinct, which = tf.unique(tf.gather(words, misses))
        return known.with_groups(misses, algorithm(distinct, with_spans), which)

    return tf.cond(tf.size(misses) > 0, with_misses, lambda: known)
