"""The models that never search: a token for each word, byte or code point."""

import tensorflow as tf

from keras_tok import spec
from keras_tok.graph.ops.resources import string_table
from keras_tok.graph.tensors.indexing import (
    flags_at,
    following,
    lengths_of,
    ranges,
    repeated,
    row_ids,
    splits_of,
)
from keras_tok.graph.tensors.light_ops import but_last, gather, literal
from keras_tok.graph.tensors.texts import byte_splits, joined, non_empty, to_bytes
from keras_tok.graph.tensors.tokens import Tokens, one_each
from keras_tok.graph.tensors.utf8 import decoded


def usable_ids(tokens: spec.Vocabulary, banned: frozenset[int]) -> dict[str, int]:
    """The id that text yields for each token. Of two equal tokens, the later wins."""
    ids = {token: index for index, token in enumerate(tokens) if token}
    return {token: index for token, index in ids.items() if index not in banned} if banned else ids


class WordLevel(tf.Module):
    def __init__(self, model: spec.WordLevel, banned: frozenset[int]) -> None:
        ids = usable_ids(model.tokens, banned)
        self.table = string_table(ids, ids[model.unknown_token])

    def __call__(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        return one_each(self.table.lookup(words), words, with_spans).where(non_empty(words))


def each_byte(words: tf.Tensor, with_spans: bool) -> Tokens:
    tokens = Tokens(tf.cast(to_bytes(joined(words)), tf.int32), byte_splits(words))
    if not with_spans:
        return tokens
    starts = ranges(0, tf.strings.length(words))
    return tokens._replace(spans=tf.stack([starts, starts + 1], 1))


def each_code_point(words: tf.Tensor, with_spans: bool) -> Tokens:
    splits, codes, starts = decoded(words)
    if not with_spans:
        return Tokens(codes, splits)
    is_last = flags_at(splits, tf.size(codes) + literal(1))[1:]
    ends = tf.where(
        is_last, gather(tf.strings.length(words), row_ids(splits)), following(starts, 0)
    )
    return Tokens(codes, splits, tf.stack([starts, ends], 1))


def spans_from_lengths(lengths: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    """Tokens that follow each other: [2, 1, 3] and [0, 2, 3] give [[0, 2], [2, 3], [0, 3]]."""
    edges = splits_of(lengths)
    starts = but_last(edges) - repeated(gather(edges, but_last(splits)), lengths_of(splits))
    return tf.stack([starts, starts + lengths], 1)
