import json
import pickle
import random
import re
from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from references.data import SHARED, shared_path
from references.replies import QUESTION, chat_for, parts_of, seeded_cases, wrong_cases
from tests.layers.small import plain, run_python, untraced

CALLS = {
    "object": '<call>{{ {"name": f.name, "arguments": f.arguments} | tojson }}</call>',
    "named": "[CALL]{{ f.name }}[CALL_ID]{{ c.id }}[ARGS]{{ f.arguments | tojson }}",
    "tags": "<call={{ f.name }}>{% for k, v in f.arguments.items() %}<arg={{ k }}>\n{{ v }}\n</arg>"
    "{% endfor %}</call>",
}
TEMPLATE = (
    "{{ tools | tojson if tools }}{% for m in messages %}<|turn|>{{ m.role }}:"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}"
    "{% for c in m.tool_calls or [] %}{% set f = c.function %}CALL{% endfor %}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant:{{ '<think>' if enable_thinking }}{% endif %}"
)
END = "<|end|>"


def source_of(kind):
    return TEMPLATE.replace("CALL", CALLS[kind])


@cache
def parser(kind="object"):
    return kt.ChatPostprocessor(chat_for(source_of(kind)))


def parsed(texts, request=None, kind="object"):
    result = plain(parser(kind)(parser(kind).tokenizer(texts), request))
    return result | {"message": list(map(json.loads, result["message"]))}


def calls_in(message):
    functions = [call["function"] for call in message.get("tool_calls", ())]
    return [(each["name"], json.loads(each["arguments"])) for each in functions]


@pytest.mark.parametrize("kind", CALLS)
def test_parsing_inverts_rendering(kind):
    cases = seeded_cases(source_of(kind), 150)
    assert len(cases) > 100 and wrong_cases(parser(kind), cases) == []


def published_templates():
    return sorted(path.stem for path in (SHARED / "public/chat_templates").glob("*.jinja")) or [
        "none"
    ]


# The first two do not compile. The others have a reply that the parser cannot tell from another.
REFUSED = {
    "MiroThinker",
    "fireworks-ai-llama-3-firefunction-v2",
    "Apriel-1.6-15b-Thinker-fixed",
    "CohereForAI-c4ai-command-r-plus-tool_use",
    "GigaChat3-10B-A1.8B",
    "llama-cpp-deepseek-r1",
    "meetkai-functionary-medium-v3.2",
}


@pytest.mark.wide
@pytest.mark.parametrize("name", published_templates())
@untraced()
def test_a_published_template_is_exact_or_refused(name):
    source = shared_path(f"public/chat_templates/{name}.jinja").read_text(encoding="utf-8")
    if name in REFUSED:
        with pytest.raises(kt.UnsupportedTokenizerError):
            kt.ChatPostprocessor(chat_for(source))
        return
    parse, cases = kt.ChatPostprocessor(chat_for(source)), seeded_cases(source, 12, seed=1)
    assert parts_of(plain(parse(parse.tokenizer(""))["message"]))["content"] == ""
    assert not cases or wrong_cases(parse, cases) == []


def test_slips_lose_no_text():
    good = '<call>{ "arguments":{"a":"</call>"},\n"name":"f" }</call>'
    broken = ['<call>{"name": "f", "arguments": {"a": }}</call>', '<call>{"name": "f", "argu']
    broken += ['<call>{"name": "f", "arguments": {}, "why": "x"}</call>', "<call>[]</call>"]
    texts = [
        "<think>a " + good,
        "a" + good + broken[0],
        "a<think>b</think>c",
        "b</think>c",
        *broken,
    ]
    unclosed, mixed, late, unopened, *others = parsed(texts)["message"]
    assert unclosed == {"role": "assistant", "content": None, "reasoning_content": "a " + good}
    assert (mixed["content"], calls_in(mixed)) == ("a" + broken[0], [("f", {"a": "</call>"})])
    assert [(m["content"], m["reasoning_content"]) for m in (late, unopened)] == [
        ("ac", "b"),
        ("c", "b"),
    ]
    assert others == [{"role": "assistant", "content": text} for text in broken]


@pytest.mark.parametrize("kind", CALLS)
def test_a_reply_cut_at_any_token_keeps_its_text_and_its_reasoning_apart(kind):
    cases = [
        case for case in seeded_cases(source_of(kind), 40, 2) if case.text.startswith("<think>")
    ]
    for case in [case for case in cases if case.message["tool_calls"]][:3]:
        ids = plain(parser(kind).tokenizer(case.text))[:-1]
        result = plain(parser(kind)([ids[:size] for size in range(len(ids) + 1)], case.request))
        assert set(result["finish_reason"]) == {"length"}
        assert result["completion_tokens"] == list(range(len(ids) + 1))
        for size, found in enumerate(map(parts_of, result["message"])):
            text, calls = parser(kind).tokenizer.decode(ids[:size]), found["tool_calls"]
            assert (
                "Mused" not in found["content"]
                and calls == case.message["tool_calls"][: len(calls)]
            )
            if not calls and size >= len("<think>"):
                kept = found["reasoning_content"] + found["content"]
                assert re.sub(r"\s", "", kept) == re.sub(r"</?think>|\s", "", text)
            elif calls and len(calls) < text.count("<call") + text.count("[CALL]"):
                assert found["content"].endswith(text.strip()[-5:])


@pytest.mark.parametrize("kind", CALLS)
def test_random_text_and_random_ids_never_raise(kind):
    rng, parts = random.Random(kind), re.findall(r"</?\w+[>=]|\[\w+\]|.", CALLS[kind], re.S)
    parts += ["<think>", "</think>", '"name": "f"', '"arguments": {}', "\\", "'", "\0", "é", "Ω"]
    texts = ["".join(rng.choices(parts, k=rng.randint(0, 25))) for _ in range(2000)]
    for text, message in zip(texts, parsed(texts, kind=kind)["message"], strict=True):
        assert json.dumps(message, ensure_ascii=False).count("Ω") == text.count("Ω")
    ids = np.random.default_rng(0).integers(-2, 300, [50, 40])
    assert all(json.loads(each)["role"] for each in plain(parser(kind)(ids)["message"]))


def test_a_row_ends_at_its_stop_token_its_stop_string_or_max_tokens():
    options = [
        {},
        {"max_tokens": 4},
        {"max_tokens": 9, "max_completion_tokens": 2},
        {"max_tokens": 5},
    ]
    options += [{"stop": "c"}, {"stop": ["d", "bc", ""]}, {"stop": "cd", "max_tokens": 3}]
    result = parsed([f"abcd{END}ef"] * 7, [{"messages": [QUESTION]} | each for each in options])
    assert [m["content"] for m in result["message"]] == [
        "abcd",
        "abcd",
        "ab",
        "abcd",
        "ab",
        "a",
        "abc",
    ]
    assert result["finish_reason"] == ["stop", "length", "length", "stop", "stop", "stop", "length"]
    assert result["completion_tokens"] == [5, 4, 2, 5, 3, 3, 3]
    assert plain(parser().max_tokens([{"messages": []} | each for each in options[:2]])) == [
        2**31 - 1,
        4,
    ]
    padded = plain(parser()(np.array([[97, 98, -1], [-1, -1, -1]])))
    assert padded["completion_tokens"] == [2, 0] and padded["finish_reason"] == ["length"] * 2


def test_a_bad_limit_is_refused_or_costs_only_its_row():
    requests = [{"messages": [QUESTION]} | each for each in ({}, {"max_tokens": "5"}, {"stop": 1})]
    with pytest.raises(ValueError, match="row 1 has a `max_tokens`"):
        parsed(["a"] * 3, requests)
    with pytest.raises(ValueError, match="`request` has 3 rows, but `token_ids` has 2"):
        parsed(["a"] * 2, requests)
    tolerant = kt.ChatPostprocessor(chat_for(source_of("object"), outputs=["token_ids", "error"]))
    with untraced():
        errors = plain(tolerant([[97]] * 3, requests)["error"])
    assert errors[0] == "" and "max_tokens" in errors[1] and "`stop`" in errors[2]


def test_the_schema_decides_what_stands_between_tags():
    schemas = [
        {"type": "string"},
        {"type": "integer"},
        {"type": ["string", "null"]},
        {"enum": ["42"]},
        {},
    ]
    tools = [[{"name": "f", "parameters": {"properties": {"a": each}}}] for each in schemas]
    requests = [{"messages": [QUESTION], "tools": each} for each in tools]
    text = "<call=f><arg=a>\n42\n</arg><arg=b>\n4 2\n</arg></call>"
    found = [calls_in(m)[0][1] for m in parsed([text] * 5, requests, "tags")["message"]]
    assert found == [{"a": value, "b": "4 2"} for value in ("42", 42, "42", "42", 42)]
    fixed = kt.ChatPostprocessor(chat_for(source_of("tags"), tools=tools[0]))
    with untraced():
        assert (
            calls_in(json.loads(plain(fixed(fixed.tokenizer(text))["message"])))[0][1]["a"] == "42"
        )


def test_a_rows_prompt_says_whether_reasoning_is_open():
    begun = [QUESTION, {"role": "assistant", "content": "<think>So"}]
    requests = [
        {"messages": [QUESTION], "chat_template_kwargs": {"enable_thinking": True}},
        {"messages": [QUESTION | {"content": "<think>"}]},
        {"messages": begun, "continue_final_message": True},
        {"messages": [QUESTION, begun[1] | {"content": "So"}], "continue_final_message": True},
    ]
    found = [
        (m["content"], m.get("reasoning_content")) for m in parsed([" a"] * 4, requests)["message"]
    ]
    assert found == [(None, "a"), ("a", None), (None, "a"), (" a", None)]


@pytest.mark.parametrize("kind", ["object", "named"])
def test_a_parsed_message_renders_again_and_no_id_comes_twice(kind):
    case = next(c for c in seeded_cases(source_of(kind), 40) if len(c.message["tool_calls"]) == 2)
    request, ids = case.request | {"messages": [QUESTION]}, []
    for _ in range(2):
        result = parsed([case.text], [request], kind)
        (message,), calls = result["message"], result["message"][0]["tool_calls"]
        ids += [call["id"] for call in calls]
        results = [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in calls]
        request["messages"] = [*request["messages"], message, *results]
        assert result["finish_reason"] == ["tool_calls"]
        assert case.text in plain(parser(kind).chat.render(request))
    assert all(re.fullmatch("[a-z0-9]{9}", each) for each in ids)
    assert len(set(ids)) == 4 if kind == "object" else ids == ["call00000", "call00001"] * 2


def test_a_format_that_cannot_be_read_back_is_refused():
    call = "{{ f.name }}({% for k, v in f.arguments.items() %}{{ k }}={{ v }} {% endfor %})"
    with pytest.raises(kt.UnsupportedTokenizerError, match="cannot be parsed exactly"):
        kt.ChatPostprocessor(chat_for(TEMPLATE.replace("CALL", call)))
    with pytest.raises(TypeError, match="ChatPreprocessor"):
        kt.ChatPostprocessor(kt.ByteTokenizer())


SERVE = """
import json, sys
sys.modules.update(keras_tok=None, jinja2=None)
import tensorflow as tf, tensorflow_text
ids, request = json.loads(sys.argv[2])
serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
result = serve(token_ids=tf.constant(ids), request=tf.constant(request))
print(json.dumps([each.decode() for each in result["message"].numpy()]))
"""


@pytest.mark.wide
def test_it_saves_and_exports(tmp_path):
    parse, cases = parser("tags"), seeded_cases(source_of("tags"), 8)
    ids = parse.tokenizer([case.text for case in cases]).to_tensor()
    bodies = tf.constant([json.dumps(case.request | {"stop": "Paris"}) for case in cases])
    expected = plain(parse(ids, bodies))
    inputs = [keras.Input((None,), dtype="int32"), keras.Input((), dtype="string")]
    keras.Model(inputs, parse(*inputs)).save(tmp_path / "m.keras")
    with untraced():
        assert plain(keras.models.load_model(tmp_path / "m.keras")([ids, bodies])) == expected
        assert plain(pickle.loads(pickle.dumps(parse))(ids, bodies)) == expected
    assert (
        plain(tf.data.Dataset.from_tensors((ids, bodies)).map(parse).get_single_element())
        == expected
    )
    kt.export_saved_model(parse, tmp_path / "served")
    printed = run_python("-c", SERVE, tmp_path / "served", json.dumps(plain([ids, bodies])))
    assert json.loads(printed) == expected["message"]
