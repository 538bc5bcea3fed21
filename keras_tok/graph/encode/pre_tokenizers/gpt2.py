"""GPT-2's split pattern, as a rule on each byte and its neighbours.

The pattern takes runs of letters, of digits and of other characters, each with the space before it.
A run of whitespace gives up its last character to what follows. Contractions are patched in.
"""

import numpy as np
import tensorflow as tf

from keras_tok.graph.encode.pre_tokenizers.characters import utf8_lengths
from keras_tok.graph.ops.character_table import mapped_bytes, table_model
from keras_tok.graph.tensors.indexing import constant, flags_at, positions
from keras_tok.graph.tensors.words import Words
from keras_tok.unicode.tables import CODE_POINTS, named_set

# A character outside ASCII is rewritten as bytes of the same kind and number: letters as "x",
# digits as "0", and whitespace as a byte that tells its length, then a filler.
_WIDE_SPACE_FILLER, _SPACE_OF_TWO, _SPACE_OF_THREE = 0x80, 0x82, 0x83
_PADDING = 3


def _between(values: tf.Tensor, first: str, last: str) -> tf.Tensor:
    return values - ord(first) <= ord(last) - ord(first)  # uint8 wraps round below `first`


class SplitAsGPT2:
    def __init__(self) -> None:
        kinds = np.zeros(CODE_POINTS, np.int32)
        for kind, name in enumerate(["L", "N", "White_Space"], 1):
            kinds[named_set(name)] = kind
        choices = kinds * 4 + utf8_lengths() - 1
        choices[:0x80] = -1
        stand_ins = [byte * length for byte in (b".", b"x", b"0") for length in range(1, 5)]
        stand_ins += [bytes([0x80 + n, *[_WIDE_SPACE_FILLER] * (n - 1)]) for n in range(1, 5)]
        self.to_ascii = table_model(choices, stand_ins)

        lengths = np.zeros((0x100, 0x100), np.int8)
        lengths[list(b"stmd")] = 2
        for first, second in (b"re", b"ve", b"ll"):
            lengths[first, second] = 3
        self.contraction_lengths = constant(lengths.reshape(-1), tf.int8)

    def __call__(self, words: Words) -> Words:
        size = words.edges[-1] + 1
        # One byte before the text and a few after it, so that neighbours are slices.
        padded = tf.pad(mapped_bytes(words.buffer, self.to_ascii), [[1, _PADDING + 1]])
        edges = flags_at(words.edges + 1, size + _PADDING + 1)

        def at(values: tf.Tensor, offset: int) -> tf.Tensor:
            return tf.slice(values, [offset + 1], [size])

        blank = tf.equal(padded, ord(" "))
        narrow_space = blank | _between(padded, "\t", "\r")
        space = narrow_space | (padded >= _WIDE_SPACE_FILLER)
        letter = _between(tf.bitwise.bitwise_or(padded, 0x20), "a", "z")
        digit = _between(padded, "0", "9")
        kind = tf.cast(letter | space, tf.uint8) * 2 + tf.cast(digit | space, tf.uint8)

        begins_run = tf.not_equal(at(kind, 0), at(kind, -1)) & ~at(blank, -1)
        solid, here = ~(space | edges), at(padded, 0)
        last_space = (
            at(narrow_space, 0) & at(solid, 1)
            | tf.equal(here, _SPACE_OF_TWO) & at(solid, 2)
            | tf.equal(here, _SPACE_OF_THREE) & at(solid, 3)
        )
        begins = begins_run | last_space | at(edges, 0)
        return words.cut_at(positions(self._with_contractions(begins, here, padded, edges)))

    def _with_contractions(
        self, begins: tf.Tensor, here: tf.Tensor, padded: tf.Tensor, edges: tf.Tensor
    ) -> tf.Tensor:
        """So far "'sa" is "'" and "sa". This moves the cut to give "'s" and "a"."""
        apostrophes = positions(begins & tf.equal(here, ord("'")))
        next_two = apostrophes[:, None] + [2, 3]
        letters = tf.where(
            tf.gather(edges, next_two), 0, tf.cast(tf.gather(padded, next_two), tf.int32)
        )
        pairs = tf.reduce_sum(letters * [0x100, 1], 1)
        lengths = tf.cast(tf.gather(self.contraction_lengths, pairs), tf.int32)
        # Without a contraction the length is 0, so the apostrophe's own cut is cleared and set.
        size = tf.size(begins)
        begins &= ~flags_at(apostrophes + tf.sign(lengths), size)
        return begins | flags_at(apostrophes + lengths, size)
