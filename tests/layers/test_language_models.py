import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers import small
from tests.layers.small import bert, plain, untraced

TEXT = "Tokenization [SEP] is unbelievably underappreciated in 🦜 everyday work, they say. " * 4
MASK = 103


def masked(texts, **options):
    """The original ids, the ids that the model sees, and where it has to predict."""
    tokenizer = small.preset("bert_base_en_uncased")
    original = kt.Preprocessor(tokenizer, 96, outputs=["token_ids", "word_ids"])(texts)
    ids = original["token_ids"].numpy()
    x, y, weights = kt.MaskedLMPreprocessor(tokenizer, 96, seed=1, **options)(texts)
    assert list(x) == ["token_ids", "padding_mask", "segment_ids", "mask_positions"]
    rows, slots = np.nonzero(weights.numpy())
    places = x["mask_positions"].numpy()[rows, slots]
    assert (y.numpy()[rows, slots] == ids[rows, places]).all()
    chosen = np.zeros(ids.shape, bool)
    chosen[rows, places] = True
    assert chosen.sum() == len(rows)
    return ids, x["token_ids"].numpy(), chosen, original["word_ids"].numpy()


@pytest.mark.network
@pytest.mark.parametrize("whole_word", [False, True])
@untraced()
def test_masking_is_80_10_10_on_15_percent_of_the_ordinary_tokens(whole_word):
    ids, seen, chosen, _ = masked([TEXT] * 2000, whole_word=whole_word)
    ordinary = ~np.isin(ids, [0, 100, 101, 102, MASK])
    assert not chosen[~ordinary].any() and (seen == ids)[~chosen].all()
    assert chosen.sum() / ordinary.sum() == pytest.approx(0.15, abs=0.008)
    assert chosen.mean(0)[ordinary[0]] == pytest.approx(0.15, abs=0.05)
    assert (seen[chosen] == MASK).mean() == pytest.approx(0.8, abs=0.01)
    assert (seen == ids)[chosen].mean() == pytest.approx(0.1, abs=0.01)
    assert not np.isin(seen[chosen], [0, 100, 101, 102]).any()


@pytest.mark.network
@untraced()
def test_whole_words_are_never_split_by_the_limit():
    _, _, chosen, words = masked([TEXT] * 200, whole_word=True, mask_selection_length=3)
    assert set(chosen.sum(1)) <= {1, 2, 3}
    assert (chosen == [np.isin(w, w[c]) for w, c in zip(words, chosen, strict=True)]).all()


def test_a_short_text_has_one_target_and_an_empty_one_none():
    layer = kt.MaskedLMPreprocessor(bert(), 8)
    x, y, weights = plain(layer(["cat", ""]))
    assert (x["mask_positions"], y, weights) == (
        [[1, 0], [0, 0]],
        [[6, 0], [0, 0]],
        [[1, 0], [0, 0]],
    )
    assert layer([])[1].shape == (0, 2) and layer("cat", "sat")[1].shape == (2,)


def test_masks_differ_between_batches_and_repeat_for_a_seed():
    batches = tf.data.Dataset.from_tensors(["the cat sat on a mat " * 5] * 4).repeat(3)

    def run(seed):
        layer = kt.MaskedLMPreprocessor(bert(), 32, seed=seed)
        return [plain(x["token_ids"]) for x, _, _ in batches.map(layer)]

    first = run(7)
    assert first[0] != first[1] != first[2]
    assert first == run(7) != run(8)


def test_masking_needs_a_mask_token_and_a_rate():
    with pytest.raises(ValueError, match="no mask token"):
        kt.MaskedLMPreprocessor(small.gpt2(), 8)
    with pytest.raises(ValueError, match="`mask_selection_rate` is 15"):
        kt.MaskedLMPreprocessor(bert(), 8, mask_selection_rate=15)


def test_causal_targets_are_the_next_tokens_and_padding_has_no_weight():
    x, y, weights = plain(kt.CausalLMPreprocessor(bert(), 4)(["a", "a b c the cat"]))
    assert x == {
        "token_ids": [[2, 17, 3, 0], [2, 17, 18, 19]],
        "padding_mask": [[1, 1, 1, 0], [1] * 4],
    }
    assert y == [[17, 3, 0, 0], [17, 18, 19, 3]]
    assert weights == [[1, 1, 0, 0], [1, 1, 1, 0]]


@untraced()
@pytest.mark.parametrize("side", ["left", "right"])
def test_only_a_completions_tokens_count_and_one_that_it_shares_with_the_text(side):
    layer = kt.CausalLMPreprocessor(small.bert(), 6, padding_side=side)
    _, y, weights = layer(["the cat", "the c", ""], completion=[" sat", "at", "cat"])
    trained = small.bert().decode(tf.ragged.boolean_mask(y, weights))
    assert trained == ["sat [SEP]", "cat [SEP]", "cat [SEP]"]
    with pytest.raises(ValueError, match="leaves none of its completion"):
        layer("the " * 9, "cat")


def test_gpt2_learns_its_end_token_but_not_the_padding_that_has_the_same_id():
    tokenizer = small.gpt2()
    x, y, weights = plain(kt.CausalLMPreprocessor(tokenizer, 3, add_start_token=False)("a"))
    assert x["token_ids"] == [tokenizer.token_to_id("a"), 5, 5]
    assert (y, weights) == ([5, 5, 5], [True, False, False])


def test_a_missing_start_token_names_the_switch():
    with pytest.raises(ValueError, match="add_start_token=False"):
        kt.CausalLMPreprocessor(kt.ByteTokenizer(), 8)


def test_documents_are_packed_with_their_numbers_and_positions():
    dataset = tf.data.Dataset.from_tensor_slices(["a b", "", "the cat sat", "c"])
    rows = plain(list(kt.pack_documents(dataset, bert(), 6)))
    assert {key: [row[key] for row in rows] for key in rows[0]} == {
        "token_ids": [[17, 18, 3, 3, 5, 6], [7, 3, 19, 3, 0, 0]],
        "document_ids": [[0, 0, 0, 1, 2, 2], [2, 2, 3, 3, -1, -1]],
        "position_ids": [[0, 1, 2, 0, 0, 1], [0, 1, 0, 1, 0, 0]],
        "padding_mask": [[1] * 6, [1, 1, 1, 1, 0, 0]],
    }


@pytest.mark.parametrize(("length", "batch"), [(1, 7), (10, None), (64, 1), (10_000, 200)])
def test_packing_loses_and_repeats_no_token(length, batch):
    sizes = np.random.default_rng(0).integers(0, 30, 150)
    dataset = tf.data.Dataset.from_tensor_slices(["cats " * size for size in sizes])
    packed = kt.pack_documents(dataset.batch(batch) if batch else dataset, bert(), length)
    rows = next(packed.batch(10_000).as_numpy_iterator())
    mask = rows["padding_mask"]
    assert mask[:-1].all() and mask[-1, 0]
    ids, documents = (rows[key][mask].tolist() for key in ("token_ids", "document_ids"))
    assert ids == [index for size in sizes for index in [6, 10] * size + [3]]
    assert documents == np.repeat(range(150), 2 * sizes + 1).tolist()


def test_no_documents_give_no_rows():
    empty = tf.data.Dataset.from_tensors(tf.zeros([0], tf.string))
    assert list(kt.pack_documents(empty, bert(), 4)) == []


def test_packing_says_what_it_needs():
    labelled = tf.data.Dataset.from_tensor_slices((["a"], [1]))
    with pytest.raises(TypeError, match="Pick the text out first"):
        kt.pack_documents(labelled, bert(), 4)
    with pytest.raises(ValueError, match="no end token"):
        kt.pack_documents(labelled, kt.ByteTokenizer(), 4)


def packed_rows(documents, tokenizer, length, **options):
    dataset = tf.data.Dataset.from_tensor_slices(documents)
    return plain(next(iter(kt.pack_documents(dataset, tokenizer, length, **options).batch(99))))


def test_each_document_has_one_start_and_one_end_token():
    both = kt.SentencePieceTokenizer(small.proto(), add_bos=True, add_eos=True)
    bare = kt.SentencePieceTokenizer(small.proto())
    the = [1, bare.token_to_id("▁the"), 2]
    ids = tf.ragged.constant([the, the[1:2]])
    assert packed_rows(["the", "the"], both, 6)["token_ids"] == [the * 2]
    assert packed_rows(ids, bare, 6, add_start_token=True)["token_ids"] == [the * 2]
    assert packed_rows(ids, both, 4, add_start_token=False)["token_ids"] == [the[1:] * 2]
    with pytest.raises(ValueError, match="no start token"):
        packed_rows(["a"], kt.ByteTokenizer(end_token="<end>"), 4, add_start_token=True)


def test_packed_rows_may_each_be_in_the_template():
    assert packed_rows(["a b", "the cat"], bert(), 6, add_special_tokens=True) == {
        "token_ids": [[2, 17, 18, 3, 5, 3], [2, 6, 3, 3, 0, 0]],
        "document_ids": [[0, 0, 0, 0, 1, 1], [1, 1, 1, 1, -1, -1]],
        "position_ids": [[0, 1, 2, 3, 0, 1], [0, 1, 2, 3, 0, 0]],
        "padding_mask": [[1] * 6, [1, 1, 1, 1, 0, 0]],
    }
