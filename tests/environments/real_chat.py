"""The chat examples, on SmolLM2's real weights. `scripts/test-real-models` runs these."""

import gc
import importlib

import keras
import numpy as np
import pytest

from references.data import ROOT


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples" / "real_models")
        yield importlib.import_module
    keras.utils.clear_session()
    gc.collect()


@pytest.fixture(scope="module")
def smollm2(example):
    """Loaded once, so the tests that train it come last."""
    return example("chat_model").load()


def test_one_saved_model_replies_to_request_bodies(example, smollm2, tmp_path, capfd):
    example("chat_serve").main(*smollm2, str(tmp_path))
    assert capfd.readouterr().out.splitlines()[-2:] == [
        "The capital of France is Paris.",
        "The capital of Japan is Tokyo.",
    ]


def test_a_stream_ends_at_a_stop_string_of_two_tokens(example, smollm2):
    assert len(smollm2[0](" is Paris")) == 2
    pieces = example("chat_stream").reply(*smollm2, "What is the capital of France?", " is Paris")
    assert list(pieces) == ["The", " capital", " of", " France", "", "", ""]


def test_the_loss_is_that_of_the_replies_alone_and_falls(example, smollm2):
    tuning, (tokenizer, model) = example("chat_fine_tune"), smollm2
    dataset = tuning.training_data(tokenizer).cache()
    ((x, y, weights),) = dataset
    replies = tokenizer.decode(y[weights]).splitlines()
    assert sorted(replies) == ["Arr, Paris!<|im_end|>", "Arr, Tokyo!<|im_end|>"]
    scores = keras.ops.log_softmax(model(x)[weights]).numpy()
    by_hand = -np.mean(scores[np.arange(len(scores)), y[weights]])
    first, second = tuning.train(model, dataset, steps=2)
    assert second < first == pytest.approx(by_hand, rel=1e-4)


def test_the_loss_of_dpo_begins_at_ln_2_and_falls(example, smollm2):
    first, second = example("chat_dpo").main(*smollm2)
    assert second < first == pytest.approx(np.log(2), abs=1e-4)
