"""Turns the conversations that callers pass into flat vectors: of turns, or of JSON texts."""

import dataclasses
import json
import reprlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from keras_tok.graph.chat.input_checks import TurnColumns
from keras_tok.graph.chat.jinja.values.mappings import MESSAGE_KEYS
from keras_tok.graph.chat.requests import MESSAGE, USUAL_REPLY
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import count_below, lengths_of, positions
from keras_tok.layers.core.inputs import Batch, text_batch
from keras_tok.layers.core.types import TextInput

Conversation: TypeAlias = Sequence[Mapping[str, Any]] | Mapping[str, Any] | str | bytes
ChatInput: TypeAlias = Conversation | Sequence[Conversation] | TextInput

_SAME_SHAPE = "Give `role` and `content` the same shape, [rows, turns]."
_JSON_ADVICE = "Pass a JSON text for each conversation."


class ChatBatch(NamedTuple):
    samples: Batch  # an item for each conversation, to give the results their shape
    vectors: tuple[tf.Tensor, ...]  # the JSON texts, or the arguments of `turns_of`
    form: Literal["json", "dense", "ragged"]


def chat_batch(
    conversations: ChatInput, reply: str = USUAL_REPLY, errors: str = "replace"
) -> ChatBatch:
    """`errors` is the tokenizer's option, which a string among Python values follows."""
    if not isinstance(reply, str):
        raise TypeError(
            f'`reply` is a key such as "chosen", not {_described(reply)}. For a dataset with '
            "labels, write `dataset.map(lambda x, label: (layer(x), label))`."
        )
    if tf.is_tensor(conversations) or isinstance(conversations, str | bytes):
        batch = _from_json(conversations)
    elif isinstance(conversations, Mapping) and not _is_request(conversations):
        batch = _from_columns(conversations)
    else:
        batch = _from_python(conversations, errors)
    if reply != USUAL_REPLY and batch.form != "json":
        raise ValueError(
            f"`reply={reply!r}` needs objects with lists of messages under `prompt` and "
            f"`{reply}`, and these conversations are plain messages. Leave `reply` out."
        )
    return batch


def is_one_conversation(value: Any) -> bool:
    """Of Python values: a list of messages, or an object with such a list."""
    if isinstance(value, Mapping):
        return _is_request(value)
    return isinstance(value, list | tuple) and bool(value) and _is_message(value[0])


def as_arrays(value: Any) -> Any:
    """Conversations of Python values as arrays with a row for each. Anything else is left."""
    rows = [value] if is_one_conversation(value) else _listed(value)
    if not isinstance(rows, list | tuple) or not any(is_one_conversation(_listed(r)) for r in rows):
        return value
    batch = _from_python(rows, "replace")
    if batch.form == "json":
        return batch.vectors[0].numpy()
    roles, splits, contents, _ = batch.vectors
    columns = (tf.RaggedTensor.from_row_splits(each, splits) for each in (roles, contents))
    return {key: each.to_tensor().numpy() for key, each in zip(MESSAGE_KEYS, columns, strict=True)}


def _is_request(value: Mapping[str, Any]) -> bool:
    return "role" not in value and ("messages" in value or "prompt" in value)


def _from_json(texts: Any) -> ChatBatch:
    batch = text_batch(texts, "conversations", _JSON_ADVICE)
    return ChatBatch(batch, (batch.flat(),), "json")


def _from_columns(columns: Mapping[str, Any]) -> ChatBatch:
    if set(columns) != set(MESSAGE_KEYS):
        is_message = isinstance(columns.get("role"), str)
        raise ValueError(
            f"The dict has the keys {list(columns)}. "
            + f"A conversation is a list of messages, such as [{MESSAGE}]. " * is_message
            + "Pass an object with `messages` or `prompt`, JSON text, or only the two columns "
            "`role` and `content`. `read_conversations` converts other shapes."
        )
    roles, contents = (text_batch(columns[key], key) for key in MESSAGE_KEYS)
    if roles.rank == contents.rank == 0:
        raise ValueError(f"This is one message. A conversation is a list of them: [{MESSAGE}].")
    if roles.rank != contents.rank or roles.rank > 2:
        raise ValueError(
            f"`role` has {roles.rank} axes, and `content` has {contents.rank}. {_SAME_SHAPE}"
        )
    (samples, role_splits), (_, content_splits) = roles.last_axis(), contents.last_axis()
    vectors = roles.flat(), role_splits, contents.flat(), content_splits
    return ChatBatch(samples, vectors, "ragged" if roles.ragged else "dense")


def turns_of(*vectors: tf.Tensor, is_padded: bool) -> TurnColumns:
    """Raises in the graph unless the roles and the contents pair up."""
    roles, splits, contents, content_splits = vectors
    rows, other_rows = (tf.shape(edges) - 1 for edges in (splits, content_splits))
    unequal = ("`role` has ", rows, " rows, and `content` has ", other_rows, f". {_SAME_SHAPE}")
    splits = refuse_where(splits, tf.not_equal(rows, other_rows), *unequal)
    lengths, others = lengths_of(splits), lengths_of(content_splits)
    splits = refuse_where(
        splits,
        tf.not_equal(lengths, others),
        *("The conversation in row ", tf.range(tf.size(lengths)), " has ", lengths),
        *(" roles and ", others, f" contents. {_SAME_SHAPE}"),
    )
    if not is_padded:
        return TurnColumns(roles, contents, splits)
    with tf.control_dependencies([splits]):
        kept = positions(tf.not_equal(roles, "") | tf.not_equal(contents, ""))
    return TurnColumns(tf.gather(roles, kept), tf.gather(contents, kept), count_below(kept, splits))


def _from_python(conversations: Any, errors: str) -> ChatBatch:
    rows = _listed(conversations)
    if not isinstance(rows, Sequence | Mapping):
        raise TypeError(
            f"`conversations` is {_described(rows)}. Pass a list of messages such as [{MESSAGE}], "
            "an object with `messages`, the JSON text of either, or a list of any of these."
        )
    is_single = isinstance(rows, Mapping) or not rows or _is_message(rows[0])
    rows = [rows] if is_single else [_listed(row) for row in rows]
    if all(type(row) in (list, tuple) and all(map(_is_plain, row)) for row in rows):
        edges = tf.constant(np.cumsum([0, *map(len, rows)]), tf.int32)
        roles, contents = ([m[key] for row in rows for m in row] for key in MESSAGE_KEYS)
        vectors = text_batch(roles).flat(), edges, text_batch(contents).flat(), edges
        return ChatBatch(
            Batch(tf.zeros([] if is_single else [len(rows)], tf.bool)), vectors, "ragged"
        )
    texts = [_as_json(row, number, errors) for number, row in enumerate(rows)]
    return _from_json(texts[0] if is_single else texts)


def _listed(value: Any) -> Any:
    is_array = hasattr(value, "__array__") and not tf.is_tensor(value)  # such as a pandas column
    return np.asarray(value).tolist() if is_array else value


def _is_message(value: Any) -> bool:
    if isinstance(value, Mapping):
        return not _is_request(value)
    return hasattr(value, "role")


def _is_text(value: Any) -> bool:
    if isinstance(value, str | bytes):
        return True
    return tf.is_tensor(value) and value.dtype == tf.string and value.shape.rank == 0


def _is_plain(message: Any) -> bool:
    """Whether it has a role and a content, both strings, and no more."""
    if not (type(message) is dict or isinstance(message, Mapping)) or len(message) != 2:
        return False
    role, content = message.get("role"), message.get("content")
    return type(role) is type(content) is str or (_is_text(role) and _is_text(content))


def _as_json(conversation: Any, row: int, errors: str) -> Any:
    if _is_text(conversation):
        return conversation
    try:
        text = json.dumps(conversation, ensure_ascii=False, default=partial(_as_data, errors))
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(
            f"The conversation in row {row} is not JSON data: {error}. Use strings, numbers, "
            "booleans, None, lists and dicts, or in a graph, one JSON text for each conversation."
        ) from None
    return (
        text.encode(errors="surrogatepass").decode(errors=errors) if errors == "replace" else text
    )


def _as_data(errors: str, value: Any) -> Any:
    """What `json` can write in place of a value that it cannot."""
    if isinstance(value, bytes):
        return value.decode(errors="replace" if errors == "replace" else "surrogateescape")
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # a message from OpenAI's client
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return vars(value)
    if hasattr(value, "__array__") and not tf.is_symbolic_tensor(value):
        return np.asarray(value).tolist()
    raise TypeError(f"it holds {_described(value)}")


def _described(value: object) -> str:
    return "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"
