"""Chooses the tokens that a masked language model has to predict, and hides them."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_tok.graph.tensors.indexing import (
    count_below,
    flags_at,
    lengths_of,
    looked_up,
    positions,
    selected,
    updated,
)
from keras_tok.graph.tensors.rows import left_neighbours, padded


def select(
    eligible: tf.Tensor,
    groups: tf.Tensor | None,
    rate: float,
    capacity: int,
    seed: tf.Tensor,
    *,
    apart: bool = False,
) -> tf.Tensor:
    """About `rate` of each row's eligible tokens: at least one, and at most `capacity`.

    The result is their places in the flat batch, in order.
    `groups` gives each token a number below the width. Tokens that share one are taken together.
    With `apart`, two neighbouring groups are taken only when there is no other choice.
    """
    shape = tf.shape(eligible)
    counts = tf.cast(eligible, tf.int32)
    sizes = counts if groups is None else _group_sizes(counts, groups)
    sizes = tf.where(sizes <= capacity, sizes, 0)
    wanted = rate * tf.cast(tf.reduce_sum(counts, 1, keepdims=True), tf.float32)

    draws = tf.random.stateless_uniform(shape, seed)
    if apart:
        draws += tf.cast(
            draws > tf.minimum(tf.roll(draws, 1, 1), tf.roll(draws, -1, 1)), tf.float32
        )
    order = tf.math.top_k(tf.where(sizes > 0, -draws, -2), tf.minimum(capacity, shape[1])).indices
    order += tf.range(shape[0])[:, None] * shape[1]
    shuffled = tf.gather(_flat(sizes), order)

    def half_fits(sizes: tf.Tensor, earlier: tf.Tensor) -> tf.Tensor:
        """A group is taken if half of it fits, so that long words do not change the rate."""
        is_first = tf.equal(earlier, 0) & (wanted > 0)
        return (sizes > 0) & (is_first | (tf.cast(2 * earlier + sizes, tf.float32) <= 2 * wanted))

    earlier = tf.cumsum(shuffled, axis=1, exclusive=True)
    is_wanted = half_fits(shuffled, earlier)
    taken = is_wanted & (earlier + shuffled <= capacity)
    if groups is not None:
        # Where the capacity, and not the rate, kept a group out, smaller ones may still fit.
        is_blocked = tf.reduce_any(is_wanted & ~taken, 1, keepdims=True)
        for _ in range(2):
            total = tf.reduce_sum(tf.where(taken, shuffled, 0), 1, keepdims=True)
            rest = tf.where(is_blocked & ~taken & (total + shuffled <= capacity), shuffled, 0)
            earlier = total + tf.cumsum(rest, axis=1, exclusive=True)
            taken |= half_fits(rest, earlier) & (earlier + rest <= capacity)
    chosen = flags_at(selected(order, taken), tf.size(eligible))
    if groups is not None:
        chosen = looked_up(chosen, _in_batch(groups)) & _flat(eligible)
    return positions(chosen)


def groups_from(levels: Sequence[tf.Tensor], eligible: tf.Tensor, capacity: int) -> tf.Tensor:
    """Numbers the runs that begin at the flags of the first level: `T T F T` gives `[0, 1, 1, 2]`.

    Where most of a row lies in runs that are too long ever to be masked, those are cut at the next
    level's flags, and last into tokens.
    """

    def numbered(starts: tf.Tensor) -> tf.Tensor:
        counts = tf.cumsum(tf.cast(starts, tf.int32), axis=1)
        return counts - counts[:, :1]

    starts, counts = levels[0], tf.cast(eligible, tf.int32)
    for finer in (*levels[1:], True):
        groups = numbered(starts)
        is_long = tf.gather(_flat(_group_sizes(counts, groups)), _in_batch(groups)) > capacity
        are_many = tf.reduce_sum(tf.where(is_long, counts, -counts), 1, keepdims=True) > 0
        starts |= finer & is_long & are_many
    return numbered(starts)


def changes(rows: tf.Tensor) -> tf.Tensor:
    """`[[4, 4, 7]]` gives `T F T`."""
    return tf.not_equal(rows, left_neighbours(rows, -2))


def ngram_starts(word_starts: tf.Tensor, longest: int, seed: tf.Tensor) -> tf.Tensor:
    """Keeps the starts that cut a row into runs of n words, with a chance in proportion to 1/n."""
    chances = np.cumsum(1 / np.arange(1, longest + 1))
    draws = tf.random.stateless_uniform([tf.size(word_starts)], seed, maxval=chances[-1])
    lengths = 1 + count_below(tf.constant(chances[:-1], tf.float32), draws)
    # A row's first word is number 1, and begins a run.
    rows, width = tf.unstack(tf.shape(word_starts))
    firsts = tf.cumsum(tf.reshape(lengths, [rows, width]), axis=1, exclusive=True) + 1
    bases = tf.range(rows)[:, None] * (width + 2)
    places = tf.reshape(tf.minimum(firsts, width + 1) + bases, [-1])
    numbers = tf.cumsum(tf.cast(word_starts, tf.int32), axis=1)
    return word_starts & tf.gather(flags_at(places, rows * (width + 2)), numbers + bases)


def _in_batch(groups: tf.Tensor) -> tf.Tensor:
    rows, width = tf.unstack(tf.shape(groups))
    return groups + tf.range(rows)[:, None] * width


def _group_sizes(counts: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """Counts `[0, 1, 1, 1]` in the groups `[0, 1, 1, 2]` give `[0, 2, 1, 0]`."""
    sums = tf.math.unsorted_segment_sum(counts, _in_batch(groups), tf.size(counts))
    return tf.reshape(sums, tf.shape(counts))


def _flat(rows: tf.Tensor) -> tf.Tensor:
    return tf.reshape(rows, [-1])


def by_row(ids: tf.Tensor, places: tf.Tensor, capacity: int) -> list[tf.Tensor]:
    """`[[5, 6, 7]]`, the places `[2]` and capacity 2 give `[[2, 0]]`, `[[7, 0]]` and `[[T, F]]`."""
    rows, width = tf.unstack(tf.shape(ids))
    splits = count_below(places, tf.range(rows + 1) * width)
    columns = places % tf.maximum(width, 1), looked_up(_flat(ids), places)
    in_use = tf.ensure_shape(tf.sequence_mask(lengths_of(splits), capacity), [None, capacity])
    return [*(padded(column, splits, capacity, 0) for column in columns), in_use]


def hide(
    ids: tf.Tensor, places: tf.Tensor, mask_id: int, substitutes: tf.Tensor, seed: tf.Tensor
) -> tf.Tensor:
    """Of the tokens at `places`, 80% become the mask, 10% one of `substitutes`, and 10% stay."""
    fate_seed, substitute_seed = tf.unstack(tf.random.split(seed, 2))
    # Every token draws, since a stored layer's seed must give the masks that it gave.
    flat, count = _flat(ids), [tf.size(ids)]
    fate = looked_up(tf.random.stateless_uniform(count, fate_seed), places)
    draws = tf.random.stateless_uniform(count, substitute_seed, 0, tf.size(substitutes), tf.int32)
    hidden = tf.where(fate < 0.8, mask_id, looked_up(substitutes, looked_up(draws, places)))
    hidden = tf.where(fate < 0.9, hidden, looked_up(flat, places))
    return tf.ensure_shape(tf.reshape(updated(flat, places, hidden), tf.shape(ids)), ids.shape)
