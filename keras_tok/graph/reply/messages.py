"""From the text of a reply to its message: reasoning first, then calls, and the rest is content."""

from collections.abc import Callable

import tensorflow as tf

from keras_tok.graph.json.writing import quoted
from keras_tok.graph.reply.calls import TypesOf, call_pattern, take_calls
from keras_tok.graph.reply.format import ReplyFormat
from keras_tok.graph.tensors.light_ops import any_of, vector
from keras_tok.graph.tensors.texts import contains, non_empty
from keras_tok.patterns.re2 import escaped


def parse_replies(
    texts: tf.Tensor,
    form: ReplyFormat,
    in_reasoning: tf.Tensor,
    continues: tf.Tensor,
    types_of: TypesOf,
    salts: Callable[[], tf.Tensor],
) -> tuple[tf.Tensor, tf.Tensor]:
    """The JSON text of each message, and whether it has calls.

    `in_reasoning` flags the rows whose prompt has opened the reasoning, and `continues` those that
    go on with a message, whose first space belongs to it.
    """
    thoughts = calls = blank = tf.zeros_like(texts)
    before = "|".join(form.before_content)
    if form.reasoning:
        opening, closing = map(escaped, form.reasoning)
        texts = tf.where(in_reasoning, form.reasoning[0] + texts, texts)
        block = rf"\s*{opening}.*?(?:{closing}|\z)"
        rest = _without(texts, rf"(?s)^{block}(?:\s*(?:{before}){block}|{block})*")
        thoughts, texts = _without_end(texts, rest), rest
    if (call_form := form.calls) is not None:
        texts, calls = tf.cond(
            any_of(contains(texts, call_pattern(call_form))),
            lambda: take_calls(texts, call_form, types_of, salts()),
            lambda: (texts, blank),
        )
    if form.reasoning:
        # A model that slips may reason after some content, or without the opening marker.
        has_slipped = ~non_empty(thoughts) & contains(texts, f"{opening}|{closing}")
        thoughts, texts = tf.cond(
            any_of(has_slipped),
            lambda: _take_late_reasoning(thoughts, texts, has_slipped, opening, closing),
            lambda: (thoughts, texts),
        )
        markers = rf"^\s*{opening}|{closing}(?:\s*(?:{before})?\s*{opening}|\z)"
        thoughts = tf.strings.strip(tf.strings.regex_replace(thoughts, markers, "\n"))
    if before:
        texts = _without(texts, rf"^\s*(?:{before})")
    if form.after_content:
        texts = _without(texts, rf"(?:{'|'.join(form.after_content)})\s*\z")
    content = tf.where(continues, _without(texts, r"\s+\z"), tf.strings.strip(texts))
    parts = [
        '{"role": "assistant", "content": ',
        tf.where(non_empty(content), quoted(content), "null"),
    ]
    if form.reasoning:
        parts.append(
            tf.where(non_empty(thoughts), ', "reasoning_content": ' + quoted(thoughts), "")
        )
    has_calls = non_empty(calls)
    parts.append(tf.where(has_calls, tf.strings.join([', "tool_calls": [', calls, "]}"]), "}"))
    return vector(tf.strings.join(parts)), has_calls


def _take_late_reasoning(
    thoughts: tf.Tensor, texts: tf.Tensor, has_slipped: tf.Tensor, opening: str, closing: str
) -> tuple[tf.Tensor, tf.Tensor]:
    """`a<think>b</think>c` gives `b` and `ac`, and `b</think>c` gives `b` and `c`."""
    first = _without(texts, rf"(?s)(?:{opening}|{closing}).*")
    is_closed_first = ~contains(_without(texts, rf"(?s){closing}.*"), opening)
    unopened = tf.where(is_closed_first, first, "")
    later = tf.where(is_closed_first, _without(texts, rf"(?s)^.*?{closing}"), texts)
    block = rf"{opening}(.*?)(?:{closing}|\z)"
    found = unopened + tf.strings.regex_replace(later, rf"(?s).*?{block}|.+", "\n\\1")
    rest = tf.strings.regex_replace(later, rf"(?s){block}", "")
    return tf.where(has_slipped, found, thoughts), tf.where(has_slipped, rest, texts)


def _without(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_replace(texts, pattern, "", replace_global=False)


def _without_end(texts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    sizes = tf.strings.length(texts) - tf.strings.length(ends)
    return tf.strings.substr(texts, tf.zeros_like(sizes), sizes)
