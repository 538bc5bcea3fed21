"""The padding options that the preprocessors share."""

from typing import Literal

import tensorflow as tf

from keras_tok.graph.pack.packing import Padding
from keras_tok.layers.core.inputs import Batch
from keras_tok.layers.tokenizer.engine import Engine
from keras_tok.options import one_of, optional_number

PaddingMode = Literal["max_length", "longest", "none"]
Side = Literal["left", "right"]

SIDES = ("left", "right")


def choose_padding(
    engine: Engine,
    sequence_length: int | None,
    padding: PaddingMode | None,
    padding_side: Side | None = None,
    pad_to_multiple_of: int | None = None,
) -> Padding:
    """Checks the options. No `padding` means `"max_length"` with a length, else `"longest"`."""
    if isinstance(padding, bool):
        ours = "longest" if padding else "none"
        raise ValueError(f'`padding` is {padding}. Here that is spelled padding="{ours}".')
    if padding is not None:
        one_of("padding", padding, ("max_length", "longest", "none"))
    multiple = optional_number("pad_to_multiple_of", pad_to_multiple_of, least=1)
    if padding == "max_length" and sequence_length is None:
        raise ValueError(
            'padding="max_length" needs a `sequence_length`. Pass one, or padding="longest".'
        )
    if padding == "none" and multiple is not None:
        raise ValueError('padding="none" pads nothing, so leave `pad_to_multiple_of` out.')
    return Padding(
        engine.padding_id,
        sequence_length if padding in (None, "max_length") else None,
        one_of("padding_side", padding_side, SIDES) if padding_side else engine.spec.padding_side,
        multiple,
        ragged=padding == "none",
    )


def restored(samples: Batch, rows: tf.Tensor | tf.RaggedTensor) -> tf.Tensor | tf.RaggedTensor:
    """Padded or ragged rows, one for each sample, with the axes that the samples came in."""
    if isinstance(rows, tf.RaggedTensor):
        return samples.restore_ragged(rows.values, rows.row_splits)
    return samples.restore(rows)
