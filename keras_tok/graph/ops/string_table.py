"""Hash tables from strings or numbers to ids."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.ops.resources import free_with


def hash_table(
    keys: NDArray, values: NDArray[np.integer], default: int
) -> tf.lookup.StaticHashTable:
    with tf.init_scope():
        entries = tf.lookup.KeyValueTensorInitializer(keys, values)
        table = tf.lookup.StaticHashTable(entries, default)
        free_with(table.resource_handle)
    return table


def string_table(
    ids: Mapping[str, int] | Mapping[bytes, int], default: int = -1
) -> tf.lookup.StaticHashTable:
    # An empty table raises, and no word is this invalid sequence, which is longer than any byte.
    keys = np.array([*ids] or [b"\xff\0unused"], object)
    return hash_table(keys, np.array([*ids.values()] or [default], np.int32), default)
