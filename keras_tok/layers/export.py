"""Exports a tokenizer or a preprocessor alone as a SavedModel."""

import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.rows import padded
from keras_tok.layers.engine import engine_of
from keras_tok.layers.preprocessor import Preprocessor
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.options import switch


def export_saved_model(
    layer: Tokenizer | Preprocessor,
    path: str | os.PathLike[str],
    *,
    skip_special_tokens: bool = True,
) -> None:
    """Writes a SavedModel with dense outputs, which needs only TensorFlow and tensorflow-text.

    Its signatures are:

    - `serving_default`: `text` to `token_ids` and `padding_mask`, or to a preprocessor's outputs.
    - `detokenize`: `token_ids` to `text`.
    - `pair`, for a preprocessor whose options allow pairs: `text` and `text_pair` to its outputs.

    Args:
        layer: A tokenizer or a `Preprocessor`.
        path: The folder to write.
        skip_special_tokens: Whether `detokenize` leaves out special tokens, which include padding.
    """
    if not isinstance(layer, Tokenizer | Preprocessor):
        raise TypeError(
            f"`export_saved_model` takes a tokenizer or a `Preprocessor`, but got a "
            f"{type(layer).__name__}. For a model that holds one, use `model.export(path)`."
        )
    if os.path.isfile(path):
        raise NotADirectoryError(f"{path} is a file, and a SavedModel is a folder. Name another.")
    skip = switch("skip_special_tokens", skip_special_tokens)
    tokenizer = layer if isinstance(layer, Tokenizer) else layer.tokenizer

    def detokenize(token_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"text": tokenizer.detokenize(token_ids, skip_special_tokens=skip)}

    ids = tf.TensorSpec([None, None], tokenizer.output_dtype, "token_ids")
    signatures = {"detokenize": _function(detokenize, ids), **_text_signatures(layer)}
    module = tf.Module()
    module.encoder = engine_of(tokenizer).encoder
    # The same functions by name, as in Keras's own exports: `tf.saved_model.load(path).serve(...)`.
    for name, function in signatures.items():
        setattr(module, "serve" if name == "serving_default" else name, function)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, os.fspath(path), signatures, options)


def _text_signatures(layer: Tokenizer | Preprocessor) -> dict[str, Any]:
    if isinstance(layer, Tokenizer):
        text = tf.TensorSpec([None], tf.string, "text")
        return {"serving_default": _function(lambda text: _dense_ids(layer, text), text)}
    shape = [None, None] if layer._options["is_split_into_words"] else [None]
    text, text_pair = (tf.TensorSpec(shape, tf.string, name) for name in ("text", "text_pair"))
    signatures = {"serving_default": _function(lambda text: layer(text), text)}
    try:
        layer._layout(pair=True)
    except ValueError:  # such as a length that only the single template fits
        return signatures
    pair = _function(lambda text, text_pair: layer(text, text_pair), text, text_pair)
    return signatures | {"pair": pair}


def _dense_ids(tokenizer: Tokenizer, texts: tf.Tensor) -> dict[str, tf.Tensor]:
    (ids,), row_splits = engine_of(tokenizer).encode_rows(texts, None)
    length = tokenizer.sequence_length
    return {
        "token_ids": padded(ids, row_splits, length, engine_of(tokenizer).padding_id),
        "padding_mask": padded(tf.ones_like(ids, tf.bool), row_splits, length, False),
    }


def _function(body: Callable[..., Any], *signature: tf.TensorSpec) -> Any:
    return tf.function(body, input_signature=signature, autograph=False)
