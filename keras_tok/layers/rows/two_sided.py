"""The base of the preprocessors that make rows for an encoder and for a decoder."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import tensorflow as tf

from keras_tok.graph.decode.whisper import prompt_edges
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.rows.layout import token_count
from keras_tok.graph.tensors.indexing import previous, ranges
from keras_tok.graph.tensors.rows import left_neighbours
from keras_tok.layers.core.types import Example, Features
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.format import RowFormat
from keras_tok.options import optional_number, whole_number
from keras_tok.spec import Slot


def _unchanged(ids: Any) -> Any:
    return ids


@dataclass(eq=False, repr=False)
class TwoSidedPreprocessor(RowPreprocessor):
    """A subclass's `_compile` calls `_set_sides`. `fill` may change the ids once laid out."""

    encoder_sequence_length: int | None
    decoder_sequence_length: int
    _: KW_ONLY
    decoder_start_token: str | None = None

    _output_keys = ("token_ids", "padding_mask")
    _other_keys = (
        "encoder_token_ids",
        "encoder_padding_mask",
        "decoder_token_ids",
        "decoder_padding_mask",
    )

    @property
    def row_formats(self) -> tuple[RowFormat, ...]:
        return self._sources, self._targets

    def _set_sides(self, source: Sequence[Slot], target: Sequence[Slot], start_id: int) -> None:
        if target[0].content == start_id:
            target = target[1:]  # it is the first input, and no label
        self.start_id, self.templates = start_id, (tuple(source), tuple(target))
        encoder, decoder = self.encoder_sequence_length, self.decoder_sequence_length
        encoder = optional_number("encoder_sequence_length", encoder, least=token_count(source) + 1)
        self.__dict__["encoder_sequence_length"] = encoder
        whole_number("decoder_sequence_length", decoder, least=token_count(target) + 1)
        self._sources = self._new_format(encoder, "encoder_")
        self._targets = self._new_format(decoder, "decoder_", padding_side="right")

    def _encoder_rows(self, source: Encoding, fill: Callable[[Any], Any] = _unchanged) -> Features:
        rows = self._sources.lay_out([source], self.templates[0])
        return rows.outputs(token_ids=fill(rows["token_ids"]))

    def _decoder_rows(self, target: Encoding, fill: Callable[[Any], Any] = _unchanged) -> Example:
        rows = self._targets.lay_out([target], self.templates[1])
        y, is_target = rows["token_ids"], rows["padding_mask"]
        x = rows.outputs(
            token_ids=fill(_one_step_later(y, self.start_id)),
            padding_mask=_one_step_later(is_target, True),
        )
        return x, tf.cast(fill(y), self.tokenizer.output_dtype), is_target

    def _stated_start_id(self) -> int | None:
        """The decoder's first input, from the option or from the checkpoint's files."""
        token, spec = self.decoder_start_token, self.engine.spec
        if token is not None:
            if not isinstance(token, str):
                raise TypeError(f'`decoder_start_token` is a token like "<pad>", not {token!r}.')
            return self.tokenizer.token_to_id(token)  # type: ignore[return-value]
        if spec.decoder_start_id is None and (edges := prompt_edges(spec)):
            return edges[1]
        return spec.decoder_start_id

    def _usual_start_id(self, role: str | None = None) -> int:
        """That of the tokenizer's family, or else the token that has `role`."""
        spec, family = self.engine.spec, self.tokenizer._family
        role = (family and family.decoder_start) or role
        if role and (name := getattr(spec.roles, role)):
            return spec.token_ids[name]
        raise ValueError(
            f"Nothing says which token starts the decoder of this {type(self.tokenizer).__name__}. "
            "Pass the one that the model was trained with as `decoder_start_token`."
        )


def _one_step_later(rows: Any, first: int | bool) -> Any:
    """`[5, 6, 1]` after 0 gives `[0, 5, 6]`."""
    if not isinstance(rows, tf.RaggedTensor):
        return left_neighbours(rows, first)
    begins_row = tf.equal(ranges(0, tf.cast(rows.row_lengths(), tf.int32)), 0)
    return rows.with_values(tf.where(begins_row, first, previous(rows.values, first)))
