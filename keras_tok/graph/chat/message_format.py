"""Finds out in which form a template takes calls and contents, by rendering a few of each."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.chat.jinja import syntax
from keras_tok.graph.chat.jinja.template import Template

_TOOL, _CALLED, _VALUE, _ID = "probe_tool", "probe_call", "probe value", "probe1234"
_ARGUMENTS, _OPTION = {"probe_key": _VALUE}, "probe_option"
# A template reads calls or tools if it writes any part of them.
_OF_CALL, _OF_TOOL = (_CALLED, _VALUE), (_TOOL, _OPTION)
_PROPERTIES = {key: {"type": "string", "description": "A key."} for key in ("probe_key", _OPTION)}
_SCHEMA = {"type": "object", "properties": _PROPERTIES, "required": ["probe_key"]}
_FUNCTION = {"name": _TOOL, "description": f"The {_TOOL}.", "parameters": _SCHEMA}
PROBE_TOOLS = [{"type": "function", "function": _FUNCTION, **_FUNCTION}]  # in both usual forms
_PARTS = [{"type": "text", "text": "probe part one"}, {"type": "text", "text": "probe part two"}]
_QUESTION = {"role": "user", "content": "A question"}


class Forms(NamedTuple):
    """The defaults are transformers' own way, which changes and refuses nothing more."""

    adapts: bool = False
    arguments: str | None = None  # "object" or "text"
    no_content: str | None = None  # its JSON. None drops a null, and "" leaves it as it comes.
    joins_parts: tuple[str, ...] = ()  # for these roles
    # What the template would leave out without a word.
    drops_tools: bool = False
    drops_calls: bool = False
    drops_calls_beside_content: bool = False
    drops_text_arguments: bool = False
    drops_function_calls: bool = False


def _call(arguments: Any, **content: Any) -> dict[str, Any]:
    call = {"id": _ID, "type": "function", "function": {"name": _CALLED, "arguments": arguments}}
    return {"role": "assistant", **content, "tool_calls": [call]}


def forms_of(template: Template) -> Forms:
    def text_of(*messages: dict[str, Any]) -> str | None:
        with suppress(UnsupportedTokenizerError):
            return template.render_static(list(messages), tools=PROBE_TOOLS)
        return None

    def of_calls(arguments: Any) -> list[str | None]:
        contents: list[dict[str, Any]] = [{"content": None}, {}, {"content": ""}]
        return [text_of(_QUESTION, _call(arguments, **content)) for content in contents]

    def drops(words: tuple[str, ...], *texts: str | None) -> bool:
        return any(texts) and not any(word in text for word in words for text in texts if text)

    as_object, as_text = of_calls(_ARGUMENTS), of_calls(json.dumps(_ARGUMENTS))
    takes_object = any(t and _VALUE in t and repr(_ARGUMENTS) not in t for t in as_object)
    takes_text = not takes_object and any(t and json.dumps(_ARGUMENTS) in t for t in as_text)
    null, absent, empty = as_text if takes_text else as_object
    drops_calls = drops(_OF_CALL, *as_object, *as_text) or not syntax.mentions(
        template.tree, "tool_calls"
    )

    def works(text: str | None) -> bool:
        if not text or drops(_OF_CALL, text) > drops_calls:
            return False
        return all(text.count(word) <= (empty or text).count(word) for word in ("None", "null"))

    call = _call(json.dumps(_ARGUMENTS) if takes_text else _ARGUMENTS, content="")
    before = {"system": [], "user": [], "assistant": [_QUESTION], "tool": [_QUESTION, call]}

    def reads_parts(role: str) -> bool:
        like = role if role in before else "system" if role == "developer" else "tool"
        message = {"role": role, "content": _PARTS, "tool_call_id": _ID, "name": _CALLED}
        text = text_of(*before[like], message, *[_QUESTION] * (like == "system")) or ""
        is_printed = any(spell(_PARTS[0])[1:-1] in text for spell in (repr, json.dumps))
        return all(part["text"] in text for part in _PARTS) and not is_printed

    system = {"role": "system", "content": "Rules"}
    return Forms(
        adapts=True,
        arguments="object" if takes_object else "text" if takes_text else None,
        no_content='""' if not works(null) else "" if works(absent) else "null",
        joins_parts=tuple(role for role in template.roles if not reads_parts(role)),
        drops_tools=drops(_OF_TOOL, text_of(_QUESTION), text_of(system, _QUESTION), null, empty),
        drops_calls=drops_calls,
        drops_calls_beside_content=drops(_OF_CALL, text_of(_QUESTION, call | {"content": "Text"})),
        drops_text_arguments=takes_object and drops((_VALUE,), *as_text),
        drops_function_calls=not syntax.mentions(template.tree, "function_call"),
    )
