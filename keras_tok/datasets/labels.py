"""From a label for each word to a label for each token."""

from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.indexing import flags_at, lengths_of, previous, row_ids
from keras_tok.layers.core.inputs import Batch, as_tensor, id_batch
from keras_tok.layers.core.tracing import Traces
from keras_tok.layers.core.types import IdInput, Tensor
from keras_tok.options import switch, whole_number

_TRACES = Traces()


def align_labels(
    word_ids: IdInput, labels: IdInput, *, ignore: int = -100, first_only: bool = True
) -> Tensor:
    """Gives each token the label of its word. It runs in a graph too.

    Args:
        word_ids: A preprocessor's output of that name, for one text or a batch.
        labels: A number for each word of each text, as lists or as a dense or ragged tensor.
        ignore: The label of special tokens and padding, which a loss's `ignore_class` skips.
        first_only: Label only the first token of a word, and give the others `ignore`.

    Examples:
        >>> kt.align_labels([-1, 0, 0, 1, -1], [7, 8]).numpy().tolist()
        [-100, 7, -100, 8, -100]
    """
    ignore = whole_number("ignore", ignore, least=-(2**31))
    first_only = switch("first_only", first_only)
    words, given = id_batch(word_ids), _label_batch(labels, ignore)
    if words.rank == 0 or words.rank != given.rank:
        raise ValueError(
            f"`word_ids` has {words.rank} axes and `labels` has {given.rank}. Pass a row of labels "
            "for each row of word ids."
        )

    def aligned(words: Any, token_splits: Any, labels: Any, label_splits: Any) -> tf.Tensor:
        words, counts = tf.cast(words, tf.int32), lengths_of(label_splits)
        rows = checked(
            row_ids(token_splits),
            tf.equal(tf.size(token_splits), tf.size(label_splits)),
            *(
                "`word_ids` has",
                tf.size(token_splits) - 1,
                "rows and `labels` has",
                tf.size(counts),
            ),
            "rows. For windows, repeat the labels first: `tf.gather(labels, sample_index)`.",
        )
        missing = "Row ", rows, " has no label for its word ", words, " (counted from 0). "
        words = refuse_where(
            words, words >= tf.gather(counts, rows), *missing, "Pass one for each."
        )
        labelled = words >= 0
        if first_only:
            begins_row = flags_at(token_splits, tf.size(words) + 1)[:-1]
            labelled &= begins_row | tf.not_equal(words, previous(words, -1))
        places = tf.where(labelled, tf.gather(label_splits, rows) + words, tf.size(labels))
        return tf.gather(tf.concat([labels, tf.cast([ignore], labels.dtype)], 0), places)

    vectors = [part for batch in (words, given) for part in (batch.flat(), batch.last_axis()[1])]
    return words.restore(_TRACES.run((ignore, first_only), aligned, *vectors))


def _label_batch(labels: Any, ignore: int) -> Batch:
    labels = as_tensor(labels)
    if labels.dtype == tf.string:
        raise TypeError("`labels` holds strings. Number them first, as `StringLookup` does.")
    kind = labels.dtype
    if kind.is_unsigned or kind.is_bool or not kind.min <= ignore <= kind.max:  # to hold `ignore`
        labels = tf.cast(labels, tf.int32)
    return Batch(labels)
