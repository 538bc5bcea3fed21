"""Finds places to cut a very long word, as the SentencePiece op needs 200 bytes a symbol.

Tokens are a text's BPE exactly if each two neighbours are their own text's BPE. So windows are
merged one after another, each starting at a token well inside the last. If every window begins with
that same token again, all neighbours were seen in one window, and the starts are true cuts.
"""

from collections.abc import Callable

import tensorflow as tf

from keras_tok.graph.tensors.light_ops import concat, gather, literal
from keras_tok.graph.tensors.texts import Spans

WINDOW = 1 << 15  # symbols


def true_cuts(words: Spans, token_sizes: Callable[[Spans], tf.Tensor], width: int) -> tf.Tensor:
    """Places between tokens of the words, in no order. A cut that proved false is 0.

    Places count bytes, `width` for each symbol. `token_sizes` merges one span.
    """
    window, margin = WINDOW * width, WINDOW * 15 // 16 * width
    starts = concat(words.starts, literal((0,)))

    def one_window(word: tf.Tensor, expected: tf.Tensor, cuts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """It starts at the newest cut. `expected` is the size of the token there, or 0."""
        zero = literal(0)
        start, word_end = gather(cuts, zero), gather(words.ends, word)
        end = tf.minimum(start + literal(window), word_end)
        sizes = token_sizes(Spans(start, end))
        ends = tf.cumsum(sizes, zero)
        inner = tf.argmax(ends >= literal(margin), zero)  # the token to start the next window at
        inner_size = gather(sizes, inner)
        step, is_last = gather(ends, inner) - inner_size, tf.equal(end, word_end)

        agrees = tf.equal(expected, zero) | tf.equal(expected, gather(sizes, zero))
        agrees &= is_last | (step > zero)
        leaves_word = is_last | ~agrees
        word += tf.cast(leaves_word, tf.int32)
        start = tf.where(leaves_word, gather(starts, word), start + step)
        cuts = concat(tf.stack([start]), tf.where(agrees, cuts, zero))
        return word, tf.where(leaves_word, zero, inner_size), cuts

    return tf.while_loop(
        lambda word, *_: word < tf.size(words.ends),
        one_window,
        (literal(0), literal(0), starts),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([]), tf.TensorShape([None])),
    )[-1]
