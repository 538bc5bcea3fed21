"""The checks on a batch of conversations, as graph ops, so that they hold in a SavedModel too."""

from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.chat.jinja.template import ChatTemplate, Rendered
from keras_tok.graph.encode.input_checks import MAX_BATCH_BYTES, checked_texts
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import lengths_of, positions, row_ids
from keras_tok.graph.tensors.utf8 import is_valid, repair_utf8, with_replacements

MAX_TURNS = 2048


class Conversations(NamedTuple):
    """The turns of a batch, flat, and the turns of each row."""

    roles: tf.Tensor
    contents: tf.Tensor
    splits: tf.Tensor


def refuse_where(value: tf.Tensor, wrong: tf.Tensor, *message: str | tf.Tensor) -> tf.Tensor:
    """`value`, unless an entry is wrong. The vectors in the message give their entry for that."""
    first = positions(wrong)[:1]
    parts = [part if isinstance(part, str) else tf.gather(part, first) for part in message]
    words = [p if isinstance(p, str) or p.dtype == tf.string else tf.as_string(p) for p in parts]
    return checked(value, tf.size(first) < 1, tf.strings.reduce_join(tf.strings.join(words)))


def rendered(
    template: ChatTemplate, batch: Conversations, *, strict: bool, max_text_bytes: int
) -> Rendered:
    """Raises for bad input, and where the template does. Whoever reads a result waits for that."""
    roles, contents, splits = batch
    lengths, row_of_turn = lengths_of(splits), row_ids(splits)
    rows = tf.range(tf.size(lengths))
    in_row = ("The conversation in row ", rows)
    turn = tf.range(tf.size(roles)) - tf.gather(splits, row_of_turn)
    in_turn = ("Message ", turn, " of the conversation in row ", row_of_turn)
    is_role = tf.equal(roles[:, None], template.roles)
    edges = tf.cumsum(tf.concat([[0], tf.cast(tf.strings.length(contents), tf.int64)], 0))
    checks = [
        (lengths < 1, *in_row, " is empty. Give it a message, or leave it out."),
        (
            lengths > MAX_TURNS,
            *(*in_row, " has ", lengths),
            f" turns, and {MAX_TURNS} is the most. Split it, or drop its oldest turns.",
        ),
        (
            ~tf.reduce_any(is_role, 1),
            *(
                *in_turn,
                " has the unknown role '",
                with_replacements(tf.strings.substr(roles, 0, 80)),
            ),
            f"'. Use one of the roles of this chat template: {', '.join(template.roles)}.",
        ),
        (
            edges[-1:] > MAX_BATCH_BYTES,
            *("The batch has ", edges[-1:]),
            f" bytes, but {MAX_BATCH_BYTES} is the most. Use smaller batches.",
        ),
    ]
    if strict:
        advice = "Decode it from its real encoding, or make the tokenizer with errors='replace'."
        checks.append((~is_valid(contents), *in_turn, f" is not valid UTF-8. {advice}"))
    for check in checks:
        with tf.control_dependencies([splits]):
            splits = refuse_where(splits, *check)
    with tf.control_dependencies([splits]):
        # Each content on its own, so that two cannot make one character with the template's help.
        contents = tf.identity(contents) if strict else repair_utf8(contents)
    role_ids = tf.argmax(tf.cast(is_role, tf.int32), 1, tf.int32)

    texts, authors, errors = template.render(role_ids, contents, splits)
    raised = ("The chat template raised for the conversation in row ", rows, ", at ", errors)
    texts = refuse_where(texts, tf.not_equal(errors, ""), *raised)
    texts = checked_texts(texts, strict=strict, max_text_bytes=max_text_bytes)
    with tf.control_dependencies([texts]):
        return Rendered(tf.ensure_shape(texts, [None]), tf.identity(authors), errors)
