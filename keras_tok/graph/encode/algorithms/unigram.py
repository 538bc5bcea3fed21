"""Unigram: the segmentation with the best total score."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import tensorflow as tf

from keras_tok.graph.encode.algorithms.unigram_long_texts import (
    BALLAST,
    BALLAST_SCORE,
    REBASE_AT,
    LongTexts,
)
from keras_tok.graph.encode.algorithms.unknown import Unknown
from keras_tok.graph.encode.algorithms.whole import spans_from_lengths
from keras_tok.graph.ops import text_ops
from keras_tok.graph.ops.sentencepiece_protos import bare_proto
from keras_tok.graph.tensors.indexing import constant
from keras_tok.graph.tensors.light_ops import any_of, gather, literal
from keras_tok.graph.tensors.texts import joined, to_bytes
from keras_tok.graph.tensors.tokens import Tokens

UNKNOWN_PENALTY = 10
_NUL = b"\xff"  # the op's trie cannot hold NUL, and no text holds this byte


class Unigram:
    """Runs the fast SentencePiece op, as no more than a best-path search over bytes.

    `pieces[id]` is a token's text, or None if text never yields it. The op scores unknown text by
    the byte, and the references by the character. So each byte gets a piece of its own, after the
    real ones: the first of a character costs the penalty, and the others nothing.
    """

    def __init__(
        self,
        pieces: Sequence[bytes | None],
        scores: Sequence[float],
        unknown_score: float,
        unknown: Unknown,
        also_unknown: int | None = None,
    ) -> None:
        self.first_unknown = len(pieces)
        self.unknown, self.also_unknown, self.unknown_score = unknown, also_unknown, unknown_score
        present = {piece for piece in pieces if piece and len(piece) == 1}
        spare = [None if bytes([b]) in present or b >= 0xF8 else bytes([b]) for b in range(256)]
        self.pieces = [*pieces, *spare]
        self.scores = [*scores, *(0 if 0x80 <= b < 0xC0 else unknown_score for b in range(256))]
        spelled = [
            piece.replace(b"\0", _NUL) if piece else b"\xfe%d" % index
            for index, piece in enumerate(self.pieces)
        ]
        self.model = text_ops.viterbi_model(
            bare_proto([*spelled, BALLAST], [*self.scores, BALLAST_SCORE])
        )
        self.shortest_to_rebase = int(REBASE_AT / max(-unknown_score, 1, *scores))

    @cached_property
    def _lengths(self) -> tf.Tensor:
        return constant(np.array([len(piece or b"") for piece in self.pieces], np.int32))

    @cached_property
    def _long_texts(self) -> LongTexts:
        return LongTexts(
            self.model, self._lengths, constant(np.array(self.scores, np.float32), tf.float32)
        )

    def __call__(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        def best_paths(words: tf.Tensor) -> Tokens:
            return Tokens(*text_ops.viterbi(words, self.model))

        def with_care() -> Tokens:
            spelled = tf.strings.regex_replace(words, r"\x00", _NUL)
            return self._long_texts(spelled, best_paths(spelled))

        has_nul = any_of(tf.equal(to_bytes(joined(words)), literal(0, tf.uint8)))
        has_long = any_of(tf.strings.length(words) > literal(self.shortest_to_rebase))
        ids, splits, *_ = tf.cond(has_nul | has_long, with_care, lambda: best_paths(words))
        spans = spans_from_lengths(gather(self._lengths, ids), splits) if with_spans else None
        return self.resolved(Tokens(ids, splits, spans))

    def resolved(self, tokens: Tokens) -> Tokens:
        """With real ids for the unknown text."""
        if self.also_unknown is not None:
            is_named = tf.equal(tokens.ids, self.also_unknown)
            tokens = tokens._replace(ids=tf.where(is_named, self.first_unknown, tokens.ids))
        return self.unknown.resolve(tokens, self.first_unknown)
