"""Exports a tokenizer or a preprocessor, alone or with a model, as a SavedModel."""

import warnings
from contextlib import nullcontext
from typing import Any

import keras
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import saved_model_pb2

from keras_tok.export.model import with_model
from keras_tok.export.signatures import DEFAULT, Signature, signature, signatures_of
from keras_tok.graph.decode.decoders import Decoding
from keras_tok.layers.core.record import RecordLayer
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.holder import TokenizerHolder
from keras_tok.options import OutOfRange, switch
from keras_tok.storage.paths import AnyPath, PathLike, as_os_error, as_path, url_in
from keras_tok.storage.publishing import output_folder, staged

Target = AnyPath | str  # a str is a URL for TensorFlow

_GRAPH_FILE = "saved_model.pb"  # written last, since a server takes it for the sign of a model
_MODEL_FILES = (_GRAPH_FILE, "saved_model.pbtxt", "variables/variables.index")


def export_saved_model(
    model: Tokenizer | RecordLayer | keras.Model,
    path: PathLike,
    *,
    preprocessor: Tokenizer | TokenizerHolder | None = None,
    skip_special_tokens: bool = True,
    out_of_range: OutOfRange = "raise",
    overwrite: bool = False,
) -> None:
    """Writes a SavedModel with dense outputs, which needs only TensorFlow and tensorflow-text.

    Its signatures are:

    - `serving_default`: `text` to `token_ids` and `padding_mask`, or a preprocessor's inputs to
      its outputs, or to those of the model after it. A `ChatPostprocessor` takes `token_ids` and
      `request`, where `""` is no request.
    - `detokenize`: `token_ids` to `text`.
    - `json`, for a `ChatPreprocessor`: `conversation`, a JSON text for each row, to its outputs.
    - `pair`, for a `Preprocessor` whose options allow pairs: `text` and `text_pair` to its outputs.

    Args:
        model: A tokenizer, any of the preprocessors, a `Chunker` or a `ChatPostprocessor`. Or a
            model on the TensorFlow or the JAX backend, which takes the outputs of `preprocessor`.
        path: The folder to write, or its URL.
        preprocessor: The layer in front of a model. For a keras-hub task, the default is its own.
        skip_special_tokens: Whether `detokenize` leaves out special tokens, which include padding.
        out_of_range: `"skip"` lets `detokenize` leave out ids beyond the vocabulary.
        overwrite: Replace another model that is in the folder. An earlier export of this function
            is always replaced.
    """
    layer, served = _text_layer(model, preprocessor)
    tokenizer = layer if isinstance(layer, Tokenizer) else layer.tokenizer
    Decoding(skip_special_tokens, out_of_range)  # checks them
    folder = _checked_target(path, switch("overwrite", overwrite))
    module = tf.Module()
    module.keras_tok = tf.Module()  # marks the export as ours
    module.layer = layer  # for its tables
    spec = (engine := engine_of(tokenizer)).spec
    pad = spec.vocabulary[engine.padding_id]
    if isinstance(model, keras.Model):
        served = with_model(model, served, module)
    elif skip_special_tokens and pad is not None and engine.padding_id not in spec.special_ids:
        warnings.warn(
            f"This tokenizer pads with the ordinary token {pad!r}, which the "
            "`detokenize` signature will print. Make the tokenizer with `pad_token=`.",
            stacklevel=2,
        )

    def detokenize(token_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        options: Any = {"skip_special_tokens": skip_special_tokens, "out_of_range": out_of_range}
        return {"text": tokenizer.detokenize(token_ids, **options)}

    ids = tf.TensorSpec([None, None], tokenizer.output_dtype, "token_ids")
    signatures = {
        name: tf.function(body, input_signature=inputs, autograph=False)
        for name, (body, inputs) in {"detokenize": (detokenize, [ids]), **served}.items()
    }
    # The same functions by name, as in Keras's own exports: `tf.saved_model.load(path).serve(...)`.
    for name, function in signatures.items():
        setattr(module, "serve" if name == DEFAULT else name, function)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    # On its own file systems, TensorFlow writes the graph last.
    staging = nullcontext(folder) if isinstance(folder, str) else staged(folder, last=_GRAPH_FILE)
    with staging as stage, as_os_error(folder, tf.errors.OpError):
        tf.saved_model.save(module, str(stage), signatures, options)


def _text_layer(model: Any, preprocessor: Any) -> tuple[Any, dict[str, Signature]]:
    """Returns our layer that takes the text, and the signatures that preprocess."""
    if not isinstance(model, keras.Model):
        if preprocessor is not None:
            raise TypeError(f"`preprocessor` goes before a model, not a {type(model).__name__}.")
        return model, signatures_of(model)
    layer = getattr(model, "preprocessor", None) if preprocessor is None else preprocessor
    if layer is None:
        inside = " For a model with the tokenizer inside, use `model.export(path)`."
        raise TypeError(
            "To export a model, pass the layer whose outputs it takes, as in `export_saved_model("
            "model, path, preprocessor=layer)`."
            + (inside if keras.backend.backend() == "tensorflow" else "")
        )
    # keras-hub's own preprocessor may hold our adapter of a tokenizer.
    held = getattr(getattr(layer, "tokenizer", None), "wrapped", None)
    if held is None or hasattr(layer, "wrapped"):
        return (layer := getattr(layer, "wrapped", layer)), signatures_of(layer)

    def features(text: tf.Tensor) -> Any:
        return keras.utils.unpack_x_y_sample_weight(layer(text))[0]

    return held, {DEFAULT: signature(features, [tf.TensorSpec([None], tf.string, "text")])}


def _checked_target(path: PathLike, overwrite: bool) -> Target:
    scheme = (url := url_in(path) or "").partition("://")[0]
    is_tensorflows = url and scheme != "file" and scheme in tf.io.gfile.get_registered_schemes()
    folder: Target = url.rstrip("/") if is_tensorflows else as_path(path)
    if not isinstance(folder, str) and (url or folder.exists()):
        output_folder(folder)  # now, so that a file in the way or a missing bucket costs no work
    exists = tf.io.gfile.exists if is_tensorflows else lambda name: as_path(name).exists()
    with as_os_error(folder, tf.errors.OpError):
        holds_model = any(exists(f"{str(folder).rstrip('/')}/{name}") for name in _MODEL_FILES)
    if holds_model and not overwrite and not _is_our_export(folder):
        raise FileExistsError(
            f"{folder} holds another model, which the export would replace. Name another folder, "
            "or pass `overwrite=True`."
        )
    return folder


def _is_our_export(folder: Target) -> bool:
    """Our exports have a marker among the children of their root."""
    try:
        if isinstance(folder, str):
            raw = tf.io.read_file(f"{folder}/{_GRAPH_FILE}").numpy()
        else:
            raw = (folder / _GRAPH_FILE).read_bytes()
        model = saved_model_pb2.SavedModel.FromString(raw)
    except (OSError, DecodeError, tf.errors.OpError):
        return False
    roots = [root for graph in model.meta_graphs for root in graph.object_graph_def.nodes[:1]]
    return any(child.local_name == "keras_tok" for root in roots for child in root.children)
