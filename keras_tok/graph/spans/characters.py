"""A batch of texts as one run of characters, which is what places in this folder count."""

from functools import cache, cached_property

import tensorflow as tf

from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import constant, count_below, first_from, looked_up, positions
from keras_tok.graph.tensors.light_ops import concat, gather
from keras_tok.graph.tensors.texts import Spans, byte_splits, joined, matches, to_bytes
from keras_tok.graph.tensors.utf8 import begins_character, character_starts

_AFTER_LAST_SPACE = 0x3001
SPACES = [code for code in range(_AFTER_LAST_SPACE) if chr(code).isspace()]


@cache
def _is_solid() -> tf.Tensor:
    return constant([not chr(code).isspace() for code in range(_AFTER_LAST_SPACE + 1)], tf.bool)


class Characters:
    """`repaired` has one U+FFFD for each invalid sequence of `original`. `unit` is the caller's."""

    def __init__(self, original: tf.Tensor, repaired: tf.Tensor, unit: str) -> None:
        self._original, self.texts, self._unit = original, repaired, unit
        self._buffer, text_bytes = joined(repaired), byte_splits(repaired)
        self._edges = concat(positions(begins_character(to_bytes(self._buffer))), text_bytes[-1:])
        self.splits = count_below(self._edges, text_bytes)
        self.size = self.splits[-1]
        codes = tf.raw_ops.UnicodeDecode(input=self._buffer, input_encoding="UTF-8").char_values
        self.is_solid = looked_up(_is_solid(), tf.minimum(codes, _AFTER_LAST_SPACE))
        # The characters that are not white space, between two places that are beyond any text.
        self.solid = concat([-1], positions(self.is_solid), [self.size])

    def between(self, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return Spans(gather(self._edges, starts), gather(self._edges, ends)).of(self._buffer)

    def after_space(self, places: tf.Tensor) -> tf.Tensor:
        """Each place, moved forward over white space."""
        return first_from(self.solid, places)

    def before_space(self, places: tf.Tensor) -> tf.Tensor:
        """Each place, moved back over white space."""
        return gather(self.solid, count_below(self.solid, places) - 1) + 1

    def spans_of(self, expression: str) -> Spans:
        """Returns the matches of an RE2 expression."""
        return Spans(*(count_below(self._edges, each) for each in matches(self.texts, expression)))

    def offsets(self, texts: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """`[spans, 2]`, within each span's text and in the caller's unit."""
        places = tf.stack([starts, ends, gather(self.splits, texts)], 1)
        if self._unit == "byte":
            places = gather(self._original_edges, places)
        return places[:, :2] - places[:, 2:]

    def places(self, texts: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
        """The reverse of `offsets`, for one edge."""
        splits = self.splits if self._unit == "char" else byte_splits(self._original)
        places = offsets + gather(splits, texts)
        is_wrong = places > gather(splits, texts + 1)
        if self._unit == "byte":
            in_bytes = tf.minimum(places, splits[-1])
            places = count_below(self._original_edges, in_bytes)
            is_wrong |= tf.not_equal(gather(self._original_edges, places), in_bytes)
        return refuse_where(
            places,
            is_wrong,
            *("The offset ", offsets, " in `features` is no place in text ", texts),
            f' with offset_unit="{self._unit}". Pass the texts that the preprocessor got, and give '
            "both layers the same `offset_unit`.",
        )

    @cached_property
    def _original_edges(self) -> tf.Tensor:
        return concat(character_starts(self._original), byte_splits(self._original)[-1:])
