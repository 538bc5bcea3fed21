"""tensorflow-text's ops on flat tensors.

Its Python classes wrap each op in ragged bookkeeping that costs more than the op does on a short
text, and one of them takes seconds to load a large model. These are the same stock ops.
"""

import numpy as np
import tensorflow as tf
from tensorflow_text.core.pybinds import pywrap_model_converter
from tensorflow_text.python.ops.fast_bert_normalizer import gen_fast_bert_normalizer
from tensorflow_text.python.ops.fast_sentencepiece_tokenizer import gen_fast_sentencepiece_tokenizer
from tensorflow_text.python.ops.fast_wordpiece_tokenizer import gen_fast_wordpiece_tokenizer


def model_buffer(model: bytes) -> tf.Tensor:
    with tf.init_scope():
        return tf.constant(np.frombuffer(model, np.uint8))


def map_characters(
    strings: tf.Tensor, model: tf.Tensor, *, offsets: bool = False
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The new strings; if asked, the source of each new byte and each end, and their splits."""
    return gen_fast_bert_normalizer.fast_bert_normalize(strings, model, get_offsets=offsets)


def longest_first(words: tf.Tensor, model: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """WordPiece: ids, their splits by word, and their starts and ends within each word."""
    return gen_fast_wordpiece_tokenizer.fast_wordpiece_tokenize_with_offsets(words, model)[1:]


def viterbi_model(proto: bytes) -> tf.Tensor:
    return model_buffer(pywrap_model_converter.convert_sentencepiece_model(proto))


def viterbi(strings: tf.Tensor, model: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The ids on the best-scoring path through each string's bytes, and their splits."""
    ids, splits = gen_fast_sentencepiece_tokenizer.tf_text_fast_sentencepiece_tokenize(
        model, strings, 0, 0, False, False, False
    )
    return tf.ensure_shape(ids, [None]), tf.ensure_shape(splits, [None])
