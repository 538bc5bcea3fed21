"""Packs whole examples into rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import tensorflow as tf

from keras_tok.graph.rows.bins import first_fit
from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.indexing import (
    count_below,
    following,
    lengths_of,
    looked_up,
    positions,
    previous,
    ranges,
    repeated,
    splits_of,
)
from keras_tok.graph.tensors.rows import padded
from keras_tok.layers.core.inputs import Batch
from keras_tok.layers.core.tracing import unconverted
from keras_tok.layers.core.types import Features
from keras_tok.layers.rows.outputs import find_output
from keras_tok.options import whole_number

_EXAMPLES_IN_BATCH = 128
_ROWS_AT_ONCE, _TOKENS_AT_ONCE = 512, 2**23
_IN_PARALLEL = {"num_parallel_calls": 2, "deterministic": True}
_UNMARKED_PADDING = (
    "The rows of `dataset` are padded and have no `padding_mask`, so their padding would pass for "
    'tokens. Add that to the preprocessor\'s `outputs`, or give it padding="none".'
)
_READ = ("token_ids", "padding_mask", "assistant_mask")


def pack_examples(
    dataset: tf.data.Dataset, sequence_length: int, *, pad_token_id: int | None = None
) -> tf.data.Dataset:
    """Fills rows with whole examples, and never splits, drops or repeats one.

    It holds about 500 rows' worth of examples at a time, and may change the order among those.

    Args:
        dataset: Dicts of equally long vectors, batched or not, dense or ragged. Padded rows need
            `padding_mask`, or if padded on the right, `assistant_mask` and `pad_token_id`. An
            example longer than a row raises, and an empty one, as with an `error`, is left out.
        sequence_length: The length of a row.
        pad_token_id: Pads `token_ids`. None is 0. Other keys are padded with zero or False.

    Returns:
        A dataset of rows. Each has every vector of the examples, `padding_mask`, `document_ids`
        (the number of each token's example in the dataset, and -1 on padding) and `position_ids`
        (from 0 at the start of each example, and 0 on padding).

    Examples:
        >>> examples = {"token_ids": tf.ragged.constant([[1, 2, 3], [4, 5], [6]])}
        >>> rows = kt.pack_examples(tf.data.Dataset.from_tensors(examples), 4)
        >>> [row["token_ids"].numpy().tolist() for row in rows]
        [[1, 2, 3, 6], [4, 5, 0, 0]]
    """
    length = whole_number("sequence_length", sequence_length, least=1)
    pad = whole_number("pad_token_id", pad_token_id or 0, least=-(2**31))
    size = min(length * min(_ROWS_AT_ONCE, max(8, _TOKENS_AT_ONCE // length)), 2**28)

    def number(count: tf.Tensor, batch: dict[str, Any]) -> tuple[tf.Tensor, Any]:
        sizes = next(iter(batch.values()))[1]
        return count + tf.size(sizes, tf.int64), (count, batch)

    windows = (
        _in_batches(_vectors_of(dataset, pad_token_id))
        .scan(tf.constant(0, tf.int64), unconverted(number))
        .map(unconverted(partial(_tokens, length=length)), **_IN_PARALLEL)
        .filter(unconverted(lambda columns: tf.size(columns["document_ids"]) > 0))
        .rebatch(size)
    )
    # An empty window at the end lets out what each window hands on to the next.
    nothing = tf.nest.map_structure(lambda spec: tf.zeros([0], spec.dtype), windows.element_spec)
    windows = windows.concatenate(tf.data.Dataset.from_tensors(nothing))

    def plan(kept: Features, window: Features) -> tuple[Features, Any]:
        columns = tf.nest.map_structure(lambda *both: tf.concat(both, 0), kept, window)
        return _plan(columns, length, is_last=tf.size(window["document_ids"]) < size)

    # Only the plan waits for the window before it.
    plans = windows.prefetch(1).scan(nothing, unconverted(plan))
    return plans.map(unconverted(partial(_rows, length=length, pad=pad)), **_IN_PARALLEL).unbatch()


def _vectors_of(dataset: tf.data.Dataset, pad: int | None) -> tf.data.Dataset:
    """Returns the keys that have an entry for each token, with a mask if rows may be padded."""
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
    # `truncated` and `error` have one entry for each example, also under other names.
    most = max(rank or 0 for rank in ranks.values())
    ranks = {
        key: rank
        for key, rank in ranks.items()
        if rank != most - 1 or element[key].dtype not in (tf.bool, tf.string)
    }
    if set(ranks.values()) not in ({1}, {2}):
        raise ValueError(
            f"The keys of `dataset` have these numbers of axes: {ranks}. Each must be a vector "
            "with an entry for each token, or each a batch of those. Remove the other keys, and "
            "give an unknown shape with `tf.ensure_shape`."
        )
    ids, mask, trained = (find_output(key, ranks) or "" for key in _READ)
    may_be_padded = ids and not mask and isinstance(element[ids], tf.TensorSpec)
    # In rows of one length, pad tokens at the end are padding unless they are trained on.
    is_trimmed = may_be_padded and trained and (most == 2 or element[ids].shape[-1])
    if is_trimmed and pad is None:
        raise ValueError(_UNMARKED_PADDING)

    def choose(example: Features) -> Features:
        vectors = {key: example[key] for key in ranks}
        if not may_be_padded:
            return vectors
        is_pad = example[ids] == (pad or 0)
        edges = [is_pad[..., :2], is_pad[..., -2:]]  # one pad token may be a start or end token
        if is_trimmed:
            is_real = tf.cast(~is_pad | tf.cast(example[trained], tf.bool), tf.int32)
            vectors["padding_mask"] = tf.cumsum(is_real, -1, reverse=True) > 0
            edges = [edges[0] & vectors["padding_mask"][..., :2]]
        is_padded = tf.reduce_any([tf.math.count_nonzero(edge, -1) > 1 for edge in edges])
        return vectors | {ids: checked(example[ids], ~is_padded, _UNMARKED_PADDING)}

    return dataset.map(unconverted(choose))


def _in_batches(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """For each key, a batch's values, flat, and how many of them each example has."""

    def flat(batch: Features) -> dict[str, Any]:
        columns = {key: Batch(column) for key, column in batch.items()}
        return {
            key: (each.flat(), lengths_of(each.last_axis()[1])) for key, each in columns.items()
        }

    def with_sizes(example: Features) -> dict[str, Any]:
        return {key: (column, tf.size(column)) for key, column in example.items()}

    def without_filling(batch: dict[str, Any]) -> dict[str, Any]:
        return {key: (_beginnings(rows, sizes), sizes) for key, (rows, sizes) in batch.items()}

    if any(spec.shape.rank == 2 for spec in dataset.element_spec.values()):
        return dataset.map(unconverted(flat))
    # `ragged_batch` runs a function for each key of each example, which takes far longer.
    batches = dataset.map(unconverted(with_sizes)).padded_batch(_EXAMPLES_IN_BATCH)
    return batches.map(unconverted(without_filling))


def _beginnings(rows: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """`[[1, 2], [3, 0]]` and `[2, 1]` give `[1, 2, 3]`."""
    starts = tf.range(tf.size(sizes)) * tf.shape(rows)[1]
    return tf.gather(tf.reshape(rows, [-1]), ranges(starts, starts + sizes))


def _tokens(first_number: tf.Tensor, batch: dict[str, Any], length: int) -> Features:
    """The columns of a batch without its padding, and the number of each token's example."""
    (first, (_, sizes)), *others = batch.items()
    numbers = first_number + tf.range(tf.size(sizes, tf.int64))
    for key, (_, its_sizes) in others:
        wrong = ("Example ", numbers, " has ", sizes, f" entries in `{first}` and ", its_sizes)
        advice = f" in `{key}`. Give every key an entry for each token."
        sizes = refuse_where(sizes, sizes != its_sizes, *wrong, advice)
    columns = {key: values for key, (values, _) in batch.items()}
    if mask := find_output("padding_mask", columns):
        with tf.control_dependencies([sizes]):
            places = positions(tf.cast(columns[mask], tf.bool))
        columns = {key: tf.gather(column, places) for key, column in columns.items()}
        sizes = lengths_of(count_below(places, splits_of(sizes)))
    advice = f"Raise `sequence_length`, or cut it with a preprocessor's `sequence_length={length}`."
    wrong = ("Example ", numbers, " has ", sizes, f" tokens, and a row holds {length}. ", advice)
    sizes = refuse_where(sizes, sizes > length, *wrong)
    for key in ("padding_mask", "position_ids"):  # which the rows get anew
        columns.pop(key, None)
    return columns | {"document_ids": repeated(tf.cast(numbers % 2**31, tf.int32), sizes)}


def _plan(columns: Features, length: int, *, is_last: tf.Tensor) -> tuple[Features, Any]:
    """The examples that wait for more, and the arguments of `_rows` for the others.

    Those of the emptiest row wait, and so does the last, which may go on in the next window.
    """
    documents = columns["document_ids"]
    starts = positions(tf.not_equal(documents, previous(documents, -1)))
    ends = following(starts, tf.size(documents))
    count = tf.size(starts) - tf.cast(~is_last, tf.int32)
    lengths = (ends - starts)[:count]
    row_of = first_fit(lengths, length)
    sizes = tf.math.unsorted_segment_sum(
        lengths, row_of, tf.reduce_max(tf.pad(row_of + 1, [[0, 1]]))
    )
    waits = tf.equal(row_of, tf.argmin(tf.concat([sizes, [length]], 0), 0, tf.int32)) & ~is_last

    waiting, done = positions(tf.concat([waits, [~is_last]], 0)), positions(~waits)
    # Rows in the order of their first examples, so that the long ones do not all come first.
    rows, row_of = tf.unique(tf.gather(row_of, done))
    done = tf.gather(done, tf.argsort(row_of, stable=True))
    kept = _between(columns, tf.gather(starts, waiting), tf.gather(ends, waiting))
    return kept, (columns, tf.gather(starts, done), tf.gather(ends, done), tf.gather(sizes, rows))


def _between(columns: Features, starts: tf.Tensor, ends: tf.Tensor) -> Features:
    places = ranges(starts, ends)
    return {key: looked_up(column, places) for key, column in columns.items()}


def _rows(
    columns: Features, starts: tf.Tensor, ends: tf.Tensor, sizes: tf.Tensor, length: int, pad: int
) -> Features:
    """Those examples one after another, in rows that hold `sizes` tokens."""
    places = ranges(0, ends - starts)
    packed = _between(columns, starts, ends) | {
        "padding_mask": tf.ones_like(places, tf.bool),
        "position_ids": places,
    }
    fills, splits = {find_output("token_ids", packed): pad, "document_ids": -1}, splits_of(sizes)
    return {
        key: padded(column, splits, length, fills.get(key, tf.zeros([], column.dtype)))
        for key, column in packed.items()
    }
