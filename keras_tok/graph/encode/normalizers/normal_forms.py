"""The parts of Unicode normalisation that look at a character's neighbours.

They run only on the clusters that could change, such as a letter and the marks after it. They use
our own tables: `normalize_utf8` follows the installed ICU, and is quadratic in a run of marks.
"""

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops.character_table import mapped_strings, mapping_model
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    flags_at,
    positions,
    previous,
    require,
    updated,
)
from keras_tok.graph.tensors.texts import Texts, aligned_spans, joined, matches, spliced
from keras_tok.graph.tensors.utf8 import decoded
from keras_tok.patterns.re2 import one_of
from keras_tok.unicode.normal_forms import combining_classes, compositions, decompositions
from keras_tok.unicode.tables import CODE_POINTS, CharacterSet, set_of

# Each takes a pass over the batch's clusters. A real character is made of at most four.
MAX_COMPOSITIONS_IN_A_ROW = 32


def _set_of_codes(codes: list[int]) -> CharacterSet:
    return set_of("".join(map(chr, codes)))


class OrderMarks:
    """Sorts each run of combining marks by class. After decomposition, this completes NFD."""

    def __init__(self, version: int) -> None:
        classes = combining_classes(version)
        table = np.zeros(max(classes) + 2, np.int32)
        table[list(classes)] = list(classes.values())
        self.classes = constant(table)
        self.marks = _set_of_codes(list(classes))
        self.cluster = one_of(self.marks) + "{2,}"

    def classes_of(self, codes: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.classes, tf.minimum(codes, self.classes.shape[0] - 1))

    def ordered(self, clusters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        splits, codes, _ = decoded(clusters)
        classes = self.classes_of(codes)
        begins_run = tf.equal(classes, 0) | flags_at(splits[:-1], tf.size(codes))
        keys = tf.cumsum(tf.cast(begins_run, tf.int64)) * 256 + tf.cast(classes, tf.int64)
        # `top_k` keeps equal keys in order.
        return tf.gather(codes, tf.math.top_k(-keys, tf.size(keys)).indices), splits

    def rewritten(self, clusters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.ordered(clusters)

    def __call__(self, texts: Texts) -> Texts:
        spans = matches(texts.strings, self.cluster)

        def normalized() -> Texts:
            before = spans.of(joined(texts.strings))
            codes, splits = self.rewritten(before)
            after = tf.raw_ops.UnicodeEncode(
                input_values=codes, input_splits=splits, output_encoding="UTF-8"
            )
            index = positions(tf.not_equal(before, after))
            changed = spans.at(index)
            alignments = (
                None if texts.alignments is None else aligned_spans(texts.alignments, changed)
            )
            return spliced(texts, changed, tf.gather(after, index), alignments)

        return tf.cond(tf.size(spans.starts) > 0, normalized, lambda: texts)


class Compose(OrderMarks):
    """NFC."""

    def __init__(self, version: int) -> None:
        super().__init__(version)
        canonical, pairs = decompositions(version, compatibility=False), compositions(version)
        self.decompose = mapping_model(canonical)
        by_key = sorted((ord(a) * CODE_POINTS + ord(b), code) for code, (a, b) in pairs.items())
        self.pair_keys = constant([key for key, _ in by_key] + [CODE_POINTS**2], tf.int64)
        self.composites = constant([code for _, code in by_key] + [0])

        joins_previous = self.marks | set_of("".join(second for _, second in pairs.values()))
        self.joins_previous = constant(
            joins_previous[: max(np.flatnonzero(joins_previous)) + 2], tf.bool
        )
        followers = joins_previous | _set_of_codes(
            [code for code, text in canonical.items() if joins_previous[ord(text[0])]]
        )
        leaders = _set_of_codes(list(canonical)) | set_of("".join(a for a, _ in pairs.values()))
        never_composed = _set_of_codes([code for code in canonical if code not in pairs])
        self.cluster = f"{one_of(leaders)}?{one_of(followers)}+|{one_of(never_composed)}"

    def rewritten(self, clusters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        codes, splits = self.ordered(mapped_strings(clusters, self.decompose))
        vector = tf.TensorShape([None])
        codes, splits, _, unfinished = tf.while_loop(
            lambda codes, splits, passed, unfinished: unfinished,
            self._compose_once,
            (codes, splits, tf.zeros_like(codes, tf.bool), True),
            shape_invariants=(vector, vector, vector, tf.TensorShape([])),
            maximum_iterations=MAX_COMPOSITIONS_IN_A_ROW + 1,
        )
        message = (
            f"A text has over {MAX_COMPOSITIONS_IN_A_ROW} combining characters in a row that NFC "
            "composes one after another. Cut that run short."
        )
        return require(~unfinished, message, codes), splits

    def _compose_once(
        self, codes: tf.Tensor, splits: tf.Tensor, passed: tf.Tensor, _: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """In each group of characters that may join, joins the first that can to its starter."""
        index, classes = tf.range(tf.size(codes)), self.classes_of(codes)
        first = flags_at(splits[:-1], tf.size(codes))
        is_base = tf.equal(classes, 0) | first
        base = previous(tf.gather(positions(is_base), tf.cumsum(tf.cast(is_base, tf.int32)) - 1), 0)
        keys = tf.cast(tf.gather(codes, base), tf.int64) * CODE_POINTS + tf.cast(codes, tf.int64)
        entry = count_below(self.pair_keys, keys)
        unblocked = tf.equal(base, index - 1) | (previous(classes, 0) < classes)
        able = tf.equal(tf.gather(self.pair_keys, entry), keys) & unblocked & ~first & ~passed

        joins = tf.gather(self.joins_previous, tf.minimum(codes, self.joins_previous.shape[0] - 1))
        group = tf.cumsum(tf.cast(first | ~joins, tf.int32)) - 1
        earliest = tf.gather(
            tf.math.segment_min(tf.where(able, index, tf.size(codes)), group), group
        )
        absorbed = positions(tf.equal(index, earliest))
        composites = tf.gather(self.composites, tf.gather(entry, absorbed))
        codes = updated(codes, tf.gather(base, absorbed), composites)
        kept = positions(tf.not_equal(index, earliest))
        return (
            tf.gather(codes, kept),
            count_below(kept, splits),
            tf.gather(passed | (index < earliest), kept),
            tf.size(absorbed) > 0,
        )
