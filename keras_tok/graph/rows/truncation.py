"""Decides which stretch of each text goes in a row: a cut, or several overlapping windows."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.indexing import row_ids, splits_of

Strategy = Literal["longest_first", "only_first", "only_second"]
MAX_WINDOWED_SIZE = 1 << 29  # tokens, each of which takes 12 bytes or more


@dataclass(frozen=True)
class Truncation:
    room: int | None  # for the texts of a row together, beside the template's tokens
    strategy: Strategy = "longest_first"
    side: Literal["left", "right"] = "right"
    stride: int | None = None


class Stretch(NamedTuple):
    """For each row, where its part of one text begins in the flat tokens, and how long it is."""

    starts: tf.Tensor
    lengths: tf.Tensor


def cut(texts: list[Stretch], rule: Truncation) -> tuple[list[Stretch], tf.Tensor | None]:
    """The rows' stretches of each text, and with a stride, the sample that each row came from."""
    if rule.room is None:
        return texts, None
    limits = _limits([text.lengths for text in texts], rule.room, rule)
    if rule.stride is None:
        return [_window(text, limit, rule) for text, limit in zip(texts, limits, strict=True)], None

    moving = 1 if rule.strategy == "only_second" and len(texts) == 2 else 0
    if len(texts) == 2:
        texts = [*texts]
        texts[1 - moving] = _window(texts[1 - moving], limits[1 - moving], rule)
    limit = tf.broadcast_to(limits[moving], tf.shape(texts[moving].lengths))
    samples, skipped = _windows(texts[moving].lengths, limit, rule.stride, rule.room)
    rows = [Stretch(*(tf.gather(part, samples) for part in text)) for text in texts]
    starts, lengths = rows[moving]
    rest = Stretch(starts + skipped if rule.side == "right" else starts, lengths - skipped)
    rows[moving] = _window(rest, tf.gather(limit, samples), rule)
    return rows, samples


def _window(text: Stretch, limit: tf.Tensor | int, rule: Truncation) -> Stretch:
    lengths = tf.minimum(text.lengths, limit)
    starts = text.starts if rule.side == "right" else text.starts + text.lengths - lengths
    return Stretch(starts, lengths)


def _limits(lengths: list[tf.Tensor], room: int, rule: Truncation) -> list[tf.Tensor | int]:
    """The most tokens that each text may keep."""
    if len(lengths) == 1:
        return [_uncut(lengths[0], room) if rule.strategy == "only_second" else room]
    first, second = lengths
    if rule.strategy == "only_first":
        return [room - (kept := _spared(second, first, room, rule)), kept]
    if rule.strategy == "only_second":
        return [kept := _spared(first, second, room, rule), room - kept]
    # The shorter text keeps up to half, and the longer takes the rest. On a tie, the second does.
    shorter = tf.minimum(tf.minimum(first, second), room // 2)
    first_limit = tf.where(first > second, room - shorter, shorter)
    return [first_limit, room - first_limit]


def _uncut(lengths: tf.Tensor, room: int) -> tf.Tensor:
    return refuse_where(
        lengths,
        lengths > room,
        *("The text of row ", tf.range(tf.size(lengths))),
        f' needs more than the {room} places in a row, and truncation="only_second" cuts only a '
        "`text_pair`. Pass one, raise `sequence_length`, or change `truncation`.",
    )


def _spared(spared: tf.Tensor, other: tf.Tensor, room: int, rule: Truncation) -> tf.Tensor:
    """How much is kept of the text that is not to be cut, such as a question.

    That is all of it, unless the other text could then not begin, or its windows not advance.
    """
    needed = (rule.stride or 0) + 1
    stuck = (spared + other > room) & (room - spared < needed)
    kept = room - tf.minimum(other, max(room - room // 2, needed))
    is_lost, advice = stuck & (kept < 1), ", or lower `stride`" if rule.stride else ""
    return refuse_where(
        tf.where(stuck, kept, spared),
        is_lost,
        *("The texts of row ", tf.range(tf.size(is_lost))),
        f" have {room} places in a row, and the one that is cut needs {needed} of them, which "
        f"leaves none for the other. Raise `sequence_length`{advice}.",
    )


def _windows(
    lengths: tf.Tensor, sizes: tf.Tensor, stride: int, room: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each window's sample, and how many of the sample's tokens lie behind the window.

    Lengths `[7, 2]` in windows of 4 that overlap by 1 give `[0, 0, 1]` and `[0, 3, 0]`.
    """
    steps = tf.maximum(sizes - stride, 1)
    counts = 1 + (tf.maximum(lengths - sizes, 0) + steps - 1) // steps
    rows = tf.reduce_sum(counts)
    splits = checked(
        splits_of(counts),
        rows <= tf.maximum(MAX_WINDOWED_SIZE // max(room, 1), tf.size(counts)),
        f"`stride` is {stride}, which makes",
        rows,
        f"windows of up to {room} tokens, but {MAX_WINDOWED_SIZE} in all is the limit. Lower "
        "`stride`, so that the windows overlap less, or cut the texts.",
    )
    samples = row_ids(splits)
    numbers = tf.range(splits[-1]) - tf.gather(splits, samples)
    return samples, numbers * tf.gather(steps, samples)
