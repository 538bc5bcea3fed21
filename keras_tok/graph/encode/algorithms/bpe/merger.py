"""Merges the symbols of words with the SentencePiece op, which is exact but slow.

The op merges any two neighbours that spell a piece, best score first. So each symbol is spelled as
one letter, each reachable token is a piece, and its score is minus the rank of its last merge:

    symbols   a   b   c</w>     merges   0: b c</w>   1: a bc</w>
    pieces    Ā   ā   Ă         āĂ scores 0, and ĀāĂ scores -1
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.encode.algorithms.bpe.reachable import Reachable
from keras_tok.graph.ops.internals import from_bytes
from keras_tok.graph.ops.sentencepiece_protos import bare_proto
from keras_tok.graph.ops.text_ops import SentencePieceOp
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    in_order,
    positions,
    previous,
    selected,
    splits_of,
)
from keras_tok.graph.tensors.light_ops import but_first, but_last, concat, gather, literal
from keras_tok.graph.tensors.texts import Spans, aligned_spans, parted
from keras_tok.graph.tensors.tokens import Tokens

_PAIR_FACTOR, _PAIR_PLACES = 509, 1 << 18
WINDOW = 1 << 15  # symbols. The op needs 200 bytes for each, so a longer word is cut.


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
        place_of_id = np.zeros(alphabet[-1] + 1, np.int32)
        place_of_id[alphabet] = np.arange(len(alphabet))
        symbols = place_of_id[reachable.symbols[np.repeat(longer, reachable.lengths)]]
        spelled = letters.tobytes() + letters.take(symbols, axis=0).tobytes()
        pieces = _distinct(spelled, lengths * self.width)
        kept = np.fromiter(pieces.values(), int, len(pieces))

        self.ids, self.sizes = constant(ids[kept]), constant(lengths[kept] * self.width)
        self.op = SentencePieceOp(bare_proto(list(pieces), scores[kept], merging=True))
        self.is_cut = constant(_cut_flags(symbols, reachable.lengths[longer]), tf.bool)

    def at_once(self, symbols: Tokens) -> Tokens:
        """Each word as it is, which takes the fewest ops. Only for a few short words."""
        spelled = from_bytes(gather(self.letters, symbols.ids))
        words = parted(spelled, symbols.splits * literal(self.width))
        return self._tokens(Tokens(*self.op.tokenize(words)), symbols)

    def in_fragments(self, symbols: Tokens, dropout: float | None = None) -> Tokens:
        """Without `dropout`, words are cut where no merge crosses, and equal parts merged once."""
        spelled = from_bytes(gather(self.letters, symbols.ids))
        in_vector = tf.stack([spelled])  # which the op takes

        def token_sizes(span: Spans) -> tf.Tensor:
            return gather(self.sizes, self.op.tokenize(span.of(in_vector))[0])

        width, edges = literal(self.width), symbols.splits
        if dropout is None:
            is_cut = gather(self.is_cut, _pair_keys(previous(symbols.ids, 0), symbols.ids))
            edges = in_order(concat(edges, positions(is_cut)))
        edges *= width
        starts, ends = but_last(edges), but_first(edges)
        is_long = ends - starts > literal(WINDOW * self.width)
        long = Spans(selected(starts, is_long), selected(ends, is_long))
        edges = in_order(concat(edges, true_cuts(long, token_sizes, self.width)))
        if dropout is None:
            fragments, which = tf.unique(parted(spelled, edges))
            pieces = Tokens(*self.op.tokenize(fragments)).groups(which)
        else:
            pieces = Tokens(*self.op.tokenize(parted(spelled, edges), dropout))
        return self._tokens(pieces.regrouped(count_below(edges, symbols.splits * width)), symbols)

    def _tokens(self, pieces: Tokens, symbols: Tokens) -> Tokens:
        spans = symbols.spans
        if spans is not None:
            places = splits_of(gather(self.sizes, pieces.ids)) // self.width
            spans = aligned_spans(spans, Spans(places[:-1], places[1:]))
        return Tokens(gather(self.ids, pieces.ids), pieces.splits, spans)


def _letters(count: int) -> NDArray[np.uint8]:
    """The UTF-8 of `count` characters of one width, a row each. None is a space or "▁"."""
    first = 0x100 if count <= 0x700 else 0x3000 if count <= 0xA800 else 0x10000
    text = "".join(map(chr, range(first, first + count)))
    return np.frombuffer(text.encode(), np.uint8).reshape(count, -1)


def _pair_keys(left: Any, right: Any) -> Any:
    """A place in the table of pairs. Two pairs that share one cost only a missed cut."""
    return (left * _PAIR_FACTOR + right) % _PAIR_PLACES


def _cut_flags(symbols: NDArray[np.int32], lengths: NDArray) -> NDArray[np.bool_]:
    """Flags the pairs of symbols that are neighbours in no token, which no merge can cross."""
    flags = np.ones(_PAIR_PLACES, bool)
    flags[np.delete(_pair_keys(symbols[:-1], symbols[1:]), np.cumsum(lengths)[:-1] - 1)] = False
    return flags


def _distinct(joined: bytes, sizes: NDArray) -> dict[bytes, int]:
    """Each part, with its last place: b"abab" and [2, 2] give {b"ab": 1}."""
    edges = np.cumsum(np.append(0, sizes)).tolist()
    return {joined[a:b]: place for place, (a, b) in enumerate(itertools.pairwise(edges))}


def true_cuts(words: Spans, token_sizes: Callable[[Spans], tf.Tensor], width: int) -> tf.Tensor:
    """Places between tokens of very long words, in no order. A cut that proved false is 0.

    Tokens are a text's BPE exactly if each two neighbours are their own text's BPE. So windows are
    merged one after another, each starting at a token well inside the last. If each begins with
    that same token again, all neighbours were seen in one window, and the starts are true cuts.

    Places count bytes, `width` for each symbol. `token_sizes` merges one span.
    """
    window, margin = WINDOW * width, WINDOW * 15 // 16 * width
    starts = concat(words.starts, literal((0,)))

    def one_window(word: tf.Tensor, expected: tf.Tensor, cuts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """It starts at the newest cut. `expected` is the size of the token there, or 0."""
        zero = literal(0)
        start, word_end = gather(cuts, zero), gather(words.ends, word)
        end = tf.minimum(start + literal(window), word_end)
        sizes = token_sizes(Spans(start, end))
        ends = tf.cumsum(sizes, zero)
        inner = tf.argmax(ends >= literal(margin), zero)  # the token to start the next window at
        inner_size = gather(sizes, inner)
        step, is_last = gather(ends, inner) - inner_size, tf.equal(end, word_end)

        agrees = tf.equal(expected, zero) | tf.equal(expected, gather(sizes, zero))
        agrees &= is_last | (step > zero)
        leaves_word = is_last | ~agrees
        word += tf.cast(leaves_word, tf.int32)
        start = tf.where(leaves_word, gather(starts, word), start + step)
        cuts = concat(tf.stack([start]), tf.where(agrees, cuts, zero))
        return word, tf.where(leaves_word, zero, inner_size), cuts

    return tf.while_loop(
        lambda word, *_: word < tf.size(words.ends),
        one_window,
        (literal(0), literal(0), starts),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([]), tf.TensorShape([None])),
    )[-1]
