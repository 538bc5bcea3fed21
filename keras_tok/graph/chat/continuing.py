"""Ends a conversation inside its last message, as transformers' `continue_final_message` does."""

from collections.abc import Callable

import tensorflow as tf

from keras_tok.graph.chat.adapting import with_ending
from keras_tok.graph.chat.authorship import without_marks
from keras_tok.graph.chat.input_checks import in_row
from keras_tok.graph.chat.jinja.template import Conversations, Rendered
from keras_tok.graph.chat.jinja.values.text import Text, has_parts
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import updated
from keras_tok.graph.tensors.light_ops import gather, vector

# transformers' own, since a template may treat an ending by what it says. Its space may be trimmed.
_TAG = "CONTINUE_FINAL_MESSAGE_TAG"


def continued(render: Callable[[Conversations], Rendered], batch: Conversations) -> Rendered:
    """Renders with a tag after the last text, and cuts there."""
    if batch.document is None:
        lasts = batch.splits[1:] - 1
        finals = gather(batch.contents, lasts)
        batch = batch._replace(contents=updated(batch.contents, lasts, finals + f"{_TAG} "))
    else:
        batch, finals = with_ending(batch, f"{_TAG} ")
    texts, authors, errors = render(batch)
    has_final = has_parts(texts, Text(finals, finals).strip().tensor)
    before = tf.strings.regex_replace(texts, rf"^(\C*){_TAG}\C*", r"\1")
    before = refuse_where(
        before,
        ~has_final | tf.equal(before, texts),
        *in_row(batch.rows),
        " cannot be continued: the chat template changes or leaves out the text of its last "
        "message. Give that text as the template would write it.",
    )
    sizes = tf.strings.length(before)
    after = tf.strings.substr(texts, sizes + len(_TAG), tf.ones_like(sizes))
    trimmed = Text(before, before).strip(left=False).tensor
    kept = vector(tf.where(tf.equal(after, " "), before, trimmed))
    authors = tf.strings.substr(
        without_marks(authors), tf.zeros_like(sizes), tf.strings.length(kept)
    )
    return Rendered(kept, vector(authors), errors)
