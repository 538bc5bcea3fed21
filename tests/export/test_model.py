"""Exports of a model behind a preprocessor. The main suite runs them, and so does JAX's job."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers.small import bert

TEXTS = ["the cat sat on the mat", "cats", "the"]


class Positions(keras.layers.Layer):
    def build(self, shape):
        self.table = self.add_weight((8, shape[-1]))

    def compute_output_shape(self, shape):
        return shape

    def call(self, vectors):
        return vectors + self.table[: keras.ops.shape(vectors)[1]]


def classifier():
    dtypes = {"token_ids": "int32", "padding_mask": "bool"}
    inputs = {key: keras.Input((None,), dtype=dtype, name=key) for key, dtype in dtypes.items()}
    vectors = Positions()(keras.layers.Embedding(30, 4)(inputs["token_ids"]))
    pooled = keras.layers.GlobalAveragePooling1D()(vectors, mask=inputs["padding_mask"])
    return keras.Model(inputs, {"scores": keras.layers.Dense(2)(keras.layers.Dropout(0.5)(pooled))})


def floats(tensor):
    return keras.ops.convert_to_numpy(keras.ops.cast(tensor, "float32"))


@pytest.mark.wide
@pytest.mark.parametrize(
    ("policy", "padding"), [("float32", "longest"), ("mixed_bfloat16", "max_length")]
)
def test_a_model_is_served_from_text_with_any_batch_size(policy, padding, tmp_path, request):
    keras.config.set_dtype_policy(policy)
    request.addfinalizer(lambda: keras.config.set_dtype_policy("float32"))
    model, layer = classifier(), kt.Preprocessor(bert(), 8, padding=padding)
    kt.export_saved_model(model, tmp_path, preprocessor=layer)
    served = tf.saved_model.load(tmp_path).signatures
    for name, texts in (("serving_default", [TEXTS]), ("pair", [TEXTS[1:2], TEXTS[2:]])):
        features = {key: layer(*texts)[key].numpy() for key in model.input}
        scores = served[name](
            **dict(zip(("text", "text_pair"), map(tf.constant, texts), strict=False))
        )["scores"]
        assert scores.dtype == tf.float32
        np.testing.assert_allclose(
            scores, floats(model(features)["scores"]), atol=1e-6 if policy == "float32" else 2e-3
        )


@pytest.mark.wide
def test_a_model_of_one_input_takes_the_ids_and_windows_name_their_text(tmp_path):
    model = keras.Sequential([keras.Input((4,), dtype="int64"), keras.layers.Embedding(30, 2)])
    layer = kt.Preprocessor(bert(), 4, stride=0, outputs=["token_ids", "sample_index"])
    kt.export_saved_model(model, tmp_path, preprocessor=layer)
    loaded = tf.saved_model.load(tmp_path)
    served, features = loaded.serve(TEXTS), layer(TEXTS)
    np.testing.assert_array_equal(served["sample_index"], features["sample_index"])
    np.testing.assert_allclose(served["output_0"], floats(model(features["token_ids"].numpy())))


def test_a_model_that_does_not_fit_its_preprocessor_is_told_how(tmp_path):
    with pytest.raises(TypeError, match="preprocessor=layer"):
        kt.export_saved_model(classifier(), tmp_path)
    with pytest.raises(ValueError, match="takes 'padding_mask'.*`outputs`"):
        layer = kt.Preprocessor(bert(), 8, outputs=["token_ids"])
        kt.export_saved_model(classifier(), tmp_path, preprocessor=layer)
    with pytest.raises(ValueError, match="`sequence_length`"):
        model = keras.Sequential([keras.Input((4,), dtype="int32"), keras.layers.Embedding(30, 2)])
        kt.export_saved_model(model, tmp_path, preprocessor=layer)


@pytest.mark.wide
def test_an_encoder_and_a_decoder_each_have_their_own_length(tmp_path):
    keys = ("encoder_token_ids", "decoder_token_ids")
    inputs = {key: keras.Input((None,), dtype="int32", name=key) for key in keys}
    source, target = (Positions()(keras.layers.Embedding(30, 4)(inputs[key])) for key in keys)
    model = keras.Model(inputs, keras.layers.Attention()([target, source]))
    layer = kt.Seq2SeqPreprocessor(bert(), 8, 6, padding="longest", decoder_start_token="[CLS]")
    kt.export_saved_model(model, tmp_path, preprocessor=layer)
    loaded, x = tf.saved_model.load(tmp_path), layer(TEXTS, ["cats"] * 3)[0]
    wanted = floats(model({key: x[key].numpy() for key in keys}))
    np.testing.assert_allclose(loaded.serve(TEXTS, ["cats"] * 3), wanted, atol=1e-6)
