"""Who wrote each byte of a rendered conversation: a message or the template, and in whose turn."""

import tensorflow as tf

from keras_tok.graph.chat.jinja.statements import CLOSE, OPEN
from keras_tok.graph.chat.jinja.values import BY_MESSAGE
from keras_tok.graph.tensors.indexing import count_below, positions
from keras_tok.graph.tensors.texts import Spans, joined, to_bytes


def untrusted_bytes(authors: tf.Tensor) -> tf.Tensor:
    """["tm(m)"] gives [False, True, True]."""
    unmarked = tf.strings.regex_replace(authors, b"[" + OPEN + CLOSE + b"]", "")
    return tf.equal(to_bytes(joined(unmarked)), ord(BY_MESSAGE))


def assistant_spans(authors: tf.Tensor) -> Spans:
    """["t(m)", "(m)"] gives the spans 1 to 2 and 2 to 3 of the joined texts."""
    marks = positions(to_bytes(joined(authors)) <= max(OPEN + CLOSE))
    edges = marks - tf.range(tf.size(marks))
    return Spans(edges[::2], edges[1::2])


def without_prompt(spans: Spans, buffer: tf.Tensor, untrusted: tf.Tensor, prompt: bytes) -> Spans:
    """Each span less the beginning that it shares with the prompt.

    A message that merely begins like the rest of the prompt, as "<b>" and "<think>" do, keeps that.
    """
    if not prompt:
        return spans
    places = spans.starts[:, None] + tf.range(len(prompt))
    inside = places < spans.ends[:, None]
    places = tf.minimum(places, tf.size(untrusted) - 1)
    agrees = inside & tf.equal(
        tf.gather(to_bytes(buffer), places), tf.constant([*prompt], tf.uint8)
    )
    agrees &= ~tf.gather(untrusted, places) | tf.reduce_all(agrees, 1, keepdims=True)
    shared = tf.reduce_sum(tf.math.cumprod(tf.cast(agrees, tf.int32), 1), 1)
    return Spans(spans.starts + shared, spans.ends)


def overlapping(tokens: Spans, spans: Spans) -> tf.Tensor:
    """Whether each token overlaps a span: it ends inside the first one that it is not past."""
    first_ahead = count_below(spans.ends, tokens.starts + 1)
    return tokens.ends > tf.gather(tf.concat([spans.starts, [tf.int32.max]], 0), first_ahead)
