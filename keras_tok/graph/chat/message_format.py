"""Finds out in which form a template takes calls and contents, by rendering a few of each."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja.template import Template

_TOOL, _CALLED, _ID = "probe_tool", "probe_call", "probe1234"
VALUE = "probe value"
_ARGUMENTS = {"probe_key": VALUE}
_PROPERTIES = {"probe_key": {"type": "string", "description": "A key."}}
_SCHEMA = {"type": "object", "properties": _PROPERTIES, "required": ["probe_key"]}
_FUNCTION = {"name": _TOOL, "description": f"The {_TOOL}.", "parameters": _SCHEMA}
PROBE_TOOLS = [{"type": "function", "function": _FUNCTION, **_FUNCTION}]  # in both usual forms
_PARTS = [{"type": "text", "text": "probe part one"}, {"type": "text", "text": "probe part two"}]
QUESTION = {"role": "user", "content": "A question"}
SYSTEM = {"role": "system", "content": "Rules"}
RESULT = {"role": "tool", "content": "A result", "tool_call_id": _ID, "name": _CALLED}


class MessageFormat(NamedTuple):
    """The defaults are transformers' own way, which changes nothing more."""

    adapts: bool = False
    text_arguments: bool = False
    # The JSON of the content of a message with calls and no text. "" leaves it as it comes.
    beside_calls: str = ""
    calls_need_null: bool = False  # even in place of ""
    joins_parts: tuple[str, ...] = ()  # for these roles
    wraps_tools: bool = False


def probe_call(text_arguments: bool = False, **others: Any) -> dict[str, Any]:
    arguments = json.dumps(_ARGUMENTS) if text_arguments else _ARGUMENTS
    call = {"id": _ID, "type": "function", "function": {"name": _CALLED, "arguments": arguments}}
    return {"role": "assistant", **others, "tool_calls": [call]}


def probe_text(template: Template, *messages: dict[str, Any], **variables: Any) -> str:
    """Returns what the template writes with one tool, or "" if it cannot."""
    with suppress(UnsupportedTokenizerError):
        return template.render_static(list(messages), **{"tools": PROBE_TOOLS} | variables) or ""
    return ""


def wrap_tool(tool: Mapping[str, Any]) -> Mapping[str, Any]:
    """Puts `{"type": "function", ...}` round a bare schema."""
    if "name" not in tool or "function" in tool:
        return tool
    items = list(tool.items())
    return {"type": "function", "function": dict(items[items[0] == ("type", "function") :])}


def writes_tools(template: Template, tools: Any = PROBE_TOOLS) -> bool:
    dialogues = [QUESTION], [SYSTEM, QUESTION]
    return any(_TOOL in probe_text(template, *messages, tools=tools) for messages in dialogues)


def takes_wrapped_tools(template: Template) -> bool:
    return writes_tools(template, [wrap_tool(_FUNCTION)])


def format_of(template: Template) -> MessageFormat:
    text_of = partial(probe_text, template)

    def of_calls(as_text: bool) -> list[str]:
        contents: list[dict[str, Any]] = [{"content": None}, {}, {"content": ""}]
        return [text_of(QUESTION, probe_call(as_text, **content)) for content in contents]

    texts = of_calls(False)
    takes_object = any(VALUE in text and repr(_ARGUMENTS) not in text for text in texts)
    as_text = not takes_object and any(json.dumps(_ARGUMENTS) in text for text in of_calls(True))
    null, absent, empty = of_calls(True) if as_text else texts

    def works(text: str) -> bool:
        prints_null = any(text.count(w) > (empty or text).count(w) for w in ("None", "null"))
        return VALUE in text and not prints_null

    call = probe_call(as_text, content="")
    before = {"system": [], "user": [], "assistant": [QUESTION], "tool": [QUESTION, call]}

    def reads_parts(role: str) -> bool:
        like = role if role in before else "system" if role == "developer" else "tool"
        message = RESULT | {"role": role, "content": _PARTS}
        text = text_of(*before[like], message, *[QUESTION] * (like == "system"))
        is_printed = any(spell(_PARTS[0])[1:-1] in text for spell in (repr, json.dumps))
        return all(part["text"] in text for part in _PARTS) and not is_printed

    needs_null = works(null) and VALUE not in empty
    return MessageFormat(
        adapts=True,
        text_arguments=as_text,
        beside_calls='""'
        if not works(null)
        else ""
        if works(absent) and not needs_null
        else "null",
        calls_need_null=needs_null,
        joins_parts=tuple(role for role in template.roles if not reads_parts(role)),
        wraps_tools=takes_wrapped_tools(template),
    )
