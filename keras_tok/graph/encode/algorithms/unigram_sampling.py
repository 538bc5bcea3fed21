"""Draws a Unigram segmentation by its probability, with the regular SentencePiece op."""

import numpy as np
import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.algorithms.unigram import UNKNOWN_PENALTY, Unigram
from keras_tok.graph.encode.algorithms.whole import spans_from_lengths
from keras_tok.graph.ops.sentencepiece_op import SentencePieceOp
from keras_tok.graph.ops.sentencepiece_protos import bare_proto
from keras_tok.graph.tensors.indexing import constant
from keras_tok.graph.tensors.light_ops import gather
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.spec import sentencepiece_messages as pb
from keras_tok.unicode.byte_level import BYTE_TOKENS

_NEVER = 30  # a path that is e ** 30 times less likely is never drawn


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
        self.resolved = exact.resolved

    def sampled(self, words: tf.Tensor, with_spans: bool, alpha: float) -> Tokens:
        pieces, splits = self.op.tokenize(words, alpha)
        spans = spans_from_lengths(gather(self.lengths, pieces), splits) if with_spans else None
        return self.resolved(Tokens(gather(self.ids, pieces), splits, spans))
