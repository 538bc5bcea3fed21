"""tensorflow-text's ops on flat tensors.

Its Python classes wrap each op in ragged bookkeeping that costs more than the op does on a short
text, and one of them takes seconds to load a large model. These are the same stock ops.
"""

import struct
import uuid

import numpy as np
import tensorflow as tf
import tensorflow_text

from keras_tok.graph.ops.forks import threads_are_lost
from keras_tok.graph.ops.resources import free_with
from keras_tok.graph.tensors.light_ops import literal, vector

_NO_LIMIT = 2**31 - 1
_NORMALIZED_PREFIXES = 11  # its number among the fields of `EncoderConfig`


def unsupported_release(cause: str) -> str:
    """The message for a release in which something private has changed."""
    return (
        f"keras_tok cannot give exact ids with TensorFlow {tf.__version__} and tensorflow-text "
        f"{tensorflow_text.__version__}: {cause}. Upgrade keras_tok, or install a release that it "
        "is tested with: pip install 'tensorflow-text>=2.20,<2.23'"
    )


# These generated modules are not part of tensorflow-text's public interface.
try:
    from tensorflow_text.core.pybinds.pywrap_model_converter import convert_sentencepiece_model
    from tensorflow_text.python.ops.fast_bert_normalizer import (
        gen_fast_bert_normalizer as normalizer_ops,
    )
    from tensorflow_text.python.ops.fast_sentencepiece_tokenizer import (
        gen_fast_sentencepiece_tokenizer as fast_sentencepiece_ops,
    )
    from tensorflow_text.python.ops.fast_wordpiece_tokenizer import (
        gen_fast_wordpiece_tokenizer as wordpiece_ops,
    )
    from tensorflow_text.python.ops.sentencepiece_tokenizer import (
        gen_sentencepiece_tokenizer as sentencepiece_ops,
    )
except ImportError as error:
    raise ImportError(unsupported_release(f"a module has moved ({error})")) from error


def model_buffer(model: bytes | bytearray) -> tf.Tensor:
    with tf.init_scope():
        return tf.constant(np.frombuffer(model, np.uint8))


def map_characters(
    strings: tf.Tensor, model: tf.Tensor, *, offsets: bool = False
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The new strings; if asked, the source of each new byte and each end, and their splits."""
    return normalizer_ops.fast_bert_normalize(strings, model, get_offsets=offsets)


def longest_first_model(pieces: list[bytes], prefix: bytes, unknown: bytes) -> tf.Tensor:
    """A piece's id is its place. One that continues a word begins with `prefix`."""
    model = tensorflow_text.build_fast_wordpiece_model(
        pieces,
        _NO_LIMIT,  # max_bytes_per_token, which means the bytes of a word
        prefix,
        unknown,
        True,  # no_pretokenization: each string is one word
        False,  # support_detokenization
    )
    return model_buffer(model)


def longest_first(words: tf.Tensor, model: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """WordPiece: ids, their splits by word, and their starts and ends within each word."""
    _pieces, *numbers = wordpiece_ops.fast_wordpiece_tokenize_with_offsets(words, model)
    return tuple(numbers)


def viterbi_model(proto: bytes, *, normalizes: bool = False) -> tf.Tensor:
    """Unless it `normalizes`, the op is spared its pass over the proto's character map.

    The model is a flatbuffer whose schema is private to tensorflow-text: `EncoderConfig` in
    tensorflow_text/core/kernels/sentencepiece/encoder_config.fbs.
    """
    model = bytearray(convert_sentencepiece_model(proto))
    if not normalizes:
        (table,) = struct.unpack_from("<I", model)
        fields = table - struct.unpack_from("<i", model, table)[0] + 4  # past the vtable's sizes
        struct.pack_into("<H", model, fields + 2 * _NORMALIZED_PREFIXES, 0)  # 0 means absent
    return model_buffer(model)


def viterbi(strings: tf.Tensor, model: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The ids on the best-scoring path through each string's bytes, and their splits."""
    no = literal(False, tf.bool)
    ids, splits = fast_sentencepiece_ops.tf_text_fast_sentencepiece_tokenize(
        model,
        strings,
        nbest_size=literal(0),  # the op cannot sample, and reads neither this nor `alpha`
        alpha=literal(0, tf.float32),
        add_bos=no,
        add_eos=no,
        reverse=no,
    )
    return vector(ids), vector(splits)


class SentencePieceOp(tf.saved_model.experimental.TrackableResource):
    """The regular SentencePiece op."""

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
