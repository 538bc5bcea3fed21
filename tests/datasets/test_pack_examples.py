"""`pack_examples` and `next_token_targets`."""

import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers.small import plain

FEATURES = {
    "token_ids": tf.constant([[1, 2, 3, 0], [0, 0, 4, 5], [0, 0, 0, 0], [6, 0, 0, 0]], tf.int64),
    "padding_mask": tf.constant([[1, 1, 1, 0], [0, 0, 1, 1], [0, 0, 0, 0], [1, 0, 0, 0]]) > 0,
    "assistant_mask": tf.constant([[0, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]]) > 0,
}


@pytest.mark.parametrize("form", ["batched", "unbatched", "ragged"])
def test_rows_hold_whole_examples_with_every_key(form):
    features = FEATURES
    if form == "ragged":
        keys, mask = ("token_ids", "assistant_mask"), FEATURES["padding_mask"]
        features = {key: tf.ragged.boolean_mask(FEATURES[key], mask) for key in keys}
    dataset = tf.data.Dataset.from_tensors(features)
    rows = kt.pack_examples(
        dataset.unbatch() if form == "unbatched" else dataset, 4, pad_token_id=9
    )
    assert rows.element_spec["token_ids"] == tf.TensorSpec([4], tf.int64)
    assert plain(rows.batch(9).get_single_element()) == {
        "token_ids": [[1, 2, 3, 6], [4, 5, 9, 9]],
        "assistant_mask": [[False, True, True, True], [False, True, False, False]],
        "padding_mask": [[True] * 4, [True, True, False, False]],
        "document_ids": [[0, 0, 0, 3], [1, 1, -1, -1]],
        "position_ids": [[0, 1, 2, 0], [0, 1, 0, 0]],
    }


@pytest.mark.parametrize("count, longest, length", [(5000, 32, 64), (3000, 8, 2048)])
def test_rows_are_full_and_each_example_is_in_one(count, longest, length):
    lengths = np.random.default_rng(0).integers(1, longest + 1, count)
    ids = tf.RaggedTensor.from_row_lengths(tf.range(lengths.sum()), lengths)
    packed = kt.pack_examples(tf.data.Dataset.from_tensor_slices({"token_ids": ids}), length)
    rows = {key: value.numpy() for key, value in packed.batch(count).get_single_element().items()}
    mask = rows["padding_mask"]
    assert np.sort(mask.mean(1))[1:].mean() > 0.98  # one row takes what is left
    order = np.argsort(rows["token_ids"][mask])
    assert rows["token_ids"][mask][order].tolist() == list(range(lengths.sum()))
    assert rows["document_ids"][mask][order].tolist() == ids.value_rowids().numpy().tolist()
    assert sum(len(set(row) - {-1}) for row in rows["document_ids"]) == count


def test_an_endless_dataset_packs_and_an_empty_one_gives_no_row():
    dataset = tf.data.Dataset.from_tensors({"token_ids": [1, 2]})
    assert plain(next(iter(kt.pack_examples(dataset.repeat(), 5)))["token_ids"]) == [1, 2, 1, 2, 0]
    assert list(kt.pack_examples(dataset.take(0), 5)) == []


def test_bad_examples_say_which_and_why():
    with pytest.raises(tf.errors.InvalidArgumentError, match="Example 0 has 3 tokens, and a row"):
        list(kt.pack_examples(tf.data.Dataset.from_tensors(FEATURES), 2))
    with pytest.raises(tf.errors.InvalidArgumentError, match="2 entries in `a` and 1 in `b`"):
        list(kt.pack_examples(tf.data.Dataset.from_tensors({"a": [1, 2], "b": [1]}), 2))
    with pytest.raises(ValueError, match="'label': 0"):
        kt.pack_examples(tf.data.Dataset.from_tensors({"token_ids": [1], "label": 1}), 2)
    with pytest.raises(TypeError, match="not dicts"):
        kt.pack_examples(tf.data.Dataset.range(3), 2)
    with pytest.raises(TypeError, match="from_tensors"):
        kt.pack_examples(FEATURES, 2)


def test_a_target_counts_unless_it_is_padding_a_beginning_or_not_the_assistants():
    x, y, weights = plain(kt.next_token_targets(FEATURES))
    assert x["token_ids"][:2] == [[1, 2, 3], [0, 0, 4]] and y[:2] == [[2, 3, 0], [0, 4, 5]]
    assert x["padding_mask"][1] == [False, False, True]
    assert weights[:2] == [[True, True, False], [False, False, True]]
    left_padded = {"token_ids": [0, 4, 5], "padding_mask": [False, True, True]}
    assert plain(kt.next_token_targets(left_padded)[2]) == [False, True]
    packed = kt.pack_examples(tf.data.Dataset.from_tensors(FEATURES), 4).map(kt.next_token_targets)
    assert [plain(row[2]) for row in packed] == [[True, True, False], [True, False, False]]


def test_targets_need_padded_token_ids():
    with pytest.raises(ValueError, match="other_ids"):
        kt.next_token_targets({"other_ids": [1, 2]})
    with pytest.raises(TypeError, match="ragged"):
        kt.next_token_targets({"token_ids": tf.ragged.constant([[1], [2, 3]])})
