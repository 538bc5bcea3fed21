import json
import pickle
from collections import Counter

import keras
import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

import keras_tok as kt
from references.data import HARD_TEXTS
from tests.layers import small
from tests.layers.small import plain, untraced

RATES = {
    "unigram": {"alpha": 0.1},
    "sentencepiece_bpe": {"dropout": 0.3},
    "byte_pair": {"dropout": 0.3},
}


@untraced()
@pytest.mark.parametrize("kind", RATES)
def test_samples_spell_what_the_exact_ids_do_and_come_only_in_training(kind):
    exact = small.of_kind(kind).with_tokens(["<the>"])
    sampler = pickle.loads(pickle.dumps(exact.with_sampling(**RATES[kind])))
    texts = [*HARD_TEXTS, *small.SENTENCES * 4, "hello<the>hello"]
    ids, samples = plain(exact(texts)), plain(sampler(texts, training=True))
    assert plain(sampler(texts)) == plain(sampler(texts, training=False)) == ids != samples
    assert exact.decode(samples) == exact.decode(ids)
    assert exact.token_to_id("<the>") in samples[-1]
    text = "hello the cats " * 20
    ids, starts, ends = plain(sampler.tokenize_with_offsets(text, training=True))
    pieces = [token.strip("▁Ġ") for token in exact.id_to_token(ids)]
    assert [text[start:end].strip() for start, end in zip(starts, ends, strict=True)] == pieces


@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ({}, {"alpha": 0.2}),
        ({"model_type": "bpe"}, {"dropout": 0.3}),
        ({"model_type": "bpe", "user_defined_symbols": "<x>"}, {"dropout": 0.3}),
    ],
)
def test_equal_words_are_drawn_apart_from_sentencepieces_distribution(options, rate):
    proto, count, (number,) = small.proto(**options), 20_000, rate.values()
    sampler = kt.SentencePieceTokenizer(proto).with_sampling(**rate)
    reference = sentencepiece.SentencePieceProcessor(model_proto=proto)
    for word in ("the", "hello", "cats"):
        ours = Counter(map(tuple, plain(sampler([word] * count, training=True))))
        drawn = reference.encode([word] * count, enable_sampling=True, alpha=number, nbest_size=-1)
        theirs = Counter(map(tuple, drawn))
        assert len(theirs) > 1
        assert (ours - theirs).total() / count < 0.04


class Subclassed(keras.Model):
    def __init__(self, layer):
        super().__init__()
        self.preprocess = layer

    def call(self, text):
        return self.preprocess(text)["padding_mask"]


def test_a_model_samples_in_fit_and_nowhere_else(tmp_path):
    layer = kt.Preprocessor(small.gpt2().with_sampling(dropout=1), 4)
    text, texts = keras.Input((), dtype="string"), tf.constant(["the"])
    count = keras.ops.sum(keras.ops.cast(layer(text)["padding_mask"], "float32"), 1, keepdims=True)
    model = keras.Model(text, keras.layers.Dense(1, kernel_initializer="ones")(count))
    model.compile(keras.optimizers.SGD(0.0), "mae")
    assert model.fit(texts, np.zeros(1), verbose=0).history["loss"] == [3]
    assert model.evaluate(texts, np.zeros(1), verbose=0) == 1
    assert (
        np.sum(Subclassed(layer)(texts, training=True)) == 3
        and np.sum(Subclassed(layer)(texts)) == 1
    )
    assert np.sum(keras.Model(text, layer(text, training=True))(texts)["padding_mask"]) == 3
    kt.export_saved_model(layer, tmp_path)
    assert np.sum(tf.saved_model.load(str(tmp_path)).serve(texts)["padding_mask"]) == 1


def test_with_sampling_off_the_graph_has_the_same_ops():
    def ops(tokenizer):
        graph = tf.function(tokenizer).get_concrete_function(tf.TensorSpec([None], tf.string)).graph
        return [op.type for op in graph.get_operations()]

    exact = small.of_kind("unigram")
    assert ops(exact.with_sampling(alpha=0.1)) == ops(exact)


@untraced()
def test_a_files_dropout_is_the_rate_until_it_is_taken_off(tmp_path):
    vocabulary, merges = small.byte_pair_files()
    model = {
        "type": "BPE",
        "vocab": vocabulary,
        "merges": merges,
        "dropout": 1,
        "unk_token": "<unk>",
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model}))
    sampler = kt.Tokenizer.from_file(tmp_path / "tokenizer.json")
    assert [len(sampler("the", training=on)) for on in (True, False)] == [3, 1]
    assert len(sampler.with_sampling()("the", training=True)) == 1
    with pytest.warns(UserWarning, match="Sampling is left out"):
        sampler.export_to_transformers(tmp_path / "out")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("wordpiece", {"dropout": 0.1}, "WordPiece model .* cannot sample"),
        ("unigram", {"dropout": 0.1}, "Pass only `alpha`"),
        ("byte_pair", {"alpha": 0.1}, "Pass only `dropout`"),
        ("byte_pair", {"dropout": 10}, "from 0 to 1"),
        ("byte_pair", {}, "needs a rate"),
    ],
)
def test_a_rate_that_the_model_has_no_use_for_is_refused(kind, options, message):
    with pytest.raises(ValueError, match=message):
        small.of_kind(kind).with_sampling(**options)
