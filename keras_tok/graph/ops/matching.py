"""Matches another library's regular expression, by running RE2 on character classes."""

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops.character_table import mapped_bytes, table_model
from keras_tok.graph.ops.internals import from_bytes
from keras_tok.graph.tensors.indexing import constant, count_below, flags_at, following, positions
from keras_tok.graph.tensors.light_ops import concat, gather, literal
from keras_tok.graph.tensors.texts import Spans, byte_splits, joined, matches, parted, to_bytes
from keras_tok.graph.tensors.utf8 import begins_character
from keras_tok.patterns.classes import LOOKAHEAD_FLAG, compile_pattern
from keras_tok.spec import Pattern
from keras_tok.unicode.byte_level import BYTE_CHARACTERS

BYTE_CODES = np.array([ord(character) for character in BYTE_CHARACTERS])


class PatternFinder:
    """With `by_byte`, each byte counts as the character that byte-level BPE spells it with."""

    def __init__(self, pattern: Pattern, *, by_byte: bool = False) -> None:
        self.pattern = compile_pattern(pattern)
        self.by_byte = by_byte
        classes = self.pattern.classes
        self.table = (
            constant(classes[BYTE_CODES], tf.uint8)
            if by_byte
            else table_model(classes, [bytes([name]) for name in range(128)])
        )

    def in_strings(self, strings: tf.Tensor) -> Spans:
        """The matches within each string, as spans of the joined strings."""
        buffer, splits = joined(strings), byte_splits(strings)
        if self.by_byte:
            classes = gather(self.table, tf.cast(to_bytes(buffer), tf.int32))
            return self._in_classes(classes, splits)
        starts = positions(concat(begins_character(to_bytes(buffer)), [True]))
        found = self._in_classes(mapped_bytes(buffer, self.table), count_below(starts, splits))
        return Spans(gather(starts, found.starts), gather(starts, found.ends))

    def _in_classes(self, classes: tf.Tensor, splits: tf.Tensor) -> Spans:
        if self.pattern.looked_for_below is not None:
            is_last = flags_at(splits, tf.size(classes) + literal(1))[1:]
            flagged = following(classes < self.pattern.looked_for_below, False) & ~is_last
            classes += tf.cast(flagged, tf.uint8) * LOOKAHEAD_FLAG
        return matches(parted(from_bytes(classes), splits), self.pattern.expression)
