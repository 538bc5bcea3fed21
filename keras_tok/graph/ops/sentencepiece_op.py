"""tensorflow-text's regular SentencePiece op, on flat tensors."""

import hashlib

import tensorflow as tf
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer as ops

# In older releases a model without a name belongs to the kernel that made it, and dies when
# `tf.random.set_seed` empties the cache of kernels. One with a name lives as long as the process.
_NEEDS_NAME = tuple(map(int, tf.__version__.split(".")[:2])) < (2, 22)


class SentencePieceOp(tf.saved_model.experimental.TrackableResource):
    def __init__(self, proto: bytes) -> None:
        super().__init__()
        self._proto = proto
        with tf.init_scope():
            _ = self.resource_handle  # the first read makes it

    def _create_resource(self) -> tf.Tensor:
        name = f"keras_tok_{hashlib.sha256(self._proto).hexdigest()}" if _NEEDS_NAME else ""
        return ops.sentencepiece_op(model=self._proto, shared_name=name)

    def tokenize(self, strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids of a vector of strings, and their int32 splits."""
        ids, splits = ops.sentencepiece_tokenize_op(
            self.resource_handle, strings, 0, 1.0, False, False, False, Tsplits=tf.int32
        )
        return tf.ensure_shape(ids, [None]), tf.ensure_shape(splits, [None])
