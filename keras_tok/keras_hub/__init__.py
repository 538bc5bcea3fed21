"""Our layers as keras-hub's. Only the modules in this folder import keras-hub."""

import importlib.util
import warnings

import keras

from keras_tok import registry
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.tokenizer import Tokenizer


def for_keras_hub(layer: Tokenizer | RowPreprocessor) -> keras.layers.Layer:
    """Wraps a preprocessor for a keras-hub task, or a tokenizer for keras-hub's own preprocessors.

    The result is a `keras_hub.models.Preprocessor` or a `keras_hub.tokenizers.Tokenizer`, with
    keras-hub's conventions: it is called with `(x, y, sample_weight)`, a tuple is a pair,
    `sequence_length` can be set, `generate` gives `str`, and it saves and loads with its task.

    Args:
        layer: A tokenizer, or any of the preprocessors.
    """
    is_preprocessor = isinstance(layer, RowPreprocessor)
    if not is_preprocessor and not isinstance(layer, Tokenizer):
        raise TypeError(
            f"`for_keras_hub` takes a tokenizer or a preprocessor of keras_tok, but got a "
            f"{type(layer).__module__}.{type(layer).__name__}."
        )
    if importlib.util.find_spec("keras_hub") is None:
        raise ImportError("`for_keras_hub` needs keras-hub. Run: pip install keras-hub")
    if layer._samples_subwords():
        warnings.warn(
            "This tokenizer samples subwords, but keras-hub never tells a preprocessor that it is "
            "training, so a task gets the exact ids. To sample, call the layer with "
            "`training=True` in `tf.data`, and give the task `preprocessor=None`.",
            stacklevel=2,
        )
    return registry.find("HubPreprocessor" if is_preprocessor else "HubTokenizer")(layer)
