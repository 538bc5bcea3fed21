"""Where the tokens of a preprocessor's rows lie in their texts."""

from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import flags_at, positions
from keras_tok.graph.tensors.rows import left_neighbours


class Windows(NamedTuple):
    """Matrices of `[rows, tokens]`, apart from `samples`. A text has one row or several."""

    starts: tf.Tensor
    ends: tf.Tensor
    sequences: tf.Tensor
    samples: tf.Tensor
    words: tf.Tensor | None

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


def with_second_text(value: tf.Tensor, windows: Windows, is_needed: tf.Tensor) -> tf.Tensor:
    """`value`, unless an answer is looked for in rows that have no context at all."""
    return checked(
        value,
        tf.reduce_any(tf.equal(windows.sequences, 1)) | ~tf.reduce_any(is_needed),
        "An answer lies in the second text of a pair, but `features` has none. Call the "
        "preprocessor with `(questions, contexts)`.",
    )
