"""Guesses a word's BPE with the best-path op, which is many times as fast as merging.

A token scores for each merge that makes it, and an early merge far more than a late one. So the
best path is nearly always the one that merging would reach. `Seams` finds where it is not.
"""

from itertools import compress

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.encode.algorithms.bpe.reachable import Reachable
from keras_tok.graph.encode.algorithms.bpe.seams import Seams
from keras_tok.graph.encode.algorithms.unknown import Unknown
from keras_tok.graph.encode.algorithms.whole import spans_from_lengths
from keras_tok.graph.ops import text_ops
from keras_tok.graph.ops.sentencepiece_protos import bare_proto
from keras_tok.graph.tensors.indexing import constant, looked_up, rows_of
from keras_tok.graph.tensors.light_ops import gather
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.spec import BytePair

# Bytes that no text holds. With affixes, they stand before and after each word.
_BEGINS, _ENDS = b"\xfd", b"\xfe"
_STEEPNESS = 1.3  # steeper is truer to merging, until float32 loses the late merges
_SCALE = 2.0**-10  # so that no text's sum can hide the op's penalty for what it cannot spell


class Guess(tf.Module):
    """Each id must have one spelling. `texts` has the bytes of each reachable token in a word."""

    def __init__(
        self,
        model: BytePair,
        reachable: Reachable,
        texts: list[bytes],
        unknown: Unknown | None,
        *,
        by_byte: bool,
    ) -> None:
        self.before = _BEGINS if model.continuing_prefix else b""
        self.after = _ENDS if model.end_of_word_suffix else b""
        ids, pieces = reachable.ids, texts
        if self.before or self.after:
            places = zip(reachable.continues.tolist(), texts, reachable.ends.tolist(), strict=True)
            pieces = [
                (b"" if continues else self.before) + text + (self.after if ends else b"")
                for continues, text, ends in places
            ]
        lengths = np.fromiter(map(len, texts), np.int32, len(texts))
        usable = _can_be_found(b"".join(texts), lengths)
        ids, lengths, pieces = ids[usable], lengths[usable], list(compress(pieces, usable.tolist()))
        scores = _scores(reachable, len(model.tokens))[ids]

        # An unknown character gets a piece for each byte. It never merges, unless it is dropped.
        unspelled = len(model.tokens)
        self.first_unknown, self.unknown = unspelled + 1, None
        if unknown and unknown.rule != "dropped" and not (self.before or self.after):
            present = {piece for piece in pieces if len(piece) == 1}
            spare = np.array([byte for byte in range(1, 0xF8) if bytes([byte]) not in present], int)
            pieces += [bytes([byte]) for byte in spare.tolist()]
            if unknown.rule == "bytes":  # only the bytes that no unknown character has lack a token
                ids = np.append(ids, np.maximum(unknown.byte_ids, 0)[spare])
            else:
                # In byte-level text each byte is a character, and so never a continuation.
                ids = np.append(
                    ids, self.first_unknown + (np.zeros_like(spare) if by_byte else spare)
                )
                self.unknown = unknown
            scores = np.append(scores, np.zeros(len(spare)))
            lengths = np.append(lengths, np.ones(len(spare), np.int32))

        self.model = text_ops.viterbi_model(bare_proto([*pieces, b"\xff"], np.append(scores, 0)))
        self.seams = Seams(reachable, self.first_unknown + 257, unsound=unspelled)
        # After the last piece comes the op's own id for text that no piece covers.
        self.ids = constant(np.append(ids, [unspelled] * 2))
        self.lengths = constant(np.append(lengths, [0, 0]))

    def __call__(self, words: tf.Tensor, with_spans: bool) -> tuple[Tokens, tf.Tensor]:
        """Each word's tokens, and the places of the words that they may be wrong for."""
        if self.before or self.after:
            words = tf.strings.join([self.before, words, self.after])
        pieces, splits = text_ops.viterbi(words, self.model)
        ids = looked_up(self.ids, pieces)
        wrong, _ = tf.unique(rows_of(splits, self.seams.faults(ids, splits)))
        spans = spans_from_lengths(gather(self.lengths, pieces), splits) if with_spans else None
        tokens = Tokens(ids, splits, spans)
        return self.unknown.resolve(tokens, self.first_unknown) if self.unknown else tokens, wrong


def _can_be_found(joined: bytes, lengths: NDArray) -> NDArray[np.bool_]:
    """The op's trie cannot hold NUL, and no UTF-8 holds the highest bytes."""
    values, usable = np.frombuffer(joined, np.uint8), lengths > 0
    odd = np.flatnonzero((values == 0) | (values >= 0xF8))
    usable[np.searchsorted(np.cumsum(lengths), odd, "right")] = False
    return usable


def _scores(reachable: Reachable, size: int) -> NDArray[np.float64]:
    """By id: "abc", made by the first merge and the third, has 1 ** -1.3 + 3 ** -1.3."""
    scores = np.zeros(size)
    for made, left, right, rank in reachable.merges_by_length:
        scores[made] = scores[left] + scores[right] + _SCALE * (rank + 1.0) ** -_STEEPNESS
    return scores
