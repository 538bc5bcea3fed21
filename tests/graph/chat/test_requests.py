"""Templates on seeded calls, results and tools. `benchmarks/chat_parity.py` compares them all."""

import json
from unittest import mock

import pytest
import tensorflow as tf

from keras_tok.graph.chat.jinja.budget import MAX_JSON_RECURSION
from keras_tok.graph.chat.jinja.statements import Statements
from keras_tok.graph.chat.message_format import MessageFormat
from references.agents import compare_requests, new_chat, render_each, seeded_requests
from references.data import SHARED, shared_path
from tests.random_text import SEED_FACTOR

# With `KERAS_TOK_SEEDS` above 1, every published template.
QUICK = ["meta-llama-Llama-3.1-8B-Instruct", "Qwen3-Coder", "microsoft-Phi-3.5-mini-instruct"]
ALL = sorted(path.stem for path in (SHARED / "public" / "chat_templates").glob("*.jinja"))


@pytest.mark.wide
@pytest.mark.parametrize("name", ALL if SEED_FACTOR > 1 else QUICK)
def test_a_published_template_renders_requests_as_in_transformers_and_loses_nothing(name):
    source = shared_path(f"public/chat_templates/{name}.jinja").read_text(encoding="utf-8")
    for tally in compare_requests(source, seeded_requests(60 * SEED_FACTOR)):
        assert tally.wrong[:1] == []
        assert name not in QUICK or (not tally.refused and tally.exact >= 10)


def test_a_row_fails_alone_beyond_the_depth_of_a_recursion_or_at_a_construct_without_ops():
    source = (
        "{% macro f(x) %}({{ f(x.inner) if x.inner is defined }}){% endmacro %}\n"
        "{{ messages[0].content }}{% for tool in tools or [] %}{{ f(tool) }}\n"
        "{{ tool.name | wordcount if tool.name }}{% endfor %}"
    )

    def nested(depth):
        return {"inner": nested(depth - 1)} if depth > 1 else {}

    tools = nested(MAX_JSON_RECURSION), nested(MAX_JSON_RECURSION + 1), {"name": "a"}
    rows = [{"messages": [{"role": "user", "content": "q"}], "tools": [tool]} for tool in tools]
    (text, _, error), (*_, too_deep), (*_, refused) = render_each(
        new_chat(source), rows, MessageFormat()
    )
    assert (text, error) == ("q(((((((())))))))\n", "")
    assert too_deep.startswith("line 1: `f` calls itself more than 8 deep")
    assert refused.startswith("line 3: ") and "the filter `wordcount`" in refused


@pytest.fixture
def macro_bodies():
    """Counts how often the body of a macro is compiled for JSON."""
    with mock.patch.object(
        Statements, "_macro", autospec=True, side_effect=Statements._macro
    ) as run:
        yield lambda: sum(call.args[0].flow.tables is not None for call in run.call_args_list)


def test_a_recursion_with_a_namespace_of_its_own_is_compiled_once_for_each_depth(macro_bodies):
    """As Gemma 4's, whose two calls would be written out 2 ** 8 times."""
    source = (
        "{% macro f(x) %}{% if x is mapping %}{% set ns = namespace(more=false) %}"
        "{% for key in x | dictsort %}{{ ',' if ns.more }}{% set ns.more = true %}"
        "{{ f(key[1]) }}{% endfor %}{% elif x is string %}{{ x }}"
        "{% else %}{% for item in x %}[{{ f(item) }}]{% endfor %}{% endif %}{% endmacro %}"
        "{% set ns = namespace() %}{{ messages[0].content }}{{ f(tools) if tools }}"
    )
    row = {"messages": [{"role": "user", "content": "q"}], "tools": [{"b": ["x", "y"], "a": "z"}]}
    ((text, _, error),) = render_each(new_chat(source), [row], MessageFormat())
    assert (text, error) == ("q[z,[x][y]]", "")
    assert MAX_JSON_RECURSION <= macro_bodies() <= 3 * MAX_JSON_RECURSION


def test_a_recursion_is_not_compiled_again_for_each_indent_and_count(macro_bodies):
    """As GigaChat's. These three calls give 3 ** 7 indents at the last depth."""
    source = (
        "{% macro f(x, indent, n) %}{{ indent }}{{ n }};"
        "{{ f(x.a, indent + 'a', n + 1) if x.a }}{{ f(x.b, indent + 'b', n * 2) if x.b }}"
        "{{ f(x.c, indent + 'c', n) if x.c }}{% endmacro %}"
        "{{ messages[0].content }}{{ f(tools[0], '', 3) if tools }}"
    )
    tool = {"a": {"c": {"z": 1}}, "b": {"a": {"z": 1}}}
    row = {"messages": [{"role": "user", "content": "q"}], "tools": [tool]}
    ((text, _, error),) = render_each(new_chat(source), [row], MessageFormat())
    assert (text, error) == ("q3;a4;ac4;b6;ba7;", "")
    assert MAX_JSON_RECURSION <= macro_bodies() <= 4 * MAX_JSON_RECURSION


def test_a_recursion_keeps_what_it_sets_in_an_outer_namespace():
    source = (
        "{% set ns = namespace(seen=false) %}"
        "{% macro f(x) %}{% if x.inner %}{% set ns.seen = true %}{{ f(x.inner) }}{% endif %}"
        "{% endmacro %}{{ messages[0].content }}{{ f(tools[0]) if tools }}{{ ns.seen }}"
    )
    messages = [{"role": "user", "content": "q"}]
    rows = [{"messages": messages, "tools": [tool]} for tool in ({"inner": {"a": 1}}, {"a": 1})]
    assert [row[0] for row in render_each(new_chat(source), rows, MessageFormat())] == [
        "qTrue",
        "qFalse",
    ]


@pytest.mark.wide
def test_a_deep_recursion_leaves_the_recursion_limit_alone_and_runs_outside_a_graph():
    nested = "{% if item %}" * 15 + "({{ f(item) }})" + "{% endif %}" * 15
    source = (
        "{% macro f(x) %}{% for item in x %}" + nested + "{% endfor %}{% endmacro %}"
        "{{ messages[0].content }}{{ f(messages[0].lists) }}"
    )
    texts = tf.constant([json.dumps([{"role": "user", "content": "q", "lists": [[[[[[[]]]]]]]}])])
    with mock.patch("sys.setrecursionlimit", side_effect=AssertionError):
        chat = new_chat(source)
        rendered = chat.render(chat.from_json(texts, "completion"), mock.Mock(max_text_bytes=99))
    assert rendered.texts.numpy().tolist() == [b"q((((()))))"]
