"""Packs a stream of documents into full rows."""

import tensorflow as tf

from keras_tok.graph.tensors.indexing import row_ids
from keras_tok.graph.tensors.rows import surrounded
from keras_tok.layers.engine import engine_of
from keras_tok.layers.inputs import text_batch
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.options import whole_number

_DOCUMENTS_AT_ONCE = 64


def pack_documents(
    dataset: tf.data.Dataset, tokenizer: Tokenizer, sequence_length: int
) -> tf.data.Dataset:
    """Joins the texts of `dataset`, each followed by the end token, and cuts them into rows.

    The dataset may be batched or not. Each element of the result is one row, and only the last row
    is padded. It has these keys, each of shape `[sequence_length]`:

    - `token_ids` and `padding_mask`.
    - `document_ids`: the number of each token's text in the dataset, and -1 on padding.
    - `position_ids`: from 0 at the start of each document and of each row, and 0 on padding.
    """
    engine = engine_of(tokenizer, "pack_documents")
    length = whole_number("sequence_length", sequence_length, least=1)
    if tokenizer.end_token_id is None:
        raise ValueError(
            f"This {type(tokenizer).__name__} has no end token to put between documents. "
            "Make it with `end_token=`, which names one or adds it."
        )

    def encode(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        texts = text_batch(texts).flat()
        encoding = engine.encoder.encode(texts)
        ends = tf.fill([tf.size(texts), 1], tokenizer.end_token_id)
        return surrounded(encoding.ids, encoding.row_splits, ends[:, :0], ends)

    def number(count: tf.Tensor, batch: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, ...]:
        ids, row_splits = batch
        documents = (count + tf.cast(row_ids(row_splits), tf.int64)) % 2**31
        count += tf.size(row_splits, tf.int64) - 1
        return count, (ids, tf.cast(documents, tf.int32))

    def finish(ids: tf.Tensor, documents: tf.Tensor) -> dict[str, tf.Tensor]:
        def fill_up(values: tf.Tensor, fill: int) -> tf.Tensor:
            padding = [[0, length - tf.size(values)]]
            return tf.ensure_shape(tf.pad(values, padding, constant_values=fill), [length])

        return {
            "token_ids": tf.cast(fill_up(ids, engine.padding_id), tokenizer.output_dtype),
            "document_ids": fill_up(documents, -1),
            "position_ids": fill_up(_positions_in_runs(documents), 0),
            "padding_mask": tf.range(length) < tf.size(ids),
        }

    plain = tf.autograph.experimental.do_not_convert
    return (
        _in_batches(dataset)
        .map(plain(encode), num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
        .scan(tf.constant(0, tf.int64), plain(number))
        .filter(plain(lambda ids, documents: tf.size(ids) > 0))
        .rebatch(length)
        .map(plain(finish))
    )


def _in_batches(dataset: tf.data.Dataset) -> tf.data.Dataset:
    if not isinstance(dataset, tf.data.Dataset):
        raise TypeError(
            f"`dataset` is a {type(dataset).__name__}, not a `tf.data.Dataset`. For a list of "
            "texts, pass `tf.data.Dataset.from_tensor_slices(texts)`."
        )
    element = dataset.element_spec
    if getattr(element, "dtype", None) != tf.string:
        raise TypeError(
            f"The elements of `dataset` are {element}, not strings. Pick the text out first, as in "
            '`dataset.map(lambda example: example["text"])`.'
        )
    return dataset.batch(_DOCUMENTS_AT_ONCE) if element.shape.rank == 0 else dataset


def _positions_in_runs(values: tf.Tensor) -> tf.Tensor:
    """`[7, 7, 8, 8, 8]` gives `[0, 1, 0, 1, 2]`."""
    _, runs, sizes = tf.unique_with_counts(values)
    return tf.range(tf.size(values)) - tf.gather(tf.cumsum(sizes, exclusive=True), runs)
