"""Makes a string of a tensor's bytes, for which TensorFlow has no op.

A serialised tensor is a `TensorProto` (tensorflow/core/framework/tensor.proto). The last field
written for uint8 is `tensor_content`, which holds the bytes as they are.
"""

import tensorflow as tf


def from_bytes(values: tf.Tensor) -> tf.Tensor:
    """The reverse of `to_bytes`: the uint8 values [97, 98] give "ab"."""
    serialized, size = tf.io.serialize_tensor(values), tf.size(values)
    return tf.strings.substr(serialized, -size, size)
