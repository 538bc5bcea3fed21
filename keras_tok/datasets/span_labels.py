"""From labelled spans of characters to what a model is trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from keras_tok.graph.spans.answers import answer_positions
from keras_tok.graph.spans.entities import token_labels
from keras_tok.graph.spans.tags import OUTSIDE, Tags
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import lengths_of, positions, row_ids
from keras_tok.layers.core.inputs import Batch, as_tensor, text_batch
from keras_tok.layers.core.tracing import readable_errors, unconverted
from keras_tok.layers.core.types import Features, Tensor
from keras_tok.layers.rows.predictions import RowPositions, windows_of
from keras_tok.options import whole_number


@unconverted
@readable_errors()
def align_answers(features: Features, spans: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """The first and the last token of each row's answer, as targets for a model that extracts.

    Args:
        features: A `Preprocessor`'s rows of questions and contexts, with the outputs `offsets`,
            `sequence_ids` and `sample_index`.
        spans: `[texts, 2]`: the start and end of each answer in its context, in the preprocessor's
            `offset_unit`. An empty span means that there is no answer.

    Returns:
        `(start_positions, end_positions)`. Both are 0 in a row that lacks part of the answer.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> outputs = ["offsets", "sequence_ids", "sample_index"]
        >>> features = kt.Preprocessor(bert, outputs=outputs)(["Where"], ["in New York"])
        >>> [each.numpy().tolist() for each in kt.align_answers(features, [[3, 11]])]
        [[4], [5]]
    """
    rows, spans = RowPositions.of(features, with_words=False), _spans(spans, (1, 2), "[texts, 2]")
    spans = _pairs(spans)
    starts, ends = answer_positions(
        windows_of(*rows.columns).of(tf.shape(spans)[0], "spans"), spans
    )
    return (starts[0], ends[0]) if rows.single else (starts, ends)


@unconverted
@readable_errors()
def align_spans(
    features: Features,
    spans: Any,
    span_labels: Any,
    labels: Sequence[str] | Mapping[int, str],
    *,
    ignore: int = -100,
) -> Tensor:
    """Each token's place in `labels`, as targets for a tagging model. `EntitySpans` undoes it.

    A token that overlaps a span belongs to it. Spans that overlap each other raise.

    Args:
        features: A `Preprocessor`'s rows, with the outputs `offsets`, `word_ids`, `sequence_ids`
            and `sample_index`.
        spans: `[texts, n, 2]`, dense or ragged, in the preprocessor's `offset_unit`.
        span_labels: `[texts, n]`: names such as `"PER"`. The name `""` marks padding.
        labels: The model's, as for `EntitySpans`. One of them is `"O"`.
        ignore: The value for the template's tokens, padding and a second text.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> outputs = ["offsets", "word_ids", "sequence_ids", "sample_index"]
        >>> features = kt.Preprocessor(bert, outputs=outputs)(["in New York"])
        >>> labels = ["O", "B-LOC", "I-LOC"]
        >>> kt.align_spans(features, [[[3, 11]]], [["LOC"]], labels).numpy().tolist()
        [[-100, 0, 1, 2, -100]]
    """
    tags, rows = Tags(labels), RowPositions.of(features, with_words=True)
    if OUTSIDE not in tags.labels:
        raise ValueError(f'`labels` has no "{OUTSIDE}" for the tokens outside all spans. Add it.')
    names = text_batch(span_labels, "span_labels", 'Pass names such as "PER".')
    if names.rank not in (1, 2):
        raise ValueError(f"`span_labels` has {names.rank} axes. Pass [texts, n].")
    spans = _spans(spans, (names.rank + 1,), "[texts, n, 2], beside `span_labels` of [texts, n]")
    splits, pairs = names.last_axis()[1], _pairs(spans)
    counts = lengths_of(splits)
    differs = tf.not_equal(tf.size(pairs), 2 * splits[-1])[None]
    if isinstance(spans, tf.RaggedTensor) and names.rank == 2:
        own, size = (
            tf.cast(spans.row_lengths(), tf.int32),
            tf.maximum(spans.nrows(tf.int32), tf.size(counts)),
        )
        differs = tf.not_equal(*(tf.pad(n + 1, [[0, size - tf.size(n)]]) for n in (own, counts)))
    pairs = checked(
        pairs,
        ~tf.reduce_any(differs),
        *("`spans` and `span_labels` differ in length in row", positions(differs)[:1]),
        "or after it. Give each span one name.",
    )
    windows = windows_of(*rows.columns).of(tf.size(counts), "span_labels")
    ignore = whole_number("ignore", ignore, least=-(2**31))
    return rows.like_rows(token_labels(windows, row_ids(splits), pairs, names.flat(), tags, ignore))


def _spans(value: Any, ranks: tuple[int, ...], wanted: str) -> Tensor:
    spans = as_tensor(value)
    if isinstance(value, list | tuple) and not tf.nest.flatten(value):  # no span shows the shape
        empty = tf.zeros([0, 2], tf.int32)
        return tf.RaggedTensor.from_row_lengths(empty, [0] * len(value)) if value else empty
    if spans.shape.rank not in ranks or spans.shape[-1] not in (2, None):
        raise ValueError(f"`spans` has the shape {spans.shape}. Pass {wanted}.")
    if not spans.dtype.is_integer:
        raise TypeError(f"`spans` holds {spans.dtype.name}. Pass whole numbers.")
    return spans


def _pairs(spans: Tensor) -> tf.Tensor:
    batch = Batch(tf.cast(spans, tf.int32))
    is_pair = tf.equal(lengths_of(batch.last_axis()[1]), 2)
    message = "Each of `spans` is two numbers: its start and its end."
    return tf.reshape(checked(batch.flat(), tf.reduce_all(is_pair), message), [-1, 2])
