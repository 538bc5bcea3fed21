"""Turns the conversations that callers pass into flat vectors of turns."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from keras_tok.graph.chat.conversations import Conversations, refuse_where
from keras_tok.graph.chat.jinja.values import MESSAGE_KEYS
from keras_tok.graph.tensors.indexing import count_below, lengths_of, positions
from keras_tok.layers.core.inputs import Batch, text_batch
from keras_tok.layers.core.tracing import is_model_input
from keras_tok.layers.core.types import TextInput

Conversation: TypeAlias = Sequence[Mapping[str, str | bytes]]
ChatInput: TypeAlias = Conversation | Sequence[Conversation] | Mapping[str, TextInput]

_MESSAGE = '{"role": "user", "content": "Hi"}'
_SAME_SHAPE = "Give `role` and `content` the same shape, [rows, turns]."


class ChatBatch(NamedTuple):
    samples: Batch  # an item for each conversation, to give the results their shape
    vectors: tuple[tf.Tensor, ...]  # for `turns_of`
    is_padded: bool


def chat_batch(conversations: ChatInput) -> ChatBatch:
    if is_model_input(conversations):
        raise TypeError(
            'In a model, pass a dict: {"role": ..., "content": ...}, each a '
            '`keras.Input((None,), dtype="string")`.'
        )
    if not isinstance(conversations, Mapping):
        return _from_messages(conversations)
    _check_keys(conversations, "The dict of conversations")
    roles, contents = (text_batch(conversations[key], key) for key in MESSAGE_KEYS)
    _check_ranks(roles.rank, contents.rank)
    (samples, role_splits), (_, content_splits) = roles.last_axis(), contents.last_axis()
    vectors = roles.flat(), role_splits, contents.flat(), content_splits
    return ChatBatch(samples, vectors, not roles.ragged)


def turns_of(*vectors: tf.Tensor, is_padded: bool) -> Conversations:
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
        return Conversations(roles, contents, splits)
    with tf.control_dependencies([splits]):
        kept = positions(tf.not_equal(roles, ""))
    return Conversations(
        tf.gather(roles, kept), tf.gather(contents, kept), count_below(kept, splits)
    )


def _check_ranks(role_rank: int, content_rank: int) -> None:
    if role_rank == content_rank == 0:
        raise ValueError(f"This is one message. A conversation is a list of them: [{_MESSAGE}].")
    if role_rank != content_rank or role_rank > 2:
        raise ValueError(
            f"`role` has {role_rank} axes, and `content` has {content_rank}. {_SAME_SHAPE}"
        )


def _check_keys(message: Mapping[str, Any], name: str) -> None:
    if missing := [key for key in MESSAGE_KEYS if key not in message]:
        raise ValueError(
            f"{name} has no `{missing[0]}`; its keys are {list(message)}. Give it `role` and "
            "`content`."
        )
    if extra := [key for key in message if key not in MESSAGE_KEYS]:
        raise ValueError(
            f"{name} has the key `{extra[0]}`, and the graph takes only `role` and `content`. "
            "Write what it holds into the content, or remove it."
        )


def _from_messages(conversations: Any) -> ChatBatch:
    rows = _as_list(conversations, "`conversations`")
    is_single = not rows or isinstance(rows[0], Mapping)
    roles: list[Any] = []
    contents: list[Any] = []
    splits = [0]
    for row, conversation in enumerate([rows] if is_single else rows):
        for turn, message in enumerate(_as_list(conversation, f"The conversation in row {row}")):
            is_plain = type(message) is dict and len(message) == 2
            if not (is_plain and type(message.get("role")) is type(message.get("content")) is str):
                _check_message(message, f"Message {turn} of the conversation in row {row}")
            roles.append(message["role"])
            contents.append(message["content"])
        splits.append(len(roles))
    edges = tf.constant(splits)
    vectors = text_batch(roles).flat(), edges, text_batch(contents).flat(), edges
    return ChatBatch(Batch(tf.zeros([] if is_single else [len(rows)], tf.bool)), vectors, False)


def _as_list(value: object, name: str) -> Sequence[Any]:
    if hasattr(value, "__array__") and not tf.is_tensor(value):  # such as a pandas column
        value = np.asarray(value).tolist()
    if not isinstance(value, Sequence) or isinstance(value, str | bytes):
        raise TypeError(
            f"{name} is {_described(value)}, not a list of messages. Pass a list such as "
            f"[{_MESSAGE}], or a dict of two string tensors, `role` and `content`."
        )
    return value


def _check_message(message: object, name: str) -> None:
    if not isinstance(message, Mapping):
        raise TypeError(f"{name} is {_described(message)}. Pass a dict such as {_MESSAGE}.")
    _check_keys(message, name)
    for key in MESSAGE_KEYS:
        value = message[key]
        is_scalar = tf.is_tensor(value) and value.dtype == tf.string and value.shape.rank == 0
        if not isinstance(value, str | bytes) and not is_scalar:
            advice = "Join the text of its parts." if isinstance(value, list) else "Pass a string."
            raise TypeError(f"{name} has {_described(value)} as its `{key}`. {advice}")


def _described(value: object) -> str:
    return "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"
