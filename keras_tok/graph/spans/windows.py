"""Where the tokens of a preprocessor's rows lie in their texts."""

from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.indexing import flags_at, positions
from keras_tok.graph.tensors.rows import left_neighbours

_ASK_FOR_EXTENTS = 'add "extents" to the `outputs` of the preprocessor.'


class Windows(NamedTuple):
    """Matrices of `[rows, tokens]`, apart from `samples` and `extents`."""

    starts: tf.Tensor
    ends: tf.Tensor
    sequences: tf.Tensor
    samples: tf.Tensor
    words: tf.Tensor | None = None
    extents: tf.Tensor | None = None  # the output of that name
    is_real: tf.Tensor | None = None

    def of(self, texts: tf.Tensor, name: str) -> "Windows":
        """Checks that the rows are those of so many texts, and that offsets count in a text."""
        is_known = (self.samples >= 0) & (self.samples < texts)
        has_row = flags_at(tf.where(is_known, self.samples, texts), texts + 1)[:-1]
        samples = checked(
            self.samples,
            tf.reduce_all(is_known) & tf.reduce_all(has_row),
            *(f"`{name}` has", texts, "entries, but `sample_index` does not name each of them and"),
            "no more. Call the preprocessor on the same whole batch: in `tf.data`, after `batch`.",
        )
        restarts = (
            (self.ends < left_neighbours(self.ends, 0)) & tf.equal(self.starts, 0) & (self.ends > 0)
        )
        restarts &= tf.equal(self.sequences, left_neighbours(self.sequences, -1))
        samples = checked(
            samples,
            ~tf.reduce_any(restarts),
            *("The offsets of row", positions(tf.reduce_any(restarts, 1))[:1], "start anew within"),
            "a text, as with `is_split_into_words=True`. Give the preprocessor whole texts. For a "
            "label on each word, there is `align_labels`.",
        )
        return self._replace(samples=samples)

    def sample_of_tokens(self) -> tf.Tensor:
        return self.samples[:, None] + tf.zeros_like(self.starts)

    def extent(self, sequence: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, str]:
        """The start and end of each row's part of a text, each text's length, and advice.

        Without `extents`, a text is taken to end with its last token.
        """
        advice = "Count in the preprocessor's `offset_unit`."
        if self.extents is not None:
            start, end, length = (self.extents[:, 3 * sequence + column] for column in (1, 2, 3))
        else:
            is_text = tf.equal(self.sequences, sequence)
            start = tf.reduce_min(tf.where(is_text, self.starts, tf.int32.max), 1)
            length = end = tf.maximum(tf.reduce_max(tf.where(is_text, self.ends, 0), 1), 0)
            advice += " If the text was cut, or the span has white space, " + _ASK_FOR_EXTENTS
        texts = tf.maximum(tf.reduce_max(self.samples), -1) + 1
        return start, end, tf.math.unsorted_segment_max(length, self.samples, texts), advice

    def classification_tokens(self) -> tf.Tensor:
        """The position of each row's classification token, or else of its first token."""
        if self.extents is not None:
            return self.extents[:, 0]
        is_text = self.sequences >= 0
        is_real = tf.ones_like(is_text) if self.is_real is None else self.is_real > 0
        padding, leading, trailing = _run(~is_real), _run(~is_text), _run(~is_text[:, ::-1])
        leading, trailing = leading - padding, trailing - _run(~is_real[:, ::-1])
        has_first, has_second = (tf.reduce_any(tf.equal(self.sequences, n), 1) for n in (0, 1))
        if self.is_real is None:
            message = "Nothing shows where row ", tf.range(tf.size(padding)), " begins. Please "
            is_padded = has_first & has_second & tf.not_equal(leading, 1)
            return refuse_where(padding, is_padded, *message, _ASK_FOR_EXTENTS)
        # XLNet's template begins with its first text, and ends with `<sep> <cls>`.
        is_last = tf.where(has_first, tf.equal(leading, 0), has_second & (leading < trailing))
        last = padding + tf.reduce_sum(tf.cast(is_real, tf.int32), 1) - 1
        return tf.where(is_last & (trailing > 1), last, padding)


def _run(flags: tf.Tensor) -> tf.Tensor:
    """How many flags open each row: `[[T, T, F, T]]` gives `[2]`."""
    return tf.reduce_sum(tf.math.cumprod(tf.cast(flags, tf.int32), 1), 1)


def refuse_nan(value: tf.Tensor, scores: tf.Tensor, samples: tf.Tensor, name: str) -> tf.Tensor:
    message = f"`{name}` has NaN for the text in row ", samples, ". Has the model diverged?"
    return refuse_where(value, tf.math.is_nan(scores), *message)


def with_second_text(value: tf.Tensor, windows: Windows, is_needed: tf.Tensor) -> tf.Tensor:
    """`value`, unless an answer is looked for in rows that have no context at all."""
    return checked(
        value,
        tf.reduce_any(tf.equal(windows.sequences, 1)) | ~tf.reduce_any(is_needed),
        "An answer lies in the second text of a pair, but `features` has none. Call the "
        "preprocessor with `(questions, contexts)`.",
    )
