"""Replaces spans of each row with one token each: T5's span corruption and BART's infilling."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.indexing import run_indices
from keras_tok.graph.tensors.rows import left_neighbours


class Noise(NamedTuple):
    """Each is `[rows, spans + 1]`. A span that is not in use is empty, and at its row's end."""

    starts: tf.Tensor
    ends: tf.Tensor
    in_use: tf.Tensor


def noise_counts(longest: int, density: float, mean_length: float) -> tuple[NDArray, NDArray]:
    """T5's numbers of noise tokens and of spans, for each length up to `longest`."""
    lengths = np.arange(longest + 1)
    noise = np.round(lengths.astype(np.float32) * np.float32(density))  # T5 rounds in float32
    noise = np.minimum(np.maximum(noise, 1), np.maximum(lengths - 1, 0))
    spans = np.maximum(np.round(noise.astype(np.float32) / np.float32(mean_length)), 1)
    return noise.astype(int), np.minimum(spans, np.minimum(noise, lengths - noise)).astype(int)


def counted_spans(lengths: tf.Tensor, noise: tf.Tensor, spans: tf.Tensor, seed: tf.Tensor) -> Noise:
    """As in T5, text and noise take turns, noise comes last, and all such rows are as likely."""
    slots = tf.reduce_max(tf.pad(spans, [[0, 1]])) + 1
    text_ends, noise_ends = (
        1 + _distinct_below(total - 1, spans - 1, slots, own_seed)
        for total, own_seed in zip((lengths - noise, noise), _two(seed), strict=True)
    )
    return _noise(text_ends, noise_ends, tf.range(slots) < spans[:, None])


def poisson_spans(
    lengths: tf.Tensor, noise: tf.Tensor, mean_length: float, room: int, seed: tf.Tensor
) -> Noise:
    """As in BART, spans are drawn until they hold the noise, and the last is cut to fit.

    No two touch. Empty ones make a row longer, so those that would pass `room` are left out.
    """
    length_seed, place_seed = _two(seed)
    most = tf.cast(tf.reduce_max(tf.pad(noise, [[0, 1]])), tf.float32) / mean_length
    shape = [tf.size(lengths), tf.cast(most + 8 * tf.sqrt(most / mean_length), tf.int32) + 16]
    sizes = tf.random.stateless_poisson(shape, length_seed, mean_length, tf.int32)
    gaps = lengths - noise + 1
    is_needed = tf.cumsum(sizes, axis=1, exclusive=True) < noise[:, None]
    is_empty = tf.cast(is_needed & tf.equal(sizes, 0), tf.int32)
    spans = tf.reduce_sum(tf.cast(is_needed, tf.int32), 1)
    excess = spans - tf.minimum(gaps, room - (lengths - noise))
    is_kept = (sizes > 0) | (tf.cumsum(is_empty, axis=1) > excess[:, None])
    order = tf.argsort(tf.cast(~(is_needed & is_kept), tf.int32), stable=True)
    spans = tf.minimum(tf.reduce_sum(tf.cast(is_needed & is_kept, tf.int32), 1), gaps)

    slots = tf.reduce_max(tf.pad(spans, [[0, 1]])) + 1
    in_use = tf.range(slots) < spans[:, None]
    sizes = tf.pad(tf.gather(sizes, order, batch_dims=1), [[0, 0], [0, 1]])[:, :slots]
    noise_ends = tf.minimum(tf.cumsum(tf.where(in_use, sizes, 0), axis=1), noise[:, None])
    text = lengths - noise_ends[:, -1]
    text_ends = tf.minimum(_distinct_below(text + 1, spans, slots, place_seed), text[:, None])
    return _noise(text_ends, noise_ends, in_use)


def _two(seed: tf.Tensor) -> list[tf.Tensor]:
    return tf.unstack(tf.random.split(seed, 2))


def _distinct_below(
    limits: tf.Tensor, counts: tf.Tensor, slots: tf.Tensor, seed: tf.Tensor
) -> tf.Tensor:
    """For each row, `count` different numbers below `limit` in order, and then `limit`."""
    width = tf.maximum(tf.reduce_max(limits), slots)
    draws = tf.random.stateless_uniform([tf.size(limits), width], seed)
    drawn = tf.math.top_k(tf.where(tf.range(width) < limits[:, None], draws, -1), slots).indices
    return tf.sort(tf.where(tf.range(slots) < counts[:, None], drawn, limits[:, None]))


def _noise(text_ends: tf.Tensor, noise_ends: tf.Tensor, in_use: tf.Tensor) -> Noise:
    """From how much text lies before each span, and how much noise up to its end."""
    return Noise(text_ends + left_neighbours(noise_ends, 0), text_ends + noise_ends, in_use)


def without_spans(rows: Encoding, noise: Noise, marks: tf.Tensor) -> Encoding:
    """`a b c d`, the span 1 to 3 and the marks `X Y` give `a X d`. The last mark repeats."""
    return _in_turns(
        rows, marks, noise.in_use, left_neighbours(noise.ends, 0), noise.starts, mark_first=False
    )


def only_spans(rows: Encoding, noise: Noise, marks: tf.Tensor) -> Encoding:
    """The same give `X b c`."""
    return _in_turns(rows, marks, noise.in_use, noise.starts, noise.ends, mark_first=True)


def _in_turns(
    rows: Encoding,
    marks: tf.Tensor,
    in_use: tf.Tensor,
    starts: tf.Tensor,
    ends: tf.Tensor,
    *,
    mark_first: bool,
) -> Encoding:
    slots = tf.shape(in_use)[1]
    bases = rows.row_splits[:-1, None] + tf.size(marks)
    mark = tf.minimum(tf.range(slots), tf.size(marks) - 1) + tf.zeros_like(starts)
    runs = [(starts + bases, ends + bases), (mark, mark + tf.cast(in_use, tf.int32))]
    edges = zip(*(runs[::-1] if mark_first else runs), strict=True)
    places, splits = run_indices(*(tf.reshape(tf.stack(pair, 2), [-1]) for pair in edges))
    return Encoding(tf.gather(tf.concat([marks, rows.ids], 0), places), splits[:: 2 * slots], {})
