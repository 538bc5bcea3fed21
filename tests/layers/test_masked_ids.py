"""Masking on rows of ids, in runs of words, and from the seed of a call."""

import itertools
import pickle
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers import small
from tests.layers.small import bert, plain, untraced

TEXT = "the cats sat on a mat playing . " * 5
WORDS = [5, 6, 7, 8, 9, 11]  # each is a word of one token


def chosen_places(example):
    x, _, weights = example
    chosen = np.zeros(x["token_ids"].shape, bool)
    rows, slots = np.nonzero(weights.numpy())
    chosen[rows, x["mask_positions"].numpy()[rows, slots]] = True
    return chosen


def run_lengths(chosen):
    return Counter(len(list(run)) for row in chosen for on, run in itertools.groupby(row) if on)


def test_packed_rows_keep_their_keys_and_their_separators():
    texts = tf.data.Dataset.from_tensor_slices([TEXT[: 8 * (n % 9)] for n in range(4000)])
    rows = next(iter(kt.pack_documents(texts, bert(), 100, add_special_tokens=True).batch(999)))
    x, y, weights = example = kt.MaskedLMPreprocessor(bert(), 100)(rows, seed=[1, 2])
    assert set(x) == {*rows, "mask_positions"}
    assert all(plain(x[key]) == plain(rows[key]) for key in set(rows) - {"token_ids"})
    ids, seen, chosen = rows["token_ids"].numpy(), x["token_ids"].numpy(), chosen_places(example)
    assert not chosen[ids < 5].any() and (seen == ids)[~chosen].all()
    assert (y.numpy()[weights.numpy() > 0] == ids[chosen]).all()
    assert chosen.sum() / (ids >= 5).sum() == pytest.approx(0.15, abs=0.005)
    assert (seen[chosen] == 4).mean() == pytest.approx(0.8, abs=0.02)
    assert (seen == ids)[chosen].mean() == pytest.approx(0.1 + 0.1 / 15, abs=0.02)


@untraced()
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, {"whole_word": True}),
        ({"padding_side": "left"}, {}),
        ({"padding": "none"}, {"whole_word": True}),
    ],
)
def test_a_preprocessors_rows_are_masked_as_their_texts(options, words):
    options, texts = options | {"names": {"token_ids": "ids"}}, [TEXT, "cats playing", ""]
    masker = kt.MaskedLMPreprocessor(bert(), 32, **options, **words)
    rows = kt.Preprocessor(bert(), 32, **options)(texts)
    on_ids = kt.MaskedLMPreprocessor(bert(), 32, names=options["names"], **words)
    assert plain(on_ids(rows, seed=(3, 4))) == plain(masker(texts, seed=(3, 4)))


@untraced()
@pytest.mark.parametrize("kind", ["wordpiece", "byte_pair", "unigram", "sentencepiece_bpe", "byte"])
def test_on_ids_the_vocabulary_says_where_a_word_begins(kind):
    tokenizer, text = small.of_kind(kind), "cats playing hello cats sat playing"
    ids, starts, _ = plain(tokenizer.tokenize_with_offsets(text))
    words = np.array([text[: start + 1].count(" ") for start in starts])
    masker = kt.MaskedLMPreprocessor(with_mask(tokenizer), 99, whole_word=True)
    chosen = chosen_places(masker({"token_ids": [ids] * 60}, seed=[0, 0]))
    assert chosen.any(0).all() and not chosen.all(1).any()
    assert all((row == np.isin(words, words[row])).all() for row in chosen)


def with_mask(tokenizer):
    return kt.Tokenizer(tokenizer._engine.spec, mask_token="[MASK]")


@pytest.mark.network
@untraced()
@pytest.mark.parametrize("name", ["xlm_roberta_base_multi", "roberta_base_en"])
def test_in_a_script_without_spaces_a_token_is_a_word(name):
    texts = [
        "今天天气很好,我们一起去公园散步,然后回家吃晚饭,再看一部电影。",
        "วันนี้อากาศดีมากเราไปเดินเล่นกัน",
    ]
    tokenizer = small.preset(name)
    masker = kt.MaskedLMPreprocessor(tokenizer, 128, whole_word=True)
    rows = kt.Preprocessor(tokenizer, 128)(texts * 100)
    tokens = rows["padding_mask"].numpy().sum(1) - 2
    for source in (texts * 100, rows):
        counts = chosen_places(masker(source, seed=[0, 1])).sum(1)
        assert counts.min() > 0 and (counts / tokens).mean() == pytest.approx(0.15, abs=0.03)


def test_runs_of_n_words_come_in_proportion_to_one_over_n():
    ids = np.random.default_rng(0).choice(WORDS, (300, 512))
    masker = pickle.loads(pickle.dumps(kt.MaskedLMPreprocessor(bert(), 512, max_ngram=3)))
    chosen = chosen_places(masker({"token_ids": ids}, seed=[5, 6]))
    lengths = run_lengths(chosen)
    assert chosen.mean() == pytest.approx(0.15, abs=0.003) and set(lengths) == {1, 2, 3}
    shares = [lengths[n] / lengths.total() for n in (1, 2, 3)]
    assert shares == pytest.approx([6 / 11, 3 / 11, 2 / 11], abs=0.015)
    in_pairs = chosen_places(masker(["cats " * 255] * 50, seed=[5, 6]))
    assert set(run_lengths(in_pairs)) == {2, 4, 6}


def test_a_seed_in_the_call_repeats_in_a_parallel_map_and_after_a_checkpoint(tmp_path):
    masker = kt.MaskedLMPreprocessor(bert(), 32, max_ngram=2)
    steps = tf.data.Dataset.from_tensors([TEXT] * 2).repeat(6).enumerate()
    dataset = steps.map(lambda step, texts: masker(texts, seed=[7, step]), tf.data.AUTOTUNE)
    other = kt.MaskedLMPreprocessor(bert(), 32, max_ngram=2, seed=9)
    expected = [plain(other([TEXT] * 2, seed=[7, step])) for step in range(6)]
    assert expected[0] != expected[1]
    iterator = iter(dataset)
    assert [plain(next(iterator)) for _ in range(2)] == expected[:2]
    saved = tf.train.Checkpoint(iterator=iterator).save(tmp_path / "iterator")
    tf.train.Checkpoint(iterator=(restored := iter(dataset))).restore(saved)
    assert plain(list(restored)) == expected[2:]


def test_single_rows_take_a_dataset_of_seeds_and_the_layer_works_in_a_model():
    masker = kt.MaskedLMPreprocessor(
        bert(), 8, names="transformers", outputs=["token_ids", "segment_ids"]
    )
    rows = kt.pack_documents(tf.data.Dataset.from_tensors(["a b c"]), bert(), 4)
    x, y, _ = next(iter(tf.data.Dataset.zip(rows, tf.data.Dataset.random(1).batch(2)).map(masker)))
    assert x["input_ids"].shape == (4,) and y.shape == (2,)
    assert plain(x["attention_mask"]) == [1] * 4 and plain(x["token_type_ids"]) == [0] * 4
    inputs = {"token_ids": keras.Input((4,), dtype="int32")}
    model = keras.Model(inputs, masker(inputs)[1])
    assert plain(model({"token_ids": np.array([[2, 6, 3, 0]])})) == [[6, 0]]


@untraced()
@pytest.mark.parametrize(
    ("features", "seed", "message"),
    [
        ({"ids": [5]}, None, "the same `names`"),
        ({"token_ids": [5, 20]}, None, "the id 20 but"),
        ({"token_ids": [[5] * 9]}, None, "Row 0 has 9 tokens"),
        ({"token_ids": [5], "padding_mask": [1, 1]}, None, "an entry for each token"),
        ({"token_ids": [5]}, 7, "two integers"),
        ({"token_ids": [5]}, [0.5, 1], "two integers"),
    ],
)
def test_rows_and_seeds_that_cannot_be_used_say_why(features, seed, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kt.MaskedLMPreprocessor(bert(), 8)(features, seed=seed)


@untraced()
def test_an_option_that_rows_of_ids_do_not_follow_is_refused():
    with pytest.raises(ValueError, match="`padding_side` cannot apply"):
        kt.MaskedLMPreprocessor(bert(), 8, padding_side="left")({"token_ids": [5]})
