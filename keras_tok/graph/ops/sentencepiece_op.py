"""tensorflow-text's regular SentencePiece op, on flat tensors."""

import uuid

import tensorflow as tf

from keras_tok.graph.ops.forks import threads_are_lost
from keras_tok.graph.ops.generated import sentencepiece_ops
from keras_tok.graph.ops.resources import free_with
from keras_tok.graph.tensors.light_ops import literal, vector


class SentencePieceOp(tf.saved_model.experimental.TrackableResource):
    def __init__(self, proto: bytes) -> None:
        super().__init__()
        self._proto = proto
        with tf.init_scope():
            free_with(self.resource_handle)

    def _create_resource(self) -> tf.Tensor:
        def model() -> tf.Tensor:
            # Before 2.22, one without a name dies when `tf.random.set_seed` drops its kernel.
            name = f"keras_tok_{uuid.uuid4()}"
            return sentencepiece_ops.sentencepiece_op(model=self._proto, shared_name=name)

        if not tf.executing_eagerly() or threads_are_lost():
            return model()
        # An eager op's kernel is cached for good, proto and all. A function's goes with it.
        return tf.function(model, autograph=False).get_concrete_function()()

    def tokenize(
        self, strings: tf.Tensor, sampling: float | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids of a vector of strings, and their int32 splits.

        `sampling` is BPE's dropout or Unigram's alpha. The op's generator takes no seed.
        """
        no = literal(False, tf.bool)
        ids, splits = sentencepiece_ops.sentencepiece_tokenize_op(
            self.resource_handle,
            strings,
            nbest_size=literal(0 if sampling is None else -1),
            alpha=literal(sampling or 1, tf.float32),
            add_bos=no,
            add_eos=no,
            reverse=no,
            Tsplits=tf.int32,
        )
        return vector(ids), vector(splits)
