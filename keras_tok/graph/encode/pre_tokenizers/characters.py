"""Splitting at single characters, which needs no regular expression."""

from functools import reduce

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops.character_table import mapped_bytes, table_model
from keras_tok.graph.ops.matching import BYTE_CODES
from keras_tok.graph.tensors.indexing import constant, flags_at, positions, previous
from keras_tok.graph.tensors.light_ops import gather, literal, sliced
from keras_tok.graph.tensors.texts import Spans, to_bytes
from keras_tok.graph.tensors.words import Words
from keras_tok.unicode.tables import CODE_POINTS, CharacterSet
from keras_tok.unicode.translation import utf8_sizes

# Bytes that no UTF-8 holds: a member that is one byte, and the first and last of a longer one.
_ONLY, _FIRST, _LAST = 0xFE, 0xFF, 0xFD
_SPACE = ord(" ")


class CharacterFinder:
    """Finds each member of a set. With `by_byte`, as `PatternFinder` does."""

    def __init__(self, members: CharacterSet, *, by_byte: bool = False) -> None:
        self.by_byte = by_byte
        if by_byte:
            self.table = constant(members[BYTE_CODES], tf.bool)
        else:
            marks = [bytes([_ONLY])] + [bytes([_FIRST, *[0] * inner, _LAST]) for inner in range(3)]
            self.table = table_model(
                np.where(members, utf8_sizes(np.arange(CODE_POINTS)) - 1, -1), marks
            )

    def __call__(self, words: Words) -> Spans:
        if self.by_byte:
            starts = positions(gather(self.table, tf.cast(to_bytes(words.buffer), tf.int32)))
            return Spans(starts, starts + 1)
        marks = mapped_bytes(words.buffer, self.table)
        return Spans(positions(marks >= _ONLY), positions((marks >= _LAST) & (marks <= _ONLY)) + 1)


def split_at_spaces(words: Words) -> Words:
    """The runs of anything but U+0020."""
    solid = tf.not_equal(to_bytes(words.buffer + " "), _SPACE)
    edge, after_solid = flags_at(words.edges, tf.size(solid)), previous(solid, False)
    return words.keeping(
        Spans(positions(solid & (edge | ~after_solid)), positions(after_solid & (edge | ~solid)))
    )


def split_before(words: Words, mark: str, *, whole_runs: bool) -> Words:
    """Begins a word at each mark, or only at the first of each run of marks."""
    spelling = mark.encode()
    width = len(spelling)
    # With a mark's width of room on either side, each neighbour is a slice.
    room = tf.constant(b"\xff" * width)
    values = to_bytes(tf.strings.join([room, words.buffer, room]))
    is_mark = reduce(
        tf.logical_and,
        (
            tf.equal(sliced(values, offset, offset + 1 - width or None), literal(byte, tf.uint8))
            for offset, byte in enumerate(spelling)
        ),
    )
    begins = sliced(is_mark, width, None)
    if whole_runs:
        begins &= ~sliced(is_mark, 0, -width)
    return words.cut_at(positions(begins | flags_at(words.edges, tf.size(begins))))
