"""Merges the symbols of words into tokens.

It cuts between any two symbols that are neighbours in no token, and looks the fragments up. What is
left goes to the SentencePiece op, which is exact but slow, or in bulk to a loop of integer ops.
A piece is a token that merging can make, in one spelling. Each symbol is spelled as a letter.
"""

import itertools

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.encode.algorithms.bpe import merge_loop
from keras_tok.graph.encode.algorithms.bpe.long_fragments import WINDOW, true_cuts
from keras_tok.graph.encode.algorithms.bpe.reachable import Reachable
from keras_tok.graph.ops.sentencepiece_op import SentencePieceOp
from keras_tok.graph.ops.sentencepiece_protos import plain_proto
from keras_tok.graph.ops.serialized import from_bytes
from keras_tok.graph.ops.string_table import string_table
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    flags_at,
    lengths_of,
    positions,
    previous,
    splits_of,
)
from keras_tok.graph.tensors.texts import Spans, aligned_spans, parted
from keras_tok.graph.tensors.tokens import Tokens, unless_known

_MOST_PAIR_FLAGS = (1 << 20) - 3  # a prime; two pairs that share a flag cost only a missed cut


class Merger(tf.Module):
    """Takes symbols as places in `alphabet`, and gives ids."""

    def __init__(self, reachable: Reachable, alphabet: NDArray) -> None:
        self.size = len(alphabet)
        letters = _letters(self.size)
        self.width = letters.shape[1]
        self.letters = constant(letters, tf.uint8)

        longer = reachable.lengths > 1
        symbols = np.searchsorted(alphabet, reachable.symbols[np.repeat(longer, reachable.lengths)])
        self.may_join = constant(
            _pair_flags(symbols, reachable.lengths[longer], self.size), tf.bool
        )

        ids = np.concatenate([alphabet, reachable.ids[longer]])
        lengths = np.concatenate([np.ones(self.size, int), reachable.lengths[longer]])
        last_merges = reachable.last_merges[longer]
        spelled = letters.tobytes() + letters[symbols].tobytes()
        edges = (np.cumsum(np.append(0, lengths)) * self.width).tolist()
        places = {spelled[a:b]: place for place, (a, b) in enumerate(itertools.pairwise(edges))}
        kept = np.fromiter(places.values(), int, len(places))
        self.ids, self.lengths = constant(ids[kept]), constant(lengths[kept])
        self.pieces = string_table(dict(zip(places, itertools.count())))
        scores = -np.append(np.zeros(self.size), last_merges[:, 2])[kept]
        with tf.init_scope():
            self.op = SentencePieceOp(plain_proto(places, scores.tolist(), merging=True))

        self.loop = None
        one_spelling_each = len(np.unique(ids)) == len(ids)
        no_equal_ranks = len(last_merges) > 0 and np.diff(last_merges[:, 2]).all()
        if self.width == 2 and one_spelling_each and no_equal_ranks:
            piece_of_id = np.zeros(ids.max() + 1, np.int64)
            piece_of_id[ids] = np.arange(len(ids))
            halves = piece_of_id[last_merges[:, :2]]
            self.loop = merge_loop.MergeLoop(letters.view("<u2").ravel(), halves, lengths)

    def __call__(self, symbols: Tokens) -> Tokens:
        pairs = previous(symbols.ids, 0) * self.size + symbols.ids
        if self.size**2 > _MOST_PAIR_FLAGS:
            pairs %= _MOST_PAIR_FLAGS
        cuts = tf.concat([~tf.gather(self.may_join, pairs), [True]], 0)
        natural = positions(cuts | flags_at(symbols.splits, tf.size(cuts)))
        spelled = from_bytes(tf.gather(self.letters, symbols.ids))
        is_long = lengths_of(natural) > WINDOW
        edges = tf.cond(
            tf.reduce_any(is_long), lambda: self._finer(natural, is_long, spelled), lambda: natural
        )
        fragments = parted(spelled, edges * self.width)
        pieces = unless_known(self.pieces.lookup(fragments), self._merged, fragments, False)
        pieces = pieces.regrouped(count_below(edges, symbols.splits))
        spans = symbols.spans
        if spans is not None:
            places = splits_of(tf.gather(self.lengths, pieces.ids))
            spans = aligned_spans(spans, Spans(places[:-1], places[1:]))
        return Tokens(tf.gather(self.ids, pieces.ids), pieces.splits, spans)

    def _finer(self, edges: tf.Tensor, is_long: tf.Tensor, spelled: tf.Tensor) -> tf.Tensor:
        def merged(span: Spans) -> tf.Tensor:
            return self._by_op(
                Spans(span.starts * self.width, span.ends * self.width).of(spelled)
            ).ids

        cuts = true_cuts(Spans(edges[:-1], edges[1:]).at(positions(is_long)), merged, self.lengths)
        return positions(flags_at(tf.concat([edges, cuts], 0), edges[-1] + 1))

    def _merged(self, fragments: tf.Tensor, _: bool) -> Tokens:
        loop, count = self.loop, tf.size(fragments)
        if loop is None:
            return self._by_op(fragments)

        def in_bulk() -> Tokens:
            pieces, left = loop(fragments)
            rest = self._by_op(tf.gather(fragments, left))
            return pieces.with_groups(left, rest, tf.range(tf.size(left)))

        pays = (count >= merge_loop.FEWEST_FRAGMENTS) & (count <= merge_loop.MOST_FRAGMENTS)
        return tf.cond(pays, in_bulk, lambda: self._by_op(fragments))

    def _by_op(self, fragments: tf.Tensor) -> Tokens:
        return Tokens(*self.op.tokenize(fragments))


def _letters(count: int) -> NDArray[np.uint8]:
    """The UTF-8 of `count` characters of one width, a row each. None is a space or "▁"."""
    first = 0x100 if count <= 0x700 else 0x3000 if count <= 0xA800 else 0x10000
    text = "".join(map(chr, range(first, first + count)))
    return np.frombuffer(text.encode(), np.uint8).reshape(count, -1)


def _pair_flags(symbols: NDArray, lengths: NDArray, size: int) -> NDArray[np.bool_]:
    """Whether two symbols may be neighbours in a token, at `left * size + right`."""
    flags = np.zeros(min(size**2, _MOST_PAIR_FLAGS), bool)
    pairs = (symbols[:-1] * size + symbols[1:]).astype(np.int32)  # wraps, as it does in the graph
    flags[np.delete(pairs, np.cumsum(lengths)[:-1] - 1) % len(flags)] = True
    return flags
