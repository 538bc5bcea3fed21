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
from keras_tok.graph.ops.resources import hash_table
from keras_tok.graph.tensors.indexing import (
    UPPER_HALF,
    constant,
    looked_up,
    positions,
    rows_of,
    run_indices,
    scattered,
)
from keras_tok.graph.tensors.light_ops import but_last, concat, gather, literal

_NEVER = 2**31 - 1


class Seams(tf.Module):
    """No token has the id `size - 1` or a higher one. The id `unsound` is always a fault."""

    def __init__(self, reachable: Reachable, size: int, unsound: int) -> None:
        self.size, self.unsound = size, unsound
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
        self.ranks = hash_table(np.concatenate(keys), np.concatenate(ranks), _NEVER)
        # Of two merges of one rank the left goes first, so a left edge lasts a little longer.
        self.right_edges = _Edges(halves[1], made_at, first_merges[0], size, unit=1)
        self.left_edges = _Edges(halves[0], made_at + 1, first_merges[1], 1, unit=UPPER_HALF)

    def faults(self, ids: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        """The places of the tokens that do not stay apart from the one before, or are `unsound`."""
        # A word's first token follows the highest id, which has no merges.
        befores = concat(literal((0,)), ids)
        befores = tf.maximum(befores, scattered(splits, literal(self.size - 1), tf.shape(befores)))
        highs = tf.cast(ids, tf.int64) * literal(UPPER_HALF, tf.int64)
        pairs, which = tf.unique(highs + tf.cast(but_last(befores), tf.int64))
        firsts, seconds = _halves(pairs)
        is_unsound = tf.equal(seconds, literal(self.unsound))
        return positions(looked_up(self._merge_across(pairs, firsts) | is_unsound, which))

    def _merge_across(self, pairs: tf.Tensor, firsts: tf.Tensor) -> tf.Tensor:
        """Tries every token on each first's right edge with every one on its second's left.

        A pair is one int64, with the first in its lower half. Each half in turn becomes a row of
        its edge, so that the two tokens of the example above go through

            (ab, cd)  ->  (b, cd) (ab, cd)  ->  (b, c) (b, cd) (ab, c) (ab, cd)
        """
        tries, pair_splits = self.right_edges.spread(pairs, firsts)
        tries, left_splits = self.left_edges.spread(tries, _halves(tries)[1])
        lefts, rights = _halves(tries)
        left_keys, left_limits = tf.unstack(looked_up(self.right_edges.rows, lefts), 2, 1)
        right_keys, right_limits = tf.unstack(looked_up(self.left_edges.rows, rights), 2, 1)
        in_time = self.ranks.lookup(left_keys + right_keys) < tf.minimum(left_limits, right_limits)
        faulty = rows_of(gather(left_splits, pair_splits), positions(in_time))
        return scattered(faulty, literal(True, tf.bool), tf.shape(pairs))


def _halves(pairs: tf.Tensor) -> list[tf.Tensor]:
    return tf.unstack(tf.bitcast(pairs, tf.int32), 2, 1)


class _Edges:
    """One edge of every token, as rows of a share of a merge's key and the rank that ends it.

    `inner` is each token's half on that side, or -1. A token whose first merge outwards comes too
    late is left out, which is most of them. `unit` says which half of a pair has the token.
    """

    def __init__(
        self, inner: NDArray, made_at: NDArray, first_merges: NDArray, key_factor: int, *, unit: int
    ) -> None:
        ids = owners = tokens = np.arange(len(inner))
        limits, found = np.full(len(inner), _NEVER), []
        while len(owners):
            rows = np.stack([owners, tokens * key_factor, limits], 1)
            found.append(rows[first_merges[tokens] < limits])
            deeper = inner[tokens] >= 0
            owners, limits, tokens = owners[deeper], made_at[tokens[deeper]], inner[tokens[deeper]]
        rows = np.concatenate(found)
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        splits = np.searchsorted(rows[:, 0], np.arange(len(inner) + 1))
        # What to add to a pair, to turn a token's id into the bounds of its rows.
        self.moves = constant(np.stack([splits[:-1] - ids, splits[1:] - ids], 1) * unit, tf.int64)
        self.rows, self.unit = constant(rows[:, 1:], tf.int64), unit

    def spread(self, pairs: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each pair once for every row of its token in `ids`, and the splits of those."""
        to_starts, to_ends = tf.unstack(looked_up(self.moves, ids), 2, 1)
        return run_indices(pairs + to_starts, pairs + to_ends, self.unit)
