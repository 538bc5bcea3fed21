"""Reads the `text` and `text_pair` arguments of a preprocessor, and checks that they match."""

import warnings
from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.checks import checked
from keras_tok.layers.core.inputs import Batch, text_batch

_LABEL_ADVICE = (
    "If it is a label, `dataset.map(preprocess)` has passed it as the second text. Write "
    "`dataset.map(lambda text, label: (preprocess(text), label))`."
)


def text_batches(text: Any, text_pair: Any, are_words: bool = False) -> list[Batch]:
    if text_pair is None:
        is_list = isinstance(text, list | tuple) and len(text) > 0 and not are_words
        if is_list and all(isinstance(item, tuple) and len(item) == 2 for item in text):
            warnings.warn(
                "These tuples are a batch with two axes, so each text gets a row of its own. For "
                "pairs, pass the first texts and the second apart: `layer(*zip(*pairs))`.",
                stacklevel=4,
            )
        return [text_batch(text)]
    return [text_batch(text), text_batch(text_pair, "text_pair", _LABEL_ADVICE)]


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
    if len(samples) == 1:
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
