"""Merges the symbols of words with the SentencePiece op, which is exact but slow.

The op merges any two neighbours that spell a piece, best score first. So each symbol is spelled as
one letter, each reachable token is a piece, and its score is minus the rank of its last merge:

    symbols   a   b   c</w>     merges   0: b c</w>   1: a bc</w>
    pieces    Ā   ā   Ă         āĂ scores 0, and ĀāĂ scores -1
"""

import itertools

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.encode.algorithms.bpe.long_words import WINDOW, true_cuts
from keras_tok.graph.encode.algorithms.bpe.reachable import Reachable
from keras_tok.graph.ops.sentencepiece_op import SentencePieceOp
from keras_tok.graph.ops.sentencepiece_protos import plain_proto
from keras_tok.graph.ops.serialized import from_bytes
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    in_order,
    positions,
    splits_of,
)
from keras_tok.graph.tensors.lean import but_first, but_last, concat, gather
from keras_tok.graph.tensors.texts import Spans, aligned_spans, parted
from keras_tok.graph.tensors.tokens import Tokens


class Merger(tf.Module):
    """Takes symbols as places in `alphabet`, and gives ids."""

    def __init__(self, reachable: Reachable, alphabet: NDArray) -> None:
        letters = _letters(len(alphabet))
        self.width, self.letters = letters.shape[1], constant(letters, tf.uint8)

        # The pieces are the letters, and then the tokens of several symbols.
        longer = reachable.lengths > 1
        ids = np.append(alphabet, reachable.ids[longer])
        lengths = np.append(np.ones(len(alphabet), int), reachable.lengths[longer])
        scores = -np.append(np.zeros(len(alphabet)), reachable.last_merges[longer, 2])
        letter_of_id = np.zeros((alphabet[-1] + 1, self.width), np.uint8)
        letter_of_id[alphabet] = letters
        spelled = letter_of_id.take(reachable.symbols[np.repeat(longer, reachable.lengths)], axis=0)
        pieces = _distinct(letters.tobytes() + spelled.tobytes(), lengths * self.width)
        kept = np.fromiter(pieces.values(), int, len(pieces))

        self.ids, self.lengths = constant(ids[kept]), constant(lengths[kept])
        self.op = SentencePieceOp(plain_proto(list(pieces), scores[kept], merging=True))

    def __call__(self, symbols: Tokens) -> Tokens:
        spelled = from_bytes(gather(self.letters, symbols.ids))

        def merged(span: Spans) -> tf.Tensor:
            in_bytes = Spans(span.starts * self.width, span.ends * self.width)
            return self.op.tokenize(in_bytes.of(spelled))[0]

        words = Spans(but_last(symbols.splits), but_first(symbols.splits))
        cuts = true_cuts(
            words.at(positions(words.ends - words.starts > WINDOW)), merged, self.lengths
        )
        edges = in_order(concat(symbols.splits, cuts))
        pieces = Tokens(*self.op.tokenize(parted(spelled, edges * self.width)))
        pieces = pieces.regrouped(count_below(edges, symbols.splits))
        spans = symbols.spans
        if spans is not None:
            places = splits_of(gather(self.lengths, pieces.ids))
            spans = aligned_spans(spans, Spans(places[:-1], places[1:]))
        return Tokens(gather(self.ids, pieces.ids), pieces.splits, spans)


def _letters(count: int) -> NDArray[np.uint8]:
    """The UTF-8 of `count` characters of one width, a row each. None is a space or "▁"."""
    first = 0x100 if count <= 0x700 else 0x3000 if count <= 0xA800 else 0x10000
    text = "".join(map(chr, range(first, first + count)))
    return np.frombuffer(text.encode(), np.uint8).reshape(count, -1)


def _distinct(joined: bytes, sizes: NDArray) -> dict[bytes, int]:
    """Each part, with its last place: b"abab" and [2, 2] give {b"ab": 1}."""
    edges = np.cumsum(np.append(0, sizes)).tolist()
    return {joined[a:b]: place for place, (a, b) in enumerate(itertools.pairwise(edges))}
