"""Reads the `text` and `text_pair` arguments of a preprocessor, and checks that they match."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok.graph.tensors.checks import checked
from keras_tok.layers.core.inputs import Batch, text_batch

_LABEL_ADVICE = (
    "If it is a label, `dataset.map(preprocess)` has passed it as the second text. Write "
    "`dataset.map(lambda text, label: (preprocess(text), label))`."
)


def text_batches(
    text: Any,
    second: Any,
    name: str = "text_pair",
    advice: str = _LABEL_ADVICE,
    *,
    are_words: bool = False,
) -> list[Batch]:
    """One batch, or two. Pairs may also come as a list of tuples, or as a tuple of two batches."""
    if second is None:
        text, second = _unzip_pairs(text, rank=int(are_words))
    return [text_batch(text), *([] if second is None else [text_batch(second, name, advice)])]


def _unzip_pairs(text: Any, rank: int) -> tuple[Any, Any]:
    """`rank` is that of one text. A tuple of Python strings stays a batch."""
    if isinstance(text, tuple) and len(text) == 2:
        if any(_rank(part) > rank or tf.is_tensor(part) and _rank(part) == rank for part in text):
            return text
    elif isinstance(getattr(text, "dtype", None), np.dtypes.ObjectDType) and text.ndim == 1:
        text = list(text)  # such as a pandas column of tuples
    are_tuples = isinstance(text, list | tuple) and text and isinstance(text[0], tuple)
    if not are_tuples or not text[0] or _rank(text[0][0]) < rank:
        return text, None
    if not all(isinstance(item, tuple) and len(item) == 2 for item in text):
        raise ValueError("A tuple in a list is a pair of texts. For more axes, pass lists.")
    return [first for first, _ in text], [second for _, second in text]


def _rank(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + _rank(value[0]) if value else 1
    return len(getattr(value, "shape", ()))


def one_for_each(one: Batch, many: Batch) -> Batch:
    """A single text, repeated for each of a dense batch. A batch stays as it is."""
    if one.rank or not many.rank or many.ragged:
        return one
    return Batch(tf.ensure_shape(tf.fill(tf.shape(many.tensor), one.tensor), many.tensor.shape))


def flat_texts(batches: list[Batch], name: str = "text_pair") -> list[tf.Tensor]:
    """Each batch as a vector, after the checks that they pair up."""
    return paired([batch.flat() for batch in batches], batches, name)


def paired(vectors: list[tf.Tensor], samples: list[Batch], name: str) -> list[tf.Tensor]:
    """`vectors`, unless the samples form no dense batch or do not pair up."""
    if any(batch.ragged for batch in samples):
        raise ValueError(
            "The texts come in lists of unequal length, and a preprocessor gives dense rows. Pass "
            "a flat list, or `is_split_into_words=True` if each list holds the words of a text."
        )
    if len(samples) == 1 or samples[0].rank == samples[1].rank == 0:
        return vectors
    first, second = (batch.tensor for batch in samples)
    advice = f"Pass one `{name}` for each `text`; repeat a text that several pairs share."
    if not first.shape.is_compatible_with(second.shape):
        one, other = (
            f"a batch of {' x '.join(map(str, shape))}" if shape.rank else "a single text"
            for shape in (first.shape, second.shape)
        )
        raise ValueError(f"`text` has {one}, but `{name}` has {other}. {advice}")
    if tf.executing_eagerly():
        return vectors
    first, second = tf.shape(first), tf.shape(second)
    message = (
        "`text` has a batch of",
        first,
        f"but `{name}` has a batch of",
        second,
        f"texts. {advice}",
    )
    return [checked(vectors[0], tf.reduce_all(tf.equal(first, second)), *message), *vectors[1:]]
