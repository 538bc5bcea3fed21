"""The split patterns of GPT-2, Llama 3, Qwen2 and cl100k, as rules on neighbouring characters.

RE2 takes long over each match, and a split pattern has one for every word. So each character gets
a kind, and a few rules say from four kinds in a row whether a word ends between the middle two. RE2
only marks the few places that depend on more:

    text     I'm  2024!      for Llama 3
    marked   I<>  20>4!      `<` opens a word, and `>` closes one
    words    I|'m| | |202|4|!
"""

from collections.abc import Set
from functools import reduce
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.graph.ops import text_ops
from keras_tok.graph.ops.character_table import table_model
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    lengths_of,
    looked_up,
    positions,
    repeated,
)
from keras_tok.graph.tensors.light_ops import but_last, concat, gather, literal, sliced
from keras_tok.graph.tensors.texts import Texts, parted, to_bytes
from keras_tok.graph.tensors.words import Words
from keras_tok.spec import Pattern
from keras_tok.spec.known_patterns import NAMED_PATTERNS, is_gpt2_pattern
from keras_tok.unicode.tables import CODE_POINTS, named_set

# BLANK is U+0020, and SPACE any other whitespace but a newline. INNER is whitespace that never
# begins a word. EDGE stands between two strings.
_KINDS = SYMBOL, LETTER, DIGIT, BLANK, SPACE, NEWLINE, OPENS, CLOSES, INNER, EDGE = range(10)
_IN_TEXT = frozenset(_KINDS) - {EDGE}
_OPENS, _CLOSES, _INNER, _EDGE = _MARKS = "\x01", "\x02", "\x03", "\x04"

_TIKTOKEN_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


class WordEnd(NamedTuple):
    """A word ends between `last` and `this` if each of four characters in a row is of its kinds."""

    earlier: Set[int] = frozenset(_KINDS)
    last: Set[int] = _IN_TEXT
    this: Set[int] = frozenset(_KINDS)
    later: Set[int] = frozenset(_KINDS)


class Dialect(NamedTuple):
    like_gpt2: bool = False  # else a letter takes any symbol before it, and newlines are apart
    most_digits: int | None = None
    keeps_last_spaces: bool = False  # the whitespace that ends a text is one word


def dialect_of(pattern: Pattern) -> Dialect | None:
    if is_gpt2_pattern(pattern):
        return Dialect(like_gpt2=True)
    known = {
        NAMED_PATTERNS["qwen2"]: Dialect(most_digits=1),
        NAMED_PATTERNS["llama3"]: Dialect(most_digits=3),
        NAMED_PATTERNS["cl100k"]: Dialect(most_digits=3, keeps_last_spaces=True),
    }
    if pattern.syntax == "fancy_regex":  # Oniguruma reads `{1,3}+` and `$` otherwise
        known[_TIKTOKEN_CL100K] = known[NAMED_PATTERNS["cl100k"]]
    return None if pattern.syntax == "literal" else known.get(pattern.text)


class SplitByNeighbours:
    def __init__(self, dialect: Dialect) -> None:
        self.to_ascii, self.marks = _stand_ins(dialect), _marks(dialect)
        kinds = np.full(0x80, SYMBOL)
        kinds[named_set("L")[:0x80]], kinds[named_set("N")[:0x80]] = LETTER, DIGIT
        kinds[list(map(ord, (" ", "\t", "\n", *_MARKS)))] = range(BLANK, EDGE + 1)
        self.masks = constant(_masks(_rules(dialect))[kinds], tf.uint8)

    def __call__(self, words: Words) -> Words:
        # Each string has an origin for every character and one for its end, where EDGE will be.
        strings, origins, splits = text_ops.map_characters(
            words.texts.strings, self.to_ascii, offsets=True
        )
        for expression, rewrite in self.marks:
            strings = tf.strings.regex_replace(strings, expression, rewrite)
        body = tf.raw_ops.ReduceJoin(inputs=strings, reduction_indices=literal(0), separator=_EDGE)
        margin = tf.constant(_EDGE * 2)
        masks = looked_up(self.masks, to_bytes(tf.strings.join([margin, body, margin])))
        in_turn = enumerate(tf.unstack(masks, len(WordEnd._fields), 1))
        shifted = [sliced(mask, place, place - 3 or None) for place, mask in in_turn]
        ends = positions(reduce(tf.bitwise.bitwise_and, shifted))

        splits = count_below(ends, tf.cast(splits, tf.int32))
        string_starts = repeated(but_last(words.edges), lengths_of(splits))
        edges = concat(literal((0,)), tf.cast(gather(origins, ends), tf.int32) + string_starts)
        texts = Texts(parted(words.buffer, edges), words.texts.alignments)
        return Words(texts, gather(splits, words.splits), words.buffer, edges)


def _stand_ins(dialect: Dialect) -> tf.Tensor:
    """Turns each character into one ASCII character of its kind. Most of ASCII stays as it is."""
    stand_ins = np.full(CODE_POINTS, ord("."))
    for name, stand_in in [("L", "x"), ("N", "0"), ("White_Space", "\t")]:
        stand_ins[named_set(name)] = ord(stand_in)
    stand_ins[0x20:0x7F] = -1
    stand_ins[ord("_")] = ord(".")  # RE2's `\b` takes it for a letter
    stand_ins[list(b"\t\n\r")] = -1, -1, ord("\n")
    if not dialect.like_gpt2:
        stand_ins[ord("ſ")] = ord("s")  # in any case, it is one
    return table_model(stand_ins, [bytes([code]) for code in range(0x80)])


def _marks(dialect: Dialect) -> list[tuple[str, str]]:
    """Replacements, each of which keeps the length."""
    endings = "(?:[stmd]|([rv])e|(l)l)" if dialect.like_gpt2 else "(?i:[stmd]|([rv])e|(l)l)"
    # After a symbol or a blank, the apostrophe has already been taken.
    marks = [(rf"(\b|^|[\t\n])'{endings}", rf"\1{_OPENS}\2\3{_CLOSES}")]
    if dialect.like_gpt2:
        return marks
    if dialect.most_digits == 3:
        marks.append(("[0-9]{3}", f"00{_CLOSES}"))
    # A word of whitespace reaches to its last newline, but symbols keep the newlines after them.
    newline = r"(?:\n|\z)" if dialect.keeps_last_spaces else r"\n"
    marks.append((rf"([[:punct:]]\n*)\n([ \t]+{newline})", rf"\1{_CLOSES}\2"))
    # Twice, because a match takes the newline that the next would begin with.
    return marks + [(rf"\n[ \t]([ \t]*{newline})", rf"{chr(10)}{_INNER}\1")] * 2


def _rules(dialect: Dialect) -> list[WordEnd]:
    whitespace = {BLANK, SPACE, NEWLINE, INNER}
    solid = _IN_TEXT - whitespace
    if dialect.like_gpt2:
        runs = (LETTER, DIGIT, SYMBOL)  # each takes the blank before it
        return [
            *(WordEnd(last=_IN_TEXT - {kind, BLANK, OPENS}, this={kind}) for kind in runs),
            WordEnd(last=solid, this=whitespace),
            WordEnd(this=whitespace, later=solid),  # a run gives up its last to what follows
            WordEnd(this={OPENS, EDGE}),
        ]
    return [
        WordEnd(last={DIGIT, NEWLINE, CLOSES}, this={LETTER}),
        # Letters take the symbol before them, unless that is already part of a word.
        WordEnd(earlier={SYMBOL, BLANK}, last={SYMBOL}, this={LETTER}),
        WordEnd(last=_IN_TEXT - ({DIGIT} if dialect.most_digits != 1 else set()), this={DIGIT}),
        WordEnd(last=_IN_TEXT - {SYMBOL, BLANK}, this={SYMBOL}),
        WordEnd(last={LETTER, DIGIT, CLOSES}, this={NEWLINE}),
        WordEnd(last=solid | {NEWLINE}, this={BLANK, SPACE}),
        WordEnd(this={BLANK, SPACE}, later=solid),
        WordEnd(this={OPENS, EDGE}),
    ]


def _masks(rules: list[WordEnd]) -> NDArray[np.uint8]:
    """For each kind and each place in a rule, a bit for every rule that allows it there."""
    places = list(zip(*rules, strict=True))
    allowed = [[[kind in kinds for kinds in place] for place in places] for kind in _KINDS]
    return np.packbits(allowed, axis=-1).reshape(len(_KINDS), len(WordEnd._fields))
