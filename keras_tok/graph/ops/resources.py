"""Hash tables, and freeing them and models, which TensorFlow would keep until the process ends.

Its unnamed resources free themselves, but the tf.data service cannot send them to its workers.
"""

import weakref
from collections.abc import Mapping

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray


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


def free_with(handle: tf.Tensor) -> None:
    """Frees the resource once `handle` is gone. Every traced function and dataset holds it."""
    if not tf.is_symbolic_tensor(handle):
        weakref.finalize(handle, _destroy, tf.raw_ops.Identity(input=handle)).atexit = False


def _destroy(handle: tf.Tensor) -> None:
    with tf.init_scope():  # the garbage collector may run while a function is traced
        if tf.executing_eagerly():
            tf.raw_ops.DestroyResourceOp(resource=handle, ignore_lookup_error=True)
