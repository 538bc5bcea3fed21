"""The chat examples, on SmolLM2's real weights. `scripts/test-real-models` runs these."""

import gc
import importlib
import json
import subprocess
import sys
from functools import partial

import keras
import numpy as np
import openai
import pytest
import tensorflow as tf

import keras_tok as kt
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


@pytest.fixture(scope="module")
def client(example, smollm2, tmp_path_factory):
    """OpenAI's, for the export behind the example's server, in a process without keras_tok."""
    folder = str(tmp_path_factory.mktemp("served"))
    example("chat_serve").export(*smollm2, folder)
    code = "import sys, runpy; sys.modules.update(keras_tok=None, keras_hub=None, jinja2=None); "
    code += "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    command = [sys.executable, "-c", code, ROOT / "examples/real_models/chat_http.py", folder]
    with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            direct = openai.DefaultHttpxClient(trust_env=False)
            yield openai.OpenAI(base_url=url, api_key="none", http_client=direct), folder
        finally:
            server.terminate()


def question(country):
    return [{"role": "user", "content": f"What is the capital of {country}?"}]


def test_the_openai_client_gets_whole_responses(client, smollm2):
    create = partial(
        client[0].chat.completions.create, model="smollm2", messages=question("France")
    )
    whole, short, stopped = create(), create(max_tokens=3), create(stop=[" is"])
    replies = [
        (r.choices[0].message.content, r.choices[0].finish_reason) for r in (whole, short, stopped)
    ]
    assert replies == [
        ("The capital of France is Paris.", "stop"),
        ("The capital of", "length"),
        ("The capital of France", "stop"),
    ]
    prompt = kt.ChatPreprocessor(smollm2[0], add_generation_prompt=True)(question("France"))
    assert whole.usage.prompt_tokens == len(prompt["token_ids"])
    assert [r.usage.completion_tokens for r in (whole, short, stopped)] == [8, 3, 5]
    assert whole.usage.total_tokens == whole.usage.prompt_tokens + 8
    with pytest.raises(openai.BadRequestError, match="wizard"):
        create(messages=[{"role": "wizard", "content": "Hi"}])


def test_a_bad_request_leaves_the_other_rows_alone(client):
    good = {"messages": question("Japan")}
    bodies = ["{", json.dumps(good), json.dumps(good | {"max_tokens": "few"})]
    served = tf.saved_model.load(client[1]).signatures["serving_default"](body=tf.constant(bodies))
    broken, answered, refused = map(json.loads, served["response"].numpy())
    assert served["status"].numpy().tolist() == [400, 200, 400]
    assert answered["choices"][0]["message"]["content"] == "The capital of Japan is Tokyo."
    assert "JSON" in broken["error"]["message"] and "max_tokens" in refused["error"]["message"]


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
