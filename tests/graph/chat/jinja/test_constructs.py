"""Each construct, in a small template, against transformers on seeded conversations."""

import pytest

from keras_tok import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja import budget
from keras_tok.graph.chat.probes import TurnLayout
from references.conversations import TOOLS, compare, compiled, render, seeded_conversations
from references.data import shared_path


def each(body, before="", after=""):
    """The body for each message `m`, whose content is `c`."""
    return f"{before}{{% for m in messages %}}{{% set c = m.content %}}{body}|{{% endfor %}}{after}"


EXACT = {
    "static text": "{{ bos_token }}{{ 7 // 2 }}{{ [1, 'a'] }}{{ strftime_now('%d %b %Y') }}",
    "tools": "{% for t in tools %}{{ t | tojson(indent=2) }}{{ t.type | upper }}{% endfor %}",
    "loop variables": each(
        "{{ loop.index }}{{ loop.revindex0 }}{{ loop.first }}{{ loop.last }}{{ loop.length }}"
        "{{ loop.cycle('a', 'b') }}{{ loop.previtem.role if loop.previtem }}"
        "{{ loop.nextitem is defined and loop.nextitem.content }}"
    ),
    "roles": each(
        "{{ m.role | upper }}{{ m['role'].title()[:3] }}{{ {'user': 'U'}.get(m.role, 0) }}"
        "{{ m.role in ['user', 'tool'] }}{{ m.role == messages[0].role }}{{ m.role == c }}"
    ),
    "missing keys": each(
        "{{ m.name }}{{ m.get('name') }}{{ m.get('content', 1) }}{{ 'name' in m }}"
        "{{ m.name | default(c) }}{{ c | default('-', true) }}{{ m | length }}"
    ),
    "tests": each(
        "{{ c is string }}{{ c is iterable }}{{ m is mapping }}{{ c is none }}{{ c is eq 'aaa' }}"
        "{{ loop.index is odd }}{{ loop.index is divisibleby 3 }}{{ loop.first is true }}"
        "{{ m == messages[-1] }}"
    ),
    "strip": each(
        "{{ c | trim }},{{ c.lstrip() }},{{ c.rstrip('\\n a') }},{{ c.strip('') }},"
        "{{ c.removeprefix('a') }},{{ c.removesuffix('\\n') }}"
    ),
    "split": each(
        "{{ c.split(',') | join('/') }}{{ c.split('a', 1)[-1] }}{{ c.split('</think>')[1] }}"
        "{{ c.split() | length }}{{ c.split() | last }}{{ c.rsplit(',', maxsplit=1) | first }}"
    ),
    "search": each(
        "{{ 'aa' in c }}{{ c.startswith(('<', ' ')) }}{{ c.endswith(m.role[0]) }}"
        "{{ c.count('aa') }}{{ c.find('好') }}{{ c.rfind(',') }}"
        "{{ c.endswith(messages[0].content) }}"
    ),
    "case": each("{{ c | lower }}{{ (c + 'ßΣ ΑΣ').upper().lower() }}{{ c | indent(2) }}"),
    "replace": each("{{ c.replace('aa', '\\\\1') }}{{ c | replace(',', '', 2) }}"),
    "slices of text": each("{{ c[1:-2] }},{{ c[loop.index:] }},{{ c[-3] }},{{ c | length }}"),
    "characters": each("{% for letter in c %}{{ letter }}.{% endfor %}{{ c | last }}"),
    "formats": each(
        "{{ '{}={x}'.format(c, x=loop.index) }}{{ '<$>'.replace('$', c) }}{{ c ~ 1 ~ none }}"
        "{{ '-'.join([c, m.role]) }}{{ c | safe }}{{ '<' | safe + c }}{{ c | safe + '&' + c }}"
    ),
    "tojson": each("{{ c | tojson }}{{ {'a': [c, loop.last], 'r': m.role} | tojson(indent=1) }}"),
    "numbers": each(
        "{% set n = loop.index0 - 3 %}{{ n % 2 }}{{ n // 2 }}{{ -n * n }}{{ 0 < n <= 2 }}"
        "{{ n | abs }}{{ 6 // (n or 1) }}{{ loop.first + 1 }}{{ c or none }}{{ c and n }}"
    ),
    "slices of messages": (
        "{% for m in messages[1:-1][::-1] + messages[-9::2] %}{{ m.content }}{% endfor %}"
        "{% for m in messages | reverse %}{{ m.role }}{% endfor %}{{ messages[2] is defined }}"
    ),
    "a message put in front": (
        "{% if messages[0].role != 'system' %}"
        "{% set messages = [{'role': 'system', 'content': 'Hi'}] + messages %}{% endif %}"
        + each("{{ m.role }}{{ c | trim }}")
    ),
    "ranges": (
        "{% for i in range(messages | length - 1, 0, -2) %}{{ messages[i].content }}"
        "{% for j in range(i) %}{{ j }}{% endfor %}{% else %}none{% endfor %}"
    ),
    "filtered lists": (
        "{{ messages | selectattr('role', 'ne', 'user') | map(attribute='content') | join('+') }}"
        "{{ 'tool' in messages | map(attribute='role') | list }}"
        "{% for m in messages if m.content %}{{ loop.last }}{{ m.content }}{% endfor %}"
    ),
    "namespaces": each(
        "{% if c %}{% set ns.text = ns.text + c %}{% set ns.last = m %}{% endif %}{{ ns.role }}"
        "{% set ns.role = m.role %}{% set ns.n = ns.n + 1 %}{% set ns.new = not loop.first %}",
        "{% set ns = namespace(text='', last=none, role=none, n=0) %}",
        "{{ ns.text }}{{ ns.last.content if ns.last }}{{ ns.n }}{{ ns.new }}{{ ns.role | upper }}",
    ),
    "a list built in a loop": each(
        "{% if m.role != 'user' %}{% set ns.all = ns.all + [c] %}{% endif %}"
        "{% if loop.index is even %}{% set ns.kept = [m] + ns.kept %}{% endif %}",
        "{% set ns = namespace(all=['x'], kept=[]) %}",
        "{{ ns.all | join('/') }}{% for m in ns.kept %}{{ m.content }}{% endfor %}",
    ),
    "scopes": each(
        "{{ x }}{{ eos_token }}{% if c %}{% set x = c %}{% endif %}{{ x }}"
        "{% with x = 1 %}{{ x }}{% endwith %}",
        "{% set x = 'outer' %}",
        "{{ x }}{% set eos_token = 'hidden from the loop' %}",
    ),
    "hidden variables": each(
        "{% for i in [1] %}{{ bos_token }}{{ eos_token }}{{ tools is defined }}{% endfor %}"
        "{% set bos_token = c %}{% if c %}{% set eos_token = c %}{% endif %}{% set tools = 1 %}",
        "{{ tools is none }}{% macro f() %}{{ documents is defined }}{% endmacro %}{{ f() }}",
        "{% set documents = 1 %}",
    ),
    "break and continue": each(
        "{% set ns.n = ns.n + 1 %}{% if not c %}{% continue %}{% elif m.role == 'tool' %}"
        "{% break %}{% endif %}{% set ns.n = ns.n * 2 %}"
        "{% for part in ['a', ',', 'e'] %}{% if part in c %}{% break %}{% endif %}{{ part }}"
        "{% endfor %}",
        "{% set ns = namespace(n=0) %}",
        "{{ ns.n }}",
    ),
    "macros and blocks": each(
        "{{ show(m) | trim }}{{ show(m, end=c) }}{% set block %} {{ c }}{% endset %}{{ block[1:] }}"
        "{% filter trim %} {{ c }} {% endfilter %}{% generation %}{{ c }}{% endgeneration %}",
        "{% macro show(m, end='.') %}{% if m.content %}{{ m.content }}{% endif %}{{ end }}"
        "{% endmacro %}",
    ),
    "raise_exception": each(
        "{% if m.role == 'tool' %}{{ raise_exception('No ' + m.role + ': ' + c) }}{% endif %}"
        "{% if c == 'aaa' %}{{ raise_exception('second') }}{% endif %}"
    ),
    "Python's errors": each(
        "{% if m.role == 'tool' %}{{ c + 1 }}{% elif c == '\\n' %}{{ m.name.first }}"
        "{% elif c == ' ' %}{{ [].append(1) }}{% elif 'a,b' in c %}{% set a, b = c.split(',,') %}"
        "{{ b }}{% endif %}{{ 1 // (loop.index - 7) }}"
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_a_construct_renders_as_in_transformers(name):
    outcome = compare(EXACT[name], seeded_conversations("", 150), tools=TOOLS)
    assert (outcome.refusal, outcome.wrong[:1]) == (None, [])
    assert outcome.rendered_by_reference >= 30


@pytest.mark.parametrize("name", ["ranges", "raise_exception"])
def test_a_long_batch_takes_a_few_steps_at_a_time_with_the_same_result(name, monkeypatch):
    monkeypatch.setattr(budget, "_BYTES_AT_ONCE", 10_000)
    outcome = compare(EXACT[name], seeded_conversations("", 150))
    assert (outcome.refusal, outcome.wrong[:1]) == (None, [])


def test_a_published_template_renders_as_in_transformers():
    """`benchmarks/chat_parity.py` compares them all."""
    source = shared_path("public/chat_templates/Qwen-Qwen3-0.6B.jinja").read_text(encoding="utf-8")
    conversations = seeded_conversations(source, 100)
    outcome = compare(source, conversations, tools=TOOLS, add_generation_prompt=True)
    assert (outcome.refusal, outcome.wrong[:1]) == (None, [])
    assert outcome.rendered_by_reference >= 20


FIRST = "messages[0].content"
REFUSED = {
    "{{ " + FIRST + " | wordcount }}": "the filter `wordcount`",
    "{{ " + FIRST + ".casefold() }}": "`casefold`",
    "{% for part in " + FIRST + " %}{{ part.text }}{% endfor %}": "drops a string",
    "{{ " + FIRST + "[0]['text'] }}": "drops a string",
    "{{ messages | tojson }}": "`tojson` of a message",
    "{% set g = [1] | select %}{{ g | list }}{{ g | list }}": "a second pass",
    "{% include 'other' %}": "`include`",
    "{% if %}": "a syntax error",
    "{{ tools | length }}": "raises for every conversation",
    # Python's internals
    "{{ ''.__class__ }}": "Python's internals",
    "{{ messages['__cla' + 'ss__'] }}": "Python's internals",
    "{{ '' | attr('__class__') }}": "Python's internals",
    "{{ '{0.__class__}'.format(1) }}": "Python's internals",
    # Without end, or huge
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "a recursion",
    "{% for m in messages recursive %}{{ loop(messages) }}{% endfor %}": "a recursive loop",
    "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}": "too",
    "{% for i in range(messages | length * 9999) %}{% endfor %}": "too many steps",
    "{{ 'a' * 10 ** 10 }}": "too large",
    "{{ 9 ** (9 ** 9) }}": "too large",
    "{{ ['a'] | map('center', 10 ** 10) | list }}": "too large",
    "{{ '%9999999999s' % 'a' }}": "very wide",
    "{% set a = [1] %}" + "{% set a = [a, a] %}" * 60: "too large",
    "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}": "too deep",
    "{{ 1 }}" * 30_000: "beyond the limit",
}


@pytest.mark.parametrize("source", REFUSED, ids=lambda source: source[:50])
def test_a_template_is_refused_with_the_construct_and_its_line(source):
    with pytest.raises(UnsupportedTokenizerError) as caught:
        template = compiled("First line\n" + source)
        TurnLayout(template, [template.tree])
    assert REFUSED[source] in str(caught.value)
    assert "line 2" in str(caught.value) or REFUSED[source] == "too deep"


def test_a_template_has_the_roles_that_it_names_and_no_other_words():
    template = compiled(
        "{% set known = ['critic'] %}"
        + each(
            "{% set r = m.role | lower %}{{ r == 'ipython' }}{{ m['role'] in known }}"
            "{{ {'bot': 1}[m.role] }}{{ c == 'word' }}{{ m.role == '<|x|>' }}"
        )
    )
    assert template.roles[4:] == ("ipython", "critic", "bot")


def test_the_authors_follow_every_byte_of_a_message():
    template = compiled("{{ ('<' + messages[0].content + '> ').replace(',', '..').strip()[1:] }}")
    assert render(template, [[{"role": "user", "content": "é,b"}]]) == [["é..b>", "mmttmt", ""]]
