"""The parts of Unicode normalisation that look at a character's neighbours.

They run only on the clusters that could change, such as a letter and the marks after it. They use
our own tables: `normalize_utf8` follows the installed ICU, and is quadratic in a run of marks.
"""

import numpy as np
import tensorflow as tf

from keras_tok.graph.ops.character_table import CharacterMap, mapped_strings
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    count_to,
    flags_at,
    positions,
    previous,
    updated,
)
from keras_tok.graph.tensors.light_ops import but_last, gather, has_any
from keras_tok.graph.tensors.parts import Parts
from keras_tok.graph.tensors.texts import Texts
from keras_tok.graph.tensors.utf8 import decoded
from keras_tok.patterns.re2 import character_class
from keras_tok.unicode.normal_forms import combining_classes, compositions, decompositions
from keras_tok.unicode.tables import CODE_POINTS, set_of

# Each takes a pass over the batch's clusters. A real character is made of at most four.
MAX_COMPOSITIONS_IN_A_ROW = 32


class OrderMarks:
    """Sorts each run of combining marks by class. After decomposition, this completes NFD."""

    def __init__(self, version: int) -> None:
        classes = combining_classes(version)
        table = np.zeros(max(classes) + 2, np.int32)
        table[list(classes)] = list(classes.values())
        self.classes = constant(table)
        self.marks = set_of(classes)
        self.cluster = character_class(self.marks) + "{2,}"

    def classes_of(self, codes: tf.Tensor) -> tf.Tensor:
        return gather(self.classes, tf.minimum(codes, self.classes.shape[0] - 1))

    def rewritten(self, clusters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        splits, codes, _ = decoded(clusters)
        classes = self.classes_of(codes)
        begins_run = tf.equal(classes, 0) | flags_at(but_last(splits), tf.size(codes))
        keys = tf.cumsum(tf.cast(begins_run, tf.int64)) * 256 + tf.cast(classes, tf.int64)
        # `top_k` keeps equal keys in order.
        return gather(codes, tf.math.top_k(-keys, tf.size(keys)).indices), splits

    def __call__(self, texts: Texts) -> Texts:
        parts = Parts.matching(texts.strings, self.cluster)

        def normalized() -> Texts:
            codes, splits = self.rewritten(parts.matches())
            results = tf.raw_ops.UnicodeEncode(
                input_values=codes, input_splits=splits, output_encoding="UTF-8"
            )
            return parts.rejoined(texts, texts._replace(strings=parts.strings), results)

        return tf.cond(has_any(parts.places), normalized, lambda: texts)


class Compose(OrderMarks):
    """NFC: decomposes each cluster, sorts its marks, and composes pairs until none is left."""

    def __init__(self, version: int) -> None:
        super().__init__(version)
        canonical, pairs = decompositions(version, compatibility=False), compositions(version)
        self.decompose = CharacterMap(canonical).model
        by_key = sorted((ord(a) * CODE_POINTS + ord(b), code) for code, (a, b) in pairs.items())
        self.pair_keys = constant([key for key, _ in by_key] + [CODE_POINTS**2], tf.int64)
        self.composites = constant([code for _, code in by_key] + [0])

        joins_previous = self.marks | set_of(second for _, second in pairs.values())
        self.joins_previous = constant(
            joins_previous[: max(np.flatnonzero(joins_previous)) + 2], tf.bool
        )
        followers = joins_previous | set_of(
            [code for code, text in canonical.items() if joins_previous[ord(text[0])]]
        )
        leaders = set_of(canonical) | set_of(a for a, _ in pairs.values())
        never_composed = set_of([code for code in canonical if code not in pairs])
        self.cluster = "{}?{}+|{}".format(
            *map(character_class, (leaders, followers, never_composed))
        )

    def rewritten(self, clusters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        codes, splits = super().rewritten(mapped_strings(clusters, self.decompose))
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
        return checked(codes, ~unfinished, message), splits

    def _compose_once(
        self, codes: tf.Tensor, splits: tf.Tensor, passed: tf.Tensor, _: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """In each group of characters that may join, joins the first that can to its starter.

        `passed` marks those that had their turn and could not. With a dot below and a circumflex:

            turn 1   e ◌̣ ◌̂   the dot joins "e"
            turn 2   ẹ ◌̂     the circumflex joins "ẹ"
            turn 3   ệ       nothing joins, which ends the loop
        """
        index, classes = count_to(tf.size(codes)), self.classes_of(codes)
        begins_cluster = flags_at(but_last(splits), tf.size(codes))
        starters = _starter_before(tf.equal(classes, 0) | begins_cluster)
        composites = self._composites(gather(codes, starters), codes)
        # A mark is blocked by one of the same or a higher class between it and the starter.
        unblocked = tf.equal(starters, index - 1) | (previous(classes, 0) < classes)
        able = (composites > 0) & unblocked & ~begins_cluster & ~passed

        joins = gather(self.joins_previous, tf.minimum(codes, self.joins_previous.shape[0] - 1))
        earliest = _first_in_group(able, begins_group=begins_cluster | ~joins)
        is_absorbed = tf.equal(index, earliest)
        absorbed, kept = positions(is_absorbed), positions(~is_absorbed)
        codes = updated(codes, gather(starters, absorbed), gather(composites, absorbed))
        return (
            gather(codes, kept),
            count_below(kept, splits),
            gather(passed | (index < earliest), kept),
            has_any(absorbed),
        )

    def _composites(self, firsts: tf.Tensor, seconds: tf.Tensor) -> tf.Tensor:
        """What each pair composes to, or 0: "e" and U+0301 give "é"."""
        keys = tf.cast(firsts, tf.int64) * CODE_POINTS + tf.cast(seconds, tf.int64)
        entries = count_below(self.pair_keys, keys)
        listed = tf.equal(gather(self.pair_keys, entries), keys)
        return tf.where(listed, gather(self.composites, entries), 0)


def _starter_before(is_starter: tf.Tensor) -> tf.Tensor:
    """The place of the last starter before each: [True, False, True, True] gives [0, 0, 0, 2]."""
    latest = gather(positions(is_starter), tf.cumsum(tf.cast(is_starter, tf.int32)) - 1)
    return previous(latest, 0)


def _first_in_group(able: tf.Tensor, *, begins_group: tf.Tensor) -> tf.Tensor:
    """For each place, the first able one of its group, or the size if the group has none.

    [False, True, True, False] in groups of three and one gives [1, 1, 1, 4].
    """
    size, groups = tf.size(able), tf.cumsum(tf.cast(begins_group, tf.int32)) - 1
    return gather(tf.math.segment_min(tf.where(able, tf.range(size), size), groups), groups)
