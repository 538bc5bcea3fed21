"""The adapters, around stand-ins for keras-hub's base classes."""

import json
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

import keras
import pytest
import tensorflow as tf

import keras_tok as kt
from references.replies import chat_for
from tests.layers import small
from tests.layers.small import plain

OTHER_TARGETS = {
    "CausalLMPreprocessor": "export_to_transformers",
    "CLIPPreprocessor": "build",
    "SigLIPPreprocessor": "build",
    "SAM3PromptableConceptImageSegmenterPreprocessor": "build",
    "RWKV7CausalLM": "generate_step",
}


@pytest.fixture(scope="module")
def models():
    class Base(keras.layers.Layer):
        def __init__(self, config_file="config.json", **kwargs):
            super().__init__(**kwargs)
            self.config_file, self._convert_input_args = config_file, False
            self._allow_non_tensor_positional_args = True

    class Task(SimpleNamespace):
        def preprocess_samples(self, x, y=None, sample_weight=None):
            return self.preprocessor(x, y=y, sample_weight=sample_weight)

        def fit(self, x, validation_data=None):
            return x, validation_data

        evaluate = predict = fit

    class CausalLM(Task):
        def generate(self, inputs, max_length=None, stop_token_ids="auto"):
            return [(row, stop_token_ids) for row in inputs]

        def export_to_transformers(self, path):
            Path(path, "config.json").write_text(json.dumps({"alone": self.preprocessor is None}))

    module = ModuleType("keras_hub")
    module.__spec__ = ModuleSpec("keras_hub", None)
    others = {name: type(name, (), {method: print}) for name, method in OTHER_TARGETS.items()}
    module.models = SimpleNamespace(Preprocessor=Base, Task=Task, CausalLM=CausalLM, **others)
    module.tokenizers = SimpleNamespace(Tokenizer=Base)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("keras_tok>HubPreprocessor", "keras_tok>HubTokenizer"):  # to be put back
            registered = keras.saving.get_custom_objects()
            patch.setitem(registered, name, registered[name])
        patch.setitem(sys.modules, "keras_hub", module)
        yield module.models
        for name in ("patches", "preprocessor", "tokenizer"):
            del sys.modules[f"keras_tok.keras_hub.{name}"], vars(kt.keras_hub)[name]


def test_a_method_that_keras_hub_lacks_is_named(models, causal):
    with pytest.raises(ImportError, match=r"no `Task.train`.*keras_tok\[keras-hub\]"):
        kt.keras_hub.patches._wraps("Task", "train", print)(print)


@pytest.fixture(scope="module")
def causal(models):
    return kt.for_keras_hub(kt.CausalLMPreprocessor(small.gpt2(), 4))


def test_a_task_gets_the_inputs_that_it_declares_and_no_others(models, causal):
    task = models.Task(preprocessor=causal, input=dict.fromkeys(["token_ids", "position_ids"]))
    x, _, weights = task.preprocess_samples({"prompts": ["a"]})
    assert list(x) == ["token_ids", "position_ids"] and plain(x["position_ids"])[0][:2] == [0, 1]
    assert plain(weights) == [[True, True, False, False]]
    task.preprocessor = lambda x, **_: x
    assert task.preprocess_samples({"padding_mask": 1}) == {"padding_mask": 1}


def test_prompts_go_in_and_text_comes_out(causal):
    rows = causal.generate_preprocess({"prompts": ["a", "the"]}, 6)
    assert rows["token_ids"].shape == (2, 6) and causal.generate_postprocess(rows) == ["a", "the"]
    with pytest.raises(ValueError, match="would drop 'images'"):
        causal.generate_preprocess({"prompts": ["a"], "images": tf.zeros([1, 2, 2, 3])})


TURNS = (
    "{% for m in messages %}{{ m.role[0] }}{{ m.content }}<end>{% endfor %}"
    "{{ 'a' * add_generation_prompt }}"
)
DIALOGUE = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]


def chat_adapter(length, **options):
    tokenizer = kt.ByteTokenizer(
        special_tokens=["<eos>", "<end>"], end_token="<eos>", chat_template="{{ messages[0].role }}"
    )
    return kt.for_keras_hub(kt.ChatPreprocessor(tokenizer, length, chat_template=TURNS, **options))


def test_a_task_takes_conversations_and_follows_the_chat_layers_options(models, tmp_path):
    names = {"assistant_mask": "loss_mask", "token_ids": "ids"}
    adapter = chat_adapter(8, outputs=["token_ids", "padding_mask", "assistant_mask"], names=names)
    task = models.CausalLM(backbone=None, preprocessor=adapter)
    x, (held_out,) = task.fit([DIALOGUE, DIALOGUE[:1]], validation_data=([{"messages": DIALOGUE}],))
    _, y, weights = adapter(x)
    assert plain(tf.ragged.boolean_mask(y, weights)) == [[ord("A"), 257], []]
    assert list(map(json.loads, held_out)) == [{"messages": DIALOGUE}]
    assert task.generate(DIALOGUE) == (DIALOGUE, [256, 257])
    assert task.generate([DIALOGUE], stop_token_ids=None) == [(DIALOGUE, None)]
    task.export_to_transformers(tmp_path)
    assert kt.Tokenizer.from_preset(tmp_path).chat_template == TURNS


def test_a_prompt_that_fills_the_row_raises_or_loses_old_turns(causal):
    with pytest.raises(ValueError, match="row 1 has 4 tokens, .* in a row of 4"):
        causal.generate_preprocess(["a", "a a a"])
    prompt = [*DIALOGUE, DIALOGUE[0]]
    with pytest.raises(ValueError, match='has 10 tokens, .* row of 10.*overflow="drop_turns"'):
        chat_adapter(10, overflow="raise").generate_preprocess([prompt])
    adapter = chat_adapter(11)  # the whole prompt would leave room for only one token
    assert adapter.generate_postprocess(adapter.generate_preprocess([prompt])) == ["uQa"]


def test_a_length_can_be_set_and_is_saved(models):
    adapter = kt.for_keras_hub(kt.Preprocessor(small.bert(), 8))
    adapter.sequence_length = 5
    again = type(adapter).from_config(adapter.get_config())
    x, y = again((["the"], ["cat"]), [1])
    assert (plain(x["segment_ids"]), y) == ([[0, 0, 0, 1, 1]], [1])


def test_a_task_is_exported_with_our_tokenizer(models, causal, tmp_path):
    models.CausalLM(backbone=None, preprocessor=causal).export_to_transformers(tmp_path)
    end = small.gpt2().end_token_id
    config = json.loads((tmp_path / "config.json").read_text())
    assert config == {"alone": True, "bos_token_id": end, "eos_token_id": end}
    assert kt.Tokenizer.from_preset(tmp_path).get_vocabulary() == small.gpt2().get_vocabulary()


@pytest.mark.parametrize(
    ("tokens", "placeholder", "audio_id"),
    [
        ("<start_of_image> <end_of_image> <img> <start_of_turn> <end_of_turn>", "<img>", -1),
        ("<|audio|> <|image> <|image|> <image|> <img>", "<|image|>", 256),
    ],
)
def test_the_marks_of_images_are_those_of_the_vocabulary(models, tokens, placeholder, audio_id):
    adapter = kt.for_keras_hub(kt.ByteTokenizer(special_tokens=tokens.split()))
    assert (adapter.image_placeholder, adapter.image_placeholder_id) == (placeholder, 258)
    assert adapter.audio_placeholder_id == audio_id


def test_generated_text_keeps_the_markers_of_reasoning_and_calls(models):
    template = (
        "{% for m in messages %}[TURN]{{ '[THINK]' ~ m.thinking ~ '[/THINK]' if m.thinking }}"
        "{{ m.content }}{% for c in m.tool_calls or [] %}[TOOL_CALLS]{{ c.function.name }}[ARGS]"
        "{{ c.function.arguments | tojson }}{% endfor %}</s>{% endfor %}"
        "{{ '[TURN]' if add_generation_prompt }}"
    )
    chat, reply = chat_for(template), "[THINK]plan[/THINK][TOOL_CALLS]weather[ARGS]{}"
    ids = chat.tokenizer([f"[TURN]{reply}</s>"]).to_tensor()
    rows = {"token_ids": ids, "padding_mask": ids >= 0}
    assert kt.for_keras_hub(chat).generate_postprocess(rows) == [reply]


@pytest.mark.parametrize(
    ("train_on", "trained"), [("assistant", "A<end>"), ("all", "Q<end>aA<end>")]
)
def test_train_on_alone_decides_a_tasks_loss(models, train_on, trained):
    adapter = chat_adapter(8, outputs=["token_ids", "padding_mask"], train_on=train_on)
    _, y, weights = adapter([DIALOGUE])
    assert adapter.tokenizer.detokenize(y[weights]) == trained
