import gc

import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers import small


def new_tokenizer():
    return kt.SentencePieceTokenizer(small.proto(model_type="bpe", byte_fallback=True))


def test_a_dropped_tokenizer_frees_its_tables_and_models():
    tokenizer = new_tokenizer()
    graph = tf.function(tokenizer).get_concrete_function(tf.TensorSpec([None], tf.string))
    names = [tf.identity(each) for each in graph.captured_inputs if each.dtype == tf.resource]
    tokenizer("the cat")
    del tokenizer, graph
    for _ in range(2):  # a traced function lets go of its graph only as it is collected
        gc.collect()
    assert len(names) >= 2
    for name in names:
        with pytest.raises(tf.errors.NotFoundError):
            tf.raw_ops.DestroyResourceOp(resource=name, ignore_lookup_error=False)


def test_an_iterator_outlives_its_tokenizer_and_its_dataset():
    expected = small.of_kind("sentencepiece_bpe")(small.SENTENCES).to_list()
    rows = iter(tf.data.Dataset.from_tensors(small.SENTENCES).repeat().map(new_tokenizer()))
    for _ in range(3):
        gc.collect()
        tf.random.set_seed(None)  # which empties the cache of kernels
        assert next(rows).to_list() == expected
