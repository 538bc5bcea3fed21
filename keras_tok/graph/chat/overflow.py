"""For conversations that are too long: drops their oldest exchanges, or refuses them."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from keras_tok.graph.chat.input_checks import in_row
from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import (
    count_below,
    interleave,
    lengths_of,
    positions,
    run_indices,
    updated,
)
from keras_tok.graph.tensors.light_ops import any_of, concat, gather, vector


def without_oldest(
    known: Sequence[str],
    batch: Conversations,
    fits: Callable[[Conversations], tf.Tensor],
) -> tuple[Conversations, tf.Tensor]:
    """Drops as few as it can, and also gives which rows lost any."""
    starts, ends = batch.splits[:-1], batch.splits[1:]

    def turns_but(*roles: str) -> tf.Tensor:
        others = positions(gather([role not in roles for role in known], batch.role_ids))
        return concat(others, batch.splits[-1:])

    def next_among(turns: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        return gather(turns, count_below(turns, places))

    heads = tf.minimum(next_among(turns_but("system", "developer"), starts), ends)
    # A user's turn is no beginning if a result comes after it for a call from before it.
    users = positions(tf.equal(batch.role_ids, known.index("user")))
    answers = next_among(turns_but("system", "developer", "user"), users)
    role_after = gather(concat(batch.role_ids, [-1]), answers)
    is_in_row = answers < gather(batch.splits, count_below(batch.splits, users + 1))
    beginnings = gather(users, positions(~is_in_row | (role_after == known.index("assistant"))))
    firsts = count_below(beginnings, heads + 1)

    def kept(rows: tf.Tensor, dropped: tf.Tensor) -> Conversations:
        start, head, end, first = (gather(column, rows) for column in (starts, heads, ends, firsts))
        rest = tf.where(dropped > 0, gather(concat([0], beginnings), first + dropped), head)
        turns, splits = run_indices(interleave(start, rest), interleave(head, end))
        return batch._replace(
            role_ids=gather(batch.role_ids, turns),
            contents=gather(batch.contents, turns),
            left_out=gather(batch.left_out, turns),
            splits=splits[::2],
            rows=gather(batch.rows, rows),
            tools=None if batch.tools is None else gather(batch.tools, rows),
        )

    def narrow(low: tf.Tensor, high: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A binary search, which first tries to drop nothing."""
        rows = positions(low < high)
        least, most = gather(low, rows), gather(high, rows)
        tried = tf.where(least > 0, (least + most) // 2, 0)
        is_enough = fits(kept(rows, tried))
        low = updated(low, rows, tf.where(is_enough, least, tried + 1))
        return vector(low), vector(updated(high, rows, tf.where(is_enough, tried, most)))

    most = vector(tf.maximum(count_below(beginnings, ends) - firsts, 0))
    least = vector(tf.zeros_like(lengths_of(batch.splits)))
    dropped, _ = tf.while_loop(lambda low, high: any_of(low < high), narrow, (least, most))
    return kept(tf.range(tf.size(starts)), dropped), dropped > 0


def within_length(encoding: Encoding, most: int | None) -> Encoding:
    lengths = lengths_of(encoding.row_splits)
    splits = refuse_where(
        encoding.row_splits,
        lengths > most,
        *(*in_row(tf.range(tf.size(lengths))), " has ", lengths),
        f' tokens, and `sequence_length` is {most}. Raise that, or pass overflow="drop_turns".',
    )
    return encoding._replace(row_splits=splits)
