"""The names and options of `next_token_targets`."""

import pytest

import keras_tok as kt
from tests.layers.small import plain

IDS, MASK = [5, 6, 7, 8], [False, False, True, True]


def test_transformers_names_are_read_and_kept():
    row = {"input_ids": IDS, "attention_mask": [1, 1, 1, 0], "assistant_masks": [0, 0, 1, 1]}
    x, y, weights = map(plain, kt.next_token_targets(row))
    assert x == {"input_ids": [5, 6, 7], "attention_mask": [1, 1, 1]}
    assert (y, weights) == ([6, 7, 8], [False, True, False])


def test_a_renamed_mask_is_named_or_refused():
    row = {"token_ids": IDS, "loss_mask": MASK}
    assert plain(kt.next_token_targets(row, mask="loss_mask")[2]) == MASK[1:]
    with pytest.raises(ValueError, match="pass `mask='loss_mask'`"):
        kt.next_token_targets(row)


def test_kept_keys_line_up_with_the_ids():
    row = {"token_ids": IDS, "position_ids": [0, 1, 0, 1], "document_ids": [3, 3, 4, 4]}
    x = plain(kt.next_token_targets(row, keep=["position_ids", "document_ids"])[0])
    assert (x["position_ids"], x["document_ids"]) == ([0, 1, 0], [3, 3, 4])


@pytest.mark.parametrize("options", [{"keep": ["other"]}, {"keep": "other"}, {"mask": "other"}])
def test_a_key_that_is_not_there_raises(options):
    with pytest.raises((TypeError, ValueError), match="'other'"):
        kt.next_token_targets({"token_ids": IDS}, **options)
