"""A hash table from strings to ids."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf


def string_table(
    ids: Mapping[str, int] | Mapping[bytes, int], default: int = -1
) -> tf.lookup.StaticHashTable:
    # An empty table raises, and no word is this invalid sequence, which is longer than any byte.
    keys = np.array([*ids] or [b"\xff\0unused"], object)
    values = np.array([*ids.values()] or [default], np.int32)
    with tf.init_scope():
        return tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(tf.constant(keys, tf.string), values), default
        )
