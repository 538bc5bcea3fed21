"""Spells JSON's numbers as Python prints them after reading them."""

import sys

import tensorflow as tf

from keras_tok.graph.tensors.light_ops import vector

INTEGER = r"-?(?:0|[1-9]\d*)"
NUMBER = rf"{INTEGER}(?:\.\d+)?(?:[eE][-+]?\d+)?"
MAX_CHARACTERS = 4300  # of a number; Python reads no longer integer


def float_spellings(spellings: tf.Tensor) -> tf.Tensor:
    """["1.50", "1E3", "0.00001"] give ["1.5", "1000.0", "1e-05"].

    A number that is too large, or too small for a normal float, gives "": TensorFlow computes with
    such a one as if it were zero.
    """
    is_zero = tf.strings.regex_full_match(spellings, r"-?[0.]+(?:[eE].*)?")
    values = tf.abs(tf.strings.to_number(spellings, tf.float64))
    is_normal = (values >= sys.float_info.min) & (values <= sys.float_info.max)
    digits, exponents = _shortest(tf.where(is_normal, values, tf.ones_like(values)))
    unsigned = tf.where(is_zero, "0.0", _with_point(digits, exponents))
    signs = tf.where(tf.strings.regex_full_match(spellings, "-.*"), "-", "")
    return tf.where(is_normal | is_zero, signs + unsigned, "")


def _shortest(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The fewest digits that read back as each value, and its exponent: 120.0 gives "12" and 2."""

    def rounded(count: int) -> tuple[tf.Tensor, tf.Tensor]:
        written = tf.strings.as_string(values, precision=count - 1, scientific=True)
        digits = tf.strings.regex_replace(written, r"\.|e.*", "")
        exponents = tf.strings.regex_replace(written, r".*e\+?", "")
        return tf.strings.to_number(digits, tf.int64), tf.strings.to_number(exponents, tf.int32)

    best, best_exponents = rounded(17)
    nearest, its_exponents = rounded(16)
    # Above a power of two, floats lie twice as far apart, so the next digits up may read back too.
    candidates = [
        (nearest + 1, its_exponents, 16),
        (nearest, its_exponents, 16),
        (*rounded(15), 15),
    ]
    for digits, exponents, count in candidates:
        written = tf.strings.as_string(digits) + "e" + tf.strings.as_string(exponents - count + 1)
        reads_back = tf.equal(tf.strings.to_number(written, tf.float64), values)
        best = tf.where(reads_back, digits, best)
        best_exponents = tf.where(reads_back, exponents, best_exponents)
    return tf.strings.regex_replace(tf.strings.as_string(best), "0+$", ""), best_exponents


def _with_point(digits: tf.Tensor, exponents: tf.Tensor) -> tf.Tensor:
    """ "12" with the exponents 2, -2 and 16 gives "120.0", "0.012" and "1.2e+16"."""
    is_fixed = (exponents >= -4) & (exponents < 16)
    padded = "0000" + digits + "0" * 17
    point = 5 + tf.where(is_fixed, exponents, 0)
    whole = tf.strings.substr(padded, tf.zeros_like(point), point)
    fraction = tf.strings.substr(padded, point, tf.fill(tf.shape(point), 40))
    fixed = tf.strings.regex_replace(whole + "." + fraction, r"^0*(\d+\.\d+?)0*$", r"\1")
    power = tf.strings.as_string(tf.abs(exponents), width=2, fill="0")
    scientific = tf.strings.regex_replace(fixed, r"\.0$", "") + tf.where(exponents < 0, "e-", "e+")
    return vector(tf.where(is_fixed, fixed, scientific + power))
