"""The checks on a batch of conversations. Each row gets its own error, as a string."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from keras_tok.graph.chat.jinja.template import Conversations, RowOptions
from keras_tok.graph.encode.input_checks import MAX_BATCH_BYTES
from keras_tok.graph.tensors.checks import checked, joined_parts, refuse_where
from keras_tok.graph.tensors.indexing import lengths_of, ranges
from keras_tok.graph.tensors.light_ops import any_of, concat, vector
from keras_tok.graph.tensors.rows import first_in_rows
from keras_tok.graph.tensors.utf8 import is_valid, repair_utf8, with_replacements

MAX_TURNS = 2048
ROW = "The conversation"

Part: TypeAlias = str | tf.Tensor | Callable[[], tf.Tensor]  # which runs only if a row is wrong


class TurnColumns(NamedTuple):
    """Conversations as strings: the turns of a batch, flat, and the turns of each row."""

    roles: tf.Tensor
    contents: tf.Tensor
    splits: tf.Tensor


class Checks:
    """Collects checks, and gives each row the message of the first that it fails.

    `within` has the splits, where `wrong` has an entry for each part of a row or of a turn.
    """

    def __init__(self) -> None:
        self._checks: list[tuple[bool, tf.Tensor, Sequence[Part], tf.Tensor | None]] = []

    def row(self, wrong: tf.Tensor, *message: Part, within: tf.Tensor | None = None) -> None:
        """The message must have the word "conversation", after which an error names the row."""
        self._checks.append((False, wrong, message, within))

    def turn(self, wrong: tf.Tensor, *cause: Part, within: tf.Tensor | None = None) -> None:
        self._checks.append((True, wrong, cause, within))

    def errors(
        self, earlier: tf.Tensor, splits: tf.Tensor | None = None, numbers: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns each row's error. `numbers` are those of the turns, if some were dropped."""

        def describe() -> tf.Tensor:
            errors = earlier
            for of_turns, checks in groupby(self._checks, lambda check: check[0]):
                found = ""
                for _, wrong, parts, within in reversed(list(checks)):
                    text = joined_parts([part() if callable(part) else part for part in parts])
                    if within is not None:
                        text = first_in_rows(tf.where(wrong, text, ""), within)
                    found = tf.where(wrong if within is None else text != "", text, found)
                if of_turns:
                    turns = ranges(0, lengths_of(splits)) if numbers is None else numbers
                    text = joined_parts(["Message ", turns, " of the conversation ", found])
                    found = first_in_rows(tf.where(found != "", text, ""), splits)
                errors = tf.where(errors != "", errors, found)
            return errors

        flags = concat([False], *(check[1] for check in self._checks))
        return vector(tf.cond(any_of(flags), describe, lambda: earlier))

    def added_to(self, batch: Conversations) -> Conversations:
        return batch._replace(errors=self.errors(batch.errors, batch.splits, batch.numbers))


def raise_first(value: tf.Tensor, errors: tf.Tensor) -> tf.Tensor:
    """Returns `value`, after a check that raises the first of the rows' errors."""

    def refuse() -> tf.Tensor:
        head = tf.strings.regex_replace(errors, r"(conversation)\C*", r"\1", False)
        tail = tf.strings.regex_replace(errors, r"^.*?conversation", "", False)
        return refuse_where(value, errors != "", head, " in row ", tf.range(tf.size(errors)), tail)

    return tf.cond(any_of(errors != ""), refuse, lambda: value)


def role_ids_of(
    known: Sequence[str], roles: tf.Tensor, splits: tf.Tensor, checks: Checks, *, adapts: bool
) -> tf.Tensor:
    """Returns each role's index among the known ones, and adds the checks for any conversation."""
    if adapts and "developer" not in known:
        roles = tf.where(tf.equal(roles, "developer"), "system", roles)
    lengths, is_role = lengths_of(splits), tf.equal(roles[:, None], known)
    checks.row(lengths < 1, f"{ROW} is empty. Give it a message, or leave it out.")
    advice = f" turns, and {MAX_TURNS} is the most. Split it, or drop its oldest turns."
    checks.row(lengths > MAX_TURNS, f"{ROW} has ", lengths, advice)
    checks.turn(
        ~tf.reduce_any(is_role, 1),
        *("has the unknown role '", lambda: with_replacements(tf.strings.substr(roles, 0, 80))),
        f"'. Use one of the roles of this chat template: {', '.join(known)}.",
    )
    return tf.argmax(is_role, 1, tf.int32)


def from_columns(
    known: Sequence[str], columns: TurnColumns, *, adapts: bool, strict: bool, prompts: bool
) -> Conversations:
    (roles, contents, splits), checks = columns, Checks()
    role_ids = role_ids_of(known, roles, splits, checks, adapts=adapts)
    size = tf.reduce_sum(tf.cast(tf.strings.length(contents), tf.int64))
    advice = f"bytes, but {MAX_BATCH_BYTES} is the most. Use smaller batches."
    contents = checked(contents, size <= MAX_BATCH_BYTES, "The batch has", size, advice)
    if strict:
        advice = "Decode it from its real encoding, or make the tokenizer with errors='replace'."
        checks.turn(~is_valid(contents), f"is not valid UTF-8. {advice}")
    blank, left_out = tf.zeros_like(splits[1:], tf.string), tf.zeros_like(role_ids, tf.bool)
    options = RowOptions(tf.fill(tf.shape(blank), prompts), blank, {})
    # Each content on its own, so that two cannot make one character with the template's help.
    batch = Conversations(role_ids, repair_utf8(contents), left_out, splits, blank, options)
    return checks.added_to(batch)
