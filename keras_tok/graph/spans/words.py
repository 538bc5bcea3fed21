"""Groups the tokens of a preprocessor's rows into the units that take one label."""

from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.windows import Windows
from keras_tok.graph.tensors.indexing import (
    UPPER_HALF,
    flags_at,
    pair_keys,
    positions,
    previous,
    splits_of,
    tally,
)
from keras_tok.graph.tensors.light_ops import concat, gather

# What BERT calls punctuation, and the scripts that have no spaces between words.
_ENDS_A_WORD = (
    r"[\pP$+<=>^`|~\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)


class Units(NamedTuple):
    """An entry for each unit, in the order of the texts."""

    samples: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor
    voters: tf.Tensor  # the flat index of its first token, in the window with the most context


def label_units(text: Characters, windows: Windows, *, by_token: bool) -> Units:
    """Words, or else tokens. Tokens that share a character are always one unit."""
    is_text = tf.equal(windows.sequences, 0)
    left, right = (
        tf.cumsum(tf.cast(is_text, tf.int32), 1, exclusive=True, reverse=backwards)
        for backwards in (False, True)
    )
    tokens = positions(tf.reshape(is_text, [-1]))
    samples, starts, ends, words, left, right = (
        gather(tf.reshape(matrix, [-1]), tokens)
        for matrix in (windows.sample_of_tokens(), *windows[:2], windows.words, left, right)
    )
    starts, ends = text.places(samples, starts), text.places(samples, ends)
    counts = tf.math.unsorted_segment_max(words + 1, samples, tf.size(text.texts))
    # This number rises along the texts, and a token has the same one in every window.
    units = words + gather(splits_of(tf.maximum(counts, 0)), samples)
    visible = text.after_space(starts)
    units += _breaks_before(text, visible, ends, by_token)
    is_space = (starts < ends) & (ends <= visible)  # as GPT-2 has, outside the span of its word

    count = tf.maximum(tf.reduce_max(units), 0) + 1
    unit_starts = tf.math.unsorted_segment_min(visible, units, count)
    unit_ends = tf.math.unsorted_segment_max(ends, units, count)
    is_first = tf.equal(left, 0) | tf.not_equal(units, previous(units, -1))
    is_first = (is_first | previous(is_space, False)) & ~is_space
    is_first &= tf.equal(visible, gather(unit_starts, units))
    context = 2 * tf.minimum(left, right) + tf.sign(left)  # a window may begin within a word
    ranks = pair_keys(tf.where(is_first, -context, 1), tokens)
    voters = tf.cast(tf.math.unsorted_segment_min(ranks, units, count) % UPPER_HALF, tf.int32)
    samples, used = tf.math.unsorted_segment_max(samples, units, count), positions(unit_ends >= 0)
    return Units(*(gather(column, used) for column in (samples, unit_starts, unit_ends, voters)))


def _breaks_before(
    text: Characters, starts: tf.Tensor, ends: tf.Tensor, by_token: bool
) -> tf.Tensor:
    """Twice the breaks up to each token's first visible character: "a,b" gives `[0, 2, 4]`.

    A token that is only a space has the count of the next one, or one less `by_token`.
    """
    size, is_visible = text.size + 2, starts < ends
    opened = tally(tf.where(is_visible, starts + 1, -1), size)
    is_break = tf.equal(tf.cumsum(opened - tally(tf.where(is_visible, ends, -1), size)), 0)
    if not by_token:
        is_break &= flags_at(concat(*text.spans_of(_ENDS_A_WORD)), size)
    counts = 2 * gather(tf.cumsum(tf.cast(is_break, tf.int32)), starts)
    return counts - tf.cast(~is_visible, tf.int32) if by_token else counts
