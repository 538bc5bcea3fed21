"""Cases in which a default once gave a wrong target, a NaN or lost text."""

import random

import keras
import numpy as np
import pandas
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers import small
from tests.layers.small import bert, plain, preset

PLACES = ["token_ids", "padding_mask", "offsets", "word_ids", "sequence_ids", "sample_index"]
LABELS = ["O", "B-X", "I-X"]


def answer_tokens(preprocess, context, span, features=None):
    features = features or preprocess(["a"], [context])
    (start,), (end,) = plain(kt.align_answers(features, [span]))
    return bert().id_to_token(features["token_ids"][0][start : end + 1])


def test_an_answer_counts_characters_and_may_hold_white_space():
    whole, cut = (kt.Preprocessor(bert(), length, outputs=PLACES) for length in (None, 6))
    assert answer_tokens(whole, "“a” “b” cat mat", [8, 11]) == ["cat"]
    assert (
        answer_tokens(whole, "the cat \n", [4, 9])
        == answer_tokens(whole, " cat", [0, 4])
        == ["cat"]
    )
    assert answer_tokens(cut, "the cat sat", [4, 8]) == ["cat"]
    assert (
        answer_tokens(cut, "the cats", [4, 8]) == answer_tokens(cut, "a b c", [4, 5]) == ["[CLS]"]
    )


def test_a_span_beyond_its_text_raises_and_one_beyond_the_cut_does_not():
    texts = ["a", "the cat sat"]
    for length in (None, 4, 9):
        preprocess = kt.Preprocessor(bert(), length, outputs=PLACES)
        kt.align_spans(preprocess(texts), [[], [[8, 11]]], [[], ["X"]], LABELS)
        with pytest.raises(ValueError, match="row 1 the span X from 8 to 12 lies beyond"):
            kt.align_spans(preprocess(texts), [[], [[8, 12]]], [[], ["X"]], LABELS)
    with pytest.raises(ValueError, match="answer in row 1 lies beyond"):
        kt.align_answers(preprocess(texts, texts), [[0, 0], [20, 25]])


def test_stored_features_ask_for_the_output_that_tells_a_cut_from_the_end():
    def stored(outputs, **options):
        layer = kt.Preprocessor(bert(), 6, outputs=outputs, **options)
        return {key: value.numpy() for key, value in layer(["a"], ["b c cat"]).items()}

    with pytest.raises(ValueError, match='add "extents"'):
        answer_tokens(None, "", [4, 7], stored(PLACES))
    assert answer_tokens(None, "", [4, 7], stored([*PLACES, "extents"])) == ["[CLS]"]
    left = stored(
        ["offsets", "sequence_ids", "sample_index"], padding_side="left", pad_to_multiple_of=8
    )
    with pytest.raises(ValueError, match='where row 0 begins.*"extents"'):
        kt.align_answers(left, [[0, 0]])


def test_logits_that_are_nan_raise_unless_they_are_on_padding():
    texts, preprocess = ["a", "the cat"], kt.Preprocessor(bert(), 8, outputs=PLACES)
    logits = np.zeros([2, 8, 3], "float32")
    logits[:, -1] = np.nan
    find, answer = kt.EntitySpans(LABELS), kt.AnswerSpans(allow_empty=True)
    calls = [
        lambda: find(texts, preprocess(texts), logits),
        lambda: answer(texts, preprocess(["", ""], texts), logits[..., 0], logits[..., 1]),
    ]
    assert all(call()["score"].shape[0] == 2 for call in calls)
    logits[1, 2, 1] = np.nan
    for call in calls:
        with pytest.raises(ValueError, match="NaN for the text in row 1"):
            call()


@pytest.mark.network
def test_xlm_r_finds_names_beside_punctuation_and_in_chinese():
    texts = ['We met (Anna) in "Paris", then Rome, Oslo.', "他住北京，喜欢那里。"]
    names = [["Anna", "Paris", "Rome", "Oslo"], ["北京"]]
    spans = [
        [[t.index(n), t.index(n) + len(n)] for n in own]
        for t, own in zip(texts, names, strict=True)
    ]
    features = kt.Preprocessor(preset("xlm_roberta_base_multi"), outputs=PLACES)(texts)
    targets = kt.align_spans(features, spans, [["X"] * 4, ["X"]], LABELS)
    assert plain(kt.EntitySpans(LABELS)(texts, features, tf.one_hot(targets, 3))["text"]) == names


@pytest.mark.parametrize("texts", [["", "the cat"], ["", ""]])
def test_a_model_stays_finite_on_an_empty_text(texts):
    text, tokenizer = keras.Input((), dtype="string"), small.gpt2()
    inputs = kt.Preprocessor(tokenizer, 8, padding="longest")(text)
    vectors = kt.TokenEmbedding(tokenizer.vocabulary_size(), 2)(inputs)
    model = keras.Model(text, keras.layers.Dense(1)(keras.layers.GlobalAveragePooling1D()(vectors)))
    model.compile("sgd", "mse")
    model.fit(tf.constant(texts), tf.ones(2), verbose=0)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_a_tokenizers_mask_goes_along_unless_the_model_was_stored_without_it():
    embedding, pool = kt.TokenEmbedding(20, 2), keras.layers.GlobalAveragePooling1D()
    tokenizer, text = small.new_bert(sequence_length=5), tf.constant(["cat"])
    model = keras.Sequential([keras.Input((), dtype="string"), tokenizer, embedding, pool])
    assert plain(model(text)) == plain(embedding(tf.constant([6])))
    config = {key: v for key, v in embedding.get_config().items() if key != "config_version"}
    stored = kt.TokenEmbedding.from_config(kt.TokenEmbedding.from_config(config).get_config())
    assert stored.compute_mask(tf.constant([[6, 0]]), tf.constant([[True, False]])) is None
    with pytest.raises(ValueError, match="no `padding_mask`"):
        embedding({"token_ids": tokenizer(text)})


def test_tuples_are_pairs_but_a_tuple_of_strings_is_a_batch():
    first, second = ["a", "b", "c"], ["cat", "the mat", ""]
    pairs, layer = list(zip(first, second, strict=True)), kt.Preprocessor(bert(), 6)
    tensors = tf.constant(first), tf.constant(second)
    mapped = tf.data.Dataset.from_tensors({"x": tensors}).map(lambda row: layer(row["x"]))
    inputs = tuple(keras.Input((), dtype="string") for _ in tensors)
    results = [
        layer(given)
        for given in (pairs, tuple(pairs), pandas.Series(pairs), tensors, (first, second))
    ]
    results += [mapped.get_single_element(), keras.Model(inputs, layer(inputs))(tensors)]
    assert plain(results) == [plain(layer(first, second))] * 7
    assert plain(layer(pairs[:2])) == plain(layer(first[:2], second[:2]))
    assert plain(layer(("a", "b"))) == plain(layer(["a", "b"]))
    assert kt.MaskedLMPreprocessor(bert(), 6)(pairs)[0]["token_ids"].shape == (3, 6)
    words = kt.Preprocessor(bert(), is_split_into_words=True)
    assert plain(words([(["a"], ["b", "c"])])) == plain(words([["a"]], [["b", "c"]]))
    assert plain(words([("a", "b")])) == plain(words([["a", "b"]]))


@pytest.mark.parametrize("options", [{}, {"padding_side": "left"}, {"padding": "none"}])
def test_a_cut_text_does_not_learn_to_end(options):
    layer = kt.CausalLMPreprocessor(bert(), 3, **options)
    _, y, weights = plain(layer(["a b c", "a b", "a"]))
    assert [np.compress(*row).tolist() for row in zip(weights, y, strict=True)] == [
        [17, 18],
        [17, 18, 3],
        [17, 3],
    ]
    pairs = tf.data.Dataset.from_tensors((["a", "a b c"], [" b", " cat"]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="row 1 .* none of its completion"):
        pairs.map(layer).get_single_element()


@pytest.mark.network
@pytest.mark.parametrize("options", [{"whole_word": True}, {"max_ngram": 3}])
def test_long_words_are_masked_at_the_rate(options):
    rng, roberta = random.Random(0), preset("roberta_base_en")
    words = [
        "அனைவரும்",
        "சுதந்திரமாகவே",
        "பிறக்கின்றனர்",
        "அவர்கள்",
        "மதிப்பிலும்",
        "உரிமைகளிலும்",
        "சமமானவர்கள்",
    ]
    texts = [" ".join(rng.choices(words, k=rng.randint(3, 12))) for _ in range(200)]
    rows, masker = (
        kt.Preprocessor(roberta, 128)(texts),
        kt.MaskedLMPreprocessor(roberta, 128, **options),
    )
    for given in (texts, rows):
        weights = masker(given, seed=[1, 2])[2].numpy()
        assert weights.sum(1).min() >= 1
        assert weights.sum() / (rows["padding_mask"].numpy().sum() - 400) == pytest.approx(
            0.15, abs=0.012
        )


@pytest.mark.network
def test_span_corruption_has_each_sentinel_once_and_rounds_as_t5():
    t5 = preset("t5_small_multi")
    corrupter, texts = (
        kt.SpanCorruptionPreprocessor(t5, 512, 114),
        ["a <extra_id_0> b c d <extra_id_1> e f"],
    )
    for given in (texts, kt.Preprocessor(t5)(texts)):
        x, y, _ = plain(corrupter(given, seed=[0, 0]))
        for row in (x["encoder_token_ids"][0], y[0]):
            assert [id_ for id_ in row if id_ >= 32000] == [32099]
    assert "extra_id_0>" in t5.decode(corrupter(texts, seed=[0, 0])[0]["encoder_token_ids"][0][:12])
    _, y, _ = corrupter({"token_ids": [[100] * 190]})
    assert plain(y)[0].count(100) == 29


def test_ids_beyond_the_vocabulary_are_not_packed():
    for bad in (20, 2**32 + 5, -1):
        documents = tf.data.Dataset.from_tensor_slices(tf.constant([[5, bad]], tf.int64))
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"id {bad} but"):
            list(kt.pack_documents(documents, bert(), 4))


@pytest.mark.parametrize(
    ("kind", "text", "stop", "expected"),
    [
        ("byte_pair", "a<|endoftext|>b\n<|endoftext|>user c", "\n<|endoftext|>user", "ab"),
        ("byte_pair", "a<|endoftext|>b c", "<|endoftext|>user", "ab c"),
        ("wordpiece", "[SEP] a [SEP] b [SEP] cat mat", "[SEP] cat", "a b"),
        ("wordpiece", "a b [SEP] c", "b [SEP]", "a "),
        ("unigram", "[CLS] the cat[SEP] the[SEP] dog", "[SEP] dog", "the cat the"),
    ],
)
def test_a_stop_string_may_hold_a_skipped_token(kind, text, stop, expected):
    tokenizer = small.of_kind(kind)
    stream = kt.DecodeStream(tokenizer, skip_special_tokens=True, stop=[stop])
    assert "".join(map(stream.step, plain(tokenizer(text)))) + stream.flush() == expected
    assert plain(kt.Detokenizer(tokenizer, stop=[stop])(tokenizer(text))) == expected
