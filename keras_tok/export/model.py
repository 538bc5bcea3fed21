"""A Keras model behind a preprocessor, as TensorFlow functions from text to its outputs."""

import tempfile
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from keras_tok.export.signatures import DEFAULT, Signature, signature
from keras_tok.layers.core.types import Features

_TARGETS = ("labels", "sample_weight")
# A client needs these beside the model's outputs, to tell what each row is.
_PASSED_ON = ("error", "sample_index", "offsets", "truncated")


def with_model(
    model: keras.Model, served: dict[str, Signature], module: Any
) -> dict[str, Signature]:
    """Returns the signatures with the model after each. `module.layer` gave them.

    `module` gets the model's weights.
    """
    if keras.backend.backend() not in ("tensorflow", "jax"):
        raise TypeError(
            f"A model cannot be exported from the {keras.backend.backend()} backend. Save it with "
            '`model.save("model.keras")`, and load and export it under KERAS_BACKEND=tensorflow.'
        )
    body, inputs = served[DEFAULT]
    features = tf.function(body, autograph=False).get_concrete_function(*inputs).structured_outputs
    keys, specs = _inputs_of(model, features)
    # JAX has no strings, so the model is converted alone, and TensorFlow joins the two.
    options = _jax_options(keys, specs, module.layer) if keras.backend.backend() == "jax" else {}
    with tempfile.TemporaryDirectory() as folder:
        model.export(folder, input_signature=[specs], verbose=False, **options)
        module.model = tf.saved_model.load(folder)

    def then_model(preprocess: Callable[..., Features]) -> Callable[..., Any]:
        def predict(*texts: tf.Tensor) -> Any:
            found = preprocess(*texts)
            given = tf.nest.map_structure(
                lambda key, spec: tf.cast(found[key], spec.dtype), keys, specs
            )
            outputs = tf.nest.map_structure(_at_least_float32, module.model.serve(given))
            if not (others := {key: found[key] for key in _PASSED_ON if key in found}):
                return outputs
            numbered = {f"output_{n}": each for n, each in enumerate(tf.nest.flatten(outputs))}
            return others | (outputs if isinstance(outputs, dict) else numbered)

        return predict

    return {name: signature(then_model(body), inputs) for name, (body, inputs) in served.items()}


def _inputs_of(model: keras.Model, features: Features) -> tuple[Any, Any]:
    """Returns the feature's key and a TensorSpec for each input, in the model's own structure."""
    inputs = getattr(model, "input", None)
    if inputs is None:  # Sequential has only the list
        inputs = getattr(model, "inputs", None)
    if inputs is None:  # a subclass of Model, which states none
        inputs = {k: v for k, v in features.items() if k not in (*_TARGETS, *_PASSED_ON)}
    if isinstance(inputs, list | tuple) and len(inputs) == 1:
        (inputs,) = inputs
    if isinstance(inputs, dict):
        keys: Any = {key: key for key in inputs}
    elif isinstance(inputs, list | tuple):
        keys, inputs = [each.name for each in inputs], list(inputs)
    else:  # one input takes the ids, unless its name says otherwise
        keys = next(
            (k for k in (inputs.name, "token_ids", "input_ids") if k in features), inputs.name
        )

    def spec(key: str, given: Any) -> tf.TensorSpec:
        if given.dtype == "string":
            raise TypeError(
                "This model takes text itself. Pass one that takes the preprocessor's outputs, or "
                "on the TensorFlow backend use `model.export(path)`."
            )
        if key not in features:
            raise ValueError(
                f"The model takes {key!r}, and the preprocessor gives {', '.join(features)}. "
                "Choose its `outputs` or `names` to match."
            )
        try:
            shape = features[key].shape[1:].merge_with(given.shape[1:])
        except ValueError:
            raise ValueError(
                f"The model takes {key!r} of shape {given.shape}, and the preprocessor gives "
                f"{features[key].shape}. Give it the model's `sequence_length`."
            ) from None
        return tf.TensorSpec([None, *shape], given.dtype, key)

    return keys, tf.nest.map_structure(
        spec, keys, dict(inputs) if isinstance(inputs, dict) else inputs
    )


def _jax_options(keys: Any, specs: Any, layer: Any) -> dict[str, Any]:
    """JAX has to be told which lengths are equal, and that they fit a table of positions."""
    limits, tokenizer = set(), getattr(layer, "tokenizer", layer)
    multiple = getattr(layer, "pad_to_multiple_of", None) or 1

    def shape(key: str, spec: tf.TensorSpec) -> str:
        side = key[:8] if key.startswith(("encoder_", "decoder_")) else ""
        length = f"{side}sequence_length"
        if None in spec.shape[1:] and (most := getattr(layer, length, 0) or tokenizer.max_length):
            limits.add(f"{length} <= {most + -most % multiple}")
        return ", ".join(["batch", *(str(size or length) for size in spec.shape[1:])])

    options = {
        "polymorphic_shapes": [tf.nest.map_structure(shape, keys, specs)],
        "polymorphic_constraints": sorted(limits),
        "with_gradient": False,  # which is traced without the constraints
    }
    return {"jax2tf_kwargs": options}


def _at_least_float32(output: tf.Tensor) -> tf.Tensor:
    """Mixed precision gives 16-bit floats, which few clients read."""
    return tf.cast(output, tf.float32) if output.dtype in (tf.float16, tf.bfloat16) else output
