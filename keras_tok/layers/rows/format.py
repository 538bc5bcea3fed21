"""The options that shape a preprocessor's rows, checked once, and the rows that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.rows.layout import Layout, Padding, token_count
from keras_tok.graph.rows.truncation import Truncation
from keras_tok.graph.tensors.indexing import lengths_of
from keras_tok.layers.core.types import Features, Tensor
from keras_tok.layers.rows.outputs import OUTPUTS, Names, choose_outputs, find_output, name_outputs
from keras_tok.layers.tokenizer.engine import Engine
from keras_tok.spec import Slot

PaddingMode = Literal["max_length", "longest", "none"]
Side = Literal["left", "right"]


class RowFormat:
    """`keys` are the outputs that the layer has, and `usual` those that it gives unasked.

    `side` and the keyword arguments are explained at `name_outputs` and `Preprocessor`.
    """

    def __init__(
        self,
        engine: Engine,
        sequence_length: int | None,
        keys: Sequence[str] = ("token_ids", "padding_mask"),
        usual: Sequence[str] = ("token_ids", "padding_mask"),
        side: str = "",
        *,
        padding: PaddingMode | None = None,
        padding_side: Side | None = None,
        truncation_side: Side | None = None,
        pad_to_multiple_of: int | None = None,
        outputs: Sequence[str] | None = None,
        names: Names = "keras_hub",
    ) -> None:
        self.length = sequence_length
        _check_padding(padding, sequence_length, pad_to_multiple_of)
        self.padding = Padding(
            engine.padding_id,
            self.length if padding in (None, "max_length") else None,
            padding_side or engine.spec.padding_side,
            pad_to_multiple_of,
            ragged=padding == "none",
        )
        self.truncation_side = truncation_side or engine.spec.truncation_side
        self._names = names
        self.named = name_outputs(keys, names, engine.options.output_dtype, side)
        if outputs is None:
            outputs = [key for key in usual if key != "padding_mask" or padding != "none"]
        self.outputs = choose_outputs(outputs, self.named)
        if padding == "none" and self.wants("padding_mask"):
            raise ValueError(
                'With padding="none" there is no `padding_mask`. Leave it out of `outputs`, or '
                'pass padding="longest".'
            )

    def name_of(self, key: str) -> str:
        """Of an output that is not laid out, such as `mask_positions`."""
        name = self._names.get(key, key) if isinstance(self._names, Mapping) else key
        if any(output.name == name for output in self.outputs):
            raise ValueError(f"`names` calls two outputs {name!r}. Give each its own name.")
        return name

    def find(self, key: str, features: Mapping[str, Any]) -> str | None:
        """What `features` calls an output: by this format's name, or else by a usual one."""
        own = self.named[key].name if key in self.named else key
        return own if own in features else find_output(key, features)

    def wants(self, key: str) -> bool:
        return any(output.key == key for output in self.outputs)

    def truncation(self, template: Sequence[Slot], spare: int = 0) -> Truncation:
        room = None if self.length is None else self.length + spare - token_count(template)
        return Truncation(room, side=self.truncation_side)

    def lay_out(
        self,
        encodings: Sequence[Encoding],
        template: Sequence[Slot] = (Slot("A"),),
        truncation: Truncation | None = None,
        *,
        spare: int = 0,
    ) -> "RowBatch":
        """`spare` places are added to each row, for a token that is only a target."""
        layout = Layout(encodings, template, truncation or self.truncation(template, spare))
        return RowBatch(layout, self, replace(self.padding, spare=spare))

    def fill(self, key: str | None) -> Any:
        """The value of an output on padding."""
        fill = OUTPUTS[key].on_padding if key in OUTPUTS else 0
        return self.padding.id if fill is None else fill


class RowBatch:
    """A batch, laid out. Each output builds its ops only when it is asked for."""

    def __init__(self, layout: Layout, row_format: RowFormat, padding: Padding) -> None:
        self.layout, self._format, self._padding = layout, row_format, padding
        self._made: Features = {}
        self.pad = padding.of(layout.row_splits)

    def __getitem__(self, key: str) -> Tensor:
        if key not in self._made:
            values = OUTPUTS[key].values(self.layout)
            if not OUTPUTS[key].per_row:
                values = self.pad(values, self._format.fill(key))
            self._made[key] = values
        return self._made[key]

    def padding_before(self) -> tf.Tensor | int:
        if self._padding.ragged or self._padding.side == "right":
            return 0
        return tf.shape(self["padding_mask"])[1] - lengths_of(self.layout.row_splits)

    def dense(self, key: str) -> tf.Tensor:
        """For a step that needs a matrix. Ragged rows are padded on the right."""
        rows = self[key]
        return rows.to_tensor(self._format.fill(key)) if self._padding.ragged else rows

    def undense(self, matrix: tf.Tensor) -> Tensor:
        """What such a step made, in the form of the other outputs."""
        if not self._padding.ragged:
            return matrix
        return tf.RaggedTensor.from_tensor(
            matrix, tf.cast(lengths_of(self.layout.row_splits), tf.int64)
        )

    def outputs(self, **replacements: Tensor) -> Features:
        """Those that the format asks for, with their names and types."""
        return {
            name: tf.cast(replacements[key] if key in replacements else self[key], dtype)
            for key, name, dtype in self._format.outputs
        }


def _check_padding(padding: object, length: int | None, multiple: int | None) -> None:
    if padding == "max_length" and length is None:
        raise ValueError(
            'padding="max_length" needs a `sequence_length`. Pass one, or padding="longest".'
        )
    if padding == "none" and multiple is not None:
        raise ValueError('padding="none" pads nothing, so leave `pad_to_multiple_of` out.')
