"""The limits on what goes in, as graph ops, so that they hold in a SavedModel too."""

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.light_ops import all_of, literal
from keras_tok.graph.tensors.utf8 import is_valid, with_replacements

# Places in a batch are int32, and normalising can make a text 13 times as long.
MAX_BATCH_BYTES = 128 << 20


def checked_texts(texts: tf.Tensor, *, strict: bool, max_text_bytes: int) -> tf.Tensor:
    """The texts as valid UTF-8. Raises for a text or a batch that is too long."""
    lengths = tf.cast(tf.strings.length(texts), tf.int64)
    total, valid = tf.reduce_sum(lengths, literal(0)), is_valid(texts)

    def repaired_or_refused() -> tf.Tensor:
        row = "The text in row ", tf.range(tf.size(texts))
        size = " has ", lengths, f" bytes, but max_text_bytes is {max_text_bytes}. "
        advice = "Cut the text, or raise max_text_bytes."
        result = refuse_where(texts, lengths > max_text_bytes, *row, *size, advice)
        limit = f"bytes, but {MAX_BATCH_BYTES} is the most that 32-bit indices can follow."
        with tf.control_dependencies([result]):
            fits = total <= MAX_BATCH_BYTES
            result = checked(result, fits, "The batch has", total, limit, "Use smaller batches.")
        if not strict:
            return with_replacements(result)
        advice = "Decode it from its real encoding, or pass errors='replace'."
        return refuse_where(result, ~valid, *row, " is not valid UTF-8. ", advice)

    surely_fine = all_of(valid) & (total <= min(max_text_bytes, MAX_BATCH_BYTES))
    return tf.cond(surely_fine, lambda: texts, repaired_or_refused)
