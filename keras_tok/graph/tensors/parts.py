"""Strings cut at a few places, so that an op can work on those alone.

It takes no pass over the bytes and few nodes, but time for each match. So it suits what is rare.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.indexing import (
    count_below,
    count_to,
    one_each_splits,
    pairs_at,
    positions,
    ranges,
    row_ids,
    updated,
)
from keras_tok.graph.tensors.light_ops import but_first, but_last, concat, gather, has_any, literal
from keras_tok.graph.tensors.texts import (
    MARK,
    Spans,
    Texts,
    aligned_spans,
    byte_splits,
    joined,
    marked,
    parted,
)


class Parts(NamedTuple):
    """Each string as a gap, and then any number of matches, each with the gap after it.

    "a<s>" and "b" give strings "a", "<s>", "" and "b", rows [0, 0, 0, 1] and places [1].
    """

    strings: tf.Tensor
    rows: tf.Tensor
    places: tf.Tensor  # of the matches

    @classmethod
    def matching(cls, strings: tf.Tensor, expression: str) -> "Parts":
        """The strings must be valid UTF-8."""
        indices, parts, _ = tf.raw_ops.StringSplitV2(
            input=marked(strings, expression), sep=literal(MARK, tf.string)
        )
        rows, turns = tf.unstack(tf.cast(indices, tf.int32), 2, 1)
        return cls(parts, rows, positions(tf.bitwise.bitwise_and(turns, literal(1))))

    @classmethod
    def cut_at(cls, strings: tf.Tensor, spans: Spans) -> "Parts":
        """Each span of the joined strings is a match. None may be empty."""
        two, old_edges = literal(2), byte_splits(strings)
        splits = one_each_splits(strings) + two * count_below(spans.starts, old_edges)
        places = two * count_to(tf.size(spans.ends)) + count_below(old_edges, spans.ends)
        edges = tf.dynamic_stitch([splits, places, places + literal(1)], [old_edges, *spans])
        return cls(parted(joined(strings), edges), row_ids(splits), places)

    def matches(self) -> tf.Tensor:
        return gather(self.strings, self.places)

    def spans(self) -> Spans:
        """Where the matches lie in the joined strings."""
        edges = byte_splits(self.strings)
        return Spans(but_last(edges), but_first(edges)).at(self.places)

    def rejoined(self, source: Texts, mapped: Texts, results: tf.Tensor) -> Texts:
        """The texts that these were cut from, with `results` in the place of the matches.

        `mapped` has the new text of every part. A result that differs from it comes from the whole
        of its match.
        """
        new_parts = updated(mapped.strings, self.places, results)
        strings = tf.strings.unsorted_segment_join(new_parts, self.rows, tf.size(source.strings))
        if source.alignments is None:
            return Texts(strings)
        changed = positions(tf.not_equal(results, gather(mapped.strings, self.places)))

        def realigned() -> tf.Tensor:
            # The results' bytes are listed after the others, so each part is one range of the list.
            edges, new_edges = byte_splits(mapped.strings), byte_splits(gather(results, changed))
            sources = aligned_spans(source.alignments, self.spans().at(changed))
            listed = concat(mapped.alignments, gather(sources, row_ids(new_edges)))
            places = gather(self.places, changed)
            starts = updated(but_last(edges), places, but_last(new_edges) + edges[-1])
            return pairs_at(listed, ranges(starts, starts + tf.strings.length(new_parts)))

        return Texts(strings, tf.cond(has_any(changed), realigned, lambda: mapped.alignments))
