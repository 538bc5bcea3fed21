"""Chooses the tokens that a masked language model has to predict, and hides them."""

from typing import NamedTuple

import tensorflow as tf


class Selection(NamedTuple):
    chosen: tf.Tensor  # bool, the shape of the ids
    positions: tf.Tensor  # [rows, capacity]: the chosen places in order, then zeros
    in_use: tf.Tensor  # bool, the shape of `positions`


def select(
    eligible: tf.Tensor, groups: tf.Tensor | None, rate: float, capacity: int, seed: tf.Tensor
) -> Selection:
    """About `rate` of each row's eligible tokens: at least one, and at most `capacity`.

    `groups` gives each token a number below the width. Tokens that share one are taken together.
    """
    shape = tf.shape(eligible)
    counts = tf.cast(eligible, tf.int32)
    sizes = counts if groups is None else _group_sizes(counts, groups)
    sizes = tf.where(sizes <= capacity, sizes, 0)
    wanted = rate * tf.cast(tf.reduce_sum(counts, 1, keepdims=True), tf.float32)

    order = tf.argsort(tf.random.stateless_uniform(shape, seed), axis=1)
    shuffled = tf.gather(sizes, order, batch_dims=1)
    before = tf.cumsum(shuffled, axis=1, exclusive=True)
    # A group is taken if half of it fits, so that long words neither raise nor lower the rate.
    half_fits = tf.cast(2 * before + shuffled, tf.float32) <= 2 * wanted
    is_first = tf.equal(before, 0) & (wanted > 0)
    taken = (half_fits | is_first) & (before + shuffled <= capacity) & (shuffled > 0)
    chosen = tf.gather(taken, tf.argsort(order, axis=1), batch_dims=1)
    if groups is not None:
        chosen = tf.gather(chosen, groups, batch_dims=1) & eligible
    return Selection(chosen, *_first_positions(chosen, capacity))


def word_groups(word_ids: tf.Tensor, sequence_ids: tf.Tensor) -> tf.Tensor:
    """Numbers the runs of equal ids: words `[-1, 0, 0, 1, -1, 0]` give `[0, 1, 1, 2, 3, 4]`."""
    changes = [tf.not_equal(ids[:, 1:], ids[:, :-1]) for ids in (word_ids, sequence_ids)]
    return tf.cumsum(tf.pad(tf.cast(changes[0] | changes[1], tf.int32), [[0, 0], [1, 0]]), axis=1)


def _group_sizes(counts: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """Counts `[0, 1, 1, 1]` in the groups `[0, 1, 1, 2]` give `[0, 2, 1, 0]`."""
    rows, width = tf.unstack(tf.shape(counts))
    in_batch = groups + tf.range(rows)[:, None] * width
    return tf.reshape(tf.math.unsorted_segment_sum(counts, in_batch, rows * width), [rows, width])


def _first_positions(chosen: tf.Tensor, capacity: int) -> tuple[tf.Tensor, tf.Tensor]:
    """`F T F T` with capacity 3 gives `[1, 3, 0]` and `T T F`."""
    seen = tf.cumsum(tf.pad(tf.cast(chosen, tf.int32), [[0, 0], [0, 1]]), axis=1)  # never empty
    ordinals = tf.tile(tf.range(1, capacity + 1)[None], [tf.shape(chosen)[0], 1])
    in_use = ordinals <= seen[:, -1:]
    positions = tf.where(in_use, tf.searchsorted(seen, ordinals), 0)
    return tf.ensure_shape(positions, [None, capacity]), tf.ensure_shape(in_use, [None, capacity])


def hide(
    ids: tf.Tensor, chosen: tf.Tensor, mask_id: int, substitutes: tf.Tensor, seed: tf.Tensor
) -> tf.Tensor:
    """Of the chosen tokens, 80% become the mask, 10% one of `substitutes`, and 10% stay."""
    fate_seed, substitute_seed = tf.unstack(tf.random.split(seed, 2))
    fate = tf.random.stateless_uniform(tf.shape(ids), fate_seed)
    draws = tf.random.stateless_uniform(
        tf.shape(ids), substitute_seed, 0, tf.size(substitutes), tf.int32
    )
    hidden = tf.where(fate < 0.8, mask_id, tf.gather(substitutes, draws))
    return tf.where(chosen & (fate < 0.9), hidden, ids)
