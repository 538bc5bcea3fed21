"""Padding, masks that reach Keras, labels for tokens, and seq2seq examples."""

import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
import transformers

import keras_tok as kt
from references.pins import COMMITS, pinned_address
from tests.layers import small
from tests.layers.small import bert, plain

TEXTS = ["a b c a b c", "a"]


def test_longest_cuts_at_the_length_and_pads_to_the_longest_row():
    layer = kt.Preprocessor(bert(), 6, padding="longest")
    assert plain(layer(["a b", "a"])["token_ids"]) == [[2, 17, 18, 3], [2, 17, 3, 0]]
    assert layer(TEXTS)["token_ids"].shape == (2, 6)
    assert layer(keras.Input((), dtype="string"))["token_ids"].shape == (None, None)


def test_none_gives_ragged_rows_in_the_three_uses():
    layer = pickle.loads(pickle.dumps(kt.Preprocessor(bert(), 4, padding="none")))
    expected = {"token_ids": [[2, 17, 18, 3], [2, 17, 3]], "segment_ids": [[0] * 4, [0] * 3]}
    text = keras.Input((), dtype="string")
    assert plain(layer(TEXTS)) == expected
    assert plain(next(iter(tf.data.Dataset.from_tensors(TEXTS).map(layer)))) == expected
    assert plain(keras.Model(text, layer(text))(tf.constant(TEXTS))) == expected
    assert layer(text)["token_ids"].ragged and isinstance(layer("a")["token_ids"], tf.Tensor)


def test_none_suits_windows_and_offsets():
    keys = ["offsets", "sample_index"]
    rows = kt.Preprocessor(bert(), 4, padding="none", stride=0, outputs=keys)(["a b c"])
    assert plain(rows) == {
        "offsets": [[[0, 0], [0, 1], [2, 3], [0, 0]], [[0, 0], [4, 5], [0, 0]]],
        "sample_index": [0, 0],
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"padding": "max_length"}, "needs a `sequence_length`"),
        ({"padding": "none", "outputs": ["padding_mask"]}, "no `padding_mask`"),
        ({"padding": "none", "pad_to_multiple_of": 8}, "pads nothing"),
        ({"padding": "right"}, "Pass one of"),
    ],
)
def test_padding_options_that_disagree_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        kt.Preprocessor(bert(), **options)


def attention(vectors):
    attended = keras.layers.MultiHeadAttention(1, 4)(vectors, vectors)
    return keras.layers.GlobalAveragePooling1D()(attended)


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2"])
def test_a_model_gives_the_same_result_at_any_padded_length(family):
    tokenizer = {
        "bert": bert,
        "roberta": lambda: kt.models.RobertaTokenizer(*small.byte_pair_files()),
        "gpt2": small.gpt2,
    }[family]()
    text = keras.Input((), dtype="string")
    inputs, embed = (
        kt.Preprocessor(tokenizer)(text),
        kt.TokenEmbedding(tokenizer.vocabulary_size(), 4),
    )
    heads = [keras.layers.LSTM(3), keras.layers.GlobalAveragePooling1D(), attention]
    model = keras.Model(text, keras.layers.Concatenate()([head(embed(inputs)) for head in heads]))
    alone, padded = model(tf.constant(["<s>a"]))[0], model(tf.constant(["<s>a", "a b " * 9]))[0]
    np.testing.assert_allclose(alone, padded, atol=1e-6)


def test_a_model_with_the_embedding_trains_saves_and_exports(tmp_path):
    text = keras.Input((), dtype="string", name="text")
    inputs = kt.Preprocessor(bert(), 8, names="transformers")(text)
    pooled = keras.layers.GlobalAveragePooling1D()(kt.TokenEmbedding(20, 1)(inputs))
    model = keras.Model(text, pooled)
    model.compile(keras.optimizers.SGD(0.5), "mse")
    losses = model.fit(tf.constant(TEXTS), tf.ones(2), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "exported", verbose=False)
    served = tf.saved_model.load(str(tmp_path / "exported"))
    for run in (keras.models.load_model(tmp_path / "model.keras"), served.serve):
        np.testing.assert_allclose(run(tf.constant(TEXTS)), model(tf.constant(TEXTS)), atol=1e-6)


def test_the_embedding_says_when_it_cannot_mask_or_find_the_ids():
    with pytest.raises(ValueError, match="no `padding_mask`"):
        kt.TokenEmbedding(3, 1)({"token_ids": tf.constant([[1]])})
    with pytest.raises(ValueError, match="got the keys ids"):
        kt.TokenEmbedding(3, 1)({"ids": tf.constant([[1]])})


WORD_IDS = [[-1, 0, 0, 2, -1], [0, 0, -1, -1, -1]]
LABELS = [[7, 8, -100], [5]]


@pytest.mark.parametrize(
    "form", [list, tf.ragged.constant, lambda x: tf.ragged.constant(x).to_tensor()]
)
def test_each_token_gets_its_words_label(form):
    aligned = kt.align_labels(WORD_IDS, form(LABELS), ignore=-1)
    assert plain(aligned) == [[-1, 7, -1, -100, -1], [5, -1, -1, -1, -1]]
    every = kt.align_labels(WORD_IDS, form(LABELS), ignore=9, first_only=False)
    assert plain(every) == [[9, 7, 7, -100, 9], [5, 5, 9, 9, 9]]


def test_labels_align_in_a_graph_for_ragged_rows_and_single_texts():
    rows = tf.data.Dataset.from_tensors((tf.ragged.constant([[0, 0], [0]]), [[1.5], [2.5]]))
    assert plain(next(iter(rows.map(kt.align_labels)))) == [[1.5, -100], [2.5]]
    assert plain(kt.align_labels([-1], [])) == [-100]


def test_labels_may_be_unequal_tensors_or_too_narrow_for_the_ignored_value():
    unequal = [tf.constant([1, 2]), tf.constant([3])]
    assert plain(kt.align_labels([[0, 1], [0, -1]], unequal)) == [[1, 2], [3, -100]]
    assert plain(kt.align_labels([0, -1], tf.constant([1], tf.int8), ignore=-1000)) == [1, -1000]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([[1, 2], [3]], "Row 0 has no label for its word 2"),
        ([[1, 2, 3]], "sample_index"),
        ([1], "axes"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, cause):
    with pytest.raises(ValueError, match=cause):
        kt.align_labels(WORD_IDS, labels)


@pytest.mark.network
@pytest.mark.parametrize(
    ("preset", "name"),
    [("t5_small_multi", "google-t5/t5-small"), ("bart_large_en_cnn", "facebook/bart-large-cnn")],
)
def test_seq2seq_examples_equal_transformers(preset, name):
    texts, targets = ["One two three four five six", "Hi"], ["Eins", "Hallo, du da drüben!"]
    reference = transformers.AutoTokenizer.from_pretrained(name, revision=COMMITS[name])
    start = transformers.AutoConfig.from_pretrained(
        name, revision=COMMITS[name]
    ).decoder_start_token_id
    fixed = {"padding": "max_length", "truncation": True}
    source = reference(texts, max_length=6, **fixed)
    labels = reference(text_target=targets, max_length=5, **fixed)
    for source_name in (preset, pinned_address(name)):
        x, y, weights = plain(
            kt.Seq2SeqPreprocessor(small.preset(source_name), 6, 5)(texts, targets)
        )
        assert (y, weights) == (labels["input_ids"], labels["attention_mask"])
        assert x == {
            "encoder_token_ids": source["input_ids"],
            "encoder_padding_mask": source["attention_mask"],
            "decoder_token_ids": [[start, *row[:-1]] for row in y],
            "decoder_padding_mask": [[True, *row[:-1]] for row in weights],
        }


def test_seq2seq_works_in_the_three_uses_and_saves_and_exports(tmp_path):
    layer = kt.Seq2SeqPreprocessor(bert(), 3, 4, decoder_start_token="[MASK]")
    pair = tf.constant(["a"]), tf.constant(["b"])
    x, y, weights = expected = plain(layer(*pair))
    assert (x["decoder_token_ids"], y) == ([[4, 2, 18, 3]], [[2, 18, 3, 0]])
    assert plain(next(iter(tf.data.Dataset.from_tensors(pair).map(layer)))) == expected
    inputs = [keras.Input((), dtype="string") for _ in pair]
    keras.Model(inputs, layer(*inputs)).save(tmp_path / "model.keras")
    assert plain(keras.models.load_model(tmp_path / "model.keras")(list(pair))) == expected
    kt.export_saved_model(layer, tmp_path / "exported")
    served = tf.saved_model.load(str(tmp_path / "exported")).serve(*pair)
    assert plain(served) == {**x, "labels": y, "sample_weight": weights}
    with pytest.raises(ValueError, match="but `target` has a batch of 2"):
        layer(["a"], ["a", "b"])


def test_seq2seq_never_guesses_the_decoders_start():
    with pytest.raises(ValueError, match="decoder_start_token"):
        kt.Seq2SeqPreprocessor(bert(), 4, 4)
