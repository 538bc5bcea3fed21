"""Unigram: the segmentation with the best total score."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import tensorflow as tf

from keras_tok.graph.encode.algorithms.unknown import Unknown
from keras_tok.graph.encode.algorithms.whole import spans_from_lengths
from keras_tok.graph.ops import text_ops
from keras_tok.graph.ops.sentencepiece_protos import plain_proto
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    flags_at,
    positions,
    previous,
    row_ids,
    splits_of,
)
from keras_tok.graph.tensors.texts import joined, parted
from keras_tok.graph.tensors.tokens import Tokens

UNKNOWN_PENALTY = 10
# `sentencepiece` sets a path's float32 score back to 0 when it falls this far.
_REBASE_AT = 100_000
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
        mark: bytes,
        also_unknown: int | None = None,
    ) -> None:
        self.first_unknown = len(pieces)
        self.unknown, self.mark, self.also_unknown = unknown, mark, also_unknown
        present = {piece for piece in pieces if piece and len(piece) == 1}
        spare = [None if bytes([b]) in present or b >= 0xF8 else bytes([b]) for b in range(256)]
        self.pieces = [*pieces, *spare]
        self.scores = [*scores, *(0 if 0x80 <= b < 0xC0 else unknown_score for b in range(256))]
        spelled = [
            piece.replace(b"\0", _NUL) if piece else b"\xfe%d" % index
            for index, piece in enumerate(self.pieces)
        ]
        self.model = text_ops.viterbi_model(plain_proto(spelled, self.scores))
        self.shortest_to_rebase = int(_REBASE_AT / max(-unknown_score, 1))

    @cached_property
    def _lengths(self) -> tf.Tensor:
        return constant(np.array([len(piece or b"") for piece in self.pieces], np.int32))

    @cached_property
    def _restarts(self) -> tuple[tf.Tensor, tf.Tensor] | None:
        """Each piece's score, and whether it begins with the mark. None if one has it inside."""
        pieces = [piece or b"" for piece in self.pieces]
        begins = np.array([piece.startswith(self.mark) for piece in pieces])
        if b"\xfe".join(pieces).count(self.mark) != begins.sum():
            return None
        return constant(np.array(self.scores, np.float32), tf.float32), constant(begins, tf.bool)

    def __call__(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        words = tf.strings.regex_replace(words, r"\x00", _NUL)
        ids, splits = first_pass = text_ops.viterbi(words, self.model)
        if self._restarts:
            ids, splits = tf.cond(
                tf.reduce_max(tf.strings.length(words)) > self.shortest_to_rebase,
                lambda: self._rebased(words, *first_pass, *self._restarts),
                lambda: first_pass,
            )
        spans = spans_from_lengths(tf.gather(self._lengths, ids), splits) if with_spans else None
        if self.also_unknown is not None:
            ids = tf.where(tf.equal(ids, self.also_unknown), self.first_unknown, ids)
        return self.unknown.resolve(Tokens(ids, splits, spans), self.first_unknown)

    def _rebased(
        self,
        words: tf.Tensor,
        ids: tf.Tensor,
        splits: tf.Tensor,
        scores: tf.Tensor,
        begins: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Searches long texts again in parts, so that float32 stays as fine as the reference's.

        The parts begin at marks, which every path passes through.
        """
        totals = tf.cumsum(tf.cast(tf.gather(scores, ids), tf.float64), exclusive=True)
        is_first = flags_at(splits, tf.size(ids) + 1)[:-1]
        places = positions(tf.gather(begins, ids) | is_first)
        first_token = tf.gather(splits, tf.gather(row_ids(splits), places))
        laps = (tf.gather(totals, first_token) - tf.gather(totals, places)) // _REBASE_AT
        cuts = tf.gather(
            places, positions((laps > previous(laps, 0)) | tf.equal(places, first_token))
        )

        def in_parts() -> tuple[tf.Tensor, tf.Tensor]:
            edges = tf.gather(
                splits_of(tf.gather(self._lengths, ids)), tf.concat([cuts, splits[-1:]], 0)
            )
            new_ids, part_splits = text_ops.viterbi(parted(joined(words), edges), self.model)
            return new_ids, tf.gather(part_splits, count_below(cuts, splits))

        return tf.cond(tf.reduce_any(laps > 0), in_parts, lambda: (ids, splits))
