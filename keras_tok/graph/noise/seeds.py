"""Random seeds for a graph that may be copied to other machines."""

import random
import uuid

import tensorflow as tf

_HOME = f"keras_tok_home_{uuid.uuid4().hex}"


class Seeds(tf.Module):
    """A series of seeds that repeats for equal `start`s, in the process that made it.

    The tf.data service sends each worker a copy of the generator for each epoch, and every copy
    would give the same series. So a worker uses random seeds. It is detected by a named variable
    that only the creating process initialises.
    """

    def __init__(self, start: int | None) -> None:
        # Python's generator is one that `keras.utils.set_random_seed` sets.
        start = random.getrandbits(63) if start is None else start
        with tf.init_scope():
            self.generator = tf.random.Generator.from_seed(start, alg="philox")
            with tf.device("CPU:0"):
                tf.raw_ops.AssignVariableOp(resource=_home(), value=tf.constant(0.0))

    def next(self, count: int, given: tf.Tensor | None = None) -> list[tf.Tensor]:
        """With a `given` seed they follow from that alone, and the graph has no state."""
        if given is not None:
            return tf.unstack(tf.random.split(tf.ensure_shape(given, [2]), count), count)
        seeds = self.generator.uniform_full_int([count, 2], tf.int64)
        with tf.device("CPU:0"):
            is_home = tf.raw_ops.VarIsInitializedOp(resource=_home())
        entropy = tf.raw_ops.NonDeterministicInts(shape=[count, 2], dtype=tf.int64)
        return tf.unstack(tf.where(is_home, seeds, entropy))


def _home() -> tf.Tensor:
    return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name=_HOME)
