"""keras-hub's tasks around our layers. `scripts/test-keras-hub` runs these."""

import gc
import json
import pickle
from pathlib import Path

import keras
import keras_hub
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.fixtures import make as fixtures
from tests.fixtures import make_uses
from tests.layers import small
from tests.layers.small import plain, run_python
from tests.pages import FOR_KERAS_HUB, run_examples

models = keras_hub.models
SIZE = {"num_layers": 1, "num_heads": 1, "hidden_dim": 8, "intermediate_dim": 8}
TEXTS = ["the cat sat on the mat", "hello world"]
PAIRS = (TEXTS, TEXTS[::-1])
SIDES = {"encoder_text": TEXTS, "decoder_text": TEXTS[::-1]}

RELOAD = """
import json, sys
import keras, keras_hub, keras_tok
from tests.layers.small import plain

results = []
for folder, x in json.loads(sys.argv[1]):
    is_pair = isinstance(x, list) and isinstance(x[0], list)
    cls = getattr(keras_hub.models, json.load(open(f"{folder}/preset/task.json"))["class_name"])
    tasks = cls.from_preset(f"{folder}/preset"), keras.models.load_model(f"{folder}/task.keras")
    results.append([plain(task.preprocessor(tuple(x) if is_pair else x)) for task in tasks])
print(json.dumps(results))
"""


@pytest.fixture(autouse=True)
def release_memory():
    yield
    keras.utils.clear_session()
    gc.collect()


def roberta():
    return kt.models.RobertaTokenizer(*small.byte_pair_files())


def classifier(backbone=models.BertBackbone):
    preprocessor = kt.for_keras_hub(kt.Preprocessor(small.bert(), 12))
    task = (
        models.BertTextClassifier
        if backbone is models.BertBackbone
        else models.DistilBertTextClassifier
    )
    return task(backbone(20, **SIZE), num_classes=2, preprocessor=preprocessor)


def masked_lm():
    task = models.RobertaMaskedLM(models.RobertaBackbone(400, **SIZE))
    task.preprocessor = kt.for_keras_hub(kt.MaskedLMPreprocessor(roberta(), 12, seed=0))
    return task


def causal_lm():
    preprocessor = kt.for_keras_hub(kt.CausalLMPreprocessor(small.gpt2(), 12))
    return models.GPT2CausalLM(models.GPT2Backbone(400, **SIZE), preprocessor=preprocessor)


def seq2seq_lm():
    preprocessor = kt.for_keras_hub(kt.Seq2SeqPreprocessor(roberta(), 12, 8))
    return models.BartSeq2SeqLM(models.BartBackbone(400, **SIZE), preprocessor=preprocessor)


TASKS = {
    "texts": (classifier, TEXTS, [0, 1]),
    "pairs": (lambda: classifier(models.DistilBertBackbone), PAIRS, [0, 1]),
    "masked": (masked_lm, TEXTS, None),
    "causal": (causal_lm, TEXTS, None),
    "seq2seq": (seq2seq_lm, SIDES, None),
}


@pytest.mark.parametrize("kind", TASKS)
def test_a_task_fits_evaluates_and_predicts_on_raw_strings(kind):
    make, x, y = TASKS[kind]
    task = make()
    task.jit_compile, task.run_eagerly = False, kind != "texts"  # tracing a model is slow
    assert task.fit(x, y, batch_size=2, verbose=0).history["loss"][0] > 0
    assert task.evaluate(x, y, batch_size=2, verbose=0)[0] > 0
    predicted = task.predict(x, batch_size=2, verbose=0)
    assert len(predicted) == 2 and np.isfinite(predicted).all()


def test_each_task_comes_back_in_a_new_process_with_our_ids(tmp_path):
    cases, expected = [], []
    for kind, (make, x, _) in TASKS.items():
        task, folder = make(), tmp_path / kind
        task.save_to_preset(folder / "preset")
        task.save(folder / "task.keras")
        cases.append([str(folder), x])
        expected.append([plain(task.preprocessor(x))] * 2)
        ours = kt.Tokenizer.from_preset(folder / "preset")
        assert ours.get_vocabulary() == task.preprocessor.tokenizer.get_vocabulary()
    assert json.loads(run_python("-c", RELOAD, json.dumps(cases)).splitlines()[-1]) == expected


def test_the_adapter_has_keras_hubs_conventions():
    adapter = kt.for_keras_hub(kt.Preprocessor(small.bert(), 6))
    assert isinstance(adapter, models.Preprocessor)
    assert plain(adapter(("a", "b"))["token_ids"]) == [2, 17, 3, 18, 3, 0]
    assert adapter(["a"], [1], [0.5])[1:] == adapter((["a"], [1], [0.5]))[1:] == ([1], [0.5])
    assert adapter("a", sequence_length=4)["token_ids"].shape == (4,)
    adapter.sequence_length = 3
    assert plain(
        keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(adapter))("a b")[
            "token_ids"
        ]
    ) == [2, 17, 3]
    with pytest.raises(TypeError, match="makes no prompts"):
        adapter.generate_preprocess("a")
    with pytest.raises(TypeError, match="a tokenizer or a preprocessor"):
        kt.for_keras_hub(kt.Detokenizer(small.bert()))


def test_our_tokenizer_serves_keras_hubs_own_preprocessors():
    tokenizer = kt.for_keras_hub(roberta())
    assert isinstance(tokenizer, keras_hub.tokenizers.Tokenizer)
    theirs = models.RobertaTextClassifierPreprocessor(tokenizer, sequence_length=40)
    expected = plain(kt.Preprocessor(roberta(), 40)(*PAIRS))
    assert plain(theirs(PAIRS, y=None)) == expected
    assert (
        plain(next(iter(tf.data.Dataset.from_tensors(PAIRS).map(lambda *x: theirs(x, y=None)))))
        == expected
    )
    x, y, _ = models.RobertaMaskedLMPreprocessor(tokenizer, 8, mask_selection_length=2)(TEXTS)
    assert y.shape == (2, 2)


def test_a_seq2seq_prompt_is_what_keras_hubs_bart_is_given():
    ours = kt.for_keras_hub(kt.Seq2SeqPreprocessor(roberta(), 20, 20))
    theirs = models.BartSeq2SeqLMPreprocessor(
        models.BartTokenizer(*small.byte_pair_files()), 20, 20
    )
    for x in (TEXTS, SIDES):
        assert plain(ours.generate_preprocess(x)) == plain(theirs.generate_preprocess(x))
    assert plain(ours(SIDES)) == plain(theirs(SIDES))
    task = seq2seq_lm()
    task.compile(sampler="greedy", jit_compile=False)
    assert task.generate({"encoder_text": "a", "decoder_text": "the"}, max_length=6).startswith(
        "the"
    )


def test_seq2seq_examples_feed_t5s_backbone():
    t5 = kt.models.T5Tokenizer(small.proto(pad_id=0, eos_id=1, unk_id=2, bos_id=-1))
    x, _, _ = kt.Seq2SeqPreprocessor(t5, 6, 4)(*PAIRS)
    outputs = models.T5Backbone(t5.vocabulary_size(), **SIZE)(x)
    assert outputs["decoder_sequence_output"].shape == (2, 4, 8)


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_greedy_generation_gives_the_text_of_keras_hubs_own_preprocessor(name):
    prompts = ["The capital of France is", "Once upon a time, in a land far away, there"]
    if "gpt2" in name:
        task = models.CausalLM.from_preset(f"hf://{name}")
    else:  # the real model takes a minute
        keras.utils.set_random_seed(0)
        preprocessor = models.Llama3CausalLMPreprocessor.from_preset(f"hf://{name}")
        backbone = models.Llama3Backbone(49152, 1, 1, 8, 8, 1)
        task = models.Llama3CausalLM(backbone, preprocessor)
    task.compile(sampler="greedy", jit_compile=False, run_eagerly=True)

    def generated():
        return task.generate(prompts[1], max_length=14), task.generate(prompts, max_length=14)

    expected, tokenizer = generated(), kt.Tokenizer.from_preset(f"hf://{name}")
    assert all(len(text) > len(prompt) for text, prompt in zip(expected[1], prompts, strict=True))
    theirs = type(task.preprocessor)
    for preprocessor in (
        kt.for_keras_hub(kt.CausalLMPreprocessor(tokenizer, 128)),
        theirs(kt.for_keras_hub(tokenizer)),
    ):
        task.preprocessor = preprocessor
        single, batch = generated()
        assert (single, batch) == expected and type(single) is type(batch[0]) is str


def test_a_prompt_is_never_padded_with_the_stop_id():
    tokenizer = kt.WordTokenizer(["<eos>", "<unk>", "a"], end_token="<eos>", start_token="<eos>")
    prompts = kt.for_keras_hub(kt.CausalLMPreprocessor(tokenizer, 4)).generate_preprocess(["a"])
    assert plain(prompts["token_ids"]) == [[0, 2, 1, 1]]


CHAT_TEMPLATE = (
    "{% for m in messages %}{{ '>' * (m.role == 'assistant') }}{{ m.content }}|{% endfor %}"
    "{{ '>' * add_generation_prompt }}"
)
QUESTION, ANSWER = {"role": "user", "content": "the"}, {"role": "assistant", "content": "cat"}


def chat_model(**options):
    chat = kt.ChatPreprocessor(small.gpt2(), 12, chat_template=CHAT_TEMPLATE, **options)
    task = causal_lm()
    task.preprocessor = kt.for_keras_hub(chat)
    task.compile(sampler="greedy", jit_compile=False)
    return task


def test_a_chat_model_fits_on_conversations_and_is_prompted_with_them():
    task, rows = chat_model(), [[QUESTION, ANSWER], [QUESTION, ANSWER] * 2]
    turns = {"role": [["user", "assistant"]], "content": [["the", "cat"]]}
    loss = task.evaluate(tf.data.Dataset.from_tensors(turns), verbose=0)
    assert task.evaluate(rows[:1], verbose=0) == loss
    assert task.evaluate([{"messages": rows[0], "id": 7}], verbose=0) == loss
    history = task.fit(rows, validation_data=rows, verbose=0).history
    assert history["loss"][0] > 0 and history["val_loss"][0] > 0
    (reply,) = task.generate([[QUESTION]], max_length=6)
    assert reply.startswith("the|>") and task.generate([QUESTION], max_length=6) == reply
    request = {"messages": [QUESTION], "model": "any"}
    assert task.generate(request, max_length=6, strip_prompt=True) == reply.removeprefix("the|>")
    assert request["model"] == "any"


def test_generate_stops_at_any_of_the_stop_ids_also_in_a_family_that_adds_its_own(tmp_path):
    tokens = ["<a>", "<b>", "<c>", "<|end|>"]
    kt.ByteTokenizer(special_tokens=tokens, end_token="<a>").export_to_transformers(tmp_path)
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [256, 257, 258]}')
    preprocessor = kt.for_keras_hub(kt.CausalLMPreprocessor(kt.Tokenizer.from_preset(tmp_path), 6))
    sizes = {"num_query_heads": 1, "num_key_value_heads": 1, "num_layers": 1}
    backbone = models.Phi3Backbone(260, hidden_dim=8, intermediate_dim=8, **sizes)
    task = models.Phi3CausalLM(backbone, preprocessor)

    def always(token_ids):
        class Scripted(keras_hub.samplers.Sampler):
            def get_next_token(self, probabilities):
                return tf.constant([next(token_ids)])

        task.compile(sampler=Scripted(), run_eagerly=True)
        return task

    for stop in (258, 259):
        assert always(iter([*b"b", stop, *b"cde"])).generate("<c>a") == "ab"
    assert always(iter([*b"b", 258, *b"cde"])).generate("a", stop_token_ids=[256]) == "abcde"


@pytest.mark.parametrize("name", FOR_KERAS_HUB)
def test_the_docs_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(name)


@pytest.mark.parametrize(
    "path", sorted(Path(fixtures.__file__).parent.glob("*/for_keras_hub.keras"))
)
def test_the_adapters_that_a_release_saved_load(path):
    expected = json.loads(path.with_name("expected.json").read_text())["for_keras_hub"]
    assert plain(keras.models.load_model(path)(tf.constant(fixtures.TEXTS))) == expected


def test_an_adapter_refuses_an_option_that_would_change_nothing():
    adapter = kt.for_keras_hub(kt.Preprocessor(small.bert(), 8))
    with pytest.raises(AttributeError, match="Make a new layer"):
        adapter.padding_side = "left"


@pytest.mark.parametrize("folder", sorted(Path(fixtures.__file__).parent.glob("*/uses")))
def test_a_task_that_a_release_stored_gives_what_it_gave(folder):
    gave = json.loads((folder / "results.json").read_text())["causal_lm"]
    assert make_uses.task_results(keras.models.load_model(folder / "causal_lm.keras")) == gave
    task = models.GPT2CausalLM.from_preset(str(folder / "causal_lm"))
    unpickled = pickle.loads((folder / "causal_lm_preprocessor.pickle").read_bytes())
    assert plain(task.preprocessor(make_uses.TEXTS)) == plain(unpickled(make_uses.TEXTS)) == gave[0]


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_task_is_exported_from_text_in_one_call(is_ours, tmp_path):
    task, tokenizer = classifier(), small.bert()
    task.preprocessor = (
        kt.for_keras_hub(kt.Preprocessor(tokenizer, 8, padding="longest"))
        if is_ours
        else models.BertTextClassifierPreprocessor(kt.for_keras_hub(tokenizer), 8)
    )
    kt.export_saved_model(task, tmp_path)
    texts = ["the cat sat", "cats", "the"]
    loaded = tf.saved_model.load(tmp_path)
    np.testing.assert_allclose(loaded.serve(texts), task.predict(texts, verbose=0), atol=1e-5)
