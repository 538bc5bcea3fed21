"""Searches a long text again in windows, where float32 can still tell the paths' scores apart.

The op adds up scores from the start of a text, so far into one it sees only large differences.
`sentencepiece` avoids that by setting the sum back to 0, which the op cannot do.

Windows go from the end of the text to its start. Each ends at a place on the best path, and starts
at a token of the rough path. That start may be wrong, but best paths to one place soon run
together, so the window's first quarter is left for the next window to search:

    rough path   |  |   | |  |   |  | |   |  |
    window 1                     |  |.|##|###|     # kept
    window 2           |   |.|##|#####|
    window 3     |##|###|####|

In a run such as "aaaa...", paths never run together. They are all equally good, but each has one
odd piece, and the text must not get one from every window. Ballast at the window's start keeps all
sums between two powers of two, where rounding does not depend on the order. Equal paths then tie,
and the op puts the odd piece first, in the part that is left.
"""

import tensorflow as tf

from keras_tok.graph.ops import text_ops
from keras_tok.graph.tensors.indexing import count_below, positions, splits_of
from keras_tok.graph.tensors.light_ops import (
    any_of,
    but_first,
    but_last,
    concat,
    gather,
    literal,
    sliced,
)
from keras_tok.graph.tensors.texts import Spans, joined
from keras_tok.graph.tensors.tokens import Tokens

REBASE_AT = 100_000  # the score at which `sentencepiece` begins again
BALLAST, BALLAST_SCORE = b"\xfd", -(2.0**14)  # a piece that no text holds
_WINDOW = 768  # tokens of the rough path, which seldom cost over 20 each


class LongTexts:
    """`lengths` and `scores` are those of each piece in the op's `model`."""

    def __init__(self, model: tf.Tensor, lengths: tf.Tensor, scores: tf.Tensor) -> None:
        self.model, self.lengths, self.scores = model, lengths, scores

    def __call__(self, texts: tf.Tensor, rough: Tokens) -> Tokens:
        """The best paths, where `rough` has those of one search over each whole text."""
        costs = tf.abs(tf.cast(gather(self.scores, rough.ids), tf.float64))
        spent = tf.cumsum(concat(literal((0,), tf.float64), costs), literal(0))
        # The token at which `sentencepiece` would first set each text's score back.
        rebased = count_below(spent, gather(spent, but_last(rough.splits)) + REBASE_AT)
        long = positions(rebased < but_first(rough.splits))
        sound = gather(rebased - but_last(rough.splits), long)
        paths = self._in_windows(joined(gather(texts, long)), rough.groups(long), sound)
        return rough.with_groups(long, paths)

    def _in_windows(self, buffer: tf.Tensor, rough: Tokens, sound: tf.Tensor) -> Tokens:
        """`sound` counts the tokens of each text that come before its score is set back."""
        edges, rebased = self._edges(rough.ids), but_last(rough.splits) + sound

        def window_before(end: tf.Tensor, kept: tf.TensorArray) -> tuple:
            token = count_below(edges, end)
            text = count_below(rough.splits, token) - literal(1)
            token -= _WINDOW
            # A text's last window is the search that `sentencepiece` makes, so ties fall alike.
            is_last = token < gather(rebased, text)
            start = gather(edges, tf.where(is_last, gather(rough.splits, text), token))
            window = tf.where(is_last, "", BALLAST) + Spans(start, end).of(buffer)
            ids = tf.reverse(text_ops.viterbi(window, self.model)[0], literal((0,)))
            three_quarters = tf.size(ids) * 3 // 4  # which leaves out the ballast too
            ids = tf.slice(ids, literal((0,)), tf.where(is_last, literal(-1), three_quarters))
            end -= tf.reduce_sum(gather(self.lengths, ids), literal(0))
            return end, kept.write(kept.size(), ids)

        backwards = tf.TensorArray(
            tf.int32, 0, dynamic_size=True, infer_shape=False, element_shape=[None]
        )
        _, backwards = tf.while_loop(
            lambda end, _: any_of(end > literal(0)),
            window_before,
            (sliced(edges, -1, None), backwards.write(0, literal(()))),
        )
        ids = tf.reverse(backwards.concat(), literal((0,)))
        return Tokens(ids, count_below(self._edges(ids), gather(edges, rough.splits)))

    def _edges(self, ids: tf.Tensor) -> tf.Tensor:
        return splits_of(gather(self.lengths, ids))
