"""Messages and tools as datasets spell them, turned into OpenAI's form."""

import ast
import contextlib
import re
from typing import Any

from keras_tok.corpus.json_rows import STRICT_DECODER, is_message

Message = dict[str, Any]

_SHAREGPT_ROLES = {"human": "user", "observation": "tool", "function_response": "tool"}
_SHAREGPT_ROLES |= dict.fromkeys(("gpt", "chatgpt", "bard", "bing", "model"), "assistant")
_CONTENT_KEYS = ("content", "value", "text")
# JSON or Python for a message or a list of them, whose items may be JSON text themselves.
_BEGINS_AS_MESSAGES = re.compile(r"""\s*\[?\s*["']?\{\s*\\?["']""")
_KEY = r"""(?i)["'](?:{})\\?["']\s*:"""
_SPEAKER = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):[ ]?")


def parse_json(value: Any, name: str) -> Any:
    """Parses a string as JSON, or as the Python literal that pandas writes into a cell."""
    if not isinstance(value, str):
        return value
    try:
        return STRICT_DECODER.decode(value)
    except (ValueError, RecursionError) as error:
        if hasattr(error, "pos"):  # and not a repeated key
            with contextlib.suppress(
                ValueError, SyntaxError, TypeError, RecursionError, MemoryError
            ):
                return ast.literal_eval(value.strip())
        raise ValueError(
            f"{name} is the text {value!r:.60}, which is not JSON ({error})."
        ) from None


def _items(value: Any, key: str) -> list[Any]:
    """The list, its one item, or each of its items may be JSON text."""
    items = parse_json(value, f"`{key}`")
    items = items if isinstance(items, list) else [items]
    return [parse_json(item, f"an item of `{key}`") for item in items]


def as_messages(value: Any, key: str) -> list[Message]:
    return [_message(each, key) for each in _items(value, key)]


def _message(given: Any, key: str) -> Message:
    if not is_message(given):
        raise ValueError(f"`{key}` holds {given!r:.60}, and a message has a `role` or a `from`.")
    known = ("role", "from", *_CONTENT_KEYS)
    message = {
        name.lower() if name.lower() in known else name: each for name, each in given.items()
    }
    if message.get("role") is None:
        speaker = str(message.pop("from", None)).lower()
        message = {"role": None} | message | {"role": _SHAREGPT_ROLES.get(speaker, speaker)}
        if not {*_CONTENT_KEYS, "tool_calls"} & message.keys():
            raise ValueError(f"`{key}` holds {given!r:.60}, and a message has a `value`.")
    for name in _CONTENT_KEYS[1:]:
        if (text := message.pop(name, None)) is not None:
            if text and message.get("content") not in (None, "", text):
                raise ValueError(f"a message in `{key}` has two texts, `content` and `{name}`.")
            message["content"] = message.get("content") or text
    if message["role"] == "function_call":
        message |= {"role": "assistant", "content": "", "tool_calls": message.get("content")}
    if message.get("tool_calls"):
        message["tool_calls"] = as_functions(message["tool_calls"], "tool_calls")
    return message


def text_as_messages(text: Any, key: str) -> list[Message]:
    """Returns the messages that a string spells as JSON or Python, if it does, in any format."""
    if not isinstance(text, str) or not _BEGINS_AS_MESSAGES.match(text):
        return []
    keys = "role|from", "|".join((*_CONTENT_KEYS, "tool_calls"))
    if not all(re.search(_KEY.format(names), text) for names in keys):
        return []
    items = _items(text, key)
    return as_messages(items, key) if all(map(is_message, items)) else []


def transcript(text: Any, *, is_prompt: bool = False) -> list[Message]:
    """Returns the turns of `Human: ...` and `Assistant: ...`. A prompt ends with an open turn."""
    parts = _SPEAKER.split(text) if isinstance(text, str) else []
    if parts[:2] != ["", "Human"] or parts[-2] != "Assistant" or (is_prompt and parts[-1].strip()):
        return []
    turns = [
        {"role": "user" if speaker == "Human" else "assistant", "content": content}
        for speaker, content in zip(parts[1::2], parts[2::2], strict=True)
    ]
    return turns[:-1] if is_prompt else turns


def as_functions(value: Any, key: str) -> list[Any]:
    """Wraps each bare schema or call as `{"type": "function", "function": ...}`."""

    def wrapped(item: Any) -> Any:
        if not isinstance(item, dict) or "name" not in item or "function" in item:
            return item
        outer = {"id": item["id"]} if "id" in item else {}
        inner = {name: each for name, each in item.items() if name not in ("type", "id")}
        return outer | {"type": "function", "function": inner}

    return list(map(wrapped, _items(value, key)))
