"""tensorflow-text's ops on flat tensors.

Its Python classes wrap each op in ragged bookkeeping that costs more than the op does on a short
text, and one of them takes seconds to load a large model. These are the same stock ops.
"""

import struct

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops import generated
from keras_tok.graph.tensors.light_ops import literal, vector

_NO_LIMIT = 2**31 - 1
_NORMALIZED_PREFIXES = 11  # its number among the fields of `EncoderConfig`


def model_buffer(model: bytes | bytearray) -> tf.Tensor:
    with tf.init_scope():
        return tf.constant(np.frombuffer(model, np.uint8))


def map_characters(
    strings: tf.Tensor, model: tf.Tensor, *, offsets: bool = False
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The new strings; if asked, the source of each new byte and each end, and their splits."""
    return generated.normalizer_ops.fast_bert_normalize(strings, model, get_offsets=offsets)


def longest_first_model(pieces: list[bytes], prefix: bytes, unknown: bytes) -> tf.Tensor:
    """A piece's id is its place. One that continues a word begins with `prefix`."""
    model = generated.build_wordpiece_model(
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
    _pieces, *numbers = generated.wordpiece_ops.fast_wordpiece_tokenize_with_offsets(words, model)
    return tuple(numbers)


def viterbi_model(proto: bytes, *, normalizes: bool = False) -> tf.Tensor:
    """Unless it `normalizes`, the op is spared its pass over the proto's character map.

    The model is a flatbuffer whose schema is private to tensorflow-text: `EncoderConfig` in
    tensorflow_text/core/kernels/sentencepiece/encoder_config.fbs.
    """
    model = bytearray(generated.convert_sentencepiece_model(proto))
    if not normalizes:
        (table,) = struct.unpack_from("<I", model)
        fields = table - struct.unpack_from("<i", model, table)[0] + 4  # past the vtable's sizes
        struct.pack_into("<H", model, fields + 2 * _NORMALIZED_PREFIXES, 0)  # 0 means absent
    return model_buffer(model)


def viterbi(strings: tf.Tensor, model: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The ids on the best-scoring path through each string's bytes, and their splits."""
    no = literal(False, tf.bool)
    ids, splits = generated.fast_sentencepiece_ops.tf_text_fast_sentencepiece_tokenize(
        model,
        strings,
        nbest_size=literal(0),  # the op cannot sample, and reads neither this nor `alpha`
        alpha=literal(0, tf.float32),
        add_bos=no,
        add_eos=no,
        reverse=no,
    )
    return vector(ids), vector(splits)
