"""Any table from one character to a string, run by tensorflow-text's `FastBertNormalize` op.

That op knows nothing of BERT but what its model says, so a model of our own makes it a fast, exact
normaliser or classifier whose tables do not depend on the ICU version.

The model is a flatbuffer whose schema is private to tensorflow-text:
tensorflow_text/core/kernels/fast_bert_normalizer_model.fbs. The bits of a trie's value are set out
in fast_bert_normalizer.h beside it. `probe.py` checks both.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import flatbuffers
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.ops import text_ops
from keras_tok.graph.tensors.indexing import count_below, pairs_at
from keras_tok.graph.tensors.light_ops import vector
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
from keras_tok.unicode.translation import Translation, utf8_sizes

MAX_OUTPUT_BYTES = 63
# A value is this flag, then the output's place in the pool, then its length in the last six bits.
_CHANGED, _POSITION_SHIFT = 1 << 30, 6
# The fields of `FastBertNormalizerModel`. The op does not read the first.
_FIELDS = _LOWER_CASE, _TRIE_ARRAY, _DATA_FOR_CODEPOINT_ZERO, _NORMALIZED_STRING_POOL = range(4)


def table_model(choices: NDArray[np.integer], outputs: Sequence[bytes]) -> tf.Tensor:
    """A model that turns code point `c` into `outputs[choices[c]]`, or leaves it if that is -1."""
    sizes = np.array([len(output) for output in outputs], int)
    return _model(np.append(_entries(sizes), np.int32(0))[choices], b"".join(outputs))


def _entries(sizes: NDArray) -> NDArray[np.int32]:
    """Empty outputs share one entry, so that the trie stores a long run of them once."""
    positions = np.where(sizes > 0, np.cumsum(sizes) - sizes, 0)
    return (_CHANGED | positions << _POSITION_SHIFT | sizes).astype(np.int32)


def _model(values: NDArray[np.int32], outputs: bytes) -> tf.Tensor:
    builder = flatbuffers.Builder()
    trie = builder.CreateNumpyVector(code_point_trie(values))
    pool = builder.CreateByteVector(outputs + b"\0")
    builder.StartObject(len(_FIELDS))
    builder.PrependUOffsetTRelativeSlot(_TRIE_ARRAY, trie, 0)
    builder.PrependInt32Slot(_DATA_FOR_CODEPOINT_ZERO, int(values[0]), 0)
    builder.PrependUOffsetTRelativeSlot(_NORMALIZED_STRING_POOL, pool, 0)
    builder.Finish(builder.EndObject())
    return text_ops.model_buffer(bytes(builder.Output()))


def mapped_strings(strings: tf.Tensor, model: tf.Tensor) -> tf.Tensor:
    return vector(text_ops.map_characters(strings, model)[0])


def mapped_bytes(buffer: tf.Tensor, model: tf.Tensor) -> tf.Tensor:
    """One string through a model, as uint8."""
    return tf.reshape(to_bytes(mapped_strings(buffer[None], model)), [-1])


class CharacterMap:
    """A normalizer that rewrites each character on its own."""

    def __init__(self, table: Translation | Mapping[int, str]) -> None:
        self.table = table if isinstance(table, Translation) else Translation.of(table)

    def then(self, other: "CharacterMap") -> "CharacterMap":
        return CharacterMap(self.table.then(other.table))

    def fits(self) -> bool:
        return bool((self.table.byte_sizes <= MAX_OUTPUT_BYTES).all())

    @cached_property
    def model(self) -> tf.Tensor:
        table, values = self.table, np.zeros(CODE_POINTS, np.int32)
        # The op passes quickly over what it has no entry for.
        stays = (table.lengths == 1) & (
            np.append(table.results, 0)[table.splits[:-1]] == table.sources
        )
        values[table.sources] = np.where(
            stays & (table.sources < 0x80), 0, _entries(table.byte_sizes)
        )
        return _model(values, table.encoded())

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
        return bool((self.table.byte_sizes > SAFE_GROWTH * utf8_sizes(self.table.sources)).any())
