"""From labelled spans of characters to what a model is trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from keras_tok.graph.spans.answers import answer_positions
from keras_tok.graph.spans.entities import OUTSIDE, Tags, token_labels
from keras_tok.graph.spans.windows import Windows
from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.indexing import lengths_of, row_ids
from keras_tok.layers.core.inputs import Batch, as_tensor, text_batch
from keras_tok.layers.core.tracing import Traces, unconverted
from keras_tok.layers.core.types import Features, Tensor
from keras_tok.layers.rows.predictions import RowPositions
from keras_tok.options import whole_number

_TRACES = Traces()


@unconverted
def align_answers(features: Features, spans: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """The first and the last token of each row's answer, as targets for a model that extracts.

    Args:
        features: A `Preprocessor`'s rows of questions and contexts, with the outputs `offsets`,
            `sequence_ids` and `sample_index`.
        spans: `[texts, 2]`: the start and end of each answer in its context, in the preprocessor's
            `offset_unit`. An empty span means that there is no answer.

    Returns:
        `(start_positions, end_positions)`. In a row that lacks part of the answer, both are the
        position of the classification token.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> outputs = ["offsets", "sequence_ids", "sample_index"]
        >>> features = kt.Preprocessor(bert, outputs=outputs)(["Where"], ["in New York"])
        >>> [each.numpy().tolist() for each in kt.align_answers(features, [[3, 11]])]
        [[4], [5]]
    """
    rows, spans = RowPositions.of(features, with_words=False), _spans(spans, (1, 2), "[texts, 2]")

    def build(windows: Windows, *spans: tf.Tensor) -> Any:
        pairs = _pairs(*spans)
        return answer_positions(windows.of(tf.shape(pairs)[0], "spans"), pairs)

    starts, ends = rows.run(_TRACES, "answers", build, *_flat(spans))
    return (starts[0], ends[0]) if rows.single else (starts, ends)


@unconverted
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
    ignore = whole_number("ignore", ignore, least=-(2**31))

    def build(windows: Windows, names: Any, splits: Any, own_splits: Any, *spans: Any) -> Any:
        size = tf.maximum(tf.size(splits), tf.size(own_splits))
        ours, theirs = (tf.pad(s + 1, [[0, size - tf.size(s)]]) for s in (splits, own_splits))
        message = "`spans` and `span_labels` differ in length in row ", tf.range(size) - 1
        with tf.control_dependencies(
            [refuse_where(size, tf.not_equal(ours, theirs), *message, ". Give each span a name.")]
        ):
            windows, pairs = windows.of(tf.size(splits) - 1, "span_labels"), _pairs(*spans)
            return token_labels(windows, row_ids(splits), pairs, names, tags, ignore)

    own_splits = Batch(spans).last_axis()[0].last_axis()[1]
    vectors = names.flat(), names.last_axis()[1], own_splits, *_flat(spans)
    return rows.like_rows(rows.run(_TRACES, (ignore, *tags.labels), build, *vectors))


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


def _flat(spans: Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """All numbers, and the splits between the spans."""
    return Batch(spans).flat(), Batch(spans).last_axis()[1]


def _pairs(numbers: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    is_pair = tf.reduce_all(tf.equal(lengths_of(splits), 2))
    numbers = checked(numbers, is_pair, "Each of `spans` is two numbers: its start and its end.")
    return tf.reshape(tf.saturate_cast(numbers, tf.int32), [-1, 2])
