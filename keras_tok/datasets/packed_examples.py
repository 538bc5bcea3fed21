"""Packs whole examples into rows, and makes training targets of such rows."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

# A released pickle of that function names this module.
from keras_tok.datasets.targets import next_token_targets as next_token_targets
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import lengths_of, positions, ranges, splits_of
from keras_tok.graph.tensors.rows import padded
from keras_tok.layers.core.inputs import Batch
from keras_tok.layers.core.tracing import unconverted
from keras_tok.layers.core.types import Features
from keras_tok.options import whole_number

_EXAMPLES_AT_ONCE = 1024
_MASKS, _IDS = ("padding_mask", "attention_mask"), ("token_ids", "input_ids")


def pack_examples(
    dataset: tf.data.Dataset, sequence_length: int, *, pad_token_id: int = 0
) -> tf.data.Dataset:
    """Fills rows with whole examples, and never splits, drops or repeats one.

    It holds about a thousand examples at a time, and may change the order among those.

    Args:
        dataset: Dicts of equally long vectors, batched or not, dense or ragged. Where there is a
            `padding_mask`, the padding is left out. An example longer than a row raises.
        sequence_length: The length of a row.
        pad_token_id: Pads `token_ids`. Other keys are padded with zero or False.

    Returns:
        A dataset of rows. Each has every key of the examples, and `padding_mask`, `document_ids`
        (the number of each token's example in the dataset, and -1 on padding) and `position_ids`
        (from 0 at the start of each example, and 0 on padding).

    Examples:
        >>> examples = {"token_ids": tf.ragged.constant([[1, 2, 3], [4, 5], [6]])}
        >>> rows = kt.pack_examples(tf.data.Dataset.from_tensors(examples), 4)
        >>> [row["token_ids"].numpy().tolist() for row in rows]
        [[1, 2, 3, 6], [4, 5, 0, 0]]
    """
    length = whole_number("sequence_length", sequence_length, least=1)
    pad = whole_number("pad_token_id", pad_token_id, least=-(2**31))
    windows = (
        _one_by_one(dataset)
        .enumerate()
        .map(unconverted(lambda number, example: _unpadded(number, example, length)))
        .filter(unconverted(lambda example: tf.size(example["document_ids"]) > 0))
        .ragged_batch(_EXAMPLES_AT_ONCE, row_splits_dtype=tf.int32)
        .map(unconverted(_flat))
    )
    # An empty window at the end lets out the row that each window hands on to the next.
    nothing = tf.nest.map_structure(lambda spec: tf.zeros([0], spec.dtype), windows.element_spec)
    windows = windows.concatenate(tf.data.Dataset.from_tensors(nothing))

    def fill(kept: Any, window: Any) -> tuple[Any, Features]:
        columns, lengths = tf.nest.map_structure(lambda *both: tf.concat(both, 0), kept, window)
        return _rows(columns, lengths, length, pad, is_last=tf.size(window[1]) < 1)

    return windows.scan(nothing, unconverted(fill)).unbatch()


def _one_by_one(dataset: tf.data.Dataset) -> tf.data.Dataset:
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(
            f"`dataset` is a {type(dataset).__name__}, not a `tf.data.Dataset`. For a "
            "preprocessor's result, pass `tf.data.Dataset.from_tensors(features)`."
        )
    element = dataset.element_spec
    if not isinstance(element, Mapping) or not element:
        raise TypeError(
            f"The elements of `dataset` are {element}, not dicts. Name each vector, as in "
            '`dataset.map(lambda ids: {"token_ids": ids})`.'
        )
    ranks = {
        key: getattr(spec, "shape", tf.TensorShape(None)).rank for key, spec in element.items()
    }
    if set(ranks.values()) not in ({1}, {2}):
        raise ValueError(
            f"The keys of `dataset` have these numbers of axes: {ranks}. Each must be a vector "
            "with an entry for each token, or each a batch of those. Remove the other keys, and "
            "give an unknown shape with `tf.ensure_shape`."
        )
    return dataset.unbatch() if 2 in ranks.values() else dataset


def _unpadded(number: tf.Tensor, example: Features, length: int) -> Features:
    first, *others = example
    size = tf.size(example[first])
    for key in others:
        size = checked(
            size,
            tf.equal(size, tf.size(example[key])),
            *("Example", number, "has", size, f"entries in `{first}` and", tf.size(example[key])),
            f"in `{key}`. Give every key an entry for each token.",
        )
    mask = next((example[key] for key in _MASKS if key in example), tf.ones([size]))
    with tf.control_dependencies([size]):
        places = positions(tf.cast(mask, tf.bool))
    places = checked(
        places,
        tf.size(places) <= length,
        *("Example", number, "has", tf.size(places), f"tokens, and a row holds {length}. Raise"),
        f"`sequence_length`, or give the preprocessor `sequence_length={length}` to cut it.",
    )
    return {key: tf.gather(column, places) for key, column in example.items()} | {
        "padding_mask": tf.ones_like(places, tf.bool),
        "document_ids": tf.fill(tf.shape(places), tf.cast(number % 2**31, tf.int32)),
        "position_ids": tf.range(tf.size(places)),
    }


def _flat(window: Features) -> tuple[Features, tf.Tensor]:
    """The batches are dense where the examples' length is static."""
    columns = {key: Batch(column).flat() for key, column in window.items()}
    return columns, lengths_of(Batch(window["document_ids"]).last_axis()[1])


def _rows(
    columns: Features, lengths: tf.Tensor, length: int, pad: int, *, is_last: tf.Tensor
) -> tuple[tuple[Features, tf.Tensor], Features]:
    """The examples of the emptiest row, which wait for more, and the other rows as matrices."""
    edges, row_of = splits_of(lengths), _best_fit(lengths, length)
    count = tf.reduce_max(tf.concat([row_of + 1, [0]], 0))
    sizes = tf.math.unsorted_segment_sum(lengths, row_of, count)
    waits = tf.equal(row_of, tf.argmin(tf.concat([sizes, [length]], 0), 0, tf.int32)) & ~is_last

    def tokens_of(examples: tf.Tensor) -> Features:
        places = ranges(tf.gather(edges, examples), tf.gather(edges, examples + 1))
        return {key: tf.gather(column, places) for key, column in columns.items()}

    waiting, done = positions(waits), positions(~waits)
    # Rows in the order of their first examples, so that the long ones do not all come first.
    rows, row_of = tf.unique(tf.gather(row_of, done))
    splits = splits_of(tf.gather(sizes, rows))
    fills = {**dict.fromkeys(_IDS, pad), "document_ids": -1}
    matrices = {
        key: padded(column, splits, length, fills.get(key, _zero_of(column)))
        for key, column in tokens_of(tf.gather(done, tf.argsort(row_of, stable=True))).items()
    }
    return (tokens_of(waiting), tf.gather(lengths, waiting)), matrices


def _zero_of(column: tf.Tensor) -> object:
    return {tf.string: "", tf.bool: False}.get(column.dtype, 0)


def _best_fit(lengths: tf.Tensor, length: int) -> tf.Tensor:
    """The row of each example: longest first, into the fullest row that has room for it.

    Lengths [2, 3, 1] in rows of 4 give [1, 0, 0].
    """
    order, rows = tf.argsort(-lengths, stable=True), tf.range(tf.size(lengths))

    def place(step: tf.Tensor, room: tf.Tensor, row_of: tf.Tensor) -> tuple[tf.Tensor, ...]:
        example = tf.gather(order, step)
        left = room - tf.gather(lengths, example)
        row = tf.argmin(tf.where(left < 0, length, left), 0, tf.int32)
        room = tf.where(tf.equal(rows, row), left, room)
        return step + 1, room, tf.where(tf.equal(rows, example), row, row_of)

    first = (0, tf.fill(tf.shape(lengths), length), rows)
    return tf.while_loop(lambda step, *_: step < tf.size(lengths), place, first)[2]
