"""Words on their way through the pre-tokenizers."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.indexing import count_below, pairs_at, ranges
from keras_tok.graph.tensors.light_ops import but_first, but_last, gather
from keras_tok.graph.tensors.texts import Spans, Texts, byte_splits, joined


class Words(NamedTuple):
    """The words of a batch's segments, a segment being the text between two added tokens.

    Pre-tokenizers cut the joined buffer, and the models read strings. Both forms are at hand, and
    TensorFlow drops whichever ops nothing reads.
    """

    texts: Texts  # a string for each word
    splits: tf.Tensor  # the words of each segment
    buffer: tf.Tensor  # the words, joined
    edges: tf.Tensor  # where each word begins in the buffer, and where the last ends

    @classmethod
    def of(cls, texts: Texts, splits: tf.Tensor) -> "Words":
        return cls(texts, splits, joined(texts.strings), byte_splits(texts.strings))

    def cut_at(self, edges: tf.Tensor) -> "Words":
        """Finer words that cover the same bytes. The edges rise strictly from 0 to the end."""
        spans = Spans(but_last(edges), but_first(edges))
        texts = Texts(spans.of(self.buffer), self.texts.alignments)
        return Words(texts, self._splits(spans), self.buffer, edges)

    def keeping(self, spans: Spans) -> "Words":
        """Finer words that leave some bytes out."""
        alignments = self.texts.alignments
        if alignments is not None:
            alignments = pairs_at(alignments, ranges(spans.starts, spans.ends))
        return Words.of(Texts(spans.of(self.buffer), alignments), self._splits(spans))

    def _splits(self, spans: Spans) -> tf.Tensor:
        return count_below(spans.starts, gather(self.edges, self.splits))


WordStep = Callable[[Words], Words]
