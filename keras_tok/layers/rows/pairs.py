"""Reads the `text` and `text_pair` arguments of a preprocessor, and checks that they match."""

from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.rows import checked
from keras_tok.layers.core.inputs import Batch, check_text, text_batch

_LABEL_ADVICE = (
    "If it is a label, `dataset.map(preprocess)` has passed it as the second text. Write "
    "`dataset.map(lambda text, label: (preprocess(text), label))`."
)
_COUNT_ADVICE = "Pass one `{}` for each `text`; repeat a text that several pairs share."


def text_batches(text: Any, text_pair: Any) -> list[Batch]:
    if text_pair is None:
        return [text_batch(text)]
    return [text_batch(text), text_batch(text_pair, "text_pair", _LABEL_ADVICE)]


def check_symbolic_texts(text: Any, text_pair: Any, name: str = "text_pair") -> None:
    check_text(text)
    if text_pair is not None:
        check_text(text_pair, name, _LABEL_ADVICE)
        _check_shapes(tf.TensorShape(text.shape[:1]), tf.TensorShape(text_pair.shape[:1]), name)


def check_samples(samples: list[Batch], name: str = "text_pair") -> None:
    """Refuses samples that form no dense batch, or that are known not to pair up."""
    if any(batch.ragged for batch in samples):
        raise ValueError(
            "The texts come in lists of unequal length, and a preprocessor gives dense rows. Pass "
            "a flat list, or `is_split_into_words=True` if each list holds the words of a text."
        )
    if len(samples) == 2:
        _check_shapes(samples[0].tensor.shape, samples[1].tensor.shape, name)


def _check_shapes(first: tf.TensorShape, second: tf.TensorShape, name: str) -> None:
    if not first.is_compatible_with(second):
        raise ValueError(
            f"`text` has {_count(first)}, but `{name}` has {_count(second)}. "
            + _COUNT_ADVICE.format(name)
        )


def _count(shape: tf.TensorShape) -> str:
    if shape.rank == 0:
        return "a single text that is not in a list"
    return "a batch of " + " x ".join("n" if size is None else str(size) for size in shape)


def paired(
    vector: tf.Tensor, first: tf.Tensor, second: tf.Tensor, name: str = "text_pair"
) -> tf.Tensor:
    """`vector`, after a check in the graph that the shapes `first` and `second` are equal."""
    return checked(
        vector,
        tf.reduce_all(tf.equal(first, second)),
        "`text` has a batch of",
        first,
        f"but `{name}` has a batch of",
        second,
        f"texts. {_COUNT_ADVICE.format(name)}",
    )
