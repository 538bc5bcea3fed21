"""The row options, which all preprocessors share, and subclasses in models and exports."""

import pickle

import keras
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers import small
from tests.layers.small import bert, plain, untraced

TEXTS = ["a b c", "a"]


def served(layer, folder, **inputs):
    kt.export_saved_model(layer, folder)
    return plain(
        tf.saved_model.load(str(folder)).serve(**{k: tf.stack(v) for k, v in inputs.items()})
    )


@untraced()
@pytest.mark.parametrize(
    ("options", "ids", "y", "weights"),
    [
        ({"padding": "longest"}, [2, 17, 3, 0], [17, 3, 0, 0], [1, 1, 0, 0]),
        (
            {"padding": "longest", "padding_side": "left"},
            [0, 0, 2, 17],
            [0, 2, 17, 3],
            [0, 0, 1, 1],
        ),
        ({"padding": "none"}, [2, 17], [17, 3], [1, 1]),
        (
            {"padding": "longest", "pad_to_multiple_of": 5},
            [2, 17, 3, 0, 0],
            [17, 3, 0, 0, 0],
            [1, 1, 0, 0, 0],
        ),
    ],
)
def test_a_causal_example_follows_the_row_options(options, ids, y, weights):
    layer = kt.CausalLMPreprocessor(bert(), 8, names="transformers", **options)
    for each in (layer, pickle.loads(pickle.dumps(layer))):
        x, targets, found = plain(each(TEXTS))
        assert (x["input_ids"][1], targets[1], found[1]) == (ids, y, weights)
    assert layer([])[1].shape[0] == 0


@untraced()
@pytest.mark.parametrize(
    ("options", "mask", "position"),
    [
        ({"padding": "longest", "padding_side": "left"}, [0, 0, 1, 1, 1], 3),
        ({"pad_to_multiple_of": 4}, [1, 1, 1, 0, 0, 0, 0, 0], 1),
        ({"padding": "none"}, None, 1),
    ],
)
def test_masked_positions_follow_the_padding(options, mask, position):
    names = {"padding_mask": "mask", "mask_positions": "places"}
    layer = kt.MaskedLMPreprocessor(bert(), 6, names=names, **options)
    x, y, _ = plain(layer(TEXTS))
    assert (x.get("mask", [None] * 2)[1], x["places"][1], y[1]) == (mask, [position], [17])
    assert len(x["token_ids"][1]) == len(mask or [2, 17, 3])
    assert layer([])[1].shape == (0, 1)


def test_ragged_seq2seq_rows_have_transformers_names_and_are_served_padded(tmp_path):
    options = {"padding": "none", "padding_side": "left", "names": "transformers"}
    layer = kt.Seq2SeqPreprocessor(bert(), 8, 8, decoder_start_token="[MASK]", **options)
    x, y, _ = plain(layer(TEXTS, TEXTS))
    assert (x["input_ids"][1], x["decoder_input_ids"][1], y[1]) == (
        [2, 17, 3],
        [4, 2, 17],
        [2, 17, 3],
    )
    rows = served(layer, tmp_path, text=TEXTS, target=TEXTS)
    assert {name: both[1] for name, both in rows.items()} == {
        "input_ids": [0, 0, 2, 17, 3],
        "attention_mask": [0, 0, 1, 1, 1],
        "decoder_input_ids": [4, 2, 17, 0, 0],
        "decoder_attention_mask": [1, 1, 1, 0, 0],
        "labels": [2, 17, 3, 0, 0],
        "sample_weight": [True, True, True, False, False],
    }


@untraced()
def test_seq2seq_names_may_be_for_one_side_or_both():
    names = {"token_ids": "ids", "decoder_padding_mask": "written"}
    x, _, _ = kt.Seq2SeqPreprocessor(bert(), 4, 4, decoder_start_token="a", names=names)("a", "b")
    assert list(x) == ["encoder_ids", "encoder_padding_mask", "decoder_ids", "written"]


def test_an_output_that_the_layer_lacks_is_refused():
    with pytest.raises(ValueError, match="Pass one of 'token_ids'"):
        kt.CausalLMPreprocessor(bert(), 4, outputs=["offsets"])


class WithPrefix(kt.Preprocessor):
    def call(self, text):
        rows = super().call("the " + tf.convert_to_tensor(text))
        return rows | {"twice": 2 * rows["token_ids"]}


def test_a_preprocessors_own_call_runs_in_a_model_and_an_export(tmp_path):
    layer = WithPrefix(bert(), padding="none", outputs=["token_ids"])
    assert layer(keras.Input((), dtype="string"))["twice"].ragged
    assert served(layer, tmp_path, text=["a", ""]) == {
        "token_ids": [[2, 5, 17, 3], [2, 5, 3, 0]],
        "padding_mask": [[True] * 4, [True, True, True, False]],
        "twice": [[4, 10, 34, 6], [4, 10, 6, 0]],
    }


def test_a_subclass_has_the_output_spec_of_its_own_call():
    class OnlyIds(kt.Preprocessor):
        def call(self, text):
            return super().call(text)["token_ids"]

    assert OnlyIds(bert(), 4)(keras.Input((), dtype="string")).shape == (None, 4)


class Prefixing(kt.models.BertTokenizer):
    def call(self, text):
        return super().call("the " + tf.convert_to_tensor(text))


def test_a_tokenizers_own_call_is_exported(tmp_path):
    tokenizer = Prefixing(small.WORDS.split())
    assert served(tokenizer, tmp_path, text=["a", ""])["token_ids"] == [[5, 17], [5, 0]]
