"""The limits on what goes in, as graph ops, so that they hold in a SavedModel too."""

import tensorflow as tf

from keras_tok.graph.tensors.indexing import require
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
        row = _first(too_long)
        size = tf.concat([lengths, [0]], 0)[row]
        result = require(
            ~tf.reduce_any(too_long),
            _message("The text in row ", row, " has ", size, " bytes, but max_text_bytes is ")
            + f"{max_text_bytes}. Cut the text, or raise max_text_bytes.",
            texts,
        )
        with tf.control_dependencies([result]):
            result = require(
                total <= MAX_BATCH_BYTES,
                _message("The batch has ", total, f" bytes, but {MAX_BATCH_BYTES} is the most ")
                + "that 32-bit indices can follow. Use smaller batches.",
                result,
            )
        if not strict:
            return with_replacements(result)
        return require(
            tf.reduce_all(valid),
            _message("The text in row ", _first(~valid), " is not valid UTF-8. Decode it from its ")
            + "real encoding, or pass errors='replace'.",
            result,
        )

    surely_fine = tf.reduce_all(valid) & (total <= min(max_text_bytes, MAX_BATCH_BYTES))
    return tf.cond(surely_fine, lambda: texts, repaired_or_refused)


def _first(mask: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.concat([mask, [True]], 0))[0, 0]


def _message(*parts: str | tf.Tensor) -> tf.Tensor:
    return tf.strings.join([p if isinstance(p, str) else tf.strings.as_string(p) for p in parts])
