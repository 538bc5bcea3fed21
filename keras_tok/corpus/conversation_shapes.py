"""The shapes in which datasets hold a conversation, and how each becomes the chat layer's.

A key that datasets use for content is used, or found to repeat what is used, or refused.
"""

import re
from collections.abc import Mapping
from typing import Any

from keras_tok.corpus.messages import (
    Message,
    as_functions,
    as_messages,
    parse_json,
    text_as_messages,
    transcript,
)

Row = dict[str, Any]
Columns = Mapping[str, str | None]  # from our key to the file's; None ignores a key of the file

# Each part of a conversation, and the keys that hold it. Of two with a value, the first is used.
_PARTS = {
    "messages": ("messages", "conversations", "conversation"),
    "prompt": ("prompt", "instruction", "question", "query", "problem"),
    "input": ("input",),
    "context": ("context",),
    "completion": ("completion", "output", "response", "solution", "answer"),
    "chosen": ("chosen", "chosen_response", "preferred_output"),
    "rejected": ("rejected", "rejected_response", "non_preferred_output"),
    "system": ("system", "system_prompt", "system_message"),
    "history": ("history",),
    "tools": ("tools", "functions"),
}
_VERDICTS = ("label", "kto_tag")  # false marks a reply to avoid
# Content that has no place in a conversation of text, or none that the key tells.
_UNREAD = (
    "image images video videos audio audios document documents passage passages contexts choices "
    "options answers reasoning reasoning_content thinking rationale"
)
OUR_KEYS = [key for keys in _PARTS.values() for key in keys]
_CONTENT_KEYS = {*OUR_KEYS, *_VERDICTS, *_UNREAD.split()}
_PART_OF = {key: part for part, keys in _PARTS.items() for key in keys}
# By the part that `field` names: those that a row of another shape would use.
_OTHER_SHAPES = {
    "messages": ("prompt", "input", "context", "completion", "chosen", "rejected"),
    **dict.fromkeys(("prompt", "completion"), ("messages", "chosen", "rejected")),
    **dict.fromkeys(("chosen", "rejected"), ("completion",)),
}


def checked_columns(columns: Any) -> Columns:
    if not isinstance(columns, Mapping) or not all(
        isinstance(key, str) and isinstance(name, str | None) for key, name in columns.items()
    ):
        raise TypeError(f'`columns` is a dict such as {{"prompt": "topic"}}, not {columns!r}.')
    for key, name in columns.items():
        if name is not None and key not in (*OUR_KEYS, *_VERDICTS):
            raise ValueError(
                f"{key!r} is no part of a conversation. Our key comes first, and the file's "
                f"second. Ours are {', '.join(_PARTS)}."
            )
    return dict(columns)


class _Content:
    """A row's keys of content, in lower case, and its `others`. Each value is taken once."""

    def __init__(self, row: Row, columns: Columns) -> None:
        self.values: Row = {}
        self.others: Row = {}
        listed = (repr(key) + " (empty)" * _is_empty(value) for key, value in row.items())
        self.keys = ", ".join(listed)[:300] or "none"
        names = {name.casefold(): key for key, name in columns.items() if name is not None}
        ignored = {key.casefold() for key, name in columns.items() if name is None}
        # A column that the user names for a part replaces the usual keys of that part.
        ignored.update(k for key in names.values() for k in _PARTS.get(_PART_OF.get(key, ""), ()))
        for given, value in row.items():
            if (name := given.strip().casefold()) in ignored and name not in names:
                continue
            if (key := names.get(name, name)) not in _CONTENT_KEYS:
                self.others[given] = value
            elif _is_empty(self.values.get(key)):
                self.values[key] = value
            elif not _is_empty(value):
                raise ValueError(f"two of its keys are {key!r}, but for case. Rename one.")
        if missing := sorted(names.keys() - {key.strip().casefold() for key in row}):
            raise ValueError(f"this row has no {missing[0]!r}. Its keys are {self.keys}.")

    def key_of(self, part: str) -> str | None:
        return next((key for key in _PARTS[part] if not _is_empty(self.values.get(key))), None)

    def take(self, part: str) -> Any:
        return self.values.pop(key) if (key := self.key_of(part)) else None

    def take_text(self, part: str) -> str:
        key = self.key_of(part)
        if type(value := self.take(part)) not in (str, int, float, type(None)):
            raise ValueError(f"`{key}` is {value!r:.60}, and not text. {_way_out(str(key))}")
        return "" if value is None else str(value)

    def check_rest(self, messages: list[Message]) -> None:
        """Refuses content that is left over, unless the conversation has it already."""
        for key, value in self.values.items():
            if key in _VERDICTS:
                if str(value).strip().casefold() in ("false", "0", "0.0"):
                    raise ValueError(
                        f"`{key}` is {value!r}, which marks a reply to avoid. Leave such rows out, "
                        f"or if it means something else, {_ignoring(key)}."
                    )
                self.others[key] = value
            elif not _is_empty(value) and not _repeats(value, messages):
                raise ValueError(f"`{key}` would be left out of the conversation. {_way_out(key)}")


def _is_empty(value: Any) -> bool:
    """A table has an empty cell where a row has no such key."""
    return value is None or value in ("", [], {}, "[]")


def _ignoring(key: str) -> str:
    return f"ignore it with columns={{{key!r}: None}} or --column {key}="


def _way_out(key: str) -> str:
    return f"Put it into a message, or {_ignoring(key)}."


def _repeats(value: Any, messages: list[Message]) -> bool:
    if type(value) not in (str, int, float):
        return False
    text, contents = str(value).strip(), [str(each.get("content")) for each in messages]
    if len(text) > 40:  # no such text is there by chance, and a pattern for it is slow to compile
        return any(text in content for content in contents)
    return any(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", content) for content in contents)


def conversation_of(value: Any, field: str | None, columns: Columns) -> Row:
    """Returns `messages`, or `prompt` and the replies, and then the row's other keys."""
    if not isinstance(value, dict | list):
        raise ValueError(f"this is {value!r:.60}, and a conversation is an object.")
    row = {"messages": value} if isinstance(value, list) else dict(value)
    if field is not None:
        row, columns = _with_field(row, field, columns)
    if "preferred_output" in row and isinstance(
        inner := parse_json(row.get("input"), "`input`"), dict
    ):
        row = row | {"input": None} | inner  # OpenAI's preferences have a request there
    content = _Content(row, columns)
    parts = _parts(content)
    first = parts.get("messages") or parts.get("prompt") or []
    first[:0] = _history(content.take("history"), first)
    if not first or first[0]["role"] not in ("system", "developer"):
        first[:0] = [{"role": "system", "content": s} for s in [content.take_text("system")] if s]
    tools = as_functions(content.take("tools") or [], "tools")
    content.check_rest([message for messages in parts.values() for message in messages])
    return parts | ({"tools": tools} if tools else {}) | content.others


def _with_field(row: Row, field: str, columns: Columns) -> tuple[Row, Columns]:
    """`field` holds the conversation, or names one of the shapes that the row has."""
    key = next((k for k in (field, *row) if k in row and k.lower() == field.lower()), None)
    if key is None:
        raise ValueError(f"this row has no {field!r}. Its keys are {', '.join(row)[:300]}.")
    if (part := _PART_OF.get(field.lower())) is None:
        if isinstance(inner := parse_json(row.pop(key), f"`{field}`"), dict):
            return row | inner, columns
        row, part, field = row | {key: inner}, "messages", key
    unused = {key: None for other in _OTHER_SHAPES.get(part, ()) for key in _PARTS[other]}
    if part in ("chosen", "rejected") and row.get("prompt"):
        unused |= dict.fromkeys(_PARTS["messages"])
    named = {"messages": field} if part == "messages" else {}
    return row, {**unused, **named, **columns}


def _parts(content: _Content) -> dict[str, list[Message]]:
    is_alpaca, reply_key = content.key_of("prompt") == "instruction", content.key_of("completion")
    key = content.key_of("messages")
    messages = as_messages(content.take("messages"), key) if key else []
    if content.key_of("chosen") or content.key_of("rejected"):
        return _preference(content, messages)
    if messages and (messages[-1]["role"] == "assistant" or not reply_key):
        return {"messages": messages}
    prompt = messages or _prompt(content)
    has_empty_reply = any(content.values.get(key) == "" for key in _PARTS["completion"])
    if not prompt or not (reply_key or has_empty_reply):
        raise ValueError(
            "this row is of no known shape: it needs `messages`, `prompt` with `completion`, or "
            f"`chosen` and `rejected`. Its keys are {content.keys}. Name the right ones, as in "
            "columns={'prompt': 'topic'} or --column prompt=topic."
        )
    reply = _reply(content, "completion", [])
    return {"messages": prompt + reply} if is_alpaca else {"prompt": prompt, "completion": reply}


def _prompt(content: _Content) -> list[Message]:
    """A blank line joins an instruction, its input and its context."""
    if (key := content.key_of("prompt") or content.key_of("input")) is None:
        return []
    value = content.values[key]
    if isinstance(value, list | dict):
        return as_messages(content.values.pop(key), key)
    if turns := text_as_messages(value, key) or transcript(value, is_prompt=True):
        del content.values[key]
        return turns
    texts = [content.take_text(part) for part in ("prompt", "input", "context")]
    return [{"role": "user", "content": "\n\n".join(filter(None, texts))}]


def _reply(content: _Content, part: str, shared: list[Message]) -> list[Message]:
    """Text counts as messages only if the assistant speaks first, after those that are `shared`."""
    key = content.key_of(part) or part
    if isinstance(content.values.get(key), list | dict):
        return as_messages(content.take(part), key)[len(shared) :]
    text = content.take_text(part)
    turns = text_as_messages(text, key) or (transcript(text) if part != "completion" else [])
    if turns and turns[len(shared)]["role"] != "assistant":
        raise ValueError(
            f"`{key}` is text that reads as messages, but not as a reply. If it is the answer "
            'itself, write it as [{"role": "assistant", "content": ...}].'
        )
    return turns[len(shared) :] or [{"role": "assistant", "content": text}]


def _preference(content: _Content, messages: list[Message]) -> dict[str, list[Message]]:
    """The whole messages that both replies begin with belong to the prompt."""
    sides = []
    for part in ("chosen", "rejected"):
        if not any(content.values.get(key) is not None for key in _PARTS[part]):
            raise ValueError(f"this row has no `{part}`. Its keys are {content.keys}.")
        value = content.values.get(key := content.key_of(part) or part)
        read = as_messages if isinstance(value, list | dict) else text_as_messages
        sides.append(read(value, key) or transcript(value))
    shared: list[Message] = []
    for mine, theirs in zip(sides[0][:-1], sides[1][:-1], strict=False):
        if mine != theirs:
            break
        shared.append(mine)
    prompt = (messages if messages not in sides else []) or _prompt(content)
    asked = [each for each in shared if each["role"] != "assistant"]
    if not all(each in shared or _repeats(each.get("content"), asked) for each in prompt):
        while shared and shared[-1]["role"] == "assistant":
            shared.pop()
        # A system message stays in front.
        system = [each for each in shared[:1] if each["role"] == "system"]
        prompt = [*(each for each in system if each not in prompt), *prompt, *shared[len(system) :]]
    elif not (prompt := list(shared)):
        raise ValueError(
            f"`chosen` and `rejected` have no prompt. The row's keys are {content.keys}. Name its "
            "key, as in columns={'prompt': 'topic'} or --column prompt=topic."
        )
    return {"prompt": prompt} | {
        part: _reply(content, part, shared) for part in ("chosen", "rejected")
    }


def _history(value: Any, later: list[Message]) -> list[Message]:
    """Alpaca's earlier turns, as pairs of a question and its answer."""
    pairs = parse_json(value or [], "`history`")
    if not isinstance(pairs, list) or not all(
        isinstance(pair, list | tuple) and list(map(type, pair)) == [str, str] for pair in pairs
    ):
        raise ValueError(f"`history` is not pairs of strings. {_way_out('history')}")
    turns = [
        {"role": role, "content": text}
        for pair in pairs
        for role, text in zip(("user", "assistant"), pair, strict=True)
    ]
    return [later.pop(0), *turns] if later and later[0]["role"] == "system" else turns


def each_reply(conversation: Row) -> list[Row]:
    """Returns a `prompt` and a `completion` for each assistant message that is to be trained."""
    if "chosen" in conversation:
        raise ValueError("this row has `chosen` and `rejected`, which `each_reply` cannot part.")
    rest = dict(conversation)
    first = len(prompt := rest.pop("prompt", []))
    messages = [*prompt, *rest.pop("messages", ()), *rest.pop("completion", ())]
    rows = [
        {"prompt": messages[:index], "completion": [message], **rest}
        for index, message in enumerate(messages)
        if index >= first and message["role"] == "assistant" and message.get("weight") != 0
    ]
    if not rows:
        raise ValueError("this row has no reply to train, so `each_reply` would leave it out.")
    return rows
