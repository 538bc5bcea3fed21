"""Finds the tokens that a SentencePiece model's vocabulary has beyond its pieces."""

import tensorflow as tf

from keras_tok.graph.ops.string_table import string_table
from keras_tok.graph.tensors.indexing import flags_at, positions, row_ids, updated
from keras_tok.graph.tensors.light_ops import gather
from keras_tok.graph.tensors.tokens import Tokens, one_each
from keras_tok.graph.tensors.words import Words
from keras_tok.spec import LANGUAGE_CODE, SentencePiece
from keras_tok.spec.sentencepiece_messages import Piece


class MarianTokens(tf.Module):
    def __init__(self, model: SentencePiece) -> None:
        pieces = model.message.pieces
        self.unknown_id = next(n for n, piece in enumerate(pieces) if piece.type == Piece.UNKNOWN)
        ids = {str(token): index for index, token in enumerate(model.tokens)}
        self.table = string_table(ids, self.unknown_id)

    def __call__(self, tokens: Tokens, given: Words, normalized: tf.Tensor) -> Tokens:
        """`tokens` are those of the `normalized` words, with spans, which were `given` so."""
        assert tokens.spans is not None
        places = positions(tf.equal(tokens.ids, self.unknown_id))
        starts, ends = tf.unstack(gather(tokens.spans, places), 2, 1)
        words = gather(normalized, gather(row_ids(tokens.splits), places))
        runs = tf.strings.substr(words, starts, ends - starts)
        tokens = tokens._replace(ids=updated(tokens.ids, places, self.table.lookup(runs)))

        texts = given.texts.strings
        is_first = flags_at(given.splits, tf.size(texts) + 1)[:-1]
        places = positions(is_first & tf.strings.regex_full_match(texts, LANGUAGE_CODE.text))
        codes = self.table.lookup(gather(texts, places))
        return tokens.with_groups(places, one_each(codes, gather(normalized, places), True))
