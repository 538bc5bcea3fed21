"""Lays encoded texts out in a template, and pads the rows to a matrix.

A row is a few runs, one for each slot of the template. All runs point into one pool, which is the
template's own tokens and then the tokens of each text, so one gather lays out a whole batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.pack.truncation import Stretch, Truncation, cut
from keras_tok.graph.tensors.indexing import lengths_of, ranges, row_ids, run_indices
from keras_tok.graph.tensors.rows import padded, unless_too_large
from keras_tok.spec import Slot

_TEXTS = ("A", "B")


@dataclass(frozen=True)
class Padding:
    id: int
    length: int | None = None  # None: that of the longest row
    side: Literal["left", "right"] = "right"
    multiple: int | None = None
    ragged: bool = False  # pad nothing

    @property
    def width(self) -> int | None:
        return None if self.length is None else self.rounded_up(self.length)

    def rounded_up(self, length: Any) -> Any:
        return length + -length % self.multiple if self.multiple else length


def token_count(template: Sequence[Slot]) -> int:
    return sum(slot.content not in _TEXTS for slot in template)


class Packed:
    """A batch in a template. Each output builds its ops only when it is asked for."""

    def __init__(
        self,
        encodings: Sequence[Encoding],
        template: Sequence[Slot],
        truncation: Truncation,
        padding: Padding,
    ) -> None:
        self._encodings = encodings
        self._template = template
        self._padding = padding
        self._left = padding.side == "left"
        whole = [Stretch(e.row_splits[:-1], lengths_of(e.row_splits)) for e in encodings]
        stretches, self._samples = cut(whole, truncation)
        self._indices, self._run_splits = self._runs(stretches)
        self._row_splits = self._run_splits[:: len(template)]
        self._lengths = lengths_of(self._row_splits)
        self._width = padding.width
        if self._width is None:
            self._width = padding.rounded_up(tf.maximum(tf.reduce_max(self._lengths), 0))

    def _runs(self, stretches: list[Stretch]) -> tuple[tf.Tensor, tf.Tensor]:
        """The pool index of every token in the batch, and where each run of them begins.

        `[CLS] $A [SEP]` has the pool `[CLS] _ [SEP] a b c`, so the text `b c` gives `0 4 5 2`.
        """
        is_token = [slot.content not in _TEXTS for slot in self._template]
        starts = tf.constant([place if token else 0 for place, token in enumerate(is_token)])
        lengths = tf.constant([int(token) for token in is_token])
        base = len(self._template)
        for name, encoding, stretch in zip(_TEXTS, self._encodings, stretches, strict=False):
            here = [int(slot.content == name) for slot in self._template]
            starts += tf.expand_dims(stretch.starts + base, 1) * here
            lengths += tf.expand_dims(stretch.lengths, 1) * here
            base += tf.size(encoding.ids)
        return run_indices(tf.reshape(starts, [-1]), tf.reshape(starts + lengths, [-1]))

    def _matrix(self, values: tf.Tensor, fill: Any) -> tf.Tensor:
        if self._padding.ragged:
            splits = tf.cast(self._row_splits, tf.int64)
            return tf.RaggedTensor.from_row_splits(values, splits, validate=False)
        return padded(values, self._row_splits, self._width, fill, left=self._left)

    def _of_tokens(self, field: str, of_slots: list[int], fill: int) -> tf.Tensor:
        pool = tf.concat([of_slots, *(getattr(encoding, field) for encoding in self._encodings)], 0)
        return self._matrix(tf.gather(pool, self._indices), fill)

    def _of_slots(self, values: list[Any], fill: Any) -> tf.Tensor:
        if set(values) == {fill} and not self._padding.ragged:
            rows = unless_too_large(tf.size(self._lengths), self._lengths, self._width)
            return self._shaped(tf.fill([rows, self._width], fill))
        return self._matrix(tf.gather(values, self._slots), fill)

    def _shaped(self, matrix: tf.Tensor) -> tf.Tensor:
        matrix.set_shape([None, self._padding.width])
        return matrix

    @cached_property
    def _slots(self) -> tf.Tensor:
        return row_ids(self._run_splits) % len(self._template)

    def token_ids(self) -> tf.Tensor:
        of_slots = [slot.content if isinstance(slot.content, int) else 0 for slot in self._template]
        return self._of_tokens("ids", of_slots, self._padding.id)

    def padding_mask(self) -> tf.Tensor:
        return self._matrix(tf.fill(tf.shape(self._indices), True), False)

    def segment_ids(self) -> tf.Tensor:
        return self._of_slots([slot.segment for slot in self._template], 0)

    def position_ids(self) -> tf.Tensor:
        return self._matrix(ranges(0, self._lengths), 0)

    def special_tokens_mask(self) -> tf.Tensor:
        return self._of_slots([slot.content not in _TEXTS for slot in self._template], True)

    def sequence_ids(self) -> tf.Tensor:
        numbers: dict[str | int, int] = {"A": 0, "B": 1}
        return self._of_slots([numbers.get(slot.content, -1) for slot in self._template], -1)

    def word_ids(self) -> tf.Tensor:
        return self._of_tokens("word_ids", [-1] * len(self._template), -1)

    def offsets(self) -> tf.Tensor:
        zeros = [0] * len(self._template)
        starts, ends = (self._of_tokens(field, zeros, 0) for field in ("starts", "ends"))
        if self._padding.ragged:
            return starts.with_values(tf.stack([starts.values, ends.values], -1))
        return tf.stack([starts, ends], -1)

    def sample_index(self) -> tf.Tensor:
        return tf.range(tf.size(self._lengths)) if self._samples is None else self._samples


def rows_of_words(words: Encoding, word_splits: tf.Tensor, *, word_ids: bool) -> Encoding:
    """Joins an encoding that has a row for each word into one that has a row for each text."""
    numbers = None
    if word_ids:
        in_text = ranges(0, lengths_of(word_splits))
        numbers = tf.gather(in_text, row_ids(words.row_splits))
    return words._replace(row_splits=tf.gather(words.row_splits, word_splits), word_ids=numbers)
