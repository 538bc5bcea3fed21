"""Packs a stream of documents into full rows."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from keras_tok.corpus.batches import BATCH_BYTES
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.rows.layout import Layout, token_count
from keras_tok.graph.tensors.indexing import following, positions, previous, row_ids, run_indices
from keras_tok.layers.core.base import refuse_overrides
from keras_tok.layers.core.inputs import Batch, text_batch
from keras_tok.layers.core.tracing import unconverted
from keras_tok.layers.rows.noise_inputs import within_vocabulary
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import Engine, engine_of
from keras_tok.options import switch, whole_number
from keras_tok.spec import Slot

_DOCUMENTS_AT_ONCE = 128
_MOST_DOCUMENTS = 4096  # that wait for a batch to fill up
_TOKENS_AT_ONCE = 2**15


def pack_documents(
    dataset: tf.data.Dataset,
    tokenizer: Tokenizer,
    sequence_length: int,
    *,
    add_start_token: bool | None = None,
    add_special_tokens: bool = False,
) -> tf.data.Dataset:
    """Joins the documents of `dataset`, each followed by the end token, and cuts them into rows.

    Each element of the result is one row, and only the last row is padded. It has these keys, each
    of shape `[sequence_length]`:

    - `token_ids` and `padding_mask`.
    - `document_ids`: the number of each token's document in the dataset, and -1 on padding.
    - `position_ids`: from 0 at the start of each document and of each row, and 0 on padding.

    Args:
        dataset: Texts, or the ids of each as `read_shards` gives them, batched or not. A batch of
            ids holds no padding.
        tokenizer: It needs an end token.
        sequence_length: The length of a row.
        add_start_token: Put the start token before each document. None follows the tokenizer's
            `add_bos`. Ids that have a start or an end token do not gain a second.
        add_special_tokens: Put each row in the model's template, as RoBERTa's rows were. Its
            tokens count as part of the documents beside them.

    Examples:
        >>> texts = tf.data.Dataset.from_tensor_slices(["a", "bc"])
        >>> rows = kt.pack_documents(texts, kt.ByteTokenizer(end_token="<end>"), 3)
        >>> [row["token_ids"].numpy().tolist() for row in rows]
        [[97, 256, 98], [99, 256, 256]]
    """
    engine = engine_of(tokenizer, "pack_documents")
    refuse_overrides(type(tokenizer), "pack_documents")
    template = engine.spec.template if switch("add_special_tokens", add_special_tokens) else ()
    length = whole_number("sequence_length", sequence_length, least=token_count(template) + 1)
    room, leading = length - token_count(template), _leading_ids(tokenizer, add_start_token)
    if tokenizer.end_token_id is None:
        raise ValueError(
            f"This {type(tokenizer).__name__} has no end token to put between documents. "
            "Make it with `end_token=`, which names one or adds it."
        )

    def with_ends(documents: Any) -> tuple[tf.Tensor, tf.Tensor]:
        bare = Encoding(*_bare_ids(documents, engine, leading, tokenizer.end_token_id), {})
        rows = Layout([bare], [*map(Slot, leading), Slot("A"), Slot(tokenizer.end_token_id)])
        return rows.token_ids(), rows.row_splits

    def number(count: tf.Tensor, batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[Any, ...]:
        ids, row_splits = batch
        numbers = (count + tf.range(tf.size(row_splits, tf.int64) - 1)) % 2**31
        documents = tf.gather(tf.cast(numbers, tf.int32), row_ids(row_splits))
        return count + tf.size(numbers, tf.int64), (ids, documents)

    def as_rows(ids: tf.Tensor, documents: tf.Tensor) -> dict[str, tf.Tensor]:
        if token_count(template):
            ids, documents = _in_template(ids, documents, template, room)

        def rows(values: tf.Tensor, fill: int | bool) -> tf.Tensor:
            filled = tf.pad(values, [[0, -tf.size(values) % length]], constant_values=fill)
            return tf.reshape(filled, [-1, length])

        return {
            "token_ids": tf.cast(rows(ids, engine.padding_id), tokenizer.output_dtype),
            "document_ids": rows(documents, -1),
            "position_ids": rows(_positions_in_runs(documents, length), 0),
            "padding_mask": rows(tf.ones_like(ids, tf.bool), False),
        }

    return (
        _in_batches(dataset)
        .map(unconverted(with_ends), num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
        .scan(tf.constant(0, tf.int64), unconverted(number))
        .filter(unconverted(lambda ids, documents: tf.size(ids) > 0))
        .rebatch(room * max(1, _TOKENS_AT_ONCE // length))
        .map(unconverted(as_rows), num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
        .unbatch()
    )


def _leading_ids(tokenizer: Tokenizer, add_start_token: bool | None) -> tuple[int, ...]:
    own = engine_of(tokenizer).spec.leading_ids
    if add_start_token is None or not switch("add_start_token", add_start_token):
        return own if add_start_token is None else ()
    if not own and tokenizer.start_token_id is None:
        raise ValueError(
            f"This {type(tokenizer).__name__} has no start token. Make it with `start_token=`, or "
            "leave `add_start_token` out."
        )
    return own or (tokenizer.start_token_id,)


def _in_template(
    ids: tf.Tensor, documents: tf.Tensor, template: Sequence[Slot], room: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each `room` tokens in the template, whose own take the documents of the first and last."""
    splits = tf.concat([tf.range(0, tf.size(ids), room), [tf.size(ids)]], 0)
    rows = Layout([Encoding(ids, splits, {})], template)
    # Each token of a laid-out row has the document of the nearest token of the text.
    row, before = row_ids(rows.row_splits), [slot.content for slot in template].index("A")
    nearest = row * room + tf.clip_by_value(rows.positions() - before, 0, room - 1)
    return rows.token_ids(), tf.gather(documents, tf.minimum(nearest, tf.size(ids) - 1))


def _in_batches(dataset: tf.data.Dataset) -> tf.data.Dataset:
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(
            f"`dataset` is a {type(dataset).__name__}, not a `tf.data.Dataset`. For a list of "
            "texts, pass `tf.data.Dataset.from_tensor_slices(texts)`."
        )
    element = dataset.element_spec
    dtype = getattr(element, "dtype", tf.bool)
    if dtype == tf.string:
        return _by_bytes(dataset.batch(_DOCUMENTS_AT_ONCE) if element.shape.rank == 0 else dataset)
    if not dtype.is_integer or element.shape.rank not in (1, 2):
        raise TypeError(
            f"The elements of `dataset` are {element}, not strings or rows of ids. Pick the text "
            'out first, as in `dataset.map(lambda example: example["text"])`.'
        )
    if element.shape.rank == 2:
        return dataset
    # `ragged_batch` runs a function for each row, which takes ten times as long as this op.
    vectors = dataset.map(unconverted(lambda ids: ids))  # a ragged row becomes a dense vector
    return vectors.sparse_batch(4 * _DOCUMENTS_AT_ONCE, [None]).map(unconverted(_as_ragged))


def _as_ragged(rows: tf.SparseTensor) -> tf.RaggedTensor:
    places, count = rows.indices[:, 0], rows.dense_shape[0]
    return tf.RaggedTensor.from_value_rowids(rows.values, places, count, validate=False)


def _by_bytes(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Joins small batches of texts and cuts large ones, to about the bytes that encode fastest."""

    def gather(waiting: tf.Tensor, batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, ...]:
        texts, is_last = tf.concat([waiting, batch[0]], 0), batch[1]
        size = tf.reduce_sum(tf.cast(tf.strings.length(texts), tf.int64))
        is_full = is_last | (size >= BATCH_BYTES) | (tf.size(texts) >= _MOST_DOCUMENTS)
        count = tf.where(is_full, tf.size(texts), 0)
        return texts[count:], texts[:count]

    def cut(texts: tf.Tensor) -> tf.data.Dataset:
        sizes = tf.cast(tf.strings.length(texts), tf.int64)
        part = tf.cumsum(sizes, exclusive=True) // (2 * BATCH_BYTES)
        starts = positions(tf.not_equal(part, previous(part, -1)))
        spans = tf.data.Dataset.from_tensor_slices((starts, following(starts, tf.size(texts))))
        return spans.map(unconverted(lambda start, end: texts[start:end]))

    nothing = tf.zeros([0], tf.string)
    return (
        batches.map(unconverted(lambda texts: (text_batch(texts).flat(), False)))
        .concatenate(tf.data.Dataset.from_tensors((nothing, True)))
        .scan(nothing, unconverted(gather))
        .filter(unconverted(lambda texts: tf.size(texts) > 0))
        .flat_map(unconverted(cut))
    )


def _bare_ids(
    documents: Any, engine: Engine, leading: tuple[int, ...], end_id: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """The flat ids and row splits, without the tokens that a tokenizer or packing puts around."""
    if documents.dtype == tf.string:
        encoding = engine.encoder.encode(documents)
        return encoding.ids, encoding.row_splits
    ids = within_vocabulary(Batch(documents).flat(), len(engine.spec.vocabulary))
    splits = Batch(documents).last_axis()[1]
    starts, ends, beyond = splits[:-1], splits[1:], tf.concat([ids, [-1]], 0)
    for id_ in engine.spec.leading_ids or leading:
        starts += tf.cast((starts < ends) & tf.equal(tf.gather(beyond, starts), id_), tf.int32)
    for id_ in reversed(engine.spec.trailing_ids or (end_id,)):
        last = tf.gather(beyond, tf.maximum(ends - 1, 0))
        ends -= tf.cast((starts < ends) & tf.equal(last, id_), tf.int32)
    kept, splits = run_indices(starts, ends)
    return tf.gather(ids, kept), splits


def _positions_in_runs(values: tf.Tensor, length: int) -> tf.Tensor:
    """`[7, 7, 8, 8, 8]` in rows of 4 gives `[0, 1, 0, 1, 0]`."""
    places = tf.range(tf.size(values))
    starts = positions(tf.not_equal(values, previous(values, -1)) | tf.equal(places % length, 0))
    return run_indices(0, following(starts, tf.size(values)) - starts)[0]
