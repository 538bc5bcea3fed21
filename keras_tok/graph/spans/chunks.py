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
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import (
    UPPER_HALF,
    count_below,
    lengths_of,
    positions,
    repeated,
    rows_of,
)
from keras_tok.graph.tensors.light_ops import any_of, but_last, concat, gather, has_any

_DOUBT = 2  # tokens by which the estimate of a chunk may be too high or too low
_TOKENS_IN_ROUND, _MOST_AHEAD = 65536, 64
_PATIENCE = 8  # tries for one chunk, after which each steps back twice as far


@dataclass(frozen=True)
class ChunkOptions:
    budget: int  # tokens, without the template's and the prefix's
    overlap: int
    separators: Sequence[str] | None
    prefix: str = ""
    prefix_tokens: int = 0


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
    text: Characters, encode: Callable[..., Encoding], options: ChunkOptions
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The text, the start and the end of each chunk."""
    planner = _Planner(text, encode(text.texts, offsets="char"), options)

    def count(texts: tf.Tensor) -> tf.Tensor:
        return lengths_of(encode(texts).row_splits)

    def unfinished(each: _Next) -> _Next:
        return each.at(positions(each.least <= each.text_end))

    def next_round(step: tf.Tensor, waiting: _Next, ahead: tf.Tensor, found: Any) -> Any:
        texts = tf.size(waiting.start)
        ahead = tf.clip_by_value(_TOKENS_IN_ROUND // options.budget // texts, 1, ahead)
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
    def __init__(self, text: Characters, tokens: Encoding, options: ChunkOptions) -> None:
        self._text, self._options = text, options
        base = repeated(but_last(text.splits), lengths_of(tokens.row_splits))
        self._token_starts = concat(tokens.starts + base, [text.size])
        self._token_ends = tokens.ends + base
        self._boundaries = each = Boundaries(
            text, self._token_ends, options.separators, min(options.budget, 2**30) + _DOUBT
        )
        self._words = each.words() if options.overlap else None
        # One sorted list of all cuts, with the level in the upper half, so one search serves all.
        levels = [*each.natural, *(cuts for cuts, _ in each.fallbacks)]
        keyed = (tf.cast(cuts, tf.int64) + n * UPPER_HALF for n, cuts in enumerate(levels))
        self._cuts = concat(tf.constant([-1], tf.int64), *keyed)
        # The choices in order: each natural level within the estimate, and then just beyond it.
        natural = len(each.natural)
        self._choices = [(level, beyond) for level in range(natural) for beyond in (0, 1)]
        self._choices += [(level, 0) for level in range(natural, len(levels))]  # then a character
        self._natural_choices = 2 * natural
        self._needs_half = [True] * 2 * natural + [half for _, half in each.fallbacks] + [False]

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
        return _Next(*planned), ends, choices < self._natural_choices

    def judge(
        self, chunk: _Next, ends: tf.Tensor, is_natural: tf.Tensor, count: Callable[..., tf.Tensor]
    ) -> tuple[tf.Tensor, _Next]:
        """Which chunks are wrong, and what is then known of each."""
        budget, overlap = self._options.budget, self._options.overlap
        is_planned = ends >= chunk.least
        ends = tf.where(is_planned, ends, chunk.start)
        texts = self._text.between(chunk.start, ends)
        texts = self._options.prefix + texts if self._options.prefix else texts
        if overlap:
            repeats = tf.maximum(tf.where(is_planned, chunk.last_end, 0), chunk.start)
            both = count(concat(texts, self._text.between(chunk.start, repeats)))
            sizes, repeated_sizes = tf.split(both, 2)
        else:
            sizes = count(texts)
        sizes -= self._options.prefix_tokens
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
        is_all_indent = is_stuck & (chunk.start >= chunk.last_end) & (chunk.start + 1 < chunk.least)
        retried = retried._replace(
            start=tf.where(is_all_indent, chunk.least - 1, chunk.start),
            high=tf.where(is_all_indent, chunk.text_end, retried.high),
        )
        if not self._words:
            return too_long | too_short, retried
        # The overlap gives way to the first new word, which may be a whole block of code.
        has_no_room = too_long & (ends <= _first_from(self._words[1], chunk.least))
        repeats_less = (repeated_sizes > overlap) | (has_no_room & (chunk.start < chunk.last_end))
        later = self._after(chunk.last_end, chunk.text_end, self._text.after_space(chunk.start) + 1)
        retried = _Next(
            *(tf.where(repeats_less, *pair) for pair in zip(later, retried, strict=True))
        )
        return too_long | too_short | repeats_less, retried

    def _unless_stuck(self, chunk: _Next, ends: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        """`ends`, unless one character is too long. A first try may rest on a wrong plan."""
        is_stuck = (
            (sizes > self._options.budget) & tf.equal(ends, chunk.start + 1) & (chunk.tries > 0)
        )
        rows = rows_of(self._text.splits, chunk.start)
        return refuse_where(
            ends,
            is_stuck,
            *("Character ", chunk.start - gather(self._text.splits, rows), " of the text in row "),
            *(rows, " takes ", sizes, " tokens on its own, but a chunk has room for "),
            f"{self._options.budget}. Raise `max_tokens`.",
        )

    def _after(self, end: tf.Tensor, text_end: tf.Tensor, overlap_from: tf.Tensor | None) -> _Next:
        start = self._text.after_space(end)
        least = start + 1
        if self._words and overlap_from is not None:
            start = tf.minimum(start, _first_from(self._words[0], overlap_from))
        start = self._boundaries.markdown.with_indentation(start)
        return _Next(start, end, least, least, text_end, tf.zeros_like(end), text_end)

    def _overlap_from(self, chunk: _Next, end: tf.Tensor) -> tf.Tensor | None:
        """The earliest start of the next chunk. It leaves room for one new word."""
        if not self._words:
            return None
        overlap, word_end = self._options.overlap, _first_from(self._words[1], end + 1)
        first = tf.maximum(
            count_below(self._token_starts, end) - (overlap - overlap // 16),  # for fewer retries
            count_below(self._token_starts, word_end) - (self._options.budget - 1),
        )
        earliest = gather(self._token_starts, tf.maximum(first, 0))
        return tf.maximum(earliest, self._text.after_space(chunk.start) + 1)

    def _best_end(self, chunk: _Next) -> tuple[tf.Tensor, tf.Tensor]:
        """The end by the estimate, and which choice that is. A finished text keeps its last end."""
        budget = min(self._options.budget, 2**30)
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
        lows = tf.cast(tf.where(self._needs_half, low[:, None], chunk.least[:, None]), tf.int64)
        choice = tf.argmax((ends >= lows) | ([False] * len(self._choices) + [True]), 1, tf.int32)
        end = tf.cast(tf.gather(ends, choice, batch_dims=1), tf.int32)
        return tf.where(chunk.least <= chunk.text_end, end, chunk.last_end), choice


def _first_from(ordered: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """The first value at or after each index, or else the last."""
    return gather(ordered, tf.minimum(count_below(ordered, indices), tf.size(ordered) - 1))
