"""A tokenizer's Spec and options, compiled: the graph that it and the other layers run."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import tensorflow as tf

from keras_tok.graph.decode.decoders import Decoder, Decoding
from keras_tok.graph.encode.pipeline import Encoder
from keras_tok.graph.ops.forks import check_not_forked
from keras_tok.graph.ops.probe import check_private_formats
from keras_tok.graph.rows.layout import Layout
from keras_tok.graph.tensors.indexing import lengths_of, row_ids
from keras_tok.graph.tensors.rows import padded
from keras_tok.graph.tensors.utf8 import repair_utf8
from keras_tok.layers.core.inputs import id_batch, text_batch
from keras_tok.layers.core.sampling import is_sampling
from keras_tok.layers.core.tracing import Traces
from keras_tok.options import check_fields
from keras_tok.spec import Slot, Spec

Unit = Literal["byte", "char"]


@dataclass(frozen=True)
class Options:
    """The options of `Tokenizer` that are not part of its Spec."""

    sequence_length: int | None = None
    special_tokens_in_strings: bool = True
    output_dtype: Any = "int32"
    errors: str = "replace"
    max_text_bytes: int = 32 << 20

    def __post_init__(self) -> None:
        check_fields(self)


class Engine(tf.Module):
    """Get one with `engine_of(tokenizer, ...)`. An export finds the tables through `encoder`."""

    def __init__(self, spec: Spec, options: Options) -> None:
        self.spec, self.options = spec, options
        self._traces = Traces()
        check_not_forked()
        check_private_formats()
        with tf.init_scope():
            in_strings = options.special_tokens_in_strings
            encoder_of: Any = partial(Encoder, special_tokens_in_strings=in_strings, **self.limits)
            self.encoder = encoder_of(spec)
            self.target_encoder = encoder_of(spec.target_side) if spec.target else self.encoder
            self.decoder = Decoder(spec.target_side)

    @property
    def limits(self) -> dict[str, Any]:
        """The checks on input, for another `Encoder` of this tokenizer."""
        return {"errors": self.options.errors, "max_text_bytes": self.options.max_text_bytes}

    @property
    def padding_id(self) -> int:
        """The pad token's id, else the end token's, else 0."""
        token = self.spec.roles.pad or self.spec.roles.end
        return self.spec.token_ids.get(token, 0) if token else 0

    def tokenize(self, text: Any, unit: Unit | None) -> list[Any]:
        """The ids in the shape of `text`, and their starts and ends if there is a `unit`."""
        length = self.options.sequence_length

        def build(texts: tf.Tensor) -> Any:
            columns, splits = self.encode_rows(texts, unit)
            if length is None:
                return [*columns, tf.cast(splits, tf.int64)]
            fills = (self.padding_id, 0, 0)
            matrices = [padded(c, splits, length, f) for c, f in zip(columns, fills, strict=False)]
            return [*matrices, tf.range(length) < lengths_of(splits)[:, None]]

        batch = text_batch(text)
        result = self._traces.run(("encode", unit), build, batch.flat())
        if length is not None:
            *matrices, mask = map(batch.restore, result)
            if not batch.ragged:
                matrices[0]._keras_mask = mask  # where Keras looks for a tensor's mask
            return matrices
        *columns, splits = result
        return [batch.restore_ragged(column, splits) for column in columns]

    def encode_rows(self, texts: tf.Tensor, unit: Unit | None) -> tuple[list[tf.Tensor], tf.Tensor]:
        """The flat ids of a direct call, their starts and ends if there is a `unit`, and splits."""
        encoding = self.encoder.encode(texts, offsets=unit, sample=is_sampling())
        columns = [encoding.ids, *encoding.columns.values()]
        splits, leading, trailing = (
            encoding.row_splits,
            self.spec.leading_ids,
            self.spec.trailing_ids,
        )
        if leading or trailing:
            rows = Layout(
                [encoding], [*map(Slot, leading), Slot("A"), *(Slot(t, 1) for t in trailing)]
            )
            columns, splits = [rows.token_ids()], rows.row_splits
            if unit:  # An added id has an empty span, at its own end of the text.
                sizes = tf.gather(text_sizes(texts, unit), row_ids(splits))
                edges = sizes * rows.of_slots(lambda slot: slot.segment)
                columns += [rows.column(name, 0) + edges for name in encoding.columns]
        return [tf.cast(columns[0], self.options.output_dtype), *columns[1:]], splits

    def detokenize(self, ids: Any, decoding: Decoding) -> Any:
        """The text of each row of `ids`."""
        batch = id_batch(ids)
        if batch.rank == 0:
            batch = id_batch(batch.flat())
        rows, splits = batch.last_axis()
        decode = partial(self.decoder.decode, decoding=decoding)
        return rows.run(self._traces, decoding, decode, batch.flat(), splits)


def engine_of(tokenizer: object, user: str = "This") -> Engine:
    """Raises unless it is one of our tokenizers. `user` names what needs one."""
    engine = getattr(tokenizer, "_engine", None)
    if not isinstance(engine, Engine):
        kind = f"{type(tokenizer).__module__}.{type(tokenizer).__name__}"
        raise TypeError(
            f"{user} takes a keras_tok tokenizer, but got a {kind}. "
            "Make one with `keras_tok.Tokenizer.from_preset(name)`."
        )
    return engine


def text_sizes(texts: tf.Tensor, unit: Unit) -> tf.Tensor:
    if unit == "byte":
        return tf.strings.length(texts)
    return tf.strings.length(repair_utf8(texts), unit="UTF8_CHAR")
