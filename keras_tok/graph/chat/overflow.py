"""For conversations that are too long: drops their oldest exchanges, or refuses them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.chat.input_checks import ROW, Checks
from keras_tok.graph.chat.jinja.template import Conversations
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.indexing import (
    count_below,
    first_from,
    interleave,
    lengths_of,
    positions,
    ranges,
    run_indices,
    updated,
)
from keras_tok.graph.tensors.light_ops import all_of, any_of, concat, gather, vector
from keras_tok.graph.tensors.rows import any_in_rows


class Encoded(NamedTuple):
    encoding: Encoding
    errors: tf.Tensor  # for each row, as is the next
    lost_turns: tf.Tensor


def encode_within(
    room: int,
    may_drop: tf.Tensor,
    known: Sequence[str],
    batch: Conversations,
    encode: Callable[[Conversations], Encoded],
    columns: Sequence[str],
) -> Encoded:
    """Encodes each row with as few exchanges dropped as brings it within `room`, or all it can.

    `may_drop` has an entry for each row. `columns` names the flags that `encode` gives.
    """
    starts, ends = batch.splits[:-1], batch.splits[1:]

    def turns_but(*roles: str) -> tf.Tensor:
        others = positions(gather([role not in roles for role in known], batch.role_ids))
        return concat(others, batch.splits[-1:])

    def next_among(turns: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
        return first_from(turns, indices)

    heads = tf.minimum(next_among(turns_but("system", "developer"), starts), ends)
    # A user's turn is no beginning if a result comes after it for a call from before it.
    users = positions(tf.equal(batch.role_ids, known.index("user")))
    answers = next_among(turns_but("system", "developer", "user"), users)
    role_after = gather(concat(batch.role_ids, [-1]), answers)
    is_in_row = answers < gather(batch.splits, count_below(batch.splits, users + 1))
    beginnings = gather(users, positions(~is_in_row | (role_after == known.index("assistant"))))
    firsts = count_below(beginnings, heads + 1)

    def without(rows: tf.Tensor, dropped: tf.Tensor) -> Conversations:
        start, head, end, first = (gather(column, rows) for column in (starts, heads, ends, firsts))
        rest = tf.where(dropped > 0, gather(concat([0], beginnings), first + dropped), head)
        turns, splits = run_indices(interleave(start, rest), interleave(head, end))
        of_turns = (gather(column, turns) for column in batch[:3])
        errors, options = tf.nest.map_structure(lambda x: gather(x, rows), batch[4:6])
        numbers = gather(ranges(0, ends - starts), turns)
        return Conversations._make(
            [*of_turns, splits[::2], errors, options, batch.document, numbers]
        )

    def narrow(is_done: tf.Tensor, low: tf.Tensor, high: tf.Tensor, _: Encoded) -> tuple[Any, ...]:
        """A step of a binary search. The first drops nothing, and the last encodes every row."""
        is_whole = ~any_of(low < high) | ~any_of(low > 0)
        rows = vector(positions((low < high) | is_whole))
        least, most = gather(low, rows), gather(high, rows)
        tried = vector(tf.where(least > 0, (least + most) // 2, 0))
        result = encode(without(rows, tried))._replace(lost_turns=tried > 0)
        fits = (lengths_of(result.encoding.row_splits) <= room) | (least == most)
        low = updated(low, rows, tf.where(fits, least, tried + 1))
        high = updated(high, rows, tf.where(fits, tried, most))
        return is_whole & all_of(fits), low, high, result

    most = tf.where(may_drop, tf.maximum(count_below(beginnings, ends) - firsts, 0), 0)
    empty = Encoding(most, most, dict.fromkeys(columns, may_drop))
    vectors = tf.zeros_like(most), most, Encoded(empty, batch.errors, may_drop)
    shapes = tf.nest.map_structure(lambda _: tf.TensorShape(None), (False, *vectors))
    last = tf.while_loop(lambda is_done, *_: ~is_done, narrow, (False, *vectors), shapes)
    return tf.nest.map_structure(vector, last[-1])


def length_errors(
    encoding: Encoding, length: int, side: str, uncut: tf.Tensor, prompts: tf.Tensor
) -> Checks:
    """Refuses a long row that must stay `uncut`, and one whose cut leaves nothing to train on."""
    checks, splits = Checks(), encoding.row_splits
    sizes = lengths_of(splits)
    too_long = f"{ROW} has ", sizes, f" tokens, and `sequence_length` is {length}. Raise that, or "
    checks.row(uncut & prompts & (sizes > length), *too_long, "shorten the prompt.")
    checks.row(uncut & (sizes > length), *too_long, 'pass overflow="drop_turns".')
    if (mask := encoding.columns.get("assistant_mask")) is not None:
        targets, kept = positions(mask), tf.minimum(sizes, length)
        starts = splits[:-1] if side == "right" else splits[1:] - kept
        keeps_any = count_below(targets, starts + kept) > count_below(targets, starts)
        is_lost = any_in_rows(mask, splits) & ~keeps_any & ~prompts
        checks.row(
            is_lost,
            f"{ROW} has no reply to train on once it is cut to {length} tokens. Raise "
            "`sequence_length`, or add `error` to `outputs`, which leaves such rows empty.",
        )
    return checks


def without_rows(encoding: Encoding, is_emptied: tf.Tensor) -> Encoding:
    starts, ends = encoding.row_splits[:-1], encoding.row_splits[1:]
    kept, splits = run_indices(starts, tf.where(is_emptied, starts, ends))
    columns = {name: gather(column, kept) for name, column in encoding.columns.items()}
    return Encoding(gather(encoding.ids, kept), splits, columns)
