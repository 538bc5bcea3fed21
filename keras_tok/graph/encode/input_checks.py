"""The limits on what goes in, as graph ops, so that they hold in a SavedModel too."""

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import positions
from keras_tok.graph.tensors.rows import first_where
from keras_tok.graph.tensors.utf8 import is_valid, with_replacements

# Places in a batch are int32, and normalising can make a text 13 times as long.
MAX_BATCH_BYTES = 128 << 20


def checked_texts(texts: tf.Tensor, *, strict: bool, max_text_bytes: int) -> tf.Tensor:
    """The texts as valid UTF-8. Raises for a text or a batch that is too long."""
    lengths = tf.cast(tf.strings.length(texts), tf.int64)
    total = tf.reduce_sum(lengths)
    valid = is_valid(texts)

    def repaired_or_refused() -> tf.Tensor:
        too_long = lengths > max_text_bytes
        result = checked(
            texts,
            ~tf.reduce_any(too_long),
            "The text in row",
            positions(too_long)[:1],
            "has",
            first_where(too_long, lengths),
            f"bytes, but max_text_bytes is {max_text_bytes}. "
            "Cut the text, or raise max_text_bytes.",
        )
        with tf.control_dependencies([result]):
            result = checked(
                result,
                total <= MAX_BATCH_BYTES,
                "The batch has",
                total,
                f"bytes, but {MAX_BATCH_BYTES} is the most that 32-bit indices can follow. "
                "Use smaller batches.",
            )
        if not strict:
            return with_replacements(result)
        return checked(
            result,
            tf.reduce_all(valid),
            "The text in row",
            positions(~valid)[:1],
            "is not valid UTF-8. Decode it from its real encoding, or pass errors='replace'.",
        )

    surely_fine = tf.reduce_all(valid) & (total <= min(max_text_bytes, MAX_BATCH_BYTES))
    return tf.cond(surely_fine, lambda: texts, repaired_or_refused)
