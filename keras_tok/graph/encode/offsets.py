"""Takes a token's span from the word that the model saw back to the caller's text."""

from functools import cached_property

import numpy as np
import tensorflow as tf

from keras_tok.graph.tensors.indexing import constant, flags_at, pairs_at, row_ids
from keras_tok.graph.tensors.light_ops import all_of, concat, gather
from keras_tok.graph.tensors.texts import byte_splits, joined, to_bytes
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.graph.tensors.utf8 import begins_character, character_starts
from keras_tok.graph.tensors.words import Words
from keras_tok.spec import Vocabulary


class SpaceMarks:
    """The marks that stand for spaces at either end of each token, such as "▁" and "Ġ".

    `width` is a mark's size in the bytes that the model reads.
    """

    def __init__(
        self, tokens: Vocabulary, mark: str, width: int, *, ends_words: bool = False
    ) -> None:
        self.tokens, self.mark, self.width, self.ends_words = tokens, mark, width, ends_words

    @cached_property
    def counts(self) -> tf.Tensor:
        tokens, mark = [token or "" for token in self.tokens], self.mark
        rest = [[len(t.lstrip(mark)) for t in tokens], [len(t.rstrip(mark)) for t in tokens]]
        return constant((np.array(list(map(len, tokens))) - rest).T)

    def trimmed(self, tokens: Tokens) -> tf.Tensor:
        """The spans without those marks. A token of marks alone is left empty at its end."""
        assert tokens.spans is not None
        starts, ends = tf.unstack(tokens.spans, 2, 1)
        leading, trailing = tf.unstack(pairs_at(self.counts, tokens.ids) * self.width, 2, 1)
        starts = tf.minimum(starts + leading, ends)
        return tf.stack([starts, tf.maximum(ends - trailing, starts)], 1)

    def begins_word(self, ids: tf.Tensor) -> tf.Tensor:
        counts = gather(self.counts, ids)
        return concat([0], counts[:, 1])[:-1] > 0 if self.ends_words else counts[:, 0] > 0


def source_spans(spans: tf.Tensor, words: Words) -> tf.Tensor:
    """What each span of the words' buffer came from.

    An empty span stays empty, after the byte before it. But inside what one character became, such
    as a space in the expansion of "ﷺ", it takes that character, which keeps the spans in order.
    """
    starts, ends, size = spans[:, 0], spans[:, 1], words.edges[-1]
    last = pairs_at(words.texts.alignments, tf.maximum(ends - 1, 0))[:, 1]
    first = pairs_at(words.texts.alignments, tf.minimum(starts, size - 1))[:, 0]
    inside = (first < last) & ~gather(flags_at(words.edges, size + 1), ends)
    return tf.stack([tf.where((starts < ends) | inside, first, last), last], 1)


def in_units(
    tokens: Tokens, repaired: tf.Tensor, original: tf.Tensor, unit: str
) -> tuple[tf.Tensor, tf.Tensor]:
    """Widens byte spans in the repaired rows to whole characters, and counts those in `unit`.

    Repair turns each invalid sequence into one character, so the original has as many.
    """
    assert tokens.spans is not None
    row, splits = row_ids(tokens.splits), byte_splits(repaired)
    in_row, row_bytes = tf.unstack(tokens.spans, 2, 1), gather(splits, row)
    starts, ends = in_row[0] + row_bytes, in_row[1] + row_bytes
    is_edge = concat(begins_character(to_bytes(joined(repaired))), [True, False])

    def in_characters() -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The first character, the one after the last, and each row's first, in the batch."""
        before = tf.cumsum(tf.cast(is_edge, tf.int32), exclusive=True)
        last = gather(before, ends)
        first = tf.where(starts < ends, gather(before, starts + 1) - 1, last)
        return first, last, gather(before, splits)

    def in_original_bytes() -> tuple[tf.Tensor, tf.Tensor]:
        (first, last, _), splits = in_characters(), byte_splits(original)
        edges = concat(character_starts(original), splits[-1:])
        base = gather(splits, row)
        return gather(edges, first) - base, gather(edges, last) - base

    if unit == "char":
        first, last, row_starts = in_characters()
        base = gather(row_starts, row)
        return first - base, last - base
    whole = all_of(gather(is_edge, starts) & gather(is_edge, ends))
    return tf.cond(
        whole & all_of(tf.equal(repaired, original)),
        lambda: tuple(in_row),
        in_original_bytes,
    )
