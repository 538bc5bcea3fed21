"""Lays encoded texts out in a template, and pads the rows to a matrix.

A row is a few runs, one for each slot of the template. All runs point into one pool, which is the
template's own tokens and then the tokens of each text, so one gather lays out a whole batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.rows.truncation import Stretch, Truncation, cut
from keras_tok.graph.tensors.indexing import lengths_of, ranges, row_ids, run_indices
from keras_tok.graph.tensors.rows import any_in_rows, to_matrix, unless_too_large
from keras_tok.spec import Slot

_TEXTS = ("A", "B")
_UNCUT = Truncation(None)


@dataclass(frozen=True)
class Padding:
    id: int
    length: int | None = None  # None: that of the longest row
    side: Literal["left", "right"] = "right"
    multiple: int | None = None
    ragged: bool = False  # pad nothing
    spare: int = 0  # places beyond the length and the multiple

    def of(self, row_splits: tf.Tensor) -> Callable[[tf.Tensor, Any], Any]:
        """A function from flat values and their fill to padded rows."""
        if self.ragged:
            splits = tf.cast(row_splits, tf.int64)
            return lambda values, _: tf.RaggedTensor.from_row_splits(values, splits, validate=False)
        width = self.length
        if width is None:
            least = tf.sign(tf.size(row_splits) - 1)  # pooling over no column would give NaN
            width = (
                tf.maximum(tf.reduce_max(lengths_of(row_splits)), least + self.spare) - self.spare
            )
        if self.multiple:
            width += -width % self.multiple
        width += self.spare
        splits = unless_too_large(row_splits, width)
        return lambda values, fill: to_matrix(values, splits, width, fill, left=self.side == "left")


def token_count(template: Sequence[Slot]) -> int:
    return sum(slot.content not in _TEXTS for slot in template)


class Layout:
    """A batch in a template, cut to fit. It gives flat values, one for each token of each row."""

    def __init__(
        self,
        encodings: Sequence[Encoding],
        template: Sequence[Slot],
        truncation: Truncation = _UNCUT,
    ) -> None:
        self._encodings, self._template = encodings, template
        whole = [Stretch(e.row_splits[:-1], lengths_of(e.row_splits)) for e in encodings]
        self._stretches, self._samples = cut(whole, truncation)
        self._indices, self._run_splits = self._runs(self._stretches)
        self.row_splits = self._run_splits[:: len(template)]

    def _runs(self, stretches: list[Stretch]) -> tuple[tf.Tensor, tf.Tensor]:
        """The pool index of every token in the batch, and where each run of them begins.

        `[CLS] $A [SEP]` has the pool `[CLS] _ [SEP] a b c`, so the text `b c` gives `0 4 5 2`.
        """
        starts: dict[Any, tf.Tensor] = {}
        base, ends = len(self._template), dict(starts)
        for name, encoding, stretch in zip(_TEXTS, self._encodings, stretches, strict=False):
            starts[name] = stretch.starts + base
            ends[name] = starts[name] + stretch.lengths
            base += tf.size(encoding.ids)
        # A token's run is its own place in the pool.
        zeros, contents = tf.zeros_like(starts["A"]), [slot.content for slot in self._template]
        own = [0 if content in _TEXTS else place for place, content in enumerate(contents)]
        is_token = [int(content not in _TEXTS) for content in contents]
        firsts, limits = (
            tf.stack([of.get(c, zeros) for c in contents], 1) for of in (starts, ends)
        )
        limits += [place + size for place, size in zip(own, is_token, strict=True)]
        return run_indices(tf.reshape(firsts + own, [-1]), tf.reshape(limits, [-1]))

    def _pooled(self, of_slots: list[Any], of_texts: list[tf.Tensor]) -> tf.Tensor:
        pool = tf.concat([tf.constant(of_slots, of_texts[0].dtype), *of_texts], 0)
        return tf.gather(pool, self._indices)

    def token_ids(self) -> tf.Tensor:
        of_slots = [slot.content if isinstance(slot.content, int) else 0 for slot in self._template]
        return self._pooled(of_slots, [encoding.ids for encoding in self._encodings])

    def column(self, name: str, on_template: Any) -> tf.Tensor:
        of_texts = [encoding.columns[name] for encoding in self._encodings]
        return self._pooled([on_template] * len(self._template), of_texts)

    def of_slots(self, value: Callable[[Slot], Any]) -> tf.Tensor:
        values = [value(slot) for slot in self._template]
        if len(set(values)) == 1:
            return tf.fill(tf.shape(self._indices), values[0])
        return tf.gather(values, self._slots)

    @cached_property
    def _slots(self) -> tf.Tensor:
        return row_ids(self._run_splits) % len(self._template)

    def positions(self) -> tf.Tensor:
        return ranges(0, lengths_of(self.row_splits))

    def was_cut(self) -> tf.Tensor:
        whole = sum(lengths_of(encoding.row_splits) for encoding in self._encodings)
        return whole + token_count(self._template) > lengths_of(self.row_splits)

    def loses_all(self, name: str) -> tf.Tensor:
        """For each row of one text, whether the cut took every token that the column flags."""
        (encoding,) = self._encodings
        had_any = any_in_rows(encoding.columns[name], encoding.row_splits)
        return had_any & ~any_in_rows(self.column(name, False), self.row_splits)

    def position_of(self, token_id: int | None) -> tf.Tensor:
        """Where each row has that token of the template, or 0 if the template lacks it."""
        contents = [slot.content for slot in self._template]
        slot = contents.index(token_id) if token_id in contents else 0
        return self._run_splits[slot : -1 : len(contents)] - self.row_splits[:-1]

    def extent(self, text: int, sizes: tf.Tensor) -> list[tf.Tensor]:
        """For each row: where the tokens that it lacks end and begin again, and its text's size."""
        encoding, (starts, lengths) = self._encodings[text], self._stretches[text]
        first, beyond, size = (
            tf.gather(column, self.samples())
            for column in (encoding.row_splits[:-1], encoding.row_splits[1:], sizes)
        )
        before = tf.gather(tf.pad(encoding.ends, [[1, 0]]), starts)
        after = tf.gather(tf.pad(encoding.starts, [[0, 1]]), starts + lengths)
        return [
            tf.where(starts > first, before, 0),
            tf.where(starts + lengths < beyond, after, size),
            size,
        ]

    def samples(self) -> tf.Tensor:
        """The text that each row came from."""
        return tf.range(tf.size(self.row_splits) - 1) if self._samples is None else self._samples


def rows_of_words(words: Encoding, word_splits: tf.Tensor, *, word_ids: bool) -> Encoding:
    """Joins an encoding that has a row for each word into one that has a row for each text."""
    if word_ids:
        in_text = ranges(0, lengths_of(word_splits))
        words = words.with_columns(word_ids=tf.gather(in_text, row_ids(words.row_splits)))
    return words._replace(row_splits=tf.gather(words.row_splits, word_splits))


def without_template(rows: Encoding, template: Sequence[Slot]) -> Encoding:
    """Takes the template's tokens off the rows that have them all, and drops the columns."""
    contents = [slot.content for slot in template]
    leading, trailing = contents[: contents.index("A")], contents[contents.index("A") + 1 :]
    starts, ends = rows.row_splits[:-1], rows.row_splits[1:]
    has_all, ids = ends - starts >= len(leading + trailing), tf.pad(rows.ids, [[0, 1]])
    for edges, first, tokens in ((starts, 0, leading), (ends, -len(trailing), trailing)):
        for place, token in enumerate(tokens, first):
            has_all &= tf.equal(tf.gather(ids, tf.where(has_all, edges + place, 0)), token)
    counts = tf.cast(has_all, tf.int32)
    kept, splits = run_indices(starts + counts * len(leading), ends - counts * len(trailing))
    return Encoding(tf.gather(rows.ids, kept), splits, {})
