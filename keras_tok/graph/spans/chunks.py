"""Cuts texts into chunks that fit a number of tokens.

The tokens of the whole text tell roughly where a chunk has to end. But a cut changes tokens, so
each round plans a few chunks of each text, tokenizes them on their own, and keeps them up to the
first that turns out wrong. The next round plans that one again, within narrower bounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.spans.boundaries import Boundaries
from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    UPPER_HALF,
    count_below,
    lengths_of,
    positions,
    repeated,
    rows_of,
)
from keras_tok.graph.tensors.light_ops import any_of, but_last, concat, gather, has_any
from keras_tok.graph.tensors.rows import first_where

_DOUBT = 2  # tokens by which the estimate of a chunk may be too high or too low
_TOKENS_IN_ROUND, _MOST_AHEAD = 65536, 64
_PATIENCE = 8  # tries for one chunk, after which each steps back twice as far


@dataclass(frozen=True)
class Rule:
    budget: int  # tokens, without the template's
    overlap: int
    separators: Sequence[str] | None


class _Next(NamedTuple):
    """The next chunk of each text that has one."""

    start: tf.Tensor
    last_end: tf.Tensor  # of the chunk before
    least: tf.Tensor  # the end of its first new character
    low: tf.Tensor  # the bounds on its end that earlier tries have shown
    high: tf.Tensor
    tries: tf.Tensor
    text_end: tf.Tensor

    def at(self, index: tf.Tensor) -> "_Next":
        return _Next(*(gather(column, index) for column in self))


def chunks(
    text: Characters, encode: Callable[..., Encoding], rule: Rule
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The text, the start and the end of each chunk."""
    planner = _Planner(text, encode(text.texts, offsets="char"), rule)

    def count(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return lengths_of(encode(text.between(starts, tf.maximum(starts, ends))).row_splits)

    def unfinished(each: _Next) -> _Next:
        return each.at(positions(each.least <= each.text_end))

    def next_round(step: tf.Tensor, waiting: _Next, ahead: tf.Tensor, found: Any) -> Any:
        texts = tf.size(waiting.start)
        ahead = tf.clip_by_value(_TOKENS_IN_ROUND // rule.budget // texts, 1, ahead)
        planned, ends, is_natural = planner.plan(waiting, ahead)
        is_wrong, retried = planner.judge(planned, ends, is_natural, count)
        # The plan's last chunks have no end yet, so the next round begins there at the latest.
        is_open = tf.reshape(is_wrong | (ends < planned.least), [-1, texts])
        kept = tf.argmax(is_open, 0, tf.int32)
        good = positions(tf.reshape(tf.range(tf.shape(is_open)[0])[:, None] < kept, [-1]))
        found = found.write(step, gather(tf.stack([planned.start, ends], 1), good))
        waiting = unfinished(retried.at(kept * texts + tf.range(texts)))
        return step + 1, waiting, tf.minimum(2 * tf.size(good) // texts + 2, _MOST_AHEAD), found

    found = tf.TensorArray(
        tf.int32, 1, dynamic_size=True, element_shape=[None, 2], infer_shape=False
    )
    start = (1, unfinished(planner.first()), 8, found.write(0, tf.zeros([0, 2], tf.int32)))
    found = _repeated(lambda _, waiting, *__: has_any(waiting.start), next_round, start)[
        -1
    ].concat()
    starts, ends = tf.unstack(gather(found, tf.argsort(found[:, 0])), 2, 1)
    return rows_of(text.splits, starts), starts, ends


def _repeated(condition: Callable[..., Any], body: Callable[..., Any], start: Any) -> Any:
    """A loop whose vectors may change their length."""

    def shape(value: Any) -> tf.TensorShape:
        if isinstance(value, tf.TensorArray):
            return tf.TensorShape(None)
        return tf.TensorShape([None] * tf.convert_to_tensor(value).shape.rank)

    return tf.while_loop(condition, body, start, tf.nest.map_structure(shape, start))


class _Planner:
    def __init__(self, text: Characters, tokens: Encoding, rule: Rule) -> None:
        self._text, self._rule = text, rule
        base = repeated(but_last(text.splits), lengths_of(tokens.row_splits))
        self._token_starts = concat(tokens.starts + base, [text.size])
        self._token_ends = tokens.ends + base
        self._boundaries = each = Boundaries(text, self._token_ends, rule.separators)
        self._words = each.words() if rule.overlap else None
        # One sorted list of all cuts, with the level in the upper half, so one search serves all.
        levels = [*each.natural, each.tokens]
        keyed = (tf.cast(cuts, tf.int64) + n * UPPER_HALF for n, cuts in enumerate(levels))
        self._cuts = concat(tf.constant([-1], tf.int64), *keyed)
        # The choices in order: each natural level within the estimate, and then just beyond it.
        natural = len(each.natural)
        self._choices = [(level, beyond) for level in range(natural) for beyond in (0, 1)]
        self._choices += [(natural, 0)]  # a token; after these comes any character

    def first(self) -> _Next:
        starts = but_last(self._text.splits)
        return self._after(starts, self._boundaries.text_ends, None)

    def plan(self, waiting: _Next, ahead: tf.Tensor) -> tuple[_Next, tf.Tensor, tf.Tensor]:
        """Up to `ahead` chunks of each text and one more without an end, a step after a step."""

        def goes_on(step: tf.Tensor, chunk: _Next, _: Any) -> tf.Tensor:
            return (step < ahead) & any_of(chunk.least <= chunk.text_end)

        def one_more(step: tf.Tensor, chunk: _Next, steps: Any) -> Any:
            end, choice = self._best_end(chunk)
            following = self._after(end, chunk.text_end, self._overlap_from(chunk, end))
            return step + 1, following, steps.write(step, tf.stack([*chunk, end, choice], 1))

        shape = [None, len(waiting) + 2]
        steps = tf.TensorArray(tf.int32, 0, True, element_shape=shape, infer_shape=False)
        step, last, steps = _repeated(goes_on, one_more, (0, waiting, steps))
        steps = steps.write(step, tf.stack([*last, last.start, last.start], 1))
        *planned, ends, choices = tf.unstack(steps.concat(), len(waiting) + 2, 1)
        return _Next(*planned), ends, choices < len(self._choices) - 1

    def judge(
        self, chunk: _Next, ends: tf.Tensor, is_natural: tf.Tensor, count: Callable[..., tf.Tensor]
    ) -> tuple[tf.Tensor, _Next]:
        """Which chunks are wrong, and what is then known of each."""
        budget, overlap = self._rule.budget, self._rule.overlap
        is_planned = ends >= chunk.least
        ends = tf.where(is_planned, ends, chunk.start)
        if overlap:
            repeats = tf.where(is_planned, chunk.last_end, chunk.start)
            both = count(concat(chunk.start, chunk.start), concat(ends, repeats))
            sizes, repeated_sizes = tf.split(both, 2)
        else:
            sizes = count(chunk.start, ends)
        too_long = sizes > budget
        too_short = (
            is_planned & is_natural & (sizes < budget - budget // 2) & (ends < chunk.text_end)
        )
        is_stuck = too_long & tf.equal(ends, chunk.least)
        step_back = tf.bitwise.left_shift(1, tf.clip_by_value(chunk.tries - _PATIENCE, 0, 30))
        retried = chunk._replace(
            low=tf.where(too_short, ends + 1, chunk.low),
            high=tf.where(too_long, self._unless_stuck(chunk, ends, sizes) - step_back, chunk.high),
            tries=chunk.tries + tf.cast(too_long, tf.int32),
        )
        if not overlap:
            return too_long | too_short, retried
        repeats_less = (repeated_sizes > overlap) | (is_stuck & (chunk.start < chunk.last_end))
        later = self._after(chunk.last_end, chunk.text_end, chunk.start + 1)
        retried = _Next(
            *(tf.where(repeats_less, *pair) for pair in zip(later, retried, strict=True))
        )
        return too_long | too_short | repeats_less, retried

    def _unless_stuck(self, chunk: _Next, ends: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        """`ends`, unless one character is too long. A first try may rest on a wrong plan."""
        is_stuck = (sizes > self._rule.budget) & tf.equal(ends, chunk.start + 1) & (chunk.tries > 0)
        start = first_where(is_stuck, chunk.start)
        row = rows_of(self._text.splits, start)
        return checked(
            ends,
            ~any_of(is_stuck),
            *("Character", start - gather(self._text.splits, row), "of the text in row", row),
            *("takes", first_where(is_stuck, sizes), "tokens on its own, but a chunk has room for"),
            f"{self._rule.budget}. Raise `max_tokens`.",
        )

    def _after(self, end: tf.Tensor, text_end: tf.Tensor, overlap_from: tf.Tensor | None) -> _Next:
        start = self._text.after_space(end)
        least = start + 1
        if self._words and overlap_from is not None:
            start = tf.minimum(start, _first_from(self._words[0], overlap_from))
        return _Next(start, end, least, least, text_end, tf.zeros_like(end), text_end)

    def _overlap_from(self, chunk: _Next, end: tf.Tensor) -> tf.Tensor | None:
        """The earliest start of the next chunk. It leaves room for one new word."""
        if not self._words:
            return None
        overlap, word_end = self._rule.overlap, _first_from(self._words[1], end + 1)
        first = tf.maximum(
            count_below(self._token_starts, end) - (overlap - overlap // 16),  # for fewer retries
            count_below(self._token_starts, word_end) - (self._rule.budget - 1),
        )
        return tf.maximum(gather(self._token_starts, tf.maximum(first, 0)), chunk.start + 1)

    def _best_end(self, chunk: _Next) -> tuple[tf.Tensor, tf.Tensor]:
        """The end by the estimate, and which choice that is. A finished text keeps its last end."""
        budget = min(self._rule.budget, 2**30)
        distances = [max(budget - budget // 2 - _DOUBT - 1, 0), budget, budget + _DOUBT]
        tokens = count_below(self._token_ends, chunk.start + 1)[:, None] + distances
        reach = gather(self._token_starts, tf.minimum(tokens, tf.size(self._token_ends)))
        low = tf.maximum(tf.minimum(reach[:, 0] + 1, chunk.text_end), chunk.low)
        highs = tf.maximum(tf.minimum(reach, chunk.high[:, None]), chunk.least[:, None])
        levels = tf.constant([level * UPPER_HALF for level, _ in self._choices], tf.int64)
        character = tf.cast(self._text.before_space(highs[:, 1]), tf.int64)
        highs = tf.gather(highs, [1 + beyond for _, beyond in self._choices], axis=1)
        keys = tf.cast(highs, tf.int64) + (levels + 1)
        found = gather(self._cuts, count_below(self._cuts, tf.reshape(keys, [-1])) - 1)
        ends = tf.reshape(found, [-1, len(self._choices)]) - levels
        ends = tf.concat([ends, character[:, None]], 1)
        is_last = [False] * len(self._choices) + [True]
        choice = tf.argmax((ends >= tf.cast(low, tf.int64)[:, None]) | is_last, 1, tf.int32)
        end = tf.cast(tf.gather(ends, choice, batch_dims=1), tf.int32)
        return tf.where(chunk.least <= chunk.text_end, end, chunk.last_end), choice


def _first_from(ordered: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """The first value at or after each place, or else the last."""
    return gather(ordered, tf.minimum(count_below(ordered, places), tf.size(ordered) - 1))
