"""tensorflow-text's ops on flat tensors.

Its Python classes wrap each op in ragged bookkeeping that costs more than the op does on a short
text, and one of them takes seconds to load a large model. These are the same stock ops.
"""

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops import generated

_NO_LIMIT = 2**31 - 1


def model_buffer(model: bytes) -> tf.Tensor:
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


def viterbi_model(proto: bytes) -> tf.Tensor:
    return model_buffer(generated.convert_sentencepiece_model(proto))


def viterbi(strings: tf.Tensor, model: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The ids on the best-scoring path through each string's bytes, and their splits."""
    ids, splits = generated.fast_sentencepiece_ops.tf_text_fast_sentencepiece_tokenize(
        model,
        strings,
        nbest_size=0,  # the op cannot sample, and reads neither this nor `alpha`
        alpha=0,
        add_bos=False,
        add_eos=False,
        reverse=False,
    )
    return tf.ensure_shape(ids, [None]), tf.ensure_shape(splits, [None])
