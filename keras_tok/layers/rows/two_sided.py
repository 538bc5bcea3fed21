"""The base of the preprocessors that make rows for an encoder and for a decoder."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keras_tok.graph.decode.whisper import prompt_edges
from keras_tok.graph.encode.pipeline import Encoding
from keras_tok.graph.noise.word_starts import before
from keras_tok.graph.rows.layout import token_count
from keras_tok.graph.tensors.indexing import previous, ranges
from keras_tok.layers.core.types import Example, Features
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.options import whole_number
from keras_tok.spec import Slot


def _unchanged(ids: Any) -> Any:
    return ids


class TwoSidedPreprocessor(RowPreprocessor):
    """A subclass's constructor calls `_set_sides`. `fill` may change the ids once laid out."""

    _output_keys = ("token_ids", "padding_mask")
    _other_keys = (
        "encoder_token_ids",
        "encoder_padding_mask",
        "decoder_token_ids",
        "decoder_padding_mask",
    )
    _length_option = "decoder_sequence_length"

    def __init__(self, tokenizer: Tokenizer, **options: Any) -> None:
        if "sequence_length" in options:
            raise TypeError("There are two lengths: `encoder_sequence_length` and the decoder's.")
        super().__init__(tokenizer, **options)

    def _set_sides(
        self,
        lengths: tuple[int | None, int],
        templates: tuple[Sequence[Slot], Sequence[Slot]],
        start_id: int,
    ) -> None:
        source, target = templates
        if target[0].content == start_id:
            target = target[1:]  # it is the first input, and no label
        self._start_id, self._side_templates = start_id, (tuple(source), tuple(target))
        encoder, decoder = lengths
        if encoder is not None:
            encoder = whole_number(
                "encoder_sequence_length", encoder, least=token_count(source) + 1
            )
        decoder = whole_number("decoder_sequence_length", decoder, least=token_count(target) + 1)
        self._options |= {"encoder_sequence_length": encoder, "decoder_sequence_length": decoder}
        self._sources = self._new_format("encoder_", sequence_length=encoder)
        self._targets = self._new_format("decoder_", sequence_length=decoder, padding_side="right")

    def _encoder_rows(self, source: Encoding, fill: Callable[[Any], Any] = _unchanged) -> Features:
        rows = self._sources.lay_out([source], self._side_templates[0])
        return rows.outputs(token_ids=fill(rows["token_ids"]))

    def _decoder_rows(self, target: Encoding, fill: Callable[[Any], Any] = _unchanged) -> Example:
        rows = self._targets.lay_out([target], self._side_templates[1])
        y, is_target = rows["token_ids"], rows["padding_mask"]
        x = rows.outputs(
            token_ids=fill(_one_step_later(y, self._start_id)),
            padding_mask=_one_step_later(is_target, True),
        )
        return x, tf.cast(fill(y), self.tokenizer.output_dtype), is_target


def stated_start_id(tokenizer: Tokenizer, token: str | None) -> int | None:
    """The decoder's first input, from the argument or from the checkpoint's files."""
    if token is not None:
        if not isinstance(token, str):
            raise TypeError(f'`decoder_start_token` is a token, such as "<pad>", not {token!r}.')
        return tokenizer.token_to_id(token)  # type: ignore[return-value]
    spec = engine_of(tokenizer).spec
    if spec.decoder_start_id is None and (edges := prompt_edges(spec)):
        return edges[1]
    return spec.decoder_start_id


def usual_start_id(tokenizer: Tokenizer, role: str | None = None) -> int:
    """That of the tokenizer's family, or else the token that has `role`."""
    spec = engine_of(tokenizer).spec
    role = (tokenizer._family and tokenizer._family.decoder_start) or role
    if role and (name := getattr(spec.roles, role)):
        return spec.token_ids[name]
    raise ValueError(
        f"Nothing says which token starts the decoder of this {type(tokenizer).__name__}. Pass the "
        "one that the model was trained with as `decoder_start_token`."
    )


def _one_step_later(rows: Any, first: int | bool) -> Any:
    """`[5, 6, 1]` after 0 gives `[0, 5, 6]`."""
    if not isinstance(rows, tf.RaggedTensor):
        return before(rows, first)
    begins_row = tf.equal(ranges(0, tf.cast(rows.row_lengths(), tf.int32)), 0)
    return rows.with_values(tf.where(begins_row, first, previous(rows.values, first)))
