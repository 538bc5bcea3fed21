"""Any table from one character to a string, run by tensorflow-text's `FastBertNormalize` op.

That op knows nothing of BERT but what its model says, so a model of our own makes it a fast, exact
normaliser or classifier whose tables do not depend on the ICU version.

The model is a flatbuffer whose schema is private to tensorflow-text:
tensorflow_text/core/kernels/fast_bert_normalizer_model.fbs. The bits of a trie's value are set out
in fast_bert_normalizer.h beside it. `probe.py` checks both.
"""

from collections.abc import Sequence
from functools import cached_property

import flatbuffers
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.ops import text_ops
from keras_tok.graph.tensors.indexing import count_below, pairs_at
from keras_tok.graph.tensors.lean import vector
from keras_tok.graph.tensors.texts import (
    SAFE_GROWTH,
    Texts,
    byte_splits,
    joined,
    parted,
    to_bytes,
    within_limits,
)
from keras_tok.unicode.double_array import code_point_trie
from keras_tok.unicode.tables import CODE_POINTS

MAX_OUTPUT_BYTES = 63
# A value is this flag, then the output's place in the pool, then its length in the last six bits.
_CHANGED, _POSITION_SHIFT = 1 << 30, 6
# The fields of `FastBertNormalizerModel`. The op does not read the first.
_FIELDS = _LOWER_CASE, _TRIE_ARRAY, _DATA_FOR_CODEPOINT_ZERO, _NORMALIZED_STRING_POOL = range(4)


def table_model(choices: NDArray[np.integer], outputs: Sequence[bytes]) -> tf.Tensor:
    """A model that turns code point `c` into `outputs[choices[c]]`, or leaves it if that is -1."""
    lengths = np.array([len(output) for output in outputs] + [0])
    entries = _CHANGED | (np.cumsum(lengths) - lengths) << _POSITION_SHIFT | lengths
    entries[-1] = 0
    values = entries.astype(np.int32)[choices]
    builder = flatbuffers.Builder()
    trie = builder.CreateNumpyVector(code_point_trie(values))
    pool = builder.CreateByteVector(b"".join(outputs) + b"\0")
    builder.StartObject(len(_FIELDS))
    builder.PrependUOffsetTRelativeSlot(_TRIE_ARRAY, trie, 0)
    builder.PrependInt32Slot(_DATA_FOR_CODEPOINT_ZERO, int(values[0]), 0)
    builder.PrependUOffsetTRelativeSlot(_NORMALIZED_STRING_POOL, pool, 0)
    builder.Finish(builder.EndObject())
    return text_ops.model_buffer(bytes(builder.Output()))


def mapping_model(mapping: dict[int, str]) -> tf.Tensor:
    """A model that does what `str.translate(mapping)` does."""
    # The op passes quickly over what it has no entry for.
    mapping = {code: text for code, text in mapping.items() if code > 0x7F or text != chr(code)}
    index = {output: number for number, output in enumerate(dict.fromkeys(mapping.values()))}
    choices = np.full(CODE_POINTS, -1, np.int32)
    choices[list(mapping)] = [index[output] for output in mapping.values()]
    return table_model(choices, [output.encode() for output in index])


def mapped_strings(strings: tf.Tensor, model: tf.Tensor) -> tf.Tensor:
    return vector(text_ops.map_characters(strings, model)[0])


def mapped_bytes(buffer: tf.Tensor, model: tf.Tensor) -> tf.Tensor:
    """One string through a model, as uint8."""
    return tf.reshape(to_bytes(mapped_strings(buffer[None], model)), [-1])


class CharacterMap:
    """A normalizer that rewrites each character on its own."""

    def __init__(self, mapping: dict[int, str]) -> None:
        self.mapping = mapping

    def then(self, other: "CharacterMap") -> "CharacterMap":
        """Both maps as one."""
        composed = {code: text.translate(other.mapping) for code, text in self.mapping.items()}
        return CharacterMap(other.mapping | composed)

    def fits(self) -> bool:
        longer = (text for text in self.mapping.values() if len(text) > MAX_OUTPUT_BYTES // 4)
        return all(len(text.encode()) <= MAX_OUTPUT_BYTES for text in longer)

    @cached_property
    def model(self) -> tf.Tensor:
        return mapping_model(self.mapping)

    def __call__(self, texts: Texts) -> Texts:
        if texts.alignments is None:
            return self.size_checked(self.unchecked(texts))
        return self.unchecked(self.checked_ahead(texts))

    def checked_ahead(self, texts: Texts) -> Texts:
        """The texts, unless the map would make them too large. Origins take far more memory."""
        if not self._can_swell:
            return texts
        sizes = tf.strings.length(mapped_strings(texts.strings, self.model))
        return texts._replace(strings=within_limits(texts.strings, sizes))

    def unchecked(self, texts: Texts) -> Texts:
        """For a caller that maps parts of texts, and checks the size of whole ones."""
        if texts.alignments is None:
            return Texts(mapped_strings(texts.strings, self.model))
        buffer = joined(texts.strings)[None]
        buffer, origins, _ = text_ops.map_characters(buffer, self.model, offsets=True)
        origins = tf.cast(tf.reshape(origins, [-1])[:-1], tf.int32)
        strings = parted(buffer[0], count_below(origins, byte_splits(texts.strings)))
        return Texts(strings, pairs_at(texts.alignments, origins))

    def size_checked(self, texts: Texts) -> Texts:
        """What this map made, unless that is too large to go on with."""
        if not self._can_swell:
            return texts
        sizes = tf.strings.length(texts.strings)
        return texts._replace(strings=within_limits(texts.strings, sizes))

    @cached_property
    def _can_swell(self) -> bool:
        return any(
            len(text.encode()) > SAFE_GROWTH * len(chr(code).encode(errors="replace"))
            for code, text in self.mapping.items()
            if text
        )
