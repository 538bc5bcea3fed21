"""Any of our preprocessors as a `keras_hub.models.Preprocessor`."""

from functools import partial
from typing import Any

import keras
import keras_hub
import numpy as np
import tensorflow as tf

from keras_tok.datasets.targets import next_token_targets
from keras_tok.graph.decode.decoders import Decoding
from keras_tok.keras_hub.generation import LANGUAGES, prompts, reply_marker_ids
from keras_tok.keras_hub.tokenizer import HubTokenizer
from keras_tok.keras_hub.wrapping import Adapter, Held, for_backend
from keras_tok.layers.chat import ChatPreprocessor
from keras_tok.layers.core import hints
from keras_tok.layers.core.base import PACKAGE
from keras_tok.layers.core.inputs import id_batch
from keras_tok.layers.core.types import Features
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.seq2seq import Seq2SeqPreprocessor
from keras_tok.layers.tokenizer.tokenizer import as_strings


def _length(option: str) -> property:
    """An option that keras-hub lets people set. Setting it makes the wrapped layer anew."""

    def read(self: "HubPreprocessor") -> int | None:
        return getattr(self.wrapped, self._option_name(option))

    def write(self: "HubPreprocessor", length: int | None) -> None:
        read(self)
        self._held = Held(self.wrapped.with_options(**{self._option_name(option): length}))

    return property(read, write)


@keras.saving.register_keras_serializable(PACKAGE)
class HubPreprocessor(Adapter, keras_hub.models.Preprocessor):
    sequence_length = _length("sequence_length")
    encoder_sequence_length = _length("encoder_sequence_length")
    decoder_sequence_length = _length("decoder_sequence_length")

    def __init__(self, layer: RowPreprocessor, **kwargs: Any) -> None:
        lengths = {name: kwargs.pop(name) for name in list(kwargs) if name.endswith("_length")}
        super().__init__(**kwargs)
        chat = layer if isinstance(layer, ChatPreprocessor) else None
        self._tokenizer = HubTokenizer(layer.tokenizer, chat=chat)
        self._held = Held(layer)
        for name, length in lengths.items():
            setattr(self, name, length)
        self.built = True

    def __setattr__(self, name: str, value: Any) -> None:
        options = (
            {*self.wrapped.option_defaults(), *hints.SETTINGS} if "_held" in vars(self) else ()
        )
        if name in options and not hasattr(type(self), name):
            setattr(self.wrapped, name, value)  # which raises, and says how to make a new one
        super().__setattr__(name, value)

    def _option_name(self, option: str) -> str:
        """For an encoder and a decoder, keras-hub's `sequence_length` is the decoder's."""
        return option if option in self.wrapped.option_defaults() else f"decoder_{option}"

    @property
    def tokenizer(self) -> HubTokenizer:
        return self._tokenizer

    @tokenizer.setter
    def tokenizer(self, _: object) -> None:
        raise AttributeError(
            "The tokenizer is compiled into this preprocessor. Make a new one around the other "
            "tokenizer, and pass that to `for_keras_hub`."
        )

    @tf.autograph.experimental.do_not_convert
    def __call__(self, *args: Any, training: bool | None = None, **kwargs: Any) -> Any:
        # Grain's `map` passes a whole `(x, y)` as one tuple, which a pair of texts is too.
        is_tuple = len(args) == 1 and type(args[0]) is tuple and "y" not in kwargs
        if is_tuple and not (len(args[0]) < 3 and all(map(_is_text, args[0]))):
            args = args[0]
        return self.call(*args, **kwargs)

    def call(
        self, x: Any, y: Any = None, sample_weight: Any = None, sequence_length: int | None = None
    ) -> Any:
        layer = self.wrapped
        if sequence_length is not None:
            layer = layer.with_options(**{self._option_name("sequence_length"): sequence_length})
        outputs = _example(layer, _texts_in(x, ("prompts", "responses")))
        if isinstance(outputs, tuple):  # a language model's targets come from its text
            return for_backend(outputs)
        return keras.utils.pack_x_y_sample_weight(for_backend(outputs), y, sample_weight)

    def generate_preprocess(self, x: Any, sequence_length: int | None = None) -> Features:
        """The prompts, without an end token, padded on the right for the sampler to fill."""
        if (length := sequence_length or self.sequence_length) is None:
            raise ValueError(
                "This preprocessor has no `sequence_length`. Pass `max_length` to generate."
            )
        rows = prompts(self.wrapped, _texts_in(x, ("prompts",)), length)
        ids, mask = _written_keys(rows)
        padding = tf.constant(self.tokenizer.pad_token_id, rows[ids].dtype)
        return for_backend(rows | {ids: tf.where(rows[mask], rows[ids], padding)})

    def generate_postprocess(self, x: Features) -> Any:
        ids, mask = (x[key] for key in _written_keys(x))
        ids = id_batch(ids).tensor
        mask = mask if isinstance(mask, tf.Tensor) else keras.ops.convert_to_numpy(mask)
        ids = tf.where(tf.cast(mask, tf.bool), ids, tf.constant(-1, ids.dtype))
        layer, tokenizer = self.wrapped, self.wrapped.tokenizer
        if shown := layer.traces.kept("reply markers", partial(reply_marker_ids, layer)):
            texts = layer.engine.detokenize(ids, Decoding(True, "skip", shown=shown))
        else:
            texts = tokenizer.detokenize(ids, skip_special_tokens=True, out_of_range="skip")
        return as_strings(texts) if tf.executing_eagerly() else texts

    def export_to_transformers(self, path: str) -> None:
        self.tokenizer.export_to_transformers(path)


def _example(layer: RowPreprocessor, x: Any) -> Any:
    """The features, or the whole example, for what a task was given as `x`."""
    if isinstance(layer, ChatPreprocessor):
        # `train_on` alone decides the loss, whichever outputs the layer has.
        keys = ["token_ids", "padding_mask", "assistant_mask"]
        has_all = (
            layer.names == "keras_hub" and [each.key for each in layer.row_format.outputs] == keys
        )
        trainer = layer if has_all else layer.with_options(outputs=keys, names="keras_hub")
        return next_token_targets(trainer(x))
    if isinstance(layer, Seq2SeqPreprocessor) and not isinstance(x, tuple):
        if not isinstance(x, dict) or "decoder_text" not in x:
            raise TypeError('Pass {"encoder_text": ..., "decoder_text": ...}, or a tuple of both.')
        languages = {name: x[name] for name in LANGUAGES if name in x}
        return layer(x.get("encoder_text"), x["decoder_text"], **languages)
    if isinstance(x, tuple) and len(x) > 2:
        raise ValueError(f"A tuple is a pair, but this one has {len(x)} parts. Pass a list.")
    return layer(*x) if isinstance(x, tuple) else layer(x)


def _texts_in(x: Any, keys: tuple[str, ...]) -> Any:
    """The tasks of models that may also see take `{"prompts": ..., "responses": ...}`."""
    if not isinstance(x, dict) or "prompts" not in x:
        return x
    if others := [key for key, value in x.items() if key not in keys and value is not None]:
        raise ValueError(
            f"This reads only {' and '.join(keys)}, and would drop {others[0]!r}. "
            "For images or audio, give `for_keras_hub(tokenizer)` to keras-hub's own preprocessor."
        )
    return x["prompts"] if x.get("responses") is None else (x["prompts"], x["responses"])


def _written_keys(rows: Features) -> tuple[str, str]:
    """Those of the ids and the mask that a sampler fills."""
    side = "decoder_" if "decoder_token_ids" in rows else ""
    return f"{side}token_ids", f"{side}padding_mask"


def _is_text(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, tf.Tensor | tf.RaggedTensor | keras.KerasTensor):
        return tf.as_dtype(value.dtype) == tf.string
    return isinstance(value, str | bytes) or (
        hasattr(value, "__array__") and np.asarray(value).dtype.kind in "OSU"
    )
