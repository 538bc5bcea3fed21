"""Where each token lies in the joined texts, as transformers sees it when it makes a mask."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.tensors.indexing import constant, previous, row_ids
from keras_tok.graph.tensors.texts import Spans, byte_splits, joined
from keras_tok.spec import SPACE_MARK, ByteLevel, PrefixSpace, Spec
from keras_tok.unicode.byte_level import unspell


def encode_with_spans(
    encode: Callable[..., Encoding], texts: tf.Tensor, description: Spec
) -> tuple[Encoding, Spans]:
    """Offsets make encoding half as slow again, and tokens that spell out their text need none."""
    steps = description.splitters
    is_spelled = ByteLevel() in steps and PrefixSpace() not in steps
    # A tokenizer that samples would give other tokens the second time.
    if not is_spelled or description.trim_offsets or description.sampling is not None:
        encoding = encode(offsets="byte")
        return encoding, _from_offsets(encoding, texts, description)
    encoding = encode()
    spellings = tf.gather(_spellings(description), encoding.ids)
    edges = byte_splits(spellings)
    same_rows = tf.equal(tf.gather(edges, encoding.row_splits), byte_splits(texts))
    return encoding, tf.cond(
        tf.equal(joined(spellings), joined(texts)) & tf.reduce_all(same_rows),
        lambda: Spans(edges[:-1], edges[1:]),
        lambda: _from_offsets(encode(offsets="byte"), texts, description),
    )


def _spellings(description: Spec) -> tf.Tensor:
    spellings = [unspell(token or "") or b"" for token in description.vocabulary]
    for added in description.added:
        spellings[added.id] = added.token.content.encode()
    return constant(np.array(spellings, object), tf.string)


def _from_offsets(encoding: Encoding, texts: tf.Tensor, description: Spec) -> Spans:
    row_starts = tf.gather(byte_splits(texts), row_ids(encoding.row_splits))
    starts, ends = encoding.starts + row_starts, encoding.ends + row_starts
    if SPACE_MARK in description.token_ids:
        # There a span includes the spaces that "▁" stands for, and a prepended one has a byte.
        starts = tf.minimum(starts, tf.maximum(previous(ends, 0), row_starts))
        ends = tf.maximum(ends, starts + 1)
    return Spans(starts, ends)
