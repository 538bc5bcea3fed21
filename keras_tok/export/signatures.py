"""The signatures that each kind of layer is served with. All give one dict of dense tensors."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.rows import padded
from keras_tok.layers.chat import ChatPostprocessor, ChatPreprocessor
from keras_tok.layers.chunker import Chunker
from keras_tok.layers.preprocessor import Preprocessor
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.format import RowFormat
from keras_tok.layers.seq2seq import Seq2SeqPreprocessor
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of

# A function, and its named inputs.
Signature = tuple[Callable[..., dict[str, tf.Tensor]], list[tf.TensorSpec]]
DEFAULT = "serving_default"


def signatures_of(layer: object) -> dict[str, Signature]:
    """By name. Each goes through the layer's `__call__`, and so through a subclass's `call`."""
    match layer:
        case Tokenizer():
            return {DEFAULT: signature(partial(_dense_ids, layer), _strings(["text"]))}
        case Chunker():
            return {DEFAULT: signature(layer, _strings(["text"]))}
        case Preprocessor():
            serve = partial(_of_rows, layer, layer, rank=2 if layer.is_split_into_words else 1)
            try:
                layer.layout(pair=True)
                inspect.signature(layer.call).bind("text", "text_pair")
            except (ValueError, TypeError):  # the options, or a subclass's `call`, allow no pairs
                return {DEFAULT: serve(["text"])}
            return {DEFAULT: serve(["text"]), "pair": serve(["text", "text_pair"])}
        case Seq2SeqPreprocessor():
            return {DEFAULT: _of_rows(layer, partial(_by_names, layer), layer.input_names)}
        case ChatPreprocessor():
            keys = ["role", "content"]
            columns = _of_rows(layer, lambda *c: layer(dict(zip(keys, c, strict=True))), keys, 2)
            return {DEFAULT: columns, "json": _of_rows(layer, layer, ["conversation"])}
        case ChatPostprocessor():
            ids = tf.TensorSpec([None, None], tf.int32, "token_ids")
            return {DEFAULT: signature(layer, [ids, *_strings(["request"])])}
        case RowPreprocessor():
            return {DEFAULT: _of_rows(layer, layer, ["text"])}
    raise TypeError(
        "`export_saved_model` takes a tokenizer, a preprocessor, or a model with one of those as "
        f"`preprocessor`, but got a {type(layer).__name__}."
    )


def _dense_ids(tokenizer: Tokenizer, text: tf.Tensor) -> dict[str, tf.Tensor]:
    engine, length = engine_of(tokenizer), tokenizer.sequence_length
    if type(tokenizer).call is Tokenizer.call:
        (ids,), row_splits = engine.encode_rows(text, None)
    elif isinstance(rows := tokenizer(text), tf.RaggedTensor):
        ids, row_splits = rows.values, tf.cast(rows.row_splits, tf.int32)
    else:  # a subclass's own result, whose padding is unknown
        return rows if isinstance(rows, dict) else {"token_ids": rows}
    return {
        "token_ids": padded(ids, row_splits, length, engine.padding_id),
        "padding_mask": padded(tf.ones_like(ids, tf.bool), row_splits, length, False),
    }


def _by_names(layer: Seq2SeqPreprocessor, *inputs: tf.Tensor) -> Any:
    named = dict(zip(layer.input_names, inputs, strict=True))
    return layer(named.pop("text", None), named.pop("target"), **named)


def signature(call: Callable[..., Any], inputs: list[tf.TensorSpec]) -> Signature:
    """Gives `call` the inputs' names, so that a loaded export takes them as keywords too."""

    def serve(*tensors: tf.Tensor) -> Any:
        return call(*tensors)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(spec.name, kind) for spec in inputs]
    vars(serve)["__signature__"] = inspect.Signature(parameters)
    return serve, inputs


def _strings(names: Sequence[str], rank: int = 1) -> list[tf.TensorSpec]:
    return [tf.TensorSpec([None] * rank, tf.string, name) for name in names]


def _of_rows(
    layer: RowPreprocessor, call: Callable[..., Any], names: Sequence[str], rank: int = 1
) -> Signature:
    return signature(lambda *texts: _dense(call(*texts), layer.row_formats), _strings(names, rank))


def _dense(result: Any, formats: Sequence[RowFormat]) -> Any:
    """Makes one dict of `(x, y, sample_weight)`, pads ragged rows, and adds their mask."""
    if isinstance(result, tuple) and isinstance(result[0], dict):
        result = result[0] | dict(zip(("labels", "sample_weight"), result[1:], strict=False))
    if isinstance(result, tf.RaggedTensor):
        result = {formats[0].outputs[0].name: result}
    if not isinstance(result, dict):
        return result
    owners = {output.name: (each, output.key) for each in formats for output in each.outputs}
    dense = dict(result)
    for name, rows in result.items():
        if isinstance(rows, tf.RaggedTensor):
            row_format, key = owners.get(name, (formats[-1], "token_ids" * (name == "labels")))
            dense[name], mask = _pad(rows, row_format, key), row_format.named["padding_mask"]
            if name in owners:
                ones = rows.with_values(tf.ones(tf.shape(rows.values)[:1], mask.dtype))
                dense.setdefault(mask.name, _pad(ones, row_format, mask.key))
    return dense


def _pad(rows: tf.RaggedTensor, row_format: RowFormat, key: str) -> tf.Tensor:
    fill = "" if rows.dtype == tf.string else tf.cast(row_format.fill(key), rows.dtype)
    padding = replace(row_format.padding, ragged=False)
    return padding.of(tf.cast(rows.row_splits, tf.int32))(rows.values, fill)
