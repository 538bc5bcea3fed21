"""The shapes in which datasets hold a conversation, and how each becomes the chat layer's."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from keras_tok.corpus.json_rows import STRICT_DECODER, is_message

Row = dict[str, Any]

_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "observation": "tool"}
_SHAREGPT_ROLES |= dict.fromkeys(("chatgpt", "bard", "bing", "model"), "assistant")


def _message(given: Any, key: str) -> Row:
    if not is_message(given):
        raise ValueError(f"`{key}` holds {given!r:.60}, and a message has a `role` or a `from`.")
    if "role" in given:
        return given
    speaker, others = given["from"], {k: v for k, v in given.items() if k not in ("from", "value")}
    if speaker == "function_call":
        calls = parsed(given.get("value"), "the `value` of a function_call")
        calls = calls if isinstance(calls, list) else [calls]
        calls = [{"type": "function", "function": call} for call in calls]
        return {"role": "assistant", "content": "", "tool_calls": calls, **others}
    content = {"content": given["value"]} if "value" in given else {}
    return {"role": _SHAREGPT_ROLES.get(str(speaker), speaker), **content, **others}


def parsed(value: Any, name: str) -> Any:
    try:
        return STRICT_DECODER.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is the text {value!r:.60}, which is not JSON ({error})."
        ) from None


def _messages(value: Any, key: str) -> list[Row]:
    if not isinstance(value := parsed(value, f"`{key}`"), list):
        raise ValueError(f"`{key}` is {value!r:.60}, and not a list of messages.")
    return [_message(each, key) for each in value]


def _turns(value: Any, key: str) -> list[Row]:
    """A plain string is one turn, and so is one message."""
    if isinstance(value, str):
        return [{"role": "user" if key == "prompt" else "assistant", "content": value}]
    return _messages([value] if is_message(value) else value, key)


def _with_system(row: Row, messages: list[Row]) -> list[Row]:
    """ShareGPT's and Alpaca's files may have the system message in a column."""
    has_one = bool(messages) and messages[0]["role"] == "system"
    if has_one or not isinstance(row.get("system"), str) or not row["system"]:
        return messages
    return [{"role": "system", "content": row.pop("system")}, *messages]


def _from_openai(row: Row) -> Row:
    return {"messages": _messages(row.pop("messages"), "messages")}


def _from_sharegpt(row: Row) -> Row:
    return {"messages": _with_system(row, _messages(row.pop("conversations"), "conversations"))}


def _from_alpaca(row: Row) -> Row:
    instruction, more, output = (row.pop(key, None) for key in ("instruction", "input", "output"))
    history = parsed(row.pop("history", None) or [], "`history`")
    is_pairs = isinstance(history, list) and all(type(p) is list and len(p) == 2 for p in history)
    earlier = [text for pair in history for text in pair] if is_pairs else [None]
    if not all(isinstance(text, str) for text in (instruction, more or "", output, *earlier)):
        raise ValueError(
            "`instruction`, `input` and `output` are strings, and `history` is pairs of them."
        )
    texts = [*earlier, "\n\n".join(filter(None, (instruction, more))), output]
    turns = [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]
    return {"messages": _with_system(row, turns)}


def _from_completion(row: Row) -> Row:
    return {key: _turns(row.pop(key), key) for key in ("prompt", "completion")}


def _from_preference(row: Row) -> Row:
    """As in TRL, what both replies begin with is the prompt, unless one of their kind is given."""
    prompt, chosen, rejected = row.pop("prompt", None), row.pop("chosen"), row.pop("rejected")
    are_texts = isinstance(chosen, str) and isinstance(rejected, str)
    if not are_texts:
        chosen, rejected = _turns(chosen, "chosen"), _turns(rejected, "rejected")
    if prompt is None or (isinstance(prompt, str) and not are_texts):
        shared = _shared_length(chosen, rejected)
        if shared or prompt is None:
            prompt, chosen, rejected = chosen[:shared], chosen[shared:], rejected[shared:]
    parts = {"prompt": prompt, "chosen": chosen, "rejected": rejected}
    return {key: _turns(value, key) for key, value in parts.items()}


def _shared_length(first: Any, second: Any) -> int:
    """It leaves each reply something, and the space before the word in which two texts differ."""
    for place, (mine, theirs) in enumerate(zip(first, second, strict=False)):
        if mine != theirs:
            return place - (first[place - 1 : place] == " ")
    return max(min(len(first), len(second)) - 1, 0)


# By the keys that a row of the shape must have.
SHAPES: dict[tuple[str, ...], Callable[[Row], Row]] = {
    ("messages",): _from_openai,
    ("conversations",): _from_sharegpt,
    ("instruction", "output"): _from_alpaca,
    ("prompt", "completion"): _from_completion,
    ("chosen", "rejected"): _from_preference,
}
SHAPE_KEYS = [key for keys in SHAPES for key in keys]


def conversation_of(value: Any, field: str | None) -> Row:
    """`messages`, or `prompt` and the replies, and then the row's other keys."""
    if not isinstance(value, dict | list):
        raise ValueError(f"this is {json.dumps(value)[:60]}, and a conversation is an object.")
    row = {"messages": value} if isinstance(value, list) else dict(value)
    if field is not None and row.get(field) is None:
        raise ValueError(f"this row has no {field!r}. It has {_listed(row)}.")
    if field is not None and field not in SHAPE_KEYS:
        inner = conversation_of(parsed(row.pop(field), f"`{field}`"), None)
        return inner | {key: each for key, each in row.items() if key not in inner}
    shapes = [keys for keys in SHAPES if all(row.get(key) is not None for key in keys)]
    shapes = [keys for keys in shapes if field in (None, *keys)]
    if len(shapes) > 1:  # a table has empty cells where a row has no such key
        shapes = [keys for keys in shapes if any(row[key] for key in keys)] or shapes
    if len(shapes) != 1:
        kinds = "; ".join(" with ".join(keys) for keys in shapes or SHAPES)
        cause = "more than one shape" if shapes else "no known shape"
        raise ValueError(
            f"this row is of {cause} ({kinds}). Its keys are {_listed(row)}. Name the key of its "
            "conversation with `field=` or --field."
        )
    converted = SHAPES[shapes[0]](row)
    if tools := parsed(row.pop("tools", None) or None, "`tools`"):
        is_list = isinstance(tools, list)
        converted["tools"] = [parsed(tool, "a tool") for tool in tools] if is_list else tools
    return converted | {key: each for key, each in row.items() if key not in converted}


def with_lists(row: Row) -> Row:
    """A table's cell that is the JSON of messages holds those, and no plain string."""
    for key in {"prompt", "completion", "chosen", "rejected"} & set(row):
        if isinstance(row[key], str) and row[key].startswith("["):
            with suppress(ValueError):
                value = parsed(row[key], key)
                row[key] = value if value and all(map(is_message, value)) else row[key]
    return row


def _listed(row: Row) -> str:
    return ", ".join(repr(key) for key, value in row.items() if value is not None)[:300] or "none"
