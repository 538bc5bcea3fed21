"""Draws a Unigram segmentation by its probability, with the regular SentencePiece op."""

import numpy as np
import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.algorithms.unigram import UNKNOWN_PENALTY, Unigram
from keras_tok.graph.encode.algorithms.whole import spans_from_lengths
from keras_tok.graph.ops.sentencepiece_protos import bare_proto
from keras_tok.graph.ops.text_ops import SentencePieceOp
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    first_from,
    in_order,
    lengths_of,
    positions,
)
from keras_tok.graph.tensors.light_ops import concat, gather
from keras_tok.graph.tensors.texts import byte_splits, joined, parted, to_bytes
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.spec import sentencepiece_messages as pb
from keras_tok.unicode.byte_level import BYTE_TOKENS

_NEVER = 30  # a path that is e ** 30 times less likely is never drawn
# The op's lattice takes about 500 bytes for each byte of a string, so it gets texts in parts.
_PART_BYTES, MAX_PART_BYTES = 4096, 2**20


class UnigramSampler(tf.Module):
    """The op's model always falls back to bytes, which `Unknown` then turns into real ids."""

    def __init__(self, exact: Unigram, alpha: float) -> None:
        real, scores = exact.pieces[: exact.first_unknown], exact.scores[: exact.first_unknown]
        if any(piece and b"\0" in piece for piece in real):
            raise UnsupportedTokenizerError("A Unigram model with NUL in a token cannot sample.")
        taken = {name.encode() for name in BYTE_TOKENS}
        ids = [index for index, piece in enumerate(real) if piece and piece not in taken]
        pieces = [real[index] or b"" for index in ids]

        # The op scores unknown text by its worst piece, so one that no text holds sets that score.
        worst = exact.unknown_score + UNKNOWN_PENALTY
        characters = {character.encode() for character in set(b"".join(pieces).decode())}
        if not characters <= set(pieces):  # a sample must not lose text that the exact ids keep
            worst -= _NEVER / alpha
        fallback = pb.ModelProto()
        fallback.trainer_spec.byte_fallback = True
        for name in BYTE_TOKENS:
            fallback.pieces.add(piece=name, type=pb.Piece.BYTE)
        proto = bare_proto([*pieces, b"\xff"], [*(scores[index] for index in ids), worst])
        self.op = SentencePieceOp(proto + fallback.SerializeToString())

        self.ids = constant(np.concatenate([ids, [0, 0], exact.first_unknown + np.arange(256)]))
        self.lengths = constant([*map(len, pieces), 0, 0, *[1] * 256])
        self.cuts_at_spaces = not any(b" " in piece[1:] for piece in pieces)
        self.resolved = exact.resolved

    def sampled(self, words: tf.Tensor, with_spans: bool, alpha: float) -> Tokens:
        buffer, word_edges = joined(words), byte_splits(words)
        edges = word_edges
        if self.cuts_at_spaces:  # no piece crosses such a cut, so the distribution is the same
            spaces = concat(positions(tf.equal(to_bytes(buffer), ord(" "))), edges[-1:])
            cuts = first_from(spaces, tf.range(0, edges[-1], _PART_BYTES))
            edges = in_order(concat(edges, cuts))
        longest = tf.reduce_max(lengths_of(edges))
        edges = checked(
            edges,
            longest <= MAX_PART_BYTES,
            *("A text has", longest, "bytes that sampling cannot cut at a space, and the limit is"),
            f"{MAX_PART_BYTES}. Cut the text, or call without `training=True`.",
        )
        pieces, splits = self.op.tokenize(parted(buffer, edges), alpha)
        splits = gather(splits, count_below(edges, word_edges))
        spans = spans_from_lengths(gather(self.lengths, pieces), splits) if with_spans else None
        return self.resolved(Tokens(gather(self.ids, pieces), splits, spans))
