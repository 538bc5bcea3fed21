"""What the layers that add noise take beside text: rows of ids, and a seed."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked, refuse_where
from keras_tok.graph.tensors.indexing import lengths_of
from keras_tok.graph.tensors.rows import padded
from keras_tok.layers.core.inputs import Batch, as_tensor, id_batch
from keras_tok.layers.core.sampling import is_sampling
from keras_tok.layers.rows.format import RowFormat

_SEED_ADVICE = "Pass two integers, as in `seed=[1234, step]`."
_COLUMNS = ("token_ids", "padding_mask", "special_tokens_mask", "document_ids")


def seed_vectors(seed: Any) -> list[tf.Tensor]:
    """The seed of a call as a vector of int64, or nothing."""
    if seed is None:
        return []
    if is_sampling():
        raise ValueError(
            "`seed` cannot repeat this call, since subword sampling takes no seed. Leave it out, "
            "or sample with a `Preprocessor` first and pass its rows."
        )

    def as_int64(value: Any) -> Any:
        if isinstance(value, numbers.Integral):
            return (int(value) + 2**63) % 2**64 - 2**63
        value = tf.convert_to_tensor(value, dtype_hint=tf.int64)
        if not value.dtype.is_integer:
            raise TypeError(f"`seed` holds {value.dtype.name}. {_SEED_ADVICE}")
        return tf.cast(value, tf.int64)

    is_list = isinstance(seed, list | tuple)
    parts = list(map(as_int64, seed)) if is_list else as_int64(seed)
    vector = tf.convert_to_tensor(parts, tf.int64)
    if not vector.shape.is_compatible_with([2]):
        raise ValueError(f"`seed` has the shape {vector.shape}. {_SEED_ADVICE}")
    return [vector]


class IdRows(NamedTuple):
    """A dict of rows, batched or not, dense or ragged, and the columns of it that noise reads."""

    ids: Batch
    samples: Batch  # an item for each row
    names: dict[str, str]  # what the dict calls each of those columns
    vectors: list[tf.Tensor]  # the row splits, and then each column, flat

    @classmethod
    def of(cls, features: Mapping[str, Any], row_format: RowFormat) -> "IdRows":
        names = {key: name for key in _COLUMNS if (name := row_format.find(key, features))}
        if "token_ids" not in names:
            raise ValueError(
                f"The features have the keys {list(features)}, and no `token_ids`. If that was "
                "renamed, give this layer the same `names`."
            )
        ids = id_batch(features[names["token_ids"]])
        if ids.rank == 0:
            raise ValueError("`token_ids` is one number. Pass a row of ids, or a batch of rows.")
        samples, splits = ids.last_axis()
        vectors = [splits, ids.flat()]
        for name in list(names.values())[1:]:
            column = Batch(as_tensor(features[name]))
            if not column.tensor.shape.is_compatible_with(ids.tensor.shape):
                raise ValueError(
                    f"`{name}` has the shape {column.tensor.shape}, and the ids have "
                    f"{ids.tensor.shape}. Give it an entry for each token."
                )
            vectors.append(column.flat())
        return cls(ids, samples, names, vectors)


def columns_of(keys: list[str], size: int, *flat: tf.Tensor) -> dict[str, tf.Tensor]:
    """The flat columns of `IdRows`, by key. Every id is below `size`, and padding has 0."""
    columns = dict(zip(keys, flat, strict=True))
    ids = columns["token_ids"]
    is_real = tf.cast(columns.get("padding_mask", tf.ones_like(ids)), tf.bool)
    ids = within_vocabulary(ids * tf.cast(is_real, ids.dtype), size)
    return columns | {"token_ids": ids, "padding_mask": is_real}


def within_vocabulary(ids: tf.Tensor, size: int) -> tf.Tensor:
    """The ids as int32, unless one is out of range."""
    ids = tf.cast(ids, tf.int32 if ids.dtype.max <= tf.int32.max else tf.int64)
    least, most = tf.reduce_min(ids), tf.reduce_max(ids)
    return checked(
        tf.cast(ids, tf.int32),
        (least >= 0) & (most < size),
        *("The rows have the id", tf.where(least < 0, least, most)),
        f"but this tokenizer's run from 0 to {size - 1}. Pass the tokenizer that made them.",
    )


def as_matrix(values: tf.Tensor, splits: tf.Tensor, ragged: bool) -> tf.Tensor:
    if ragged:
        return padded(values, splits, None, tf.zeros([], values.dtype))
    return tf.reshape(
        values, [tf.size(splits) - 1, tf.reduce_max(tf.pad(lengths_of(splits), [[0, 1]]))]
    )


def within(value: tf.Tensor, lengths: tf.Tensor, most: int, advice: str) -> tf.Tensor:
    """`value`, unless a row has more than `most` tokens."""
    message = "Row ", tf.range(tf.size(lengths)), " has ", lengths, f" tokens, but {advice}"
    return refuse_where(value, lengths > most, *message)
