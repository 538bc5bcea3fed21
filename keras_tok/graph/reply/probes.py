"""Learns a template's format of replies: renders a few, and reads the text round their parts."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat import message_format
from keras_tok.graph.chat.adapting import REASONING_KEYS
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import Template
from keras_tok.graph.reply.format import JSON_STRING, CallFormat, JsonFields, ReplyFormat, Tags
from keras_tok.patterns.re2 import escaped

THOUGHT, CONTENT = "Probe thought", "Probe content"
NAMES, IDS = ("probe_one", "probe_two"), ("probeid01", "probeid02")
KEYS, VALUES = ("key_a", "key_b"), ("value a", "value b")
_PROPERTIES = {key: {"type": "string", "description": "A key."} for key in KEYS}
_SCHEMA = {"type": "object", "properties": _PROPERTIES, "required": [*KEYS]}
_FUNCTIONS = [{"name": name, "description": "A tool.", "parameters": _SCHEMA} for name in NAMES]
TOOLS = [{"type": "function", "function": each, **each} for each in _FUNCTIONS]

_TAG = r"<[^<>\s]+>|\[[^\[\]{}\"]+\]"
_ATOM = re.compile(rf"{_TAG}|\w+|\S")
_NAME = r'[^\s<>"{}\[\]]+?'
_JSON_PARTS = rf"(?:{JSON_STRING}|[\s\d,:{{}}\[\]+.eE-]|true|false|null)*"


class Reply(NamedTuple):
    prompt: str  # as far as the rendered conversation follows it
    text: str  # up to the first stop token
    rest: str


class Prober:
    """Renders assistant messages in Python, and returns what a model would write for them."""

    def __init__(self, template: Template, stops: Sequence[str]) -> None:
        self.template, self._stops = template, [stop for stop in stops if stop]
        self._as_text = message_format.format_of(template).text_arguments
        self.thinking: dict[str, Any] = {
            name: True for name in template.options if name.endswith("thinking")
        }
        self._tools = (
            TOOLS if message_format.probe_text(template, message_format.QUESTION) else None
        )

    def render(self, *messages: dict[str, Any], **variables: Any) -> str:
        variables = {"tools": self._tools, "add_generation_prompt": False} | variables
        return self.template.render_static([message_format.QUESTION, *messages], **variables) or ""

    def reply(
        self, content: str = "", thought: str = "", calls: Sequence[Any] = (), **variables: Any
    ) -> Reply:
        """`calls` are the arguments of each. The text is empty if the template refuses them."""
        message: dict[str, Any] = {"role": "assistant"}
        message |= dict.fromkeys(REASONING_KEYS, thought) if thought else {}
        for name, id_, given in zip(NAMES, IDS, calls, strict=False):
            function = {"name": name, "arguments": json.dumps(given) if self._as_text else given}
            call = {"id": id_, "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        full = self.render(message | {"content": content}, **variables)
        if calls and not content and NAMES[0] not in full.partition("A question")[2]:
            full = self.render(message | {"content": None}, **variables) or full
        prompt = self.render(add_generation_prompt=True, **variables)
        if not full.startswith(prompt):  # go back to the start of the tag in which they differ
            prompt = re.sub(r"[<\[][^<>\[\]]*$", "", os.path.commonprefix([prompt, full]))
        text = full[len(prompt) :]
        for stop in self._stops:
            text = text.partition(stop)[0]
        return Reply(prompt, text, full[len(prompt + text) :])

    def prompts(self) -> Iterator[str]:
        """The usual generation prompt, then those with each option, and after a tool's result."""
        options = [{k: v} for k, (_, *values) in self.template.options.items() for v in values]
        for later in ([], [message_format.probe_call(content=""), message_format.RESULT]):
            for variables in ({}, *options):
                with suppress(UnsupportedTokenizerError):
                    if prompt := self.render(*later, **variables | {"add_generation_prompt": True}):
                        yield prompt

    def samples(self) -> Iterator[Reply]:
        """Replies that hold every marker of reasoning and calls."""
        for variables in ({}, self.thinking):
            yield self.reply(CONTENT, THOUGHT, **variables)
            yield self.reply("", THOUGHT, [dict(zip(KEYS, VALUES, strict=True))], **variables)


def refusal(cause: str) -> UnsupportedTokenizerError:
    return UnsupportedTokenizerError(
        f"The replies of this chat template cannot be parsed exactly: {cause}. Decode them with "
        "`Detokenizer`, and parse the text."
    )


def learn_format(prober: Prober) -> ReplyFormat:
    if any(THOUGHT in rest or VALUES[0] in rest for *_, rest in prober.samples()):
        raise refusal("it writes a call or reasoning after a token at which generation stops")
    reasoning = _reasoning_markers(prober)

    def visible(reply: Reply) -> str:
        return reply.text.split(reasoning[1], 1)[-1] if reasoning else reply.text

    def written(*calls: Any) -> str:
        return visible(prober.reply(calls=calls))

    calls = _call_format(written)
    plain = [visible(reply) for reply in (prober.reply(CONTENT), *prober.samples())]
    before = {text.partition(CONTENT)[0] for text in plain if CONTENT in text}
    after = {text.partition(CONTENT)[2] for text in plain if CONTENT in text}
    if calls:  # gpt-oss begins a new turn between its reasoning and a call
        call = written(dict(zip(KEYS, VALUES, strict=True)))
        before |= {text.removesuffix(call) for text in plain if text.endswith(call)}
    before_content, after_content = (
        tuple(_pattern(_atoms(text)) for text in sorted(texts, key=len)[::-1] if text.strip())
        for texts in (before, after)
    )
    return ReplyFormat(reasoning, before_content, after_content, calls)


def _reasoning_markers(prober: Prober) -> tuple[str, str] | None:
    for prompt, text, _ in prober.samples():
        before, found, after = text.partition(THOUGHT)
        if found:
            in_prompt = re.search(rf"(?:{_TAG})[^<>\[\]]*$", prompt)
            opening = before.strip() or (in_prompt[0].strip() if in_prompt else "")
            closing = re.match(rf"\s*({_TAG})", after)
            if not (opening and closing):
                raise refusal("no pair of tags stands round its reasoning")
            return opening, closing[1]
    # A template that never writes reasoning may still open it, ask for it, or cut it off.
    for text in syntax.strings_in(prober.template.tree):
        if tag := re.search(r"([<\[])/?([\w:]*(?:think|thought)\w*[>\]])", text, re.IGNORECASE):
            return tag[1] + tag[2], f"{tag[1]}/{tag[2]}"
        if tag := re.search(r"(<\|(?:think|thought|reason|inner)\w*)_(?:prefix|start)\|>", text):
            return tag[0], tag[0].replace("_prefix", "_suffix").replace("_start", "_end")
    return None


def _call_format(written: Any) -> CallFormat | None:
    """`written(*arguments)` is the text of a reply with one call for each."""
    arguments = dict(zip(KEYS, VALUES, strict=True))
    one, two = written(arguments), written(arguments, arguments)
    if VALUES[0] not in one:
        return None
    if NAMES[0] not in one:
        raise refusal("a call does not hold its function's name")
    if found := _json_with(one, NAMES[0], VALUES[0]):
        value, start, end = found
        second = None if isinstance(value, list) else _json_with(two, NAMES[1], VALUES[0])
        head, tail = _ends(one[:start], one[end:], second and two[end : second[1]])
        if (
            head == r"\A"
        ):  # Llama may begin with a marker that its template keeps for built-in tools
            head += r"(?:\s*<\|\w+\|>)?"
        return _with_json_body(rf"{head}\s*()()", tail, _fields(value))

    before, _, rest = one.partition(NAMES[0])
    if found := _json_with(rest, VALUES[0]):
        middle, after, form = rest[: found[1]], rest[found[2] :], _with_json_body("", "", None)
    else:
        middle, after, form = _in_own_syntax(rest, written)
    between = two[len(one) - len(after) :].partition(NAMES[1])[0] if NAMES[1] in two else None
    if between and after.strip():  # DeepSeek R1 closes its list only after a second call
        after += two.rpartition(after.strip())[2]
    head, tail = _ends(before, after, between)
    middle = _pattern(_atoms(middle), captures_id=True) + "()" * (IDS[0] not in middle)
    return form._replace(head=rf"{head}\s*({_NAME})\s*{middle}\s*", tail=tail)


def _with_json_body(head: str, tail: str, fields: JsonFields | None) -> CallFormat:
    start = rf"[{{\[]{_JSON_PARTS}"
    return CallFormat(head, rf"{start}[}}\]]", tail, rf'{start}"(?:[^"\\]|\\.)*\\?', fields)


def _in_own_syntax(text: str, written: Any) -> tuple[str, str, CallFormat]:
    """For arguments that are no JSON: the text before them, the text after them, and their form."""
    parts = re.split("|".join([*KEYS, *VALUES]), text)
    if len(parts) != 5:
        raise refusal("a call does not hold each of its arguments once")
    to_key, to_value, to_next, _, to_end = parts
    other = written({KEYS[0]: 7007, KEYS[1]: [None, True]})
    to_other, python = other.partition(KEYS[0])[2].partition("7007")[0], "None" in other
    python |= "True" in written({KEYS[0]: True})
    if to_key.rstrip().endswith("{") and (quote := to_value.strip(": ")):
        inside = rf"\{{(?:{escaped(quote)}.*?{escaped(quote)}|[^{escaped(quote[0])}])*"
        form = CallFormat(
            "", rf"{inside}\}}", "", rf"{inside}{escaped(quote)}.*", None, None, quote
        )
        return to_key.rstrip()[:-1], to_end.partition("}")[2], form._replace(writes_python=True)

    atoms = _atoms(to_next)
    count = len(os.path.commonprefix([_atoms(to_key)[::-1], atoms[::-1]]))
    if not 0 < count < len(atoms):
        raise refusal("no tags stand round each argument of a call")
    key = _pattern(atoms[-count:]) + "(.+?)"
    # White space at the edges of a value is part of it, but for that which the template writes.
    padding = [rf"(?:{escaped(space)})?" for space in re.findall(r"^\s*|\s*$", to_next)[:1]]
    closing = padding[0] + _pattern(atoms[:-count])
    of_string, of_other = (
        _pattern(_atoms(each)) + rf"(?:{escaped(each[len(each.rstrip()) :])})?"
        for each in (to_value, to_other)
    )
    opening = key.replace(".+?", r"[^\n]+?") + (
        f"(){of_other}" if of_string == of_other else f"(?:({of_string})|{of_other})"
    )
    body, tags = rf"(?:\s*{opening}.*?{closing})*", Tags(opening, closing)
    form = CallFormat("", body, "", rf"\s*{opening}.*", tags=tags, writes_python=python)
    starts = [atom.start() for atom in _ATOM.finditer(to_key)]
    ends = [atom.end() for atom in _ATOM.finditer(to_end)]
    return (
        to_key[: starts[-count]],
        "".join(to_end[end:] for end in ends[len(atoms) - count - 1 :][:1]),
        form,
    )


def _ends(before: str, after: str, between: str | None) -> tuple[str, str]:
    """The patterns that open and close each call, from the text round one and between two.

    `<all><a>`, `</a></all>` and `</a>,<a>` give `(?:<all><a>|,<a>)` and `</a>(?:</all>)?`.
    """
    first, last = _pattern(_atoms(before)) or r"\A", _atoms(after)
    if between is None:
        return first, _pattern(last)
    count = len(os.path.commonprefix([last, _atoms(between)]))
    tail = rf"{_pattern(last[:count])}(?:\s*{_pattern(last[count:])})?"
    return f"(?:{first}|{_pattern(_atoms(between)[count:])})", tail


def _json_with(text: str, *probes: str) -> tuple[Any, int, int] | None:
    """The first JSON object or list that holds the probes, with its start and end."""
    for bracket in re.finditer(r"[{\[]", text):
        with suppress(ValueError):
            value, end = json.JSONDecoder().raw_decode(text, bracket.start())
            if all(probe in text[bracket.start() : end] for probe in probes):
                return value, bracket.start(), end
    return None


def _fields(value: Any) -> JsonFields:
    call = value[0] if isinstance(value, list) else value

    def path_to(wanted: Any, within: Any) -> tuple[str, ...] | None:
        for key, item in within.items() if isinstance(within, dict) else ():
            if (rest := () if item == wanted else path_to(wanted, item)) is not None:
                return key, *rest
        return None

    if (arguments := path_to(dict(zip(KEYS, VALUES, strict=True)), call)) is None:
        raise refusal("a call's JSON does not hold its arguments as an object")
    return JsonFields(path_to(NAMES[0], call), arguments, path_to(IDS[0], call), len(call))


def _atoms(text: str) -> list[str]:
    """Tags, words and other characters: `<a>b=` gives `<a>`, `b` and `=`."""
    return _ATOM.findall(text)


def _pattern(atoms: Sequence[str], captures_id: bool = False) -> str:
    """Matches the atoms with any spacing, and with any name, id or number in place of a probe's."""
    wild = dict.fromkeys([*NAMES, *IDS], _NAME) | ({IDS[0]: f"({_NAME})"} if captures_id else {})
    return r"\s*".join(r"\d+" if a.isdecimal() else wild.get(a, escaped(a)) for a in atoms)
