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
from keras_tok.graph.tensors.texts import Spans, joined
from keras_tok.graph.tensors.tokens import Tokens

REBASE_AT = 100_000  # the score at which `sentencepiece` begins again
BALLAST, BALLAST_SCORE = b"\xfd", -(2.0**15)  # a piece that no text holds
_WINDOW = 1024  # tokens of the rough path, which cost up to about 30 each


class LongTexts:
    """`lengths` and `scores` are those of each piece in the op's `model`."""

    def __init__(self, model: tf.Tensor, lengths: tf.Tensor, scores: tf.Tensor) -> None:
        self.model, self.lengths, self.scores = model, lengths, scores

    def __call__(self, texts: tf.Tensor, rough: Tokens) -> Tokens:
        """The best paths, where `rough` has those of one search over each whole text."""
        long = positions(self._rebased_at(rough) < rough.splits[1:])
        return tf.cond(
            tf.size(long) > 0,
            lambda: rough.with_groups(
                long,
                self._in_windows(joined(tf.gather(texts, long)), rough.groups(long)),
                tf.range(tf.size(long)),
            ),
            lambda: rough,
        )

    def _rebased_at(self, rough: Tokens) -> tf.Tensor:
        """The token at which `sentencepiece` would first set each text's score back."""
        costs = tf.abs(tf.cast(tf.gather(self.scores, rough.ids), tf.float64))
        spent = tf.cumsum(tf.pad(costs, [[1, 0]]))
        return count_below(spent, tf.gather(spent, rough.splits[:-1]) + REBASE_AT)

    def _in_windows(self, buffer: tf.Tensor, rough: Tokens) -> Tokens:
        edges, rebased = self._edges(rough.ids), self._rebased_at(rough)

        def window_before(end: tf.Tensor, kept: tf.TensorArray) -> tuple:
            token = count_below(edges, end)
            text = count_below(rough.splits, token) - 1
            # A text's last window is the search that `sentencepiece` makes, so ties fall alike.
            is_last = token - _WINDOW < tf.gather(rebased, text)
            first = tf.where(is_last, tf.gather(rough.splits, text), token - _WINDOW)
            window = Spans(tf.gather(edges, first), end).of(buffer)
            ids, _ = text_ops.viterbi(tf.where(is_last, "", BALLAST) + window, self.model)
            left = tf.where(is_last, 0, 1 + (tf.size(ids) - 1) // 4)
            ids = tf.slice(ids, left, [-1])
            end -= tf.reduce_sum(tf.gather(self.lengths, ids))
            return tf.ensure_shape(end, [1]), kept.write(kept.size(), tf.reverse(ids, [0]))

        nothing = tf.TensorArray(
            tf.int32, 0, dynamic_size=True, infer_shape=False, element_shape=[None]
        )
        whole = tf.reshape(edges[-1], [1])
        _, kept = tf.while_loop(lambda end, _: end[0] > 0, window_before, (whole, nothing))
        ids = tf.reverse(kept.concat(), [0])
        return Tokens(ids, count_below(self._edges(ids), tf.gather(edges, rough.splits)))

    def _edges(self, ids: tf.Tensor) -> tf.Tensor:
        return splits_of(tf.gather(self.lengths, ids))
