"""Finds places to cut a very long word, as the SentencePiece op needs 200 bytes a symbol.

Tokens are a text's BPE exactly if each two neighbours are their own text's BPE. So windows are
merged one after another, each starting at a token well inside the last. If every window begins with
that same token again, all neighbours were seen in one window, and the starts are true cuts.
"""

from collections.abc import Callable

import tensorflow as tf

from keras_tok.graph.tensors.indexing import count_below
from keras_tok.graph.tensors.lean import all_of, concat, gather, literal, sliced
from keras_tok.graph.tensors.texts import Spans

WINDOW = 1 << 15  # symbols


def true_cuts(words: Spans, merged: Callable[[Spans], tf.Tensor], lengths: tf.Tensor) -> tf.Tensor:
    """Places between tokens of the words, or zeros if a window disagrees with the one before.

    `merged` gives the pieces of a span of symbols, and `lengths` each piece's count of symbols.
    """
    starts = concat(words.starts, literal((0,)))
    window, margin, nothing = literal((WINDOW,)), literal((WINDOW * 15 // 16,)), literal((-1,))

    def one_window(*state: tf.Tensor) -> tuple[tf.Tensor, ...]:
        word, start, expected, agreed, cuts = state
        end = tf.minimum(start + window, gather(words.ends, word))
        pieces = merged(Spans(start, end))
        ends = tf.cumsum(gather(lengths, pieces), literal(0))
        inner = count_below(ends, margin)  # the token that the next window starts at
        is_last = end - start < window
        agreed &= tf.equal(expected, nothing) | tf.equal(sliced(pieces, 0, 1), expected)
        agreed &= is_last | (inner > literal(0))
        word += tf.cast(is_last, tf.int32)
        inner = tf.where(is_last, literal(0), inner)
        expected = gather(pieces, inner)
        start += gather(ends, inner) - gather(lengths, expected)
        start = tf.where(is_last, gather(starts, word), start)
        return word, start, tf.where(is_last, nothing, expected), agreed, concat(cuts, start)

    first = literal((0,)), sliced(starts, 0, 1), nothing, literal((True,), tf.bool), literal((0,))
    *_, agreed, cuts = tf.while_loop(
        lambda word, _, __, agreed, ___: all_of(agreed & (word < tf.size(words.ends))),
        one_window,
        first,
        shape_invariants=(tf.TensorShape([None]),) * 5,
    )
    return tf.where(agreed, cuts, literal(0))
