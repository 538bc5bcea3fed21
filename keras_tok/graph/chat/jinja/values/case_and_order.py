"""Python's `lower`, `upper` and order of strings, which TensorFlow's ops have for ASCII at most."""

from collections.abc import Callable
from functools import cache
from itertools import chain

import tensorflow as tf

from keras_tok.graph.json.strings import rewritten
from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.tensors.indexing import count_below, in_order, positions, row_ids, updated
from keras_tok.graph.tensors.light_ops import any_of, gather, has_any, vector
from keras_tok.graph.tensors.texts import contains
from keras_tok.graph.tensors.utf8 import decoded
from keras_tok.patterns import re2
from keras_tok.unicode.tables import set_of

_WITH_CASE = (range(0x20000), range(0xE0000, 0xE0200))  # no other has a case, or is passed over
_STEP = 3  # bytes that one step of a sort compares


@traced_once
def lower(strings: tf.Tensor) -> tf.Tensor:
    """["AΣ É"] gives ["aς é"]."""

    def beyond_ascii(strings: tf.Tensor) -> tf.Tensor:
        # A sigma is final after a letter and before none. One match can hide the next.
        letter, passed = _around_sigma()
        for _ in range(2):
            strings = tf.strings.regex_replace(strings, f"Σ({passed}*{letter})", r"σ\1")
        return _recased(
            tf.strings.regex_replace(strings, f"({letter}{passed}*)Σ", r"\1ς"), str.lower
        )

    return _unless_ascii(tf.strings.lower(strings), beyond_ascii)


@traced_once
def upper(strings: tf.Tensor) -> tf.Tensor:
    """["aß"] gives ["ASS"]."""
    return _unless_ascii(tf.strings.upper(strings), lambda strings: _recased(strings, str.upper))


def _unless_ascii(strings: tf.Tensor, change: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    has_others = any_of(contains(strings, r"[^\x00-\x7f]"))
    return vector(tf.cond(has_others, lambda: change(strings), lambda: strings))


def _recased(strings: tf.Tensor, change: Callable[[str], str]) -> tf.Tensor:
    codes = [code for code in _WITH_CASE[0][128:] if change(chr(code)) != chr(code)]
    table = [change(chr(code)) for code in codes]

    def spell(characters: tf.Tensor) -> list[tf.Tensor]:
        return [gather(table, count_below(tf.constant(codes), decoded(characters)[1]))]

    return rewritten(strings, re2.character_class(set_of(codes)), spell)[0]


@cache
def _around_sigma() -> tuple[str, str]:
    """The letters that have a case, and what Python passes over as it looks for one."""
    letters, passed = [], []
    for code in chain(*_WITH_CASE):
        if f"{chr(code)}Σ".lower()[-1] == "ς":
            letters.append(code)
        elif f"a{chr(code)}Σ".lower()[-1] == "ς":
            passed.append(code)
    return re2.character_class(set_of(letters)), re2.character_class(set_of(passed))


@traced_once
def argsort(strings: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    """A stable sort of each group: ["b", "a", "z"] and [0, 2, 3] give [1, 0, 2]."""
    sizes = tf.strings.length(strings)

    def refine(start: tf.Tensor, ranks: tf.Tensor, tied: tf.Tensor) -> tuple[tf.Tensor, ...]:
        size, old = gather(sizes, tied), tf.cast(gather(ranks, tied), tf.int64) * 2**32
        part = tf.strings.substr(gather(strings, tied), tf.minimum(size, start), 0 * size + _STEP)
        values = tf.cast(tf.io.decode_raw(part, tf.uint8, fixed_length=_STEP), tf.int32)
        # With its length, so that "a" is before "a\0". Strings that have ended keep their order.
        key = tf.reduce_sum(values * [2**18, 2**10, 2**2], 1) + tf.strings.length(part)
        keys = old + tf.cast(tf.where(size > start, 2**30 + key, tied), tf.int64)
        ordered = in_order(keys)
        below = count_below(ordered, keys)
        ranks = updated(ranks, tied, gather(ranks, tied) + below - count_below(ordered, old))
        still = gather(tied, positions(count_below(ordered, keys + 1) - below > 1))
        return start + _STEP, vector(ranks), vector(still)

    first = (0, vector(gather(splits, row_ids(splits))), vector(tf.range(tf.size(strings))))
    _, ranks, _ = tf.while_loop(lambda _, __, tied: has_any(tied), refine, first)
    return tf.math.invert_permutation(ranks)
