"""Requests as real clients send them: nothing is lost, and a bad row costs only itself."""

import json
import pickle
import re
from datetime import datetime, timedelta
from functools import cache
from unittest import mock

import pytest
import tensorflow as tf

import keras_tok as kt
from keras_tok.graph.chat.jinja import clock
from references.data import shared_path
from tests.layers.chat.test_agents import RESULT, assistant, call, user
from tests.layers.small import plain

# As gpt-oss's, it writes only a message's first call, and only the first system message.
TEMPLATE = (
    "{{ reasoning_effort | default('') }}{{ greeting }}"
    "{% for t in tools or [] %}{{ '[' + t.function.name + ']' if loop.index < 3 }}{% endfor %}"
    "{% for m in messages if m.role != 'system' or m == messages[0] %}<|{{ m.role }}|>"
    "{% if m.role == 'tool' %}<result>{{ m.content }}</result>"
    "{% else %}{{ '' + m.content.split('</think>')[-1] }}{% endif %}"
    "{% if m.tool_calls %}{% set f = m.tool_calls[0].function %}"
    "<call>{{ f.name }}{{ f.arguments | tojson }}<|called|>{% else %}<|end|>{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{{ '-' if enable_thinking is false }}{% endif %}"
)
ORDINARY = ["<|system|>", "<|user|>", "<|assistant|>", "<|tool|>", "<result>", "</result>"]
SPECIAL = ["<|end|>", "<|called|>", "<call>", "[THINK]"]
OUTPUTS = ["token_ids", "assistant_mask", "truncated", "error"]
SYSTEM = {"role": "system", "content": "s"}
ASKED = "<|user|>q<|end|>"


@cache
def tokenizer():
    return kt.ByteTokenizer().with_tokens([*ORDINARY, *map(kt.AddedToken, SPECIAL)])


def new_chat(*args, **options):
    return kt.ChatPreprocessor(tokenizer(), *args, **{"chat_template": TEMPLATE} | options)


@cache
def chat():
    return new_chat(24, padding="none", outputs=OUTPUTS)


def results(layer, rows):
    """Each row's error, or else its text."""
    features = layer(rows)
    texts = tokenizer().decode(features["token_ids"])
    return [error or text for error, text in zip(plain(features["error"]), texts, strict=True)]


def asking(**keys):
    return {"messages": [user("q")], **keys}


def tool(name):
    return {"type": "function", "function": {"name": name}}


def two_calls():
    return assistant(None, tool_calls=call({})["tool_calls"] + call({}, "g")["tool_calls"])


FOLLOWED = [
    ([user("q"), assistant(None)], ASKED + "<|assistant|><|end|>"),
    ([RESULT | {"content": None}], "<|tool|><result></result><|end|>"),
    ([assistant("a", tool_calls=[])], "<|assistant|>a<|end|>"),
    ([assistant(None, refusal="No.")], "<|assistant|>No.<|end|>"),
    ([assistant([{"type": "refusal", "refusal": "No."}])], "<|assistant|>No.<|end|>"),
    ([call("")], "<|assistant|><call>f{}<|called|>"),
    ([user([{"type": "text", "text": text} for text in ("", *"12")])], "<|user|>\n1\n2<|end|>"),
    ([assistant("<think>x</think>"), user("q")], "<|assistant|><|end|>" + ASKED),
    ([assistant("a", reasoning="x"), user("q")], "<|assistant|>a<|end|>" + ASKED),
    (asking(tools=[]), ASKED),
    (asking(tools=[{"name": "f"}, {"type": "function", "name": "g"}]), "[f][g]" + ASKED),
    (asking(tools=[tool("f")], tool_choice="none"), ASKED),
    (asking(tools=[tool("f")], tool_choice="auto"), "[f]" + ASKED),
    (asking(reasoning_effort="high"), "high" + ASKED),
    (asking(chat_template_kwargs={"reasoning_effort": "low", "unread": 1}), "low" + ASKED),
    (asking(add_generation_prompt=True), ASKED + "<|assistant|>"),
    (
        asking(add_generation_prompt=True, chat_template_kwargs={"enable_thinking": False}),
        ASKED + "<|assistant|>-",
    ),
    ({"messages": [assistant("So ")], "continue_final_message": True}, "<|assistant|>So "),
]
REFUSED = [
    ("{", "The conversation is not valid JSON"),
    ([{"role": "bot", "content": "a"}], "Message 0 .* unknown role 'bot'"),
    ([user("q"), two_calls()], "Message 1 .* a call of 'g', which this chat template leaves out"),
    ([SYSTEM, {"role": "developer", "content": "d"}], "Message 1 .* a content, which this"),
    ([assistant("a", reasoning_content="x")], "Message 0 .* has reasoning, which this"),
    ([assistant("<think>x</think>a")], "Message 0 .* has reasoning in its content"),
    ([assistant("", function_call={"name": "f"})], "Give it as `tool_calls`"),
    (asking(tools=[tool(name) for name in "fgh"]), "has the tool 'h', which this"),
    (asking(reasoning_effort="most"), "`reasoning_effort` that is none of"),
    (asking(chat_template_kwargs={"greeting": "Hi"}), "`greeting`, which a row cannot set"),
    (asking(add_generation_prompt=True, continue_final_message=True), "has both"),
    ([user("q" * 30), assistant("a")], "no reply to train on once it is cut to 24"),
    ({"messages": [user("q" * 30)], "add_generation_prompt": True}, "has 33 tokens"),
]


def test_each_row_is_followed_or_has_its_own_error():
    rows = [row for row, _ in FOLLOWED + REFUSED]
    together = results(chat(), rows)
    assert together[: len(FOLLOWED)] == [text for _, text in FOLLOWED]
    for (_, cause), error in zip(REFUSED, together[len(FOLLOWED) :], strict=True):
        assert re.search(cause, error)
    assert together == [results(chat(), [row])[0] for row in rows]
    assert not any(chat()(rows)["token_ids"].to_list()[len(FOLLOWED) :])


def test_a_lost_message_of_roles_and_contents_raises_unless_messages_are_not_adapted():
    rows = [[user("q")], [user("q"), SYSTEM]]
    with pytest.raises(
        ValueError, match="Message 1 of the conversation in row 1 has the role 'sys"
    ):
        chat().render(rows)
    assert plain(new_chat(adapt_messages=False).render(rows)) == [ASKED, ASKED]


def test_the_layers_tools_are_wrapped_and_must_be_written():
    assert plain(new_chat(tools=[{"name": "f"}]).render([user("q")])) == "[f]" + ASKED
    with pytest.raises(ValueError, match="row 0 has the layer's tool 'third', which this"):
        new_chat(tools=[tool(name) for name in ("f", "g", "third")])([user("q")])
    with pytest.raises(ValueError, match="row 0 has the layer's tool 'q'"):
        new_chat(tools=[tool("q")], chat_template="{{ messages[0].content }}")([user("q")])


def test_invalid_text_in_one_row_is_repaired_whatever_the_other_rows_have():
    broken = [user("a\ud800"), assistant(b"\xe4\xbd")]
    assert results(chat(), [broken, [user("q") | {"name": "n"}]])[0] == results(chat(), [broken])[0]


def test_a_prompt_loses_its_oldest_exchanges_and_other_rows_their_end():
    messages = [SYSTEM, user("1" * 9), assistant("a" * 9), user("q")]
    rows = [{"messages": messages, "add_generation_prompt": prompts} for prompts in (True, False)]
    prompt, example = results(chat(), rows)
    assert prompt == "<|system|>s<|end|>" + ASKED + "<|assistant|>"
    assert example.endswith("<|assistant|>" + "a" * 9)
    one_by_one = tf.data.Dataset.from_tensor_slices(list(map(json.dumps, rows))).map(chat())
    assert [plain(row["truncated"]) for row in one_by_one] == [True, True]
    layer = new_chat(24, add_generation_prompt=True, padding="none")
    assert tokenizer().decode(layer(messages)["token_ids"]) == prompt


def test_a_cut_that_leaves_no_target_raises_in_a_dataset_too():
    columns = {"role": [["user", "assistant"]], "content": [["long", "a"]]}
    with pytest.raises(tf.errors.InvalidArgumentError, match="row 0 has no reply to train on"):
        list(tf.data.Dataset.from_tensors(columns).map(new_chat(4)))


@pytest.mark.parametrize(
    "train_on, targets",
    [("assistant", "a<|end|>b<|end|>"), ("last", "b<|end|>"), ("all", None)],
)
def test_train_on_alone_decides_the_targets(train_on, targets):
    layer, row = new_chat(train_on=train_on), [user("q"), assistant("a"), user("r"), assistant("b")]
    _, y, weights = kt.next_token_targets(layer(row))
    everything = plain(layer.render(row)).removeprefix("<|user|>")
    assert tokenizer().decode(y[weights]) == (targets or everything)


def test_packing_leaves_out_padding_and_rows_with_an_error():
    rows = [json.dumps([assistant("a")]), "{", json.dumps([assistant("bc")])]
    ragged = chat()(rows)
    dense = {key: x.to_tensor() if x.shape.rank > 1 else x for key, x in ragged.items()}
    for examples in (ragged, dense):
        (row,) = kt.pack_examples(tf.data.Dataset.from_tensors(examples), 9, pad_token_id=0)
        assert sorted(row["document_ids"].numpy()) == [-1, -1, 0, 0, 0, 2, 2, 2, 2]
    with pytest.raises(ValueError, match="their padding would pass for tokens"):
        kt.pack_examples(tf.data.Dataset.from_tensors(dense), 9)
    with pytest.raises(tf.errors.InvalidArgumentError, match="their padding would pass for tokens"):
        list(kt.pack_examples(tf.data.Dataset.from_tensors({"token_ids": dense["token_ids"]}), 9))


@pytest.mark.parametrize("as_json", [False, pytest.param(True, marks=pytest.mark.wide)])
def test_markers_count_only_in_the_roles_that_they_belong_to(as_json):
    typed = "".join(ORDINARY + SPECIAL)
    layer, counted = new_chat(padding="none"), {}
    for role in ("user", "tool", "assistant", "system"):
        rows = [[{"role": role, "content": content}] for content in (typed, "")]
        ids, own = layer(list(map(json.dumps, rows)) if as_json else rows)["token_ids"].to_list()
        inside = ids[own.index(ids[0]) + 1 + (role == "tool") : -1 - (role == "tool")]
        counted[role] = tokenizer().decode([id_ for id_ in inside if id_ > 255])
    assert counted == {"user": "", "tool": ""} | dict.fromkeys(
        ["assistant", "system"], "<call>[THINK]"
    )


def test_generation_stops_at_the_end_of_a_reply_and_of_a_call():
    assert tokenizer().decode(chat().stop_token_ids) == "<|end|><|called|>"


@pytest.mark.parametrize(
    "name, stops",
    [("openai-gpt-oss-120b", "<|return|><|call|>"), ("GLM-4.6", "<|user|><|observation|>")],
)
def test_published_templates_stop_where_their_models_do(name, stops):
    source = shared_path(f"public/chat_templates/{name}.jinja").read_text(encoding="utf-8")
    markers = sorted(set(re.findall(r"<\|\w+\|>", source)))
    vocabulary = kt.ByteTokenizer().with_tokens(list(map(kt.AddedToken, markers)))
    layer = kt.ChatPreprocessor(vocabulary, chat_template=source, add_generation_prompt=True)
    assert vocabulary.decode(layer.stop_token_ids) == stops


@pytest.mark.wide
def test_the_date_is_that_of_the_call_also_in_a_layer_that_was_made_last_year(tmp_path):
    class LastYear(datetime):
        @classmethod
        def now(cls):
            return datetime.now() - timedelta(365)

    with mock.patch.object(clock, "datetime", LastYear):
        layer = new_chat(chat_template="{{ strftime_now('%d %b %Y %H') + messages[0].content }}")
    config = layer.get_config() | {"config_version": 1, "made_at": "2020-02-03T00:00:00"}
    layers = layer, pickle.loads(pickle.dumps(layer)), kt.ChatPreprocessor.from_config(config)
    before = datetime.now()
    texts = {plain(each.render([user("")])) for each in layers}
    assert texts <= {time.strftime("%d %b %Y %H") for time in (before, datetime.now())}
    rows = iter(tf.data.Dataset.from_tensors({"role": ["user"], "content": [""]}).map(layer))
    tf.train.Checkpoint(rows=rows).save(tmp_path / "iterator")


def test_a_layer_of_the_last_release_keeps_its_outputs_and_its_cut():
    config = new_chat(3, add_generation_prompt=True).get_config() | {"config_version": 1}
    del config["overflow"]
    layer = kt.ChatPreprocessor.from_config(config)
    assert tokenizer().decode(layer([user("long")])["token_ids"]) == "g<|end|><|assistant|>"
    old = kt.ChatPreprocessor.from_config(config | {"add_generation_prompt": False})
    assert list(old([user("q")])) == ["token_ids", "padding_mask"]


@pytest.mark.wide
def test_a_served_batch_keeps_its_good_rows(tmp_path):
    kt.export_saved_model(chat(), tmp_path)
    serve = tf.saved_model.load(tmp_path).signatures["json"]
    served = serve(conversation=tf.constant(["{", json.dumps([user("q")])]))
    assert [bool(error) for error in plain(served["error"])] == [True, False]
    assert [sum(row) for row in plain(served["padding_mask"])] == [0, 3]
