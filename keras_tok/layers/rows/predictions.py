"""Reads back a preprocessor's rows and a model's scores for them, to find places in the text."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from keras_tok.graph.spans.windows import Windows
from keras_tok.graph.tensors.checks import checked
from keras_tok.layers.core.inputs import as_tensor
from keras_tok.layers.core.tracing import Traces
from keras_tok.layers.rows.outputs import IN_TRANSFORMERS, OUTPUTS, find_output

POSITION_KEYS = ("offsets", "sequence_ids", "sample_index")


class RowPositions(NamedTuple):
    columns: dict[str, tf.Tensor]  # dense, and with an axis of rows
    single: bool  # the row of one text, which has no such axis
    ragged: tf.RaggedTensor | None

    @classmethod
    def of(cls, features: Any, *, with_words: bool) -> "RowPositions":
        keys = [*POSITION_KEYS, *["word_ids"] * with_words]
        has = list(features) if isinstance(features, Mapping) else []
        if missing := [key for key in keys if key not in has]:
            key_of = {name: key for key, name in IN_TRANSFORMERS.items()}
            known = [key for name in has if (key := key_of.get(name, name)) in OUTPUTS]
            outputs = [*(known or ["token_ids", "padding_mask"]), *missing]
            raise ValueError(
                f"`features` lacks {', '.join(missing)}. Pass the dict of a `Preprocessor` made "
                f"with `outputs={outputs}`, whose `names` leaves those as they are."
            )
        columns = {key: as_tensor(features[key]) for key in keys}
        extents = features.get("extents", getattr(features["offsets"], "extents", None))
        if extents is not None:
            columns["extents"] = as_tensor(extents)
        elif mask := find_output("padding_mask", features):
            columns["padding_mask"] = as_tensor(features[mask])
        sequences = columns["sequence_ids"]
        rank = sequences.shape.rank
        if rank not in (1, 2):
            raise ValueError(f"`sequence_ids` has {rank} axes. Pass one row or a flat batch.")
        if (ragged := sequences if isinstance(sequences, tf.RaggedTensor) else None) is not None:
            columns["padding_mask"] = tf.ones_like(sequences)
        for key, column in columns.items():
            columns[key] = tf.cast(_matrix(column, OUTPUTS[key].on_padding, rank == 1), tf.int32)
        return cls(columns, rank == 1, ragged)

    def run(self, traces: Traces, key: Hashable, build: Callable[..., Any], *more: Any) -> Any:
        """`build(windows, *more)`, traced once."""
        names = tuple(self.columns)

        def with_windows(*tensors: tf.Tensor) -> Any:
            column = dict(zip(names, tensors, strict=False)).get
            shape = tf.unstack(tf.shape(column("sequence_ids")), 2)
            edges = tf.unstack(tf.reshape(column("offsets"), [*shape, 2]), axis=2)
            others = ("sequence_ids", "sample_index", "word_ids", "extents", "padding_mask")
            return build(Windows(*edges, *map(column, others)), *tensors[len(names) :])

        return traces.run((key, names), with_windows, *self.columns.values(), *more)

    def scores(self, name: str, values: Any, labels: int | None = None) -> tf.Tensor:
        """A model's output for these rows, as float32."""
        values = as_tensor(values)
        rank = 2 if labels is None else 3
        values = tf.cast(_matrix(values, 0, self.single and values.shape.rank < rank), tf.float32)
        if labels is None and values.shape.rank == 3 and values.shape[2] == 1:
            values = values[:, :, 0]
        if not values.shape.is_compatible_with([None, None, labels][:rank]):
            wanted = "[rows, tokens]" if labels is None else f"[rows, tokens, {labels} labels]"
            raise ValueError(f"`{name}` has the shape {values.shape}. Pass {wanted}.")
        return values

    def like_rows(self, matrix: tf.Tensor) -> Any:
        if self.ragged is not None:
            return tf.RaggedTensor.from_tensor(matrix, self.ragged.row_lengths())
        return matrix[0] if self.single else matrix


def for_tokens(name: str, values: tf.Tensor, windows: Windows) -> tf.Tensor:
    """`values`, unless they are not for these rows."""
    shape, wanted = tf.shape(values)[:2], tf.shape(windows.starts)
    return checked(
        values,
        tf.reduce_all(tf.equal(shape, wanted)),
        *(f"`{name}` is for", shape, "tokens, but `features` has", wanted),
        "tokens. Pass the model's output for these features.",
    )


def _matrix(values: Any, fill: Any, single: bool) -> tf.Tensor:
    if isinstance(values, tf.RaggedTensor):
        values = values.to_tensor(tf.cast(fill, values.dtype))
    return values[None] if single else values
