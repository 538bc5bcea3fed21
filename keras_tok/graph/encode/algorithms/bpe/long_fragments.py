"""Finds places to cut a very long fragment, as the SentencePiece op needs 200 bytes a symbol.

Tokens are a text's BPE exactly if each two neighbours are their own text's BPE. So windows are
merged one after another, each starting at a token well inside the last. If every window begins with
that same token again, all neighbours were seen in one window, and the starts are true cuts.
"""

from collections.abc import Callable

import tensorflow as tf

from keras_tok.graph.tensors.indexing import count_below, splits_of
from keras_tok.graph.tensors.texts import Spans

WINDOW = 1 << 15  # symbols


def true_cuts(
    fragments: Spans, merged: Callable[[Spans], tf.Tensor], lengths: tf.Tensor
) -> tf.Tensor:
    """Places between tokens of the fragments, or zeros if a window disagrees with the one before.

    `merged` gives the pieces of a span of symbols, and `lengths` each piece's count of symbols.
    """
    starts = tf.concat([fragments.starts, fragments.starts[:1]], 0)

    def one_window(*state: tf.Tensor) -> tuple[tf.Tensor, ...]:
        index, start, expected, agreed, cuts = state
        end = tf.minimum(start + WINDOW, tf.gather(fragments.ends, index))
        pieces = merged(Spans(start, end))
        edges = splits_of(tf.gather(lengths, pieces))
        inner = count_below(edges[:-1], tf.constant([WINDOW * 15 // 16]))[0] - 1
        is_last = end - start < WINDOW
        agreed &= ((expected < 0) | tf.equal(pieces[:1], expected)) & (is_last | (inner > 0))
        index += tf.cast(is_last, tf.int32)
        start = tf.where(is_last, tf.gather(starts, index), start + edges[inner])
        return (
            index,
            start,
            tf.where(is_last, -1, pieces[inner]),
            agreed,
            tf.concat([cuts, start], 0),
        )

    first = (tf.constant([0]), starts[:1], tf.constant([-1]), tf.constant([True]), starts[:0])
    *_, agreed, cuts = tf.while_loop(
        lambda index, _, __, agreed, ___: tf.reduce_all(agreed & (index < tf.size(fragments.ends))),
        one_window,
        first,
        shape_invariants=(tf.TensorShape([None]),) * 5,
    )
    return tf.where(agreed, cuts, 0)
