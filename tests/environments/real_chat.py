"""The chat examples, on SmolLM2's real weights. `scripts/test-real-models` runs these."""

import gc
import importlib

import keras
import numpy as np
import pytest

from tests.data import ROOT


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "examples" / "real_models")
        yield importlib.import_module
    keras.utils.clear_session()
    gc.collect()


@pytest.fixture(scope="module")
def smollm2(example):
    """Loaded once, so the test that trains it comes last."""
    return example("chat_model").load()


def test_one_saved_model_replies_to_messages(example, smollm2, tmp_path, capfd):
    example("chat_serve").main(*smollm2, str(tmp_path))
    assert capfd.readouterr().out.splitlines()[-2:] == [
        "The capital of France is Paris.",
        "The capital of Japan is Tokyo.",
    ]


def test_a_stream_ends_at_a_stop_string_of_two_tokens(example, smollm2):
    assert len(smollm2[0](" is Paris")) == 2
    pieces = example("chat_stream").reply(*smollm2, "What is the capital of France?", " is Paris")
    assert list(pieces) == ["The", " capital", " of", " France", "", "", ""]


def test_the_loss_is_that_of_the_reply_alone_and_falls(example, smollm2):
    tuning, (tokenizer, model) = example("chat_fine_tune"), smollm2
    prompt = (
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nCapital of France?<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    ids = tokenizer(prompt + "Arr, Paris!<|im_end|>\n").numpy()
    logits = model({"token_ids": ids[None], "padding_mask": np.ones_like(ids)[None]})
    scores = keras.ops.log_softmax(logits[0]).numpy()
    by_hand = -np.mean([scores[i - 1, ids[i]] for i in range(len(tokenizer(prompt)), len(ids))])

    tuning.compile_model(model)
    loss = model.evaluate(tuning.training_data(tokenizer, tuning.CONVERSATIONS[:1]), verbose=0)
    print(f"Loss {loss:.6f}, and {by_hand:.6f} masked by hand")
    assert loss == pytest.approx(by_hand, rel=1e-4)

    losses = tuning.main(tokenizer, model)
    assert losses[-1] < losses[0]
