"""Merges many short fragments side by side, one merge in each for every turn of a loop.

A turn costs about as much as a dozen fragments do in the SentencePiece op, however many take part.
So the loop runs while many are merging, and the op takes the stragglers and the long ones.

Each fragment is a row of cells, a symbol in each. A piece is written in its first and its last
cell, which is how its neighbours find it. Its first cell also holds its candidate: what it would
make with the next piece, times the row's length, plus its column. Pieces are numbered by rank, so
the least candidate in a row is the next merge.
"""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.ops.string_table import hash_table
from keras_tok.graph.tensors.indexing import constant, count_below, positions, updated
from keras_tok.graph.tensors.tokens import Tokens

FEWEST_FRAGMENTS, MOST_FRAGMENTS = 150, 50_000
_FEWEST_MERGING = 12
_COLUMN_BITS = 4
_COLUMNS = 1 << _COLUMN_BITS  # at least one cell of a row stays empty
_NO_MERGE = 1 << 30
_MERGED_AWAY = _NO_MERGE + _COLUMNS


class MergeLoop(tf.Module):
    """The first pieces are the single symbols, and `letters` has the two bytes that spell each.

    `halves` has the left and right piece of each later one, and `lengths` counts symbols.
    """

    def __init__(self, letters: NDArray[np.uint16], halves: NDArray, lengths: NDArray) -> None:
        self.empty = len(lengths)
        pieces = np.full(1 << 16, self.empty)
        pieces[letters] = np.arange(len(letters))
        self.piece_of_letter = constant(pieces)
        self.lengths = constant(np.append(lengths, 1))
        keys = halves[:, 0] * (self.empty + 1) + halves[:, 1]
        merged = np.arange(len(letters), len(lengths), dtype=np.int32)
        self.merges = hash_table(keys, merged * _COLUMNS, _NO_MERGE)

    def __call__(self, fragments: tf.Tensor) -> tuple[Tokens, tf.Tensor]:
        """Each fragment's pieces, and which fragments are still to do."""
        fits = tf.strings.length(fragments) < 2 * _COLUMNS
        # An empty row in front gives the first symbol a left neighbour.
        rows = tf.concat([[""], tf.where(fits, fragments, "")], 0)
        letters = tf.io.decode_raw(rows, tf.uint16, fixed_length=2 * _COLUMNS)
        pieces = tf.gather(self.piece_of_letter, tf.cast(tf.reshape(letters, [-1]), tf.int32))
        cells = positions(pieces < self.empty)
        first = self._candidates(tf.gather(pieces, cells), tf.gather(pieces, cells + 1), cells)
        candidates = updated(tf.fill(tf.shape(pieces), _MERGED_AWAY), cells, first)
        merging, _, pieces, candidates = tf.while_loop(
            lambda merging, *_: tf.size(merging) >= _FEWEST_MERGING,
            self._merge_once,
            (*_next_merges(candidates), pieces, candidates),
            shape_invariants=(tf.TensorShape([None]),) * 4,
            parallel_iterations=1,
        )
        kept = positions((candidates < _MERGED_AWAY) & (pieces < self.empty))
        splits = count_below(kept, tf.range(1, tf.size(rows) + 1) * _COLUMNS)
        tokens = Tokens(tf.gather(pieces, kept), splits)
        return tokens, tf.concat([merging - 1, positions(~fits)], 0)

    def _candidates(self, left: tf.Tensor, right: tf.Tensor, cells: tf.Tensor) -> tf.Tensor:
        keys = tf.cast(left, tf.int64) * (self.empty + 1) + tf.cast(right, tf.int64)
        return self.merges.lookup(keys) + tf.bitwise.bitwise_and(cells, _COLUMNS - 1)

    def _merge_once(
        self, rows: tf.Tensor, chosen: tf.Tensor, pieces: tf.Tensor, candidates: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        merged = tf.bitwise.right_shift(chosen, _COLUMN_BITS)
        cell = (rows - merged) * _COLUMNS + chosen
        end = cell + tf.gather(self.lengths, merged)
        gone = cell + tf.gather(self.lengths, tf.gather(pieces, cell))
        left = tf.gather(pieces, cell - 1)
        renewed = tf.concat([cell - tf.gather(self.lengths, left), cell], 0)
        new = self._candidates(
            tf.concat([left, merged], 0), tf.concat([merged, tf.gather(pieces, end)], 0), renewed
        )
        candidates = updated(
            candidates,
            tf.concat([renewed, gone], 0),
            tf.concat([new, tf.fill(tf.shape(gone), _MERGED_AWAY)], 0),
        )
        pieces = updated(pieces, tf.concat([cell, end - 1], 0), tf.concat([merged, merged], 0))
        return *_next_merges(candidates), pieces, candidates


def _next_merges(candidates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The rows that have a merge to make, and the least candidate of each."""
    least = tf.reduce_min(tf.reshape(candidates, [-1, _COLUMNS]), 1)
    rows = positions(least < _NO_MERGE)
    return rows, tf.gather(least, rows)
