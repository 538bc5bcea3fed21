"""From scores for the start and the end to answers, and from an answer to its tokens."""

from math import inf
from typing import Any

import tensorflow as tf

from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.windows import Windows, refuse_nan, with_second_text
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import positions
from keras_tok.graph.tensors.light_ops import but_last, gather
from keras_tok.graph.tensors.texts import contains

_LOGITS = "start_logits` or `end_logits"


def answers(
    text: Characters,
    windows: Windows,
    logits: tuple[tf.Tensor, tf.Tensor],
    *,
    allow_empty: bool,
    count: int,
    most_tokens: int,
) -> dict[str, tf.Tensor]:
    """The best `count` of each text."""
    texts = tf.size(text.texts)
    scores, starts, ends = _best(text, windows, logits, count, most_tokens)
    if allow_empty:
        scored = tf.gather(logits[0] + logits[1], windows.classification_tokens(), batch_dims=1)
        scored = refuse_nan(scored, scored, windows.samples, _LOGITS)
        empty = tf.math.unsorted_segment_min(scored, windows.samples, texts)
        scores, order = tf.math.top_k(tf.concat([scores, empty[:, None]], 1), count)
        starts, ends = (
            tf.gather(tf.pad(e, [[0, 0], [0, 1]]), order, batch_dims=1) for e in (starts, ends)
        )
    is_answer, origin = (scores > -inf) & (starts < ends), but_last(text.splits)[:, None]
    starts, ends = (tf.reshape(tf.where(is_answer, edge, origin), [-1]) for edge in (starts, ends))
    offsets = text.offsets(tf.range(texts * count) // count, starts, ends)
    return {
        "text": tf.reshape(text.between(starts, ends), [texts, count]),
        "score": tf.reshape(scores, [texts, count]),
        "offsets": tf.reshape(offsets, [texts, count, 2]),
    }


def _best(
    text: Characters, windows: Windows, logits: tuple[tf.Tensor, tf.Tensor], count: int, most: int
) -> list[tf.Tensor]:
    """Scores, starts and ends of `[texts, count]`. A span counts once, at its highest score."""
    is_context = tf.reshape(tf.equal(windows.sequences, 1), [-1])
    tokens = with_second_text(positions(is_context), windows, contains(text.texts, r"[\pL\pN]"))
    samples, starts, ends, start_logits, end_logits = (
        gather(tf.reshape(matrix, [-1]), tokens)
        for matrix in (windows.sample_of_tokens(), *windows[:2], *logits)
    )
    start_logits = refuse_nan(start_logits, start_logits + end_logits, samples, _LOGITS)
    starts = text.after_space(text.places(samples, starts))
    ends = text.before_space(text.places(samples, ends))
    # Each token as the first of an answer, with each of those after it in its row as the last.
    width, size, texts = tf.shape(windows.starts)[1], tf.size(tokens), tf.size(text.texts)
    firsts, rows = tf.range(size), tokens // width
    lasts = tf.minimum(firsts[:, None] + tf.range(tf.clip_by_value(width, 1, most)), size - 1)
    ends = gather(ends, lasts)
    is_span = tf.equal(gather(rows, lasts), rows[:, None]) & (starts[:, None] < ends)
    scores = tf.where(is_span, start_logits[:, None] + gather(end_logits, lasts), -inf)

    def take_best(rank: tf.Tensor, scores: tf.Tensor, *found: Any) -> Any:
        peaks = tf.reduce_max(scores, 1)
        best = tf.math.unsorted_segment_max(peaks, samples, texts)
        is_best = tf.equal(peaks, gather(best, samples))
        first = tf.minimum(
            tf.math.unsorted_segment_min(tf.where(is_best, firsts, size), samples, texts), size
        )
        peak_ends = tf.gather(ends, tf.argmax(scores, 1), batch_dims=1)
        picks = [
            gather(tf.concat([column, [none]], 0), first)
            for column, none in ((peaks, -inf), (starts, 0), (peak_ends, 0))
        ]
        is_same = tf.equal(starts, gather(picks[1], samples))[:, None]
        is_same &= tf.equal(ends, gather(picks[2], samples)[:, None])
        found = tuple(array.write(rank, pick) for array, pick in zip(found, picks, strict=True))
        return rank + 1, tf.where(is_same, -inf, scores), *found

    arrays = [
        tf.TensorArray(kind, count, element_shape=[None]) for kind in ("float32", "int32", "int32")
    ]
    found = tf.while_loop(lambda rank, *_: rank < count, take_best, (0, scores, *arrays))[2:]
    return [tf.transpose(array.stack()) for array in found]


def answer_positions(windows: Windows, spans: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The first and last token of each row's answer, or the classification token if it has none."""
    least, most, lengths, advice = windows.extent(1)
    starts, ends = spans[:, 0], spans[:, 1]
    is_beyond = (starts < 0) | (ends > lengths)
    if windows.extents is None:  # what lies before the first token may have been cut
        is_beyond |= starts < tf.math.unsorted_segment_min(least, windows.samples, tf.size(starts))
    spans = with_second_text(spans, windows, starts < ends)
    for is_wrong, problem in (
        (
            starts > ends,
            "ends before it starts. Pass its end, not its length. [0, 0] is no answer.",
        ),
        (is_beyond & (starts < ends), f"lies beyond its text. {advice}"),
    ):
        row = tf.range(tf.size(starts))
        spans = refuse_where(spans, is_wrong, "The answer in row ", row, f" {problem}")
    start, end = tf.split(gather(spans, windows.samples), 2, 1)
    is_part = tf.equal(windows.sequences, 1) & (start < end)
    is_part &= (windows.ends > start) & (windows.starts < end)
    is_whole = tf.reduce_any(is_part, 1) & (least <= start[:, 0]) & (end[:, 0] <= most)
    index, none = tf.range(tf.shape(is_part)[1]), windows.classification_tokens()
    first = tf.reduce_min(tf.where(is_part, index, tf.size(index)), 1)
    last = tf.reduce_max(tf.where(is_part, index, 0), 1)
    return tf.where(is_whole, first, none), tf.where(is_whole, last, none)
