"""The model inside a SentencePiece proto. It reads what `SentencePieceNormalizer` writes."""

import numpy as np
import tensorflow as tf

from keras_tok import spec
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.algorithms.bpe.algorithm import BPE
from keras_tok.graph.encode.algorithms.unigram import UNKNOWN_PENALTY, Unigram
from keras_tok.graph.encode.algorithms.unknown import Unknown
from keras_tok.graph.encode.algorithms.whole import spans_from_lengths
from keras_tok.graph.ops.resources import string_table
from keras_tok.graph.ops.sentencepiece_protos import leave_text_alone
from keras_tok.graph.ops.text_ops import SentencePieceOp
from keras_tok.graph.tensors.indexing import constant, flags_at, positions, row_ids, updated
from keras_tok.graph.tensors.light_ops import gather
from keras_tok.graph.tensors.tokens import Algorithm, Tokens, one_each
from keras_tok.graph.tensors.words import Words
from keras_tok.spec import LANGUAGE_CODE, SPACE_MARK
from keras_tok.spec import sentencepiece_messages as pb
from keras_tok.spec.sentencepiece_messages import Piece
from keras_tok.unicode.byte_level import BYTE_TOKENS

_IN_TEXT = Piece.NORMAL, Piece.USER_DEFINED


class Pieces:
    """A proto's pieces, read once. Text never yields the `banned` ones."""

    def __init__(self, model: spec.SentencePiece, banned: frozenset[int]) -> None:
        self.message, count = model.message, len(model.message.pieces)
        self.texts = [token or "" for token in model.tokens[:count]]
        self.banned = frozenset(index for index in banned if index < count)
        self.types = np.array([piece.type for piece in self.message.pieces])
        self.escapes = self.message.normalizer_spec.escape_whitespaces
        trainer = self.message.trainer_spec
        self.is_unigram = trainer.model_type == pb.TrainerSpec.UNIGRAM
        self.user_defined = [self.texts[index] for index in self.of_type(Piece.USER_DEFINED)]
        self.mark = " "  # how normalised text spells a space, if it can: a real one is shorter
        self.is_pure_bpe = trainer.model_type == pb.TrainerSpec.BPE and self._only_merges()
        # A mark that is no piece falls back to bytes, which must be the mark's own.
        marks = {index for index, text in enumerate(self.texts) if text == SPACE_MARK} - banned
        falls_to_bytes = trainer.byte_fallback and not any(self.types[n] in _IN_TEXT for n in marks)
        if self.escapes and (falls_to_bytes or not (self.is_unigram or self.is_pure_bpe)):
            self.mark = SPACE_MARK

    def _only_merges(self) -> bool:
        """Whether nothing but merging happens, and only to characters that are pieces."""
        if np.isin(self.types, [Piece.USER_DEFINED, Piece.UNUSED]).any():
            return False
        tokens = {piece.decode() for piece in self.spelled(Piece.NORMAL) if piece}
        return set("".join(tokens)) <= tokens

    def of_type(self, kind: int) -> list[int]:
        return np.flatnonzero(self.types == kind).tolist()

    def spelled(self, *kinds: int) -> list[bytes | None]:
        """Each piece as it stands in normalised text, or None if text never yields it."""
        spelled: list[bytes | None] = [
            (None if " " in text else text.replace(SPACE_MARK, self.mark).encode())
            if self.escapes
            else text.encode()
            for text in self.texts
        ]
        for index in [*np.flatnonzero(~np.isin(self.types, kinds)).tolist(), *self.banned]:
            spelled[index] = None
        return spelled

    def unknown(self) -> Unknown:
        if not self.message.trainer_spec.byte_fallback:
            return Unknown("fused", self.of_type(Piece.UNKNOWN)[0])
        ids = {self.texts[index]: index for index in self.of_type(Piece.BYTE)}
        return Unknown("bytes", byte_ids=tuple(ids[name] for name in BYTE_TOKENS))

    def splits_before_spaces(self) -> bool:
        """Whether each run of spaces can begin a word without changing the ids.

        Not for Unigram, whose float32 ties depend on the score so far.
        """
        if self.message.trainer_spec.model_type != pb.TrainerSpec.BPE or not self.escapes:
            return False
        inner = any(SPACE_MARK in text.lstrip(SPACE_MARK) for text in self.texts)
        return SPACE_MARK in self.texts and not inner


def sentencepiece_algorithm(pieces: Pieces) -> Algorithm:
    if not (pieces.is_unigram or pieces.is_pure_bpe):
        return RegularOp(pieces)
    spelled = pieces.spelled(*_IN_TEXT)
    scores = np.array([piece.score for piece in pieces.message.pieces], np.float32)
    if pieces.is_pure_bpe:
        tokens = tuple(piece.decode() if piece else None for piece in spelled)
        ranks = np.unique(-scores, return_inverse=True)[1]
        return BPE(
            spec.BytePair(tokens, None), pieces.banned, ranks=ranks, unknown=pieces.unknown()
        )
    lowest = scores[pieces.types == Piece.NORMAL].min(initial=np.finfo(np.float32).max)
    for index in pieces.of_type(Piece.USER_DEFINED):
        scores[index] = 0.1 * (len(pieces.texts[index].encode()) - 1)
    unknown_score = float(lowest - np.float32(UNKNOWN_PENALTY))
    return Unigram(spelled, scores.tolist(), unknown_score, pieces.unknown())


class RegularOp(tf.Module):
    """Word and character models, and the other BPE models, through the regular op.

    Its copy of the proto always falls back to bytes: the op is quadratic in a run of unknown text.
    """

    def __init__(self, pieces: Pieces) -> None:
        original = pieces.message
        message = pb.ModelProto(pieces=original.pieces, trainer_spec=original.trainer_spec)
        leave_text_alone(message)
        message.trainer_spec.byte_fallback = True
        self.unknown, self.first_unknown = pieces.unknown(), len(pieces.texts)
        spelled = pieces.spelled(*_IN_TEXT, Piece.UNUSED)
        for index, piece in enumerate(message.pieces):
            if spelled[index] is None and piece.type != Piece.UNKNOWN:
                piece.piece, piece.type = f"never {SPACE_MARK}{index}", Piece.CONTROL
            elif piece.piece in BYTE_TOKENS:
                raise UnsupportedTokenizerError(
                    f"The SentencePiece model has {piece.piece} as a piece that is not a byte."
                )
        for name in BYTE_TOKENS:
            message.pieces.add(piece=name, type=Piece.BYTE)
        self.lengths = constant([len(piece or b"") for piece in spelled] + [1] * 256)
        with tf.init_scope():
            self.op = SentencePieceOp(message.SerializeToString())

    def __call__(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        return self.sampled(words, with_spans, None)

    def sampled(self, words: tf.Tensor, with_spans: bool, dropout: float | None) -> Tokens:
        ids, splits = self.op.tokenize(words, dropout)
        spans = spans_from_lengths(gather(self.lengths, ids), splits) if with_spans else None
        return self.unknown.resolve(Tokens(ids, splits, spans), self.first_unknown)


class MarianTokens(tf.Module):
    """Finds the tokens that the vocabulary has beyond the proto's pieces."""

    def __init__(self, model: spec.SentencePiece) -> None:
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
