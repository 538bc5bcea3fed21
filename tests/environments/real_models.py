"""The examples that need keras-hub. `scripts/test-real-models` runs these."""

import gc
import importlib

import keras
import keras_hub
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from references.data import ROOT

# From the models in PyTorch. `python -m benchmarks.span_parity` prints such figures.
REFERENCE_EMBEDDINGS = [
    [-0.1028, 0.0473, 0.0766],
    [-0.0783, 0.0511, 0.0319],
    [-0.0465, 0.0333, 0.0204],
    [-0.0123, 0.0609, -0.0005],
]
REFERENCE_SCORES = [-11.089, 5.466, -9.629]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.syspath_prepend(ROOT / "examples" / "real_models")
    yield importlib.import_module
    keras.utils.clear_session()
    gc.collect()


def test_one_saved_model_turns_text_into_a_label(example, tmp_path, capsys):
    example("sentiment").main(str(tmp_path))
    assert [line.partition(" (")[0] for line in capsys.readouterr().out.splitlines()[-2:]] == [
        "A warm, funny and wise film. -> POSITIVE",
        "Two hours that I will never get back. -> NEGATIVE",
    ]


def test_one_saved_model_finds_answers_in_the_first_and_the_last_window(example, tmp_path, capsys):
    answering = example("question_answering")
    assert len(answering.LIGHTHOUSE.partition("Zoë")[0].split()) > answering.WINDOW
    answering.main(str(tmp_path))
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "Who was the last keeper? -> Zoë Lindqvist",
        "When did work on the lighthouse begin? -> 1861",
    ]


def test_one_saved_model_finds_entities_in_every_window(example, tmp_path, capsys):
    entities = example("named_entities")
    entities.main(str(tmp_path))
    found = [line.split(" ", 3) for line in capsys.readouterr().out.splitlines()[-5:]]
    assert all(entities.LIGHTHOUSE[int(start) : int(end)] == text for _, start, end, text in found)
    assert [(label, text) for label, _, _, text in found] == [
        ("LOC", "Skarvøy"),
        ("LOC", "Bergen"),
        ("ORG", "Siemens"),
        ("PER", "Zoë Lindqvist"),
        ("LOC", "São Paulo"),
    ]


def test_one_saved_model_embeds_chunks_as_sentence_transformers_does(example, tmp_path):
    embedding = example("embed_documents")
    chunks = embedding.main(str(tmp_path))
    expected = [*embedding.LIGHTHOUSE.split("\n\n"), "Zoë rows."]
    assert [text.decode() for text in chunks["text"].numpy()] == [
        f"passage: {text}" for text in expected
    ]
    np.testing.assert_allclose(chunks["embedding"][:, :3], REFERENCE_EMBEDDINGS, atol=5e-4)


def test_one_saved_model_scores_passages_as_sentence_transformers_does(example, tmp_path):
    np.testing.assert_allclose(example("rerank").main(str(tmp_path)), REFERENCE_SCORES, atol=5e-3)


@pytest.mark.parametrize("fit", ["fit_tagger", "fit_reader"])
def test_models_learn_from_spans_of_characters(example, fit):
    keras.utils.set_random_seed(0)
    losses = getattr(example("fit_on_spans"), fit)()
    assert losses[-1] < losses[0] / 2


def test_a_model_pre_trains_from_files_on_its_own_vocabulary(example, tmp_path):
    losses = example("pretrain_masked").main([ROOT / "README.md", ROOT / "LICENSE"], tmp_path)
    assert losses[-1] < losses[0] - 0.5


def test_gpt2_streams_whole_characters(example):
    pieces = list(example("generate").generate("cat 🦜 dog 🦜 cat 🦜 dog 🦜 cat 🦜 dog", 4))
    assert pieces == [" ", "", "🦜", " cat", ""]


def test_a_pretrained_backbone_fine_tunes_through_tf_data(example, capsys):
    example("fine_tune_classifier").main("hf://sentence-transformers/all-MiniLM-L6-v2")
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "The concert was wonderful. -> positive",
        "The concert was dreadful. -> negative",
    ]


def test_keras_hubs_language_models_train_on_our_examples():
    tokenizer = kt.models.BertTokenizer(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b"])
    size = {"num_layers": 1, "num_heads": 1, "hidden_dim": 8, "intermediate_dim": 8}
    masked = keras_hub.models.BertMaskedLM(keras_hub.models.BertBackbone(7, **size))
    causal = keras_hub.models.GPT2CausalLM(keras_hub.models.GPT2Backbone(7, **size))
    texts = tf.data.Dataset.from_tensors(["a b a b", "b a"])
    for model, layer in ((masked, kt.MaskedLMPreprocessor), (causal, kt.CausalLMPreprocessor)):
        model.jit_compile = False
        losses = model.fit(texts.map(layer(tokenizer, 8)), verbose=0).history["loss"]
        assert np.isfinite(losses[0]) and losses[0] > 0
