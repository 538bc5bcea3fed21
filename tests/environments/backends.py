"""The layers under `KERAS_BACKEND=jax` or `torch`. `scripts/test-backends` runs these."""

import importlib
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from references.data import ROOT
from tests.layers import small
from tests.layers.small import bert, plain
from tests.pages import FOR_BACKENDS, FOR_JAX, run_examples


def test_the_backend_is_not_tensorflow():
    assert keras.backend.backend() in ("jax", "torch")


@pytest.mark.parametrize("kind", small.KINDS[:4])
def test_direct_calls_and_tf_data_agree_and_decode(kind):
    tokenizer, texts = small.of_kind(kind), ["the cat sat", ""]
    ids = tokenizer(texts)
    assert plain(next(iter(tf.data.Dataset.from_tensors(texts).map(tokenizer)))) == plain(ids)
    assert plain(tokenizer.detokenize(ids)) == texts


def test_the_backends_own_tensors_decode():
    ids = keras.ops.convert_to_tensor([[6, 10, 0]])
    assert plain(kt.Detokenizer(bert())(ids)) == ["cats"]
    assert kt.DecodeStream(bert()).step(ids[0, 0]) == "cat"


def test_a_model_fits_through_tf_data_and_takes_the_result_of_a_direct_call(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    importlib.import_module("fine_tune_classifier").main()
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "The concert was wonderful. -> positive",
        "The concert was dreadful. -> negative",
    ]


def test_an_lstm_behind_the_embedding_trains_on_buckets(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    importlib.import_module("bucket_by_length").main()
    assert capsys.readouterr().out.splitlines()[-1] == "accuracy 1.0"


def test_the_embeddings_mask_reaches_the_next_layer():
    embed, pool = kt.TokenEmbedding(400, 2), keras.layers.GlobalAveragePooling1D()
    short, long = (pool(embed(kt.Preprocessor(small.gpt2(), n)(["the"]))) for n in (4, 9))
    np.testing.assert_allclose(*map(keras.ops.convert_to_numpy, (short, long)), atol=1e-6)


def test_a_pipeline_runs_directly_and_in_tf_data():
    pipeline = keras.layers.Pipeline([kt.Detokenizer(bert()), bert(sequence_length=3)])
    assert plain(pipeline(np.array([[2, 6, 10, 3]]))) == [[6, 10, 0]]
    for layers in ([bert()], [kt.Preprocessor(bert(), 4)], [bert(), kt.Detokenizer(bert())]):
        pipeline, expected = keras.layers.Pipeline(layers), ["The cats"]
        for layer in layers:
            expected = layer(expected)
        assert plain(pipeline(["The cats"])) == plain(expected)
        dataset = tf.data.Dataset.from_tensors(["The cats"]).map(pipeline)
        assert plain(next(iter(dataset))) == plain(expected)


def test_language_model_examples_come_out_of_tf_data():
    texts = tf.data.Dataset.from_tensors(["cat"])
    assert plain(next(iter(texts.map(kt.MaskedLMPreprocessor(bert(), 4))))[1]) == [[6]]
    assert plain(next(iter(texts.map(kt.CausalLMPreprocessor(bert(), 3))))[1]) == [[6, 3, 0]]


def test_layers_pickle_and_export(tmp_path):
    layer = pickle.loads(pickle.dumps(kt.Preprocessor(small.gpt2())))
    module = tf.Module()
    module.layer = layer
    module.serve = tf.function(lambda x: layer(x), input_signature=[tf.TensorSpec([1], tf.string)])
    tf.saved_model.save(module, str(tmp_path / "module"))
    kt.export_saved_model(layer, tmp_path / "alone")
    for name in ("module", "alone"):
        served = tf.saved_model.load(str(tmp_path / name)).serve(["the cat"])
        assert plain(served["token_ids"]) == plain(small.gpt2()(["the cat"]))


def test_a_layer_inside_a_model_names_the_way_that_works():
    with pytest.raises(TypeError, match="dataset.map.*preprocessor=layer"):
        kt.Preprocessor(bert(), 4)(keras.Input((), dtype="string"))


if keras.backend.backend() == "torch":

    def test_an_export_of_a_model_says_what_to_do(tmp_path):
        model = keras.Sequential([keras.Input((4,), dtype="int32"), keras.layers.Embedding(30, 2)])
        with pytest.raises(TypeError, match="KERAS_BACKEND=tensorflow"):
            kt.export_saved_model(model, tmp_path, preprocessor=kt.Preprocessor(bert(), 4))


@pytest.mark.parametrize("name", FOR_BACKENDS + FOR_JAX * (keras.backend.backend() == "jax"))
def test_the_docs_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(name)


def test_conversations_go_from_a_file_through_tf_data(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"prompt": "the", "completion": "cat"}')
    template = "{% for m in messages %}{{ m.content }} {% endfor %}"
    chat = kt.ChatPreprocessor(bert(), chat_template=template)
    (rows,) = kt.read_conversations(tmp_path).batch(2).map(chat)
    assert bert().decode(rows["token_ids"]) == ["the cat"]
