"""Cuts JSON texts into strings, words and punctuation. Only what lies between strings is read."""

from enum import IntEnum
from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import following, positions, previous, ranges, updated
from keras_tok.graph.tensors.light_ops import concat, gather
from keras_tok.graph.tensors.texts import MARK, Spans, joined, to_bytes

MAX_BATCH_LEXEMES = 1 << 24


class Kind(IntEnum):
    NOTHING = 0  # ends each text, and stands for a value that is not there
    NULL = 1
    TRUE = 2
    FALSE = 3
    INTEGER = 4
    FLOAT = 5
    STRING = 6
    ARRAY = 7
    OBJECT = 8
    COLON = 9
    COMMA = 10
    ARRAY_END = 11
    OBJECT_END = 12
    SPACE = 13


_BY_FIRST_BYTE = {
    **dict(zip(b'ntf"[{:,]}', [1, 2, 3, 6, 7, 8, 9, 10, 11, 12], strict=True)),
    **dict.fromkeys(b" \t\n\r", Kind.SPACE),
    ord(MARK): Kind.NOTHING,
}


class Lexemes(NamedTuple):
    kinds: tf.Tensor  # by the first byte alone: any word but n..., t... and f... is an INTEGER
    spellings: tf.Tensor
    starts: tf.Tensor  # in the joined texts, each with its ending
    splits: tf.Tensor
    text_starts: tf.Tensor


def is_among(kinds: tf.Tensor, *wanted: int) -> tf.Tensor:
    """[NULL, STRING] and STRING, ARRAY give [False, True]."""
    return gather([kind in wanted for kind in Kind], kinds)


@traced_once
def lexemes_of(texts: tf.Tensor) -> Lexemes:
    """['[12, "a"]'] gives `[`, `12`, `,`, `"a"`, `]` and an empty NOTHING. Takes valid UTF-8."""
    # Without their escaped quotes, quotes open and close strings by turns.
    blanked = tf.strings.regex_replace(texts, r'\\[\\"]', "__")
    is_closed = tf.strings.regex_full_match(blanked, r'[^"]*(?:"[^"]*"[^"]*)*')
    # An open string is closed as an invalid one, so that it cannot run into the next text.
    endings = tf.where(is_closed, MARK, b'\x00"' + MARK)
    ended = tf.strings.join([texts, endings])
    values = to_bytes(joined(tf.strings.join([blanked, endings])))
    quotes = positions(tf.equal(values, ord('"')))
    opens, closes = quotes[::2], quotes[1::2]
    places = ranges(concat([0], closes + 1), concat(opens + 1, [tf.size(values)]))
    table = [int(_BY_FIRST_BYTE.get(byte, Kind.INTEGER)) for byte in range(256)]
    kinds = gather(table, tf.cast(gather(values, places), tf.int32))

    in_word = is_among(kinds, Kind.NULL, Kind.TRUE, Kind.FALSE, Kind.INTEGER)
    is_seen = tf.not_equal(kinds, int(Kind.SPACE))
    firsts = positions(is_seen & ~(in_word & previous(in_word, False)))
    firsts = checked(
        firsts,
        tf.size(firsts) <= MAX_BATCH_LEXEMES,
        f"The batch has over {MAX_BATCH_LEXEMES} values, keys and punctuation marks of JSON.",
        "Use smaller batches.",
    )
    lasts = positions(is_seen & ~(in_word & following(in_word, False)))
    kinds, starts = gather(kinds, firsts), gather(places, firsts)
    is_ending = tf.equal(kinds, int(Kind.NOTHING))
    ends = gather(places, lasts) + tf.cast(~is_ending, tf.int32)
    ends = updated(ends, positions(tf.equal(kinds, int(Kind.STRING))), closes + 1)
    spellings = Spans(starts, ends).of(joined(ended))
    text_starts = tf.cumsum(tf.strings.length(ended), exclusive=True)
    return Lexemes(kinds, spellings, starts, concat([0], positions(is_ending) + 1), text_starts)


def depths_after(kinds: tf.Tensor) -> tf.Tensor:
    """How many brackets are open after each lexeme: `[`, `1`, `]` give [1, 1, 0]."""
    steps = {Kind.ARRAY: 1, Kind.OBJECT: 1, Kind.ARRAY_END: -1, Kind.OBJECT_END: -1}
    return tf.cumsum(gather([steps.get(kind, 0) for kind in Kind], kinds))
