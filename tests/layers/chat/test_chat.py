"""`ChatPreprocessor` on small tokenizers and templates of our own."""

import pickle
from dataclasses import replace
from functools import cache

import keras
import pytest
import tensorflow as tf

import keras_tok as kt
from keras_tok.graph.chat.input_checks import MAX_TURNS
from keras_tok.layers.chat.options import choose_template
from keras_tok.layers.tokenizer.engine import engine_of
from tests.layers.small import of_kind, plain

TEMPLATE = (
    "{% for m in messages %}<{{ m.role[0] }}>{{ m.content }}"
    "{% if m.content == 'bad' %}{{ raise_exception('Not ' + m.content) }}{% endif %}<end>"
    "{% endfor %}{% if add_generation_prompt %}<a>{% endif %}"
)
USER, ASSISTANT, END, THINK = 256, 257, 258, 259


@cache
def tokenizer():
    return kt.ByteTokenizer().with_tokens([kt.AddedToken(t) for t in ("<u>", "<a>", "<end>")])


def new_chat(*args, **options):
    return kt.ChatPreprocessor(tokenizer(), *args, **{"chat_template": TEMPLATE} | options)


@cache
def chat():
    return new_chat(outputs=["token_ids", "padding_mask", "assistant_mask"])


def dialogue(*contents):
    return [{"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)]


BATCH = [dialogue("a", "bc"), dialogue("")]
DENSE = {"role": [["user", "assistant"], ["", "user"]], "content": [["a", "bc"], ["", ""]]}
EXPECTED = {
    "token_ids": [[USER, 97, END, ASSISTANT, 98, 99, END], [USER, END, 0, 0, 0, 0, 0]],
    "padding_mask": [[True] * 7, [True] * 2 + [False] * 5],
    "assistant_mask": [[False] * 4 + [True] * 3, [False] * 7],
}


def tensors():
    return {key: tf.constant(value) for key, value in DENSE.items()}


def ragged():
    return {key: tf.ragged.constant([[m[key] for m in row] for row in BATCH]) for key in DENSE}


def test_every_form_of_input_gives_the_same_rows():
    assert plain(chat()(BATCH)) == plain(chat()(ragged())) == plain(chat()(tensors())) == EXPECTED
    assert plain(chat()(BATCH[0])) == {key: rows[0] for key, rows in EXPECTED.items()}
    assert plain(chat().render(BATCH)) == ["<u>a<end><a>bc<end>", "<u><end>"]
    assert plain(chat().render(BATCH[1])) == "<u><end>"
    assert chat()({key: rows[:0] for key, rows in tensors().items()})["token_ids"].shape == (0, 0)


def test_it_runs_in_a_dataset_whose_iterator_can_be_saved(tmp_path):
    rows = iter(tf.data.Dataset.from_tensor_slices(ragged()).map(chat()))
    assert plain(next(rows)) == {key: rows[0] for key, rows in EXPECTED.items()}
    tf.train.Checkpoint(rows=rows).save(tmp_path / "iterator")


def test_a_model_with_it_saves_and_loads_with_its_fixed_date_and_tools(tmp_path):
    template = "{{ strftime_now('%Y%m') }}{{ tools | tojson }}{{ x }}"
    template += "{{ messages | join(attribute='content') }}"
    tools = [{"z": 1, "class_name": [None], "config": {}}]
    options = {"tools": tools, "template_variables": {"x": False}, "made_at": "2020-02-03"}
    layer = new_chat(80, chat_template=template, **options)
    text = plain(layer.render(BATCH))
    assert text[0] == '202002[{"z": 1, "class_name": [null], "config": {}}]Falseabc'
    assert plain(pickle.loads(pickle.dumps(layer)).render(BATCH)) == text

    inputs = {key: keras.Input((None,), dtype="string", name=key) for key in DENSE}
    model = keras.Model(inputs, layer(inputs)["token_ids"])
    assert model.output.shape == (None, 80)
    model.save(tmp_path / "model.keras")
    ids = keras.models.load_model(tmp_path / "model.keras").predict(tensors(), verbose=0)
    assert [bytes(row.tolist()).rstrip(b"\0").decode() for row in ids] == text


def test_an_export_takes_roles_and_contents_and_keeps_its_checks(tmp_path):
    kt.export_saved_model(
        new_chat(padding="none", outputs=["token_ids", "assistant_mask"]), tmp_path
    )
    loaded = tf.saved_model.load(tmp_path)
    serve = loaded.signatures["serving_default"]
    assert plain(serve(**tensors())) == EXPECTED
    with pytest.raises(tf.errors.InvalidArgumentError, match="row 0, at line 1: Not bad"):
        serve(role=tf.constant([["user"]]), content=tf.constant([["bad"]]))


def test_a_prompt_is_cut_on_the_left_and_padded_as_asked():
    options = {
        "overflow": "cut",
        "padding": "longest",
        "padding_side": "left",
        "pad_to_multiple_of": 5,
    }
    outputs = ["input_ids", "assistant_masks", "position_ids"]
    layer = new_chat(
        4, add_generation_prompt=True, names="transformers", outputs=outputs, **options
    )
    assert plain(layer(BATCH)) == {
        "input_ids": [[0, 98, 99, END, ASSISTANT], [0, 0, USER, END, ASSISTANT]],
        "assistant_masks": [[0, 1, 1, 1, 0], [0] * 5],
        "position_ids": [[0, 0, 1, 2, 3], [0, 0, 0, 1, 2]],
    }


def test_no_message_makes_a_special_token_unless_that_is_allowed():
    template = "{% for m in messages %}{{ m.content }}{% endfor %}<e{{ messages[-1].content }}<end>"
    rows = [dialogue("<end>", ""), dialogue("<en", "d>"), dialogue("nd>")]
    guarded, trusting = (
        plain(new_chat(chat_template=template, padding="none", special_tokens_in_messages=on)(rows))
        for on in (False, True)
    )
    texts = [b"<end><e", b"<end><ed>", b"nd><end>"]
    assert guarded == {"token_ids": [[*text, END] for text in texts]}
    assert [row.count(END) for row in trusting["token_ids"]] == [2, 2, 2]


def test_markers_that_are_not_flagged_special_are_guarded():
    unflagged = kt.ByteTokenizer().with_tokens(["<u>", "<a>", "<end>", "<t>", "</t>"])
    template = TEMPLATE.replace("{{ m.content }}", "<t></t>{{ m.content }}")
    ids = kt.ChatPreprocessor(unflagged, chat_template=template)(dialogue("<a><t>"))["token_ids"]
    assert plain(ids) == [USER, THINK, THINK + 1, *b"<a><t>", END]


def test_a_template_can_write_sentencepieces_control_symbols():
    pieces = of_kind("sentencepiece_bpe")
    layer = kt.ChatPreprocessor(pieces, chat_template="{{ bos_token + messages[0].content }}")
    ids = plain(layer(dialogue("the <s>"))["token_ids"])
    assert ids == [pieces.start_token_id, *plain(pieces("the <s>"))]


def test_the_mask_leaves_out_what_a_turn_shares_with_the_generation_prompt():
    template = (
        "{% for i in range(messages | length) %}<{{ messages[i].role[0] }}>"
        "{{ messages[i].content }}<end>{% endfor %}{{ '<a>[t]' if add_generation_prompt }}"
    )
    layer = new_chat(chat_template=template, outputs=["token_ids", "assistant_mask"])
    features = layer([dialogue("q", reply) for reply in ("[t]x", "[b]", "")])
    replies = tf.ragged.boolean_mask(features["token_ids"], features["assistant_mask"])
    assert plain(replies) == [[*b"x", END], [*b"[b]", END], [END]]


@pytest.mark.parametrize(
    "template, cause",
    [
        ("{{ messages | join('<end>', attribute='content') }}", "cannot be found"),
        ("{% set x %}{% generation %}{% endgeneration %}{% endset %}", "line 1 is inside"),
    ],
)
def test_a_mask_that_would_mislead_is_refused(template, cause):
    with pytest.raises(ValueError, match=cause):
        new_chat(chat_template=template, outputs=["assistant_mask"])


@pytest.mark.parametrize(
    "conversations, cause",
    [
        ([], "row 0 is empty"),
        ([BATCH[0], []], "row 1 is empty"),
        ({"role": [["user"], [""]], "content": [["a"], [""]]}, "row 1 is empty"),
        ([BATCH[0], dialogue("a", "bad")], "row 1, at line 1: Not bad"),
        ([BATCH[0], [{"role": "end", "content": ""}]], "0 of .* row 1 has the unknown role 'end'"),
        ([{"role": "", "content": "a"}], "unknown role ''"),
        ([BATCH[0], [{"role": "user"}]], "row 1 has no `content`"),
        ({"role": [["user", "", "user"]], "content": [["a", "b", "c"]]}, "1 of .* unknown role ''"),
        ({"role": [["user"], ["user"]], "content": [["a"], ["a", "b"]]}, "row 1 has 1 roles and 2"),
        ({"role": [["user"]], "content": [["a"], ["b"]]}, "1 rows, and `content` has 2"),
        ({"role": [["user"]], "content": ["a"]}, "2 axes"),
        ({"role": "user", "content": "a"}, "one message"),
        (["Hello"], "row 0 is not valid JSON: at byte 0"),
        (dialogue(*["a"] * (MAX_TURNS + 1)), f"row 0 has {MAX_TURNS + 1} turns"),
    ],
)
def test_bad_input_names_the_row_and_the_cause(conversations, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        chat()(conversations)


def test_text_follows_the_tokenizers_errors_and_limit():
    broken = dialogue(b"\xe4\xbd", b"\xa0")
    assert plain(chat().render(broken)) == "<u>\ufffd<end><a>\ufffd<end>"
    strict = kt.ByteTokenizer(errors="strict", max_text_bytes=20)
    layer = kt.ChatPreprocessor(strict, chat_template=TEMPLATE)
    with pytest.raises(ValueError, match="Message 0 of the conversation in row 1 is not valid"):
        layer.render([BATCH[1], broken])
    with pytest.raises(ValueError, match="row 1 has 21 bytes"):
        layer.render([BATCH[0], dialogue("abc", "de")])


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"chat_template": None}, "has no chat template"),
        ({"chat_template": "chatml"}, "neither Jinja source nor the name"),
        ({"tools": [len]}, "list of JSON schemas"),
        ({"template_variables": {"x": {1}}}, "must be JSON data"),
        ({"template_variables": {"tools": []}}, "Pass that as `tools=`"),
        ({"outputs": ["offsets"]}, "'assistant_mask'"),
        ({"template_variables": {"continue_final_message": True}}, "as `continue_final_message=`"),
        ({"continue_final_message": True, "add_generation_prompt": True}, "Leave one of them out"),
        ({"train_on": "last", "outputs": ["token_ids"]}, "changes only `assistant_mask`"),
        ({"overflow": "drop_turns"}, "needs a `sequence_length`"),
        ({"overflow": "drop"}, "`overflow`"),
        ({"truncation_side": "both"}, "`truncation_side`"),
    ],
)
def test_bad_options_say_what_to_pass(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        new_chat(**options)


def test_named_templates_are_chosen_as_in_transformers():
    named = (("default", "D"), ("tool_use", "T"), ("rag", "R"))
    spec = replace(engine_of(tokenizer()).spec, chat_templates=named)
    cases = [(None, False), (None, True), ("rag", True)]
    assert [choose_template(spec, name, has_tools=tools) for name, tools in cases] == [
        "D",
        "T",
        "R",
    ]
    with pytest.raises(ValueError, match="one of 'rag'"):
        choose_template(replace(spec, chat_templates=named[2:]), None, has_tools=False)
