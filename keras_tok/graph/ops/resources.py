"""Frees tables and models, which TensorFlow would keep under their names until the process ends.

Its unnamed resources free themselves, but the tf.data service cannot send them to its workers.
"""

import weakref

import tensorflow as tf


def free_with(handle: tf.Tensor) -> None:
    """Frees the resource once `handle` is gone. Every traced function and dataset holds it."""
    if not tf.is_symbolic_tensor(handle):
        weakref.finalize(handle, _destroy, tf.raw_ops.Identity(input=handle)).atexit = False


def _destroy(handle: tf.Tensor) -> None:
    with tf.init_scope():  # the garbage collector may run while a function is traced
        if tf.executing_eagerly():
            tf.raw_ops.DestroyResourceOp(resource=handle, ignore_lookup_error=True)
