"""What keras-hub's tasks have to do otherwise around our adapters.

A task tells its preprocessor nothing about itself, and its export goes by the name of the
tokenizer's class. So importing this wraps a few of its methods. With any other preprocessor or
tokenizer, each only calls the original.
"""

import functools
import json
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import keras
import keras_hub
import tensorflow as tf
from keras import ops

from keras_tok.keras_hub.wrapping import Adapter, for_backend
from keras_tok.layers.chat import ChatPreprocessor
from keras_tok.layers.chat.inputs import as_arrays, is_one_conversation
from keras_tok.layers.core.types import Features
from keras_tok.storage.paths import PathLike, url_in


def _wraps(class_name: str, name: str, applies: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The function gets the original method, and runs where `applies` gives one of our layers."""

    applies = tf.autograph.experimental.do_not_convert(applies)

    def install(function: Any) -> Any:
        cls = getattr(keras_hub.models, class_name, None)
        if (original := getattr(cls, name, None)) is None:
            raise ImportError(
                f"This keras-hub has no `{class_name}.{name}`, which keras_tok has to adapt. "
                "Install a tested version with the extra: keras_tok[keras-hub]"
            )
        ours = tf.autograph.experimental.do_not_convert(function)

        @functools.wraps(original)
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(applies(self), Adapter):
                return ours(original, self, *args, **kwargs)
            return original(self, *args, **kwargs)

        setattr(cls, name, method)
        return function

    return install


# From the padding mask, the inputs that a backbone may declare and a preprocessor not give.
_FROM_THE_MASK: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "position_ids": lambda mask: tf.maximum(tf.cumsum(mask, -1) - 1, 0),
    "segment_ids": tf.zeros_like,
}


@_wraps("Task", "preprocess_samples", lambda task: task.preprocessor)
def _with_declared_inputs(original: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
    x, y, weights = keras.utils.unpack_x_y_sample_weight(result := original(task, *args, **kwargs))
    declared = getattr(task, "input", None)
    if not isinstance(x, dict) or not isinstance(declared, dict):
        return result
    if (mask := x.get("padding_mask")) is not None:
        mask = tf.cast(
            mask if isinstance(mask, tf.Tensor) else ops.convert_to_numpy(mask), tf.int32
        )
        lacking = (declared.keys() - x.keys()) & _FROM_THE_MASK.keys()
        x = x | for_backend({name: _FROM_THE_MASK[name](mask) for name in lacking})
    if declared.keys() <= x.keys():  # or else Keras names what is missing, and what it got
        x = {name: x[name] for name in declared}
    return keras.utils.pack_x_y_sample_weight(x, y, weights)


def _chat_adapter(task: Any) -> Any:
    is_chat = isinstance(getattr(task.preprocessor, "wrapped", None), ChatPreprocessor)
    return task.preprocessor if is_chat else None


@_wraps("Task", "fit", _chat_adapter)
@_wraps("Task", "evaluate", _chat_adapter)
@_wraps("Task", "predict", _chat_adapter)
def _on_arrays(original: Any, task: Any, x: Any = None, *args: Any, **kwargs: Any) -> Any:
    """A task slices its samples as arrays, which a list of conversations is not."""
    if (held_out := kwargs.get("validation_data")) is not None:
        if isinstance(held_out, tuple):
            kwargs["validation_data"] = (as_arrays(held_out[0]), *held_out[1:])
        else:
            kwargs["validation_data"] = as_arrays(held_out)
    return original(task, as_arrays(x), *args, **kwargs)


def _tokenizer_of(task: Any) -> Any:
    return getattr(task.preprocessor, "tokenizer", None)


_ASKED_FOR_AUTO = ContextVar("asked_for_auto", default=False)


@_wraps("CausalLM", "generate", _tokenizer_of)
def _generate(
    original: Any,
    task: Any,
    inputs: Any,
    max_length: int | None = None,
    stop_token_ids: Any = "auto",
    *args: Any,
    **kwargs: Any,
) -> Any:
    """keras-hub asks for two stop ids at most, and takes only a string for a single prompt."""
    ours = task.preprocessor.tokenizer.stop_token_ids
    if _ASKED_FOR_AUTO.get() or _is_auto(stop_token_ids):
        theirs = () if _is_auto(stop_token_ids) else stop_token_ids
        stop_token_ids = [id_ for id_ in dict.fromkeys([*ours, *theirs]) if id_ is not None] or None
    if _chat_adapter(task) is not None and is_one_conversation(inputs):
        return original(task, [inputs], max_length, stop_token_ids, *args, **kwargs)[0]
    return original(task, inputs, max_length, stop_token_ids, *args, **kwargs)


def _is_auto(stop_token_ids: Any) -> bool:
    return isinstance(stop_token_ids, str) and stop_token_ids == "auto"


def _generate_as_family(original: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
    """Gemma 3's and others put ids of their own in place of "auto", and then call the above."""
    asked = _ASKED_FOR_AUTO.set(
        _is_auto(args[2] if args[2:] else kwargs.get("stop_token_ids", "auto"))
    )
    try:
        return original(task, *args, **kwargs)
    finally:
        _ASKED_FOR_AUTO.reset(asked)


for _name, _class in vars(keras_hub.models).items():
    if _name.endswith("CausalLM") and _name != "CausalLM" and "generate" in vars(_class):
        _wraps(_name, "generate", _tokenizer_of)(_generate_as_family)


@_wraps("CausalLM", "export_to_transformers", _tokenizer_of)
def _export_task(original: Any, task: Any, path: PathLike) -> None:
    if url_in(path):
        raise ValueError(
            f"keras-hub writes weights only to a folder on this machine, not to {path}."
        )
    original(SimpleNamespace(backbone=task.backbone, preprocessor=None), path)
    tokenizer, config = task.preprocessor.tokenizer, Path(str(path), "config.json")
    stops = tokenizer.stop_token_ids
    ids = {
        "bos_token_id": tokenizer.start_token_id,
        "eos_token_id": stops if stops[1:] else tokenizer.end_token_id,
    }
    stated = {key: value for key, value in ids.items() if value is not None}
    config.write_text(json.dumps(json.loads(config.read_bytes()) | stated, indent=2))
    tokenizer.export_to_transformers(path)


@_wraps("CausalLMPreprocessor", "export_to_transformers", lambda layer: layer.tokenizer)
def _export_tokenizer(_: Any, preprocessor: Any, path: PathLike) -> None:
    preprocessor.tokenizer.export_to_transformers(path)


@_wraps("CLIPPreprocessor", "build", lambda layer: layer.tokenizer)
@_wraps("SigLIPPreprocessor", "build", lambda layer: layer.tokenizer)
@_wraps("SAM3PromptableConceptImageSegmenterPreprocessor", "build", lambda layer: layer.tokenizer)
def _pad_as_trained(original: Any, preprocessor: Any, *args: Any, **kwargs: Any) -> None:
    """These models read their padding, which may be the end token. No sampler sees their rows."""
    original(preprocessor, *args, **kwargs)
    if (pad_id := preprocessor.tokenizer.wrapped.pad_token_id) is not None:
        preprocessor.packer.pad_value = pad_id


@_wraps("RWKV7CausalLM", "generate_step", lambda task: task.preprocessor)
def _generate_apart(
    original: Any, task: Any, inputs: Features, stop_token_ids: Sequence[int] | None = None
) -> Features:
    """RWKV reads a prompt padded on the left, and writes a row that begins with its last token."""
    ids, mask = inputs["token_ids"], ops.cast(inputs["padding_mask"], "bool")
    length, stops = ids.shape[1], stop_token_ids or ()
    places = ops.arange(length, dtype="int32")[None]
    last = ops.sum(ops.cast(mask, "int32"), 1, keepdims=True) - 1

    def moved(rows: Any, index: Any) -> Any:
        return ops.take_along_axis(rows, ops.clip(index, 0, length - 1), 1)

    is_read, is_first = (
        places >= length - last,
        ops.broadcast_to(ops.equal(places, 0), ops.shape(ids)),
    )
    filler = next(id_ for id_ in range(len(stops) + 1) if id_ not in stops)
    apart = {
        "token_ids": ops.where(is_read, moved(ids, places - length + last), 0),
        "input_padding_mask": is_read,
        "predict_token_ids": ops.where(is_first, moved(ids, last), filler),
        "padding_mask": is_first,
    }
    written = original(task, apart, stop_token_ids)["token_ids"][:, length:]
    ids = ops.where(mask, ids, moved(written, places - last))
    ends = ops.zeros_like(ids)
    for stop in stops:
        ends += ops.cast(ops.logical_and(ops.equal(ids, stop), ops.logical_not(mask)), ids.dtype)
    return {"token_ids": ids, "padding_mask": ops.equal(ops.cumsum(ends, 1), ends)}
