"""The checks on a batch of conversations, as graph ops, so that they hold in a SavedModel too."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.chat.jinja.template import Conversations, Rendered, Template
from keras_tok.graph.encode.input_checks import MAX_BATCH_BYTES
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import lengths_of, row_ids, splits_of
from keras_tok.graph.tensors.utf8 import is_valid, repair_utf8, with_replacements

MAX_TURNS = 2048

Check = tuple[tf.Tensor | str, ...]  # the arguments of `refuse_where` after the first


class Columns(NamedTuple):
    """Conversations as strings: the turns of a batch, flat, and the turns of each row."""

    roles: tf.Tensor
    contents: tf.Tensor
    splits: tf.Tensor


def after_checks(value: tf.Tensor, checks: Sequence[Check]) -> tf.Tensor:
    """`value`, or the error of the first check that fails."""
    for check in checks:
        with tf.control_dependencies([value]):
            value = refuse_where(value, *check)
    return value


def in_row(rows: tf.Tensor) -> Check:
    return "The conversation in row ", rows


def in_turn(splits: tf.Tensor, rows: tf.Tensor) -> Check:
    places = row_ids(splits)
    turns = tf.range(tf.size(places)) - tf.gather(splits, places)
    return "Message ", turns, " of the conversation in row ", tf.gather(rows, places)


def role_ids_of(
    known: Sequence[str], roles: tf.Tensor, splits: tf.Tensor, rows: tf.Tensor, *, adapts: bool
) -> tuple[tf.Tensor, list[Check]]:
    """Each role's place among the known ones, and the checks that any conversations must pass."""
    if adapts and "developer" not in known:
        roles = tf.where(tf.equal(roles, "developer"), "system", roles)
    lengths, is_role = lengths_of(splits), tf.equal(roles[:, None], known)
    row = in_row(rows)
    checks: list[Check] = [
        (lengths < 1, *row, " is empty. Give it a message, or leave it out."),
        (
            lengths > MAX_TURNS,
            *(*row, " has ", lengths),
            f" turns, and {MAX_TURNS} is the most. Split it, or drop its oldest turns.",
        ),
        (
            ~tf.reduce_any(is_role, 1),
            *(*in_turn(splits, rows), " has the unknown role '"),
            with_replacements(tf.strings.substr(roles, 0, 80)),
            f"'. Use one of the roles of this chat template: {', '.join(known)}.",
        ),
    ]
    return tf.argmax(tf.cast(is_role, tf.int32), 1, tf.int32), checks


def from_columns(
    known: Sequence[str], columns: Columns, *, adapts: bool, strict: bool
) -> Conversations:
    """Raises for bad input. Whoever reads a result waits for that."""
    roles, contents, splits = columns
    rows = tf.range(tf.size(splits) - 1)
    role_ids, checks = role_ids_of(known, roles, splits, rows, adapts=adapts)
    size = tf.reduce_sum(tf.cast(tf.strings.length(contents), tf.int64), keepdims=True)
    advice = f" bytes, but {MAX_BATCH_BYTES} is the most. Use smaller batches."
    checks.append((size > MAX_BATCH_BYTES, "The batch has ", size, advice))
    if strict:
        advice = "Decode it from its real encoding, or make the tokenizer with errors='replace'."
        turn = in_turn(splits, rows)
        checks.append((~is_valid(contents), *turn, f" is not valid UTF-8. {advice}"))
    splits = after_checks(splits, checks)
    with tf.control_dependencies([splits]):
        # Each content on its own, so that two cannot make one character with the template's help.
        contents = tf.identity(contents) if strict else repair_utf8(contents)
    return Conversations(role_ids, contents, tf.zeros_like(role_ids, tf.bool), splits, rows)


def with_last_reply_alone(known: Sequence[str], batch: Conversations) -> Conversations:
    is_reply = tf.equal(batch.role_ids, known.index("assistant"))
    before = splits_of(tf.cast(is_reply, tf.int32))
    later = tf.gather(tf.gather(before, batch.splits[1:]), row_ids(batch.splits)) - before[1:]
    return batch._replace(left_out=batch.left_out | is_reply & (later > 0))


def rendered(template: Template, batch: Conversations) -> Rendered:
    """Raises where the template does."""
    texts, authors, errors = template.render(batch)
    raised = ("The chat template raised for the conversation in row ", batch.rows, ", at ", errors)
    texts = refuse_where(texts, tf.not_equal(errors, ""), *raised)
    return Rendered(tf.ensure_shape(texts, [None]), authors, errors)
