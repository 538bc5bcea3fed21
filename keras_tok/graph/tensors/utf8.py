"""Checks and repairs UTF-8, and finds its characters."""

import tensorflow as tf

from keras_tok.graph.tensors.indexing import positions, row_ids
from keras_tok.graph.tensors.light_ops import all_of, gather
from keras_tok.graph.tensors.texts import byte_splits, joined, to_bytes

# RE2 lets surrogates and overlong forms through `.`, but not through ranges that are spelled out.
_VALID = r"[\x00-\x{d7ff}\x{e000}-\x{10ffff}]*"


def is_valid(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(strings, _VALID)


def with_replacements(strings: tf.Tensor) -> tf.Tensor:
    """U+FFFD for each invalid sequence, as Python's `errors="replace"` gives."""
    return tf.strings.unicode_transcode(strings, "UTF-8", "UTF-8")


def repair_utf8(strings: tf.Tensor) -> tf.Tensor:
    """`with_replacements`, but quick where all is valid."""
    all_valid = all_of(is_valid(strings))
    return tf.cond(all_valid, lambda: strings, lambda: with_replacements(strings))


def begins_character(values: tf.Tensor) -> tf.Tensor:
    """Which bytes of valid UTF-8 are not continuation bytes."""
    return tf.bitcast(values, tf.int8) >= -0x40


def decoded(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The splits by string, each code point, and its first byte's place in its string."""
    splits, codes, starts = tf.raw_ops.UnicodeDecodeWithOffsets(
        input=strings, input_encoding="UTF-8"
    )
    return tf.cast(splits, tf.int32), codes, tf.cast(starts, tf.int32)


def character_starts(strings: tf.Tensor) -> tf.Tensor:
    """Where each character begins in the joined strings. An invalid sequence is one character."""

    def by_decoding() -> tf.Tensor:
        splits, _, starts = decoded(strings)
        return starts + gather(byte_splits(strings), row_ids(splits))

    return tf.cond(
        all_of(is_valid(strings)),
        lambda: positions(begins_character(to_bytes(joined(strings)))),
        by_decoding,
    )


def encoded(codes: tf.Tensor) -> tf.Tensor:
    """`[0x61, 0xE9]` gives `["a", "é"]`: a lead byte, then six bits for each further byte.

    `tf.strings.unicode_encode` would replace noncharacters such as U+FFFF.
    """
    more = tf.add_n([tf.cast(codes >= limit, tf.int32) for limit in (0x80, 0x800, 0x10000)])
    spellings = tf.constant([bytes([byte]) for byte in range(256)] + [b""])
    lead = tf.gather([0, 0xC0, 0xE0, 0xF0], more) + tf.bitwise.right_shift(codes, 6 * more)
    rest = [tf.where(more > n, 0x80 + codes // 64**n % 64, 256) for n in (2, 1, 0)]
    return tf.strings.join([tf.gather(spellings, byte) for byte in (lead, *rest)])
