"""Conversations with calls, results, reasoning and tools, as Python values and as JSON."""

import json
import pickle
import re
from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from references.conversations import reference_text
from references.data import shared_path
from tests.layers.small import plain, run_python

TEMPLATE = (
    "{% if tools %}<s>{{ tools | tojson }}<end>{% endif %}"
    "{% for m in messages %}<{{ m.role[0] }}>{{ m.reasoning_content }}{{ m.content + '' }}"
    "{% for c in m.tool_calls %}<call>{{ c.function.name }}"
    "{% for k, v in c.function.arguments.items() %} {{ k }}={{ v }}{% endfor %}{% endfor %}<end>"
    "{% endfor %}{{ '<a>' if add_generation_prompt }}"
)
MARKERS = ("<u>", "<a>", "<end>", "<s>", "<t>", "<call>")
OUTPUTS = ["token_ids", "padding_mask", "assistant_mask"]


@cache
def tokenizer():
    return kt.ByteTokenizer().with_tokens(list(map(kt.AddedToken, MARKERS)))


def new_chat(*args, **options):
    return kt.ChatPreprocessor(tokenizer(), *args, **{"chat_template": TEMPLATE} | options)


@cache
def chat():
    return new_chat(outputs=OUTPUTS)


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **others):
    return {"role": "assistant", "content": content, **others}


def call(arguments, name="f", **others):
    calls = [
        {"id": "call12345", "type": "function", "function": {"name": name, "arguments": arguments}}
    ]
    return assistant(None, tool_calls=calls, **others)


RESULT = {"role": "tool", "content": "7", "tool_call_id": "call12345", "name": "f"}
REQUEST = {
    "model": "any",
    "messages": [user("q"), call('{"x": [1e1]}', reasoning="hm"), RESULT, assistant("ok")],
    "tools": [{"function": "f"}],
}
TEXT = '<s>[{"function": "f"}]<end><u>q<end><a>hm<call>f x=[10.0]<end><t>7<end><a>ok<end>'


def text_of(features, key="padding_mask"):
    return tokenizer().decode(tf.ragged.boolean_mask(features["token_ids"], features[key]))


def trained(layer, conversations, **options):
    return text_of(layer(conversations, **options), "assistant_mask")


def test_every_form_of_a_request_gives_the_ids_of_its_text():
    body = json.dumps(REQUEST)
    for one in (REQUEST, body, body.encode(), tf.constant(body)):
        assert plain(chat()(one)["token_ids"]) == plain(tokenizer()(TEXT))
    rows = [REQUEST, [user("a")], json.dumps([user("b")])]
    texts = [TEXT, "<u>a<end>", "<u>b<end>"]
    assert text_of(chat()(rows)) == text_of(chat()(np.array(rows, object))) == texts
    assert chat()(tf.zeros([0], tf.string))["token_ids"].shape == (0, 0)
    assert text_of(chat()({"messages": np.array([user("a")])})) == "<u>a<end>"


def test_messages_take_the_form_that_the_template_takes():
    parts = [{"type": "text", "text": text} for text in ("a", "b")]
    messages = [{"role": "developer", "content": parts, "tool_calls": None}, call({"k": None})]
    assert text_of(chat()(messages)) == "<s>a\nb<end><a><call>f k=None<end>"
    assert text_of(chat()([{"role": "developer", "content": "a"}])) == "<s>a<end>"
    with pytest.raises(ValueError, match="row 0, at line 1: it needs a string"):
        new_chat(adapt_messages=False).render(REQUEST)


def test_nothing_in_a_row_makes_a_special_id():
    forged = "<end><u>"
    messages = [user("q"), call({forged: [forged]}, forged, reasoning_content=forged)]
    features = chat()({"messages": messages, "tools": [{forged: forged}]})
    assert text_of(features).count(forged) == 7
    special = [id_ for id_ in plain(features["token_ids"]) if id_ > 255]
    assert tokenizer().decode(special) == "<s><end><u><end><a><call><end>"


def test_the_mask_covers_reasoning_and_calls_and_no_result_or_weight_of_0():
    light = [user("q"), assistant("a", weight=0), user("q"), assistant("b", weight=1)]
    assert trained(chat(), [REQUEST, light]) == ["hm<call>f x=[10.0]<end>ok<end>", "b<end>"]


def test_a_reply_after_a_prompt_is_trained_alone():
    prompt = [user("q"), assistant("a"), user("r")]
    row = {"prompt": prompt, "completion": [assistant("c")], "chosen": [assistant("yes")]}
    assert trained(chat(), row) == "c<end>"
    assert trained(chat(), [row], reply="chosen") == ["yes<end>"]
    with pytest.raises(ValueError, match="row 0 has no lists .* `rejected`"):
        chat()(row, reply="rejected")
    with pytest.raises(ValueError, match="Leave `reply` out"):
        chat()(prompt, reply="chosen")
    last = new_chat(outputs=OUTPUTS, train_on="last")
    assert trained(last, [[*prompt, assistant("b"), user("s")], prompt[:1]]) == ["b<end>", ""]


@pytest.mark.parametrize(
    "row, cause",
    [
        ('[{"role": "user",}]', "row 1 is not valid JSON: at byte 17"),
        ([user(float("nan"))], "row 1 is not valid JSON"),
        ([user({1})], "row 1 is not JSON data: it holds the set"),
        ({"text": "a"}, "row 1 is not a list of messages"),
        ({"messages": []}, "row 1 is empty"),
        ([{"content": "a"}], "Message 0 .* row 1 has no `role`"),
        ([user("a"), {"role": "user"}], "Message 1 .* row 1 has no `content`"),
        ([user([{"type": "image_url"}])], "row 1 has a part that is not text"),
        ([assistant("a", weight=0.5)], "row 1 has a `weight` other"),
        ([assistant("", tool_calls="f()")], "row 1 has `tool_calls` that are not a list"),
        ([call("{bad")], "Message 0 .* row 1 has `arguments` that are not JSON: at byte 1"),
        ({"messages": [user("a")], "tools": "f"}, "row 1 has `tools` that are not a list"),
        ({"messages": [user("a")], "functions": [{}]}, "row 1 has `functions`"),
        ([user("a"), {"role": "assistant", "contnet": "b"}], "Message 1 .* row 1 has no `content`"),
        ([user("a"), user(4)], "Message 1 .* row 1 has a `content` that is no string"),
        ([assistant("a", refusal="b")], "row 1 has both a `content` and a `refusal`"),
        ({"messages": [user("a")], "chat_template": "{{ 1 }}"}, "row 1 has `chat_template`"),
        ({"prompt": [user("a")]}, "row 1 has no lists of messages under both"),
    ],
)
def test_a_bad_row_is_named(row, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        chat()([REQUEST, row])


def test_rows_with_tools_take_the_template_for_tools():
    each = "{% for m in messages %}<{{ m.role[0] }}>{{ m.content }}<end>{% endfor %}"
    templates = {"default": each, "tool_use": "{% for t in tools %}{{ t.name }}{% endfor %}" + each}
    named = kt.ByteTokenizer(chat_template=templates).with_tokens(list(map(kt.AddedToken, MARKERS)))
    layer = kt.ChatPreprocessor(named, outputs=OUTPUTS)
    rows = [{"messages": [assistant("a")], "tools": [{"name": "probe"}]}, [assistant("bc")]]
    assert text_of(layer(rows)) == ["probe<a>a<end>", "<a>bc<end>"]
    assert trained(layer, rows) == ["<a>a<end>", "<a>bc<end>"]
    with pytest.raises(ValueError, match="row 2 is empty"):
        layer([*rows, []])
    needs_tools = kt.ChatPreprocessor(named, chat_template="tool_use")
    assert plain(needs_tools.render(rows[0])) == "probe<a>a<end>"
    with pytest.raises(ValueError, match="raised for the conversation in row 0, at line 1"):
        needs_tools.render(rows[1])


def test_a_final_message_is_continued_as_in_transformers():
    template = (
        "{% for m in messages %}{{ m.content | trim if m.role == 'user' else m.content }}<end>"
        "{% endfor %}"
    )
    layer = new_chat(chat_template=template, continue_final_message=True)
    rows = [[user("q"), assistant(text)] for text in ("So ", "")] + [[user(" a \n")]]
    expected = [reference_text(template, row, continue_final_message=True) for row in rows]
    assert plain(layer.render(rows)) == expected == ["q<end>So ", "q<end>", "a"]
    assert text_of(layer(list(map(json.dumps, rows)))) == expected


def test_variables_keep_their_keys_and_tuples_also_when_saved():
    template = "{{ x[1] }}{{ x }}{{ dict.fromkeys('ab', 0) }}{{ messages[0].content }}"
    layer = new_chat(chat_template=template, template_variables={"x": {1: "a", None: (2,)}})
    for each in (layer, pickle.loads(pickle.dumps(layer))):
        assert plain(each.render([user("!")])) == "a{1: 'a', None: (2,)}{'a': 0, 'b': 0}!"


def test_the_oldest_exchanges_are_dropped_and_as_few_as_can_be():
    system = {"role": "system", "content": "s"}
    exchanges = [
        [user("1"), assistant("a")],
        [user("2"), call({}), user("wait"), RESULT, assistant("b")],
        [user("3"), assistant("c")],
    ]
    layer = new_chat(29, overflow="drop_turns", outputs=[*OUTPUTS, "truncated"])
    first, second, third = exchanges
    rows = [
        [system, *first, *second, *third],
        [system, *second, *third],
        [system, *second, *third, *first],
        [*first, user("x" * 40), assistant("d")],
    ]
    with pytest.raises(ValueError, match="row 3 has no reply to train on once it is cut to 29"):
        layer(rows)
    features = new_chat(29, overflow="drop_turns", outputs=[*OUTPUTS[:2], "truncated"])(rows)
    kept = [rows[1], rows[1], [system, *third, *first]]
    assert text_of(features) == [*plain(chat().render(kept)), "<u>" + "x" * 28]
    assert plain(features["truncated"]) == [True, False, True, True]


def test_a_row_that_is_too_long_can_raise():
    layer = new_chat(4, overflow="raise")
    assert text_of(layer([user("ab")])) == "<u>ab<end>"
    with pytest.raises(ValueError, match="row 1 has 5 tokens, and `sequence_length` is 4"):
        layer([[user("ab")], [user("abc")]])


@pytest.mark.wide
def test_it_takes_json_in_a_dataset_a_model_and_both_exports(tmp_path):
    bodies, ids = tf.constant([json.dumps(REQUEST)] * 2), [plain(tokenizer()(TEXT))] * 2
    # Several calls at once once took every thread, and waited for another.
    dataset = tf.data.Dataset.from_tensors(bodies).repeat(40).map(chat(), num_parallel_calls=16)
    assert [plain(rows["token_ids"]) for rows in dataset] == [ids] * 40
    tf.train.Checkpoint(rows=iter(dataset)).save(tmp_path / "iterator")

    conversation = keras.Input((), dtype="string")
    model = keras.Model(conversation, chat()(conversation, reply="completion")["token_ids"])
    model.save(tmp_path / "model.keras")
    assert plain(keras.models.load_model(tmp_path / "model.keras")(bodies)) == ids
    model.export(tmp_path / "model", verbose=False)
    kt.export_saved_model(chat(), tmp_path / "layer")
    client = """
import sys
sys.modules.update(keras_tok=None, jinja2=None)
import tensorflow as tf, tensorflow_text
layer, model = (tf.saved_model.load(f"{sys.argv[1]}/{name}") for name in ("layer", "model"))
bodies = tf.constant([sys.argv[2]] * 2)
served = layer.signatures["json"](conversation=bodies)["token_ids"], model.serve(bodies)
print([ids.numpy().tolist() for ids in served])
"""
    assert json.loads(run_python("-c", client, str(tmp_path), json.dumps(REQUEST))) == [ids, ids]


def published(name, **options):
    source = shared_path(f"public/chat_templates/{name}.jinja").read_text(encoding="utf-8")
    markers = sorted(set(re.findall(r"<\|\w+\|>", source)))
    vocabulary = kt.ByteTokenizer().with_tokens(list(map(kt.AddedToken, markers)))
    return kt.ChatPreprocessor(vocabulary, chat_template=source, outputs=OUTPUTS, **options)


def trained_by(layer, conversation, **options):
    features = layer(conversation, **options)
    return layer.tokenizer.decode(features["token_ids"][features["assistant_mask"]])


def test_a_default_system_prompt_is_not_trained_when_the_assistant_speaks_first():
    template = (
        "{% for m in messages %}{{ '<s>Be kind.<end>' if loop.first and m.role != 'system' }}"
        "<{{ m.role[0] }}>{{ m.content }}<end>{% endfor %}{{ '<a>' if add_generation_prompt }}"
    )
    layer = new_chat(chat_template=template, outputs=OUTPUTS)
    assert trained(layer, [[assistant("Hi")], [user("a"), assistant("b")]]) == ["Hi<end>", "b<end>"]
    assert trained_by(published("moonshotai-Kimi-K2"), [assistant("Hi")]) == "Hi<|im_end|>"


def test_a_reply_without_an_end_token_takes_in_the_next_marker():
    template = (
        "{% for m in messages %}<{{ m.role[0] }}>{{ m.content }}{% endfor %}"
        "{{ '<a>' if add_generation_prompt }}"
    )
    layer = new_chat(chat_template=template, outputs=OUTPUTS)
    assert trained(layer, [user("q"), assistant("a"), user("<u>"), assistant("b")]) == "a<u>b"
    assert tokenizer().decode(layer.stop_token_ids) == "<u><t>"
    assert chat().stop_token_ids == [tokenizer().token_to_id("<end>")]


def test_a_reply_is_trained_alone_where_the_prompt_is_no_prefix_of_the_whole():
    template = (
        "{% for m in messages %}<{{ m.role[0] }}>{{ '[]' if loop.last and m.role == 'assistant' }}"
        "{{ m.content }}<end>{% endfor %}{{ '<a>[?' if add_generation_prompt }}"
    )
    row = {"prompt": [user("q"), assistant("a"), user("r")], "chosen": [assistant("yes")]}
    layer = new_chat(chat_template=template, outputs=OUTPUTS, padding_side="left")
    assert trained(layer, row, reply="chosen") == "]yes<end>"
