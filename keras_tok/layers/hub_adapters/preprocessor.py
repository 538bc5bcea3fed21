"""Any of our preprocessors as a `keras_hub.models.Preprocessor`."""

from typing import Any, Self

import keras
import keras_hub
import numpy as np
import tensorflow as tf

from keras_tok import registry
from keras_tok.layers.causal_lm import CausalLMPreprocessor
from keras_tok.layers.core import hints
from keras_tok.layers.core.inputs import id_batch, text_batch
from keras_tok.layers.core.types import Features
from keras_tok.layers.hub_adapters.tokenizer import Held, HubTokenizer, for_backend, layer_in
from keras_tok.layers.preprocessor import Preprocessor
from keras_tok.layers.seq2seq import Seq2SeqPreprocessor
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import TokenizerWrapper

_PROMPT_OPTIONS: dict[str, Any] = {
    "padding_side": "right",
    "outputs": ["token_ids", "padding_mask"],
}


def _length(option: str) -> property:
    """An option that keras-hub lets people set. Setting it makes the wrapped layer anew."""

    def read(self: "HubPreprocessor") -> int | None:
        try:
            return self._held.layer._options[self._option_name(option)]
        except KeyError:
            raise AttributeError(option) from None

    def write(self: "HubPreprocessor", length: int | None) -> None:
        read(self)
        self._hold(_remade(self._held.layer, **{self._option_name(option): length}))

    return property(read, write)


@keras.saving.register_keras_serializable(registry.PACKAGE)
class HubPreprocessor(keras_hub.models.Preprocessor):
    sequence_length = _length("sequence_length")
    encoder_sequence_length = _length("encoder_sequence_length")
    decoder_sequence_length = _length("decoder_sequence_length")

    def __init__(self, layer: TokenizerWrapper, **kwargs: Any) -> None:
        lengths = {name: kwargs.pop(name) for name in list(kwargs) if name.endswith("_length")}
        super().__init__(**kwargs)
        self._tokenizer = HubTokenizer(layer.tokenizer)
        self._hold(layer)
        for name, length in lengths.items():
            setattr(self, name, length)
        self.built = True

    def __setattr__(self, name: str, value: Any) -> None:
        layer = self._held.layer if "_held" in vars(self) else None
        options = {*layer._fixed_names, *hints.SETTINGS} if layer else set()
        if name in options and not hasattr(type(self), name):
            setattr(layer, name, value)  # which raises, and says how to make a new one
        super().__setattr__(name, value)

    def _hold(self, layer: TokenizerWrapper) -> None:
        self._held, self._variants = Held(layer), Held({})

    def _option_name(self, option: str) -> str:
        is_seq2seq = isinstance(self._held.layer, Seq2SeqPreprocessor)
        return "decoder_sequence_length" if is_seq2seq and option == "sequence_length" else option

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
        layer = self._held.layer
        if sequence_length is not None:
            changes = {self._option_name("sequence_length"): sequence_length}
            layer = self._variant(("call", sequence_length), lambda: _remade(layer, **changes))
        outputs = layer(*self._texts(x))
        if isinstance(layer, registry.find("ChatPreprocessor")):
            outputs = registry.find("next_token_targets")(outputs)
        if isinstance(outputs, tuple):  # a language model's targets come from its text
            return for_backend(outputs)
        return keras.utils.pack_x_y_sample_weight(for_backend(outputs), y, sample_weight)

    def _texts(self, x: Any) -> tuple[Any, ...]:
        if isinstance(self._held.layer, Seq2SeqPreprocessor):
            if isinstance(x, dict) and {"encoder_text", "decoder_text"} <= set(x):
                return x["encoder_text"], x["decoder_text"]
            if not isinstance(x, tuple):
                raise TypeError(
                    'Pass {"encoder_text": ..., "decoder_text": ...}, or the two as a tuple.'
                )
        if isinstance(x, tuple) and len(x) > 2:
            raise ValueError(f"A tuple is a pair, but this one has {len(x)} parts. Pass a list.")
        return x if isinstance(x, tuple) else (x,)

    def generate_preprocess(self, x: Any, sequence_length: int | None = None) -> Features:
        """The prompts, without an end token, padded on the right for the sampler to fill."""
        layer, length = self._held.layer, sequence_length or self.sequence_length
        prompter = self._variant(("prompts", length), lambda: _prompter(layer, length))
        if not isinstance(layer, Seq2SeqPreprocessor):
            return for_backend(self._for_sampler(prompter(x)))
        if isinstance(x, dict) and "decoder_text" in x:
            text, target = self._texts(x)
        else:
            text = text_batch(x["encoder_text"] if isinstance(x, dict) else x).tensor
            target = tf.zeros_like(text)
        sides = {"encoder": layer._sources(text), "decoder": self._for_sampler(prompter(target))}
        return for_backend(
            {f"{side}_{key}": rows for side, part in sides.items() for key, rows in part.items()}
        )

    def generate_postprocess(self, x: Features) -> Any:
        prefix = "decoder_" if "decoder_token_ids" in x else ""
        ids, mask = id_batch(x[f"{prefix}token_ids"]).tensor, x[f"{prefix}padding_mask"]
        mask = mask if isinstance(mask, tf.Tensor) else keras.ops.convert_to_numpy(mask)
        ids = tf.where(tf.cast(mask, tf.bool), ids, tf.constant(-1, ids.dtype))
        tokenizer = self._held.layer.tokenizer
        decode = tokenizer.decode if tf.executing_eagerly() else tokenizer.detokenize
        return decode(ids, skip_special_tokens=True, out_of_range="skip")

    def _for_sampler(self, rows: Features) -> Features:
        ids, mask = rows["token_ids"], rows["padding_mask"]
        padding = tf.constant(self.tokenizer.pad_token_id, ids.dtype)
        return {"token_ids": tf.where(mask, ids, padding), "padding_mask": mask}

    def _variant(self, key: tuple[str, int | None], make: Any) -> Any:
        """The layer for another length. Making and tracing one takes a second, so it is kept."""
        made = self._variants.layer
        if key not in made:
            made[key] = make()
        return made[key]

    def get_config(self) -> dict[str, Any]:
        layer = keras.saving.serialize_keras_object(self._held.layer)
        return {"name": self.name, "config_file": self.config_file, "layer": layer}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**layer_in(config))

    def export_to_transformers(self, path: str) -> None:
        self.tokenizer.export_to_transformers(path)


def _remade(layer: TokenizerWrapper, **changes: Any) -> TokenizerWrapper:
    return layer.from_config(layer.get_config() | {"tokenizer": layer.tokenizer} | changes)


def _prompter(layer: TokenizerWrapper, length: int | None) -> TokenizerWrapper:
    """A layer that gives the beginning of what `layer` trains a model to write."""
    spec = engine_of(layer.tokenizer).spec
    if length is None:
        raise ValueError(
            "This preprocessor has no `sequence_length`. Pass `max_length` to generate."
        )
    if isinstance(layer, registry.find("ChatPreprocessor")):
        options = {"add_generation_prompt": True, "padding": "max_length", "names": "keras_hub"}
        return _remade(layer, sequence_length=length, **options, **_PROMPT_OPTIONS)
    if isinstance(layer, CausalLMPreprocessor):
        ids, slots = [], layer._template
    elif isinstance(layer, Seq2SeqPreprocessor):
        ids, slots = [layer._start_id], spec.template
    else:
        raise TypeError(
            f"A {type(layer).__name__} makes no prompts. For `generate`, wrap a "
            "CausalLMPreprocessor, a Seq2SeqPreprocessor or a ChatPreprocessor."
        )
    contents = [slot.content for slot in slots]
    before = [str(spec.vocabulary[int(id_)]) for id_ in (*ids, *contents[: contents.index("A")])]
    return Preprocessor(layer.tokenizer, length, template=[*before, "$A"], **_PROMPT_OPTIONS)


def _is_text(value: Any) -> bool:
    while isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, tf.Tensor | tf.RaggedTensor | keras.KerasTensor):
        return tf.as_dtype(value.dtype) == tf.string
    return isinstance(value, str | bytes) or (
        hasattr(value, "__array__") and np.asarray(value).dtype.kind in "OSU"
    )
