"""The three uses of a layer, and the ways of copying and saving it."""

import copy
import json
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from references.data import HARD_TEXTS
from tests.layers import small
from tests.layers.small import bert, plain, run_python, untraced

TEXTS = ["the cat sat", "hello world", "", "cats playing"]
LABELS = np.array([0, 1, 0, 1])


@pytest.mark.parametrize("kind", small.KINDS)
def test_direct_calls_tf_data_and_a_model_give_equal_ids(kind):
    tokenizer = small.of_kind(kind)
    expected = plain(tokenizer(HARD_TEXTS))
    texts = tf.data.Dataset.from_tensor_slices(HARD_TEXTS)
    assert plain(list(texts.map(tokenizer, tf.data.AUTOTUNE))) == expected
    assert sum(plain(list(texts.batch(7).map(tokenizer, tf.data.AUTOTUNE))), []) == expected
    text = keras.Input((), dtype="string")
    model = keras.Model(text, tokenizer(text))
    assert plain(model.predict(texts.batch(50), verbose=0)) == expected


def head():
    return [
        keras.layers.Embedding(20, 4),
        keras.layers.GlobalAveragePooling1D(),
        keras.layers.Dense(1, "sigmoid"),
    ]


def functional():
    text = keras.Input((), dtype="string")
    return keras.Model(
        text, keras.Sequential(head())(kt.Preprocessor(bert(), 6)(text)["token_ids"])
    )


@pytest.mark.parametrize(
    "build",
    [
        functional,
        lambda: keras.Sequential(
            [keras.Input((), dtype="string"), bert(sequence_length=4), *head()]
        ),
        lambda: keras.Sequential([bert(sequence_length=4), *head()]),
    ],
)
def test_a_model_with_the_tokenizer_inside_fits_saves_and_clones(build, tmp_path):
    keras.utils.set_random_seed(0)
    model, texts = build(), np.array(TEXTS, object)
    model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy")
    model.fit(texts, LABELS, epochs=20, verbose=0)
    scores = model.predict(texts, verbose=0)
    assert scores.round().ravel().tolist() == LABELS.tolist()

    model.save(tmp_path / "model.keras")
    clone = keras.models.clone_model(model)
    clone.set_weights(model.get_weights())
    for other in (clone, keras.models.load_model(tmp_path / "model.keras")):
        with untraced():
            np.testing.assert_allclose(other(tf.constant(TEXTS)), scores, rtol=1e-5)


def every_layer():
    tokenizer = small.new_bert(sequence_length=5, special_tokens=["<x>"], output_dtype="int64")
    names = {"token_ids": "ids"}
    return [
        tokenizer,
        kt.Preprocessor(
            bert(), 5, stride=1, outputs=("ids", "offsets", "sample_index"), names=names
        ),
        kt.Preprocessor(bert(), template=["$A", "."], pad_to_multiple_of=4, names="transformers"),
        kt.MaskedLMPreprocessor(bert(), 8, whole_word=True, seed=3),
        kt.CausalLMPreprocessor(bert(), 4, add_end_token=False),
    ]


@pytest.mark.parametrize("index", range(5))
@untraced()
def test_copies_give_the_same_results_in_the_shapes_that_keras_expects(index):
    layer = every_layer()[index]
    config = json.loads(json.dumps(keras.saving.serialize_keras_object(layer)))
    copies = [keras.saving.deserialize_keras_object(config), pickle.loads(pickle.dumps(layer))]
    result = layer([*TEXTS, "<x>"])
    for other in [*copies, copy.deepcopy(layer)]:
        assert type(other) is type(layer) and other.get_config() == layer.get_config()
        assert plain(other([*TEXTS, "<x>"])) == plain(result)

    symbolic = layer(keras.Input((), dtype="string"))
    tf.nest.assert_same_structure(symbolic, result)
    for promised, real in zip(tf.nest.flatten(symbolic), tf.nest.flatten(result), strict=True):
        assert real.dtype == promised.dtype and real.shape.is_compatible_with(promised.shape)


def test_a_config_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match="config version 99.*Upgrade"):
        type(bert()).from_config(bert().get_config() | {"config_version": 99})


def test_an_input_that_is_not_a_string_shows_the_right_one():
    with pytest.raises(TypeError, match='dtype="string"'):
        bert()(keras.Input(()))


LOAD_AFTER_PLAIN_IMPORT = """
import keras_tok
import keras, pickle, tensorflow as tf
for model in (keras.models.load_model("model.keras"), pickle.load(open("model.pickle", "rb"))):
    print(model([tf.constant(["The cats"]), tf.constant(["sat"])]).numpy()[0].decode())
print(keras_tok.Tokenizer.from_preset("preset")("The cats").numpy())
"""


@pytest.mark.wide
def test_saved_files_load_in_a_new_process_without_the_vocabulary(tmp_path):
    vocabulary = tmp_path / "vocab.txt"
    vocabulary.write_text("\n".join(small.WORDS.split()))
    tokenizer = kt.models.BertTokenizer(vocabulary, lowercase=True)
    texts = [keras.Input((), dtype="string") for _ in range(2)]
    ids = kt.Preprocessor(tokenizer)(texts[0], text_pair=texts[1])["token_ids"]
    model = keras.Model(texts, kt.Detokenizer(tokenizer, skip_special_tokens=False)(ids))
    model.save(tmp_path / "model.keras")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    tokenizer.save_to_preset(tmp_path / "preset")
    vocabulary.unlink()
    printed = run_python("-c", LOAD_AFTER_PLAIN_IMPORT, cwd=tmp_path).splitlines()
    assert printed == ["[CLS] the cats [SEP] sat [SEP]"] * 2 + ["[ 5  6 10]"]


def resumes(dataset, folder):
    iterator = iter(dataset)
    next(iterator)
    path = tf.train.Checkpoint(iterator=iterator).save(folder / "position")
    restored = iter(dataset)
    tf.train.Checkpoint(iterator=restored).restore(path)
    rest = plain(list(restored))
    return len(rest) > 0 and rest == plain(list(iterator))


def ignoring_external_state(dataset):
    options = tf.data.Options()
    options.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    return dataset.with_options(options)


@pytest.mark.parametrize("kind", small.KINDS)
def test_an_iterator_checkpoints_and_resumes(kind, tmp_path):
    texts = tf.data.Dataset.from_tensor_slices(HARD_TEXTS).batch(9)
    dataset = texts.map(kt.Preprocessor(small.of_kind(kind), 16))
    if kind in ("byte_pair", "sentencepiece_bpe"):  # TensorFlow takes their op for a stateful one
        dataset = ignoring_external_state(dataset)
    assert resumes(dataset, tmp_path)


def test_an_iterator_over_packed_documents_resumes(tmp_path):
    texts = tf.data.Dataset.from_tensor_slices(HARD_TEXTS)
    assert resumes(kt.pack_documents(texts, bert(), 32), tmp_path)


def test_an_iterator_over_masked_examples_resumes_with_the_same_texts(tmp_path):
    texts = tf.data.Dataset.from_tensor_slices(TEXTS).map(kt.MaskedLMPreprocessor(bert(), 8))
    assert resumes(ignoring_external_state(texts.map(lambda x, *_: x["padding_mask"])), tmp_path)
