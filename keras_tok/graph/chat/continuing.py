"""Ends a conversation inside its last message, as transformers' `continue_final_message` does."""

import tensorflow as tf

from keras_tok.graph.chat.adapting import Changes
from keras_tok.graph.chat.authorship import without_marks
from keras_tok.graph.chat.input_checks import ROW, Checks
from keras_tok.graph.chat.jinja.template import Conversations, Rendered
from keras_tok.graph.chat.jinja.values.text import WHITESPACE, has_parts
from keras_tok.graph.json.document import MISSING
from keras_tok.graph.json.lexemes import Kind
from keras_tok.graph.tensors.indexing import row_ids
from keras_tok.graph.tensors.light_ops import any_of, concat, gather, vector

# transformers' own, since a template may treat an ending by what it says. Its space may be trimmed.
_TAG = "CONTINUE_FINAL_MESSAGE_TAG"


def with_tags(batch: Conversations, continues: tf.Tensor) -> Conversations:
    """Puts a tag after the last text of those rows, and notes that text in `finals`."""
    rows = row_ids(batch.splits)
    is_last = gather(continues, rows) & (
        tf.range(tf.size(rows)) + 1 == gather(batch.splits[1:], rows)
    )
    if batch.document is None:
        finals = batch.contents + f"{_TAG} "
        batch = batch._replace(contents=tf.where(is_last, finals, batch.contents))
    else:
        changes = Changes(batch, Checks())
        document, contents = changes.document, changes.member("content")
        parts, splits = document.children_of(contents)
        last_parts = tf.math.unsorted_segment_max(
            document.member(parts, "text"), row_ids(splits), tf.size(contents)
        )
        is_list = document.is_kind(contents, Kind.ARRAY)
        texts = tf.where(is_list, tf.maximum(last_parts, MISSING), contents)
        is_text = document.is_kind(texts, Kind.STRING)
        changes.checks.turn(is_last & ~is_text, "has no text to continue. Give it a `content`.")
        tagged = tf.strings.regex_replace(document.dumped(texts), '"$', f'{_TAG} "')
        changes.respell(is_last & is_text, texts, tagged)
        batch, finals = changes.apply(), gather(document.texts, texts) + f"{_TAG} "
    finals = tf.where(continues, gather(concat([""], finals), batch.splits[1:]), "")
    return batch._replace(options=batch.options._replace(finals=vector(finals)))


def cut_at_tags(rendered: Rendered, finals: tf.Tensor, checks: Checks) -> Rendered:
    """Cuts the rows that have a final text. Their `assistant_mask` is then empty."""
    continues, (texts, authors, *_) = finals != "", rendered

    def cut() -> tuple[tf.Tensor, ...]:
        given = tf.strings.regex_replace(finals, f"^{WHITESPACE}+|{WHITESPACE}*{_TAG} $", "")
        before = tf.strings.regex_replace(texts, rf"^(\C*){_TAG}\C*", r"\1")
        is_lost = continues & (~has_parts(texts, given) | (before == texts))
        has_space = tf.strings.regex_full_match(texts, rf"\C*{_TAG} \C*")
        kept = tf.where(has_space, before, tf.strings.regex_replace(before, f"{WHITESPACE}+$", ""))
        sizes = tf.strings.length(kept)
        its_authors = tf.strings.substr(without_marks(authors), tf.zeros_like(sizes), sizes)
        return tf.where(continues, kept, texts), tf.where(continues, its_authors, authors), is_lost

    texts, authors, is_lost = map(
        vector, tf.cond(any_of(continues), cut, lambda: (texts, authors, continues))
    )
    checks.row(
        is_lost,
        f"{ROW} cannot be continued: the chat template changes or leaves out the text of its last "
        "message. Give that text as the template would write it.",
    )
    return rendered._replace(texts=texts, authors=authors)
