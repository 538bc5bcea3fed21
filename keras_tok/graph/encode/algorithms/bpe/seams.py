"""Checks that neighbouring tokens are what merging would make of their text.

While a token is built, its last symbol is part of ever longer tokens: these are its right edge,
and each lasts until some rank of merge takes it in. Its left edge is the same for its first symbol.
Two neighbours stay apart unless a token on the one's right edge can merge with a token on the
other's left edge while both last. With the merges 0: b c, 1: a b, 2: c d,

    "ab"   right edge: b until 1, ab for ever
    "cd"   left edge:  c until 2, cd for ever

so "ab" "cd" is wrong: b and c merge at 0. If no two neighbours are wrong, nor is the whole word.
"""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.encode.algorithms.bpe.reachable import Reachable
from keras_tok.graph.ops.string_table import hash_table
from keras_tok.graph.tensors.indexing import (
    constant,
    flags_at,
    looked_up,
    positions,
    row_ids,
    run_indices,
    updated,
)
from keras_tok.graph.tensors.lean import but_last, concat, gather, literal

_NEVER = 2**31 - 1


class Seams(tf.Module):
    """No token has the id `size - 1` or a higher one."""

    def __init__(self, reachable: Reachable, size: int) -> None:
        self.size = size
        halves = np.full((2, size), -1)
        # A merge cannot come before those that make its halves, whatever its own rank.
        made_at = np.full(size, -1)
        keys, ranks = [np.array([-1])], [np.array([_NEVER])]  # an empty table raises
        first_merges = np.full((2, size), _NEVER)
        for made, left, right, rank in reachable.merges_by_length:
            halves[:, made] = left, right
            made_at[made] = np.maximum(rank, np.maximum(made_at[left], made_at[right]))
            np.minimum.at(first_merges[0], left, rank)
            np.minimum.at(first_merges[1], right, rank)
            keys.append(left * size + right)
            ranks.append(rank)
        self.ranks = hash_table(np.concatenate(keys), np.concatenate(ranks, dtype=np.int32), _NEVER)
        # Of two merges of one rank the left goes first, so a left edge lasts a little longer.
        self.right_edges = _Edges(halves[1], made_at, first_merges[0], key_factor=size)
        self.left_edges = _Edges(halves[0], made_at + 1, first_merges[1], key_factor=1)

    def faults(self, ids: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        """The places of the tokens that do not stay apart from the one before in their word."""
        # A word's first token follows the last id, which has no merges.
        befores = updated(concat(literal((0,)), ids), splits, literal(self.size - 1))
        size = literal(self.size, tf.int64)
        keys = tf.cast(but_last(befores), tf.int64) * size + tf.cast(ids, tf.int64)
        pairs, which = tf.unique(keys)
        return positions(looked_up(self._merge_across(pairs // size, pairs % size), which))

    def _merge_across(self, firsts: tf.Tensor, seconds: tf.Tensor) -> tf.Tensor:
        """Tries every token on each first's right edge with every one on its second's left."""
        lefts, left_splits = self.right_edges.of(firsts)
        pair = row_ids(left_splits)
        rights, right_splits = self.left_edges.of(gather(seconds, pair))
        left = row_ids(right_splits)
        left_keys, left_limits = tf.unstack(gather(lefts, left), 2, 1)
        right_keys, right_limits = tf.unstack(rights, 2, 1)
        ranks = tf.cast(self.ranks.lookup(left_keys + right_keys), tf.int64)
        in_time = positions(ranks < tf.minimum(left_limits, right_limits))
        return flags_at(gather(pair, gather(left, in_time)), tf.size(firsts))


class _Edges:
    """One edge of every token, as rows of a share of a merge's key and the rank that ends it.

    `inner` is each token's half on that side, or -1. A token whose first merge outwards comes too
    late is left out, which is most of them.
    """

    def __init__(
        self, inner: NDArray, made_at: NDArray, first_merges: NDArray, *, key_factor: int
    ) -> None:
        owners = tokens = np.arange(len(inner))
        limits, found = np.full(len(inner), _NEVER), []
        while len(owners):
            rows = np.stack([owners, tokens * key_factor, limits], 1)
            found.append(rows[first_merges[tokens] < limits])
            deeper = inner[tokens] >= 0
            owners, limits, tokens = owners[deeper], made_at[tokens[deeper]], inner[tokens[deeper]]
        rows = np.concatenate(found)
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        splits = np.searchsorted(rows[:, 0], np.arange(len(inner) + 1))
        self.bounds = constant(np.stack([splits[:-1], splits[1:]], 1))
        self.rows = constant(rows[:, 1:], tf.int64)

    def of(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The rows of all these tokens, and their splits.

        `RaggedGather` would check the splits of the whole vocabulary in every call.
        """
        index, splits = run_indices(*tf.unstack(gather(self.bounds, ids), 2, 1))
        return gather(self.rows, index), splits
