"""Decoding as a layer."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_tok.graph.decode.decoders import before_stop, before_stop_id
from keras_tok.layers.core.inputs import check_ids, id_batch
from keras_tok.layers.core.types import IdInput, Tensor
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import TokenizerWrapper
from keras_tok.options import OutOfRange, out_of_range_rule, stop_strings, switch


class Detokenizer(TokenizerWrapper):
    """Ids in, text out: `tokenizer.detokenize` as a layer, so that a model can end in text.

    Args:
        tokenizer: The tokenizer whose ids these are.
        skip_special_tokens: Leave out special tokens, which include padding.
        out_of_range: `"skip"` leaves out ids beyond the vocabulary, where `"raise"` raises.
        stop: Strings that end a text. It is cut before the first of them, which may be a
            special token that is skipped.
        **kwargs: Those of `keras.layers.Layer`, such as `name`.

    Examples:
        >>> kt.Detokenizer(kt.ByteTokenizer(), stop=["."])([list(b"Hi. Bye")]).numpy().tolist()
        [b'Hi']
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        skip_special_tokens: bool = True,
        out_of_range: OutOfRange = "raise",
        stop: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, input_dtype="int32", **kwargs)
        self._options = {"skip_special_tokens": switch("skip_special_tokens", skip_special_tokens)}
        # Only where they are used, since a user's subclass may not know them.
        if out_of_range_rule(out_of_range) != "raise":
            self._options["out_of_range"] = out_of_range
        if stops := stop_strings(stop):
            self._options["stop"] = list(stops)
        decoder = engine_of(tokenizer).decoder
        self._stop_ids = tuple(decoder.skipped_among(stops) if skip_special_tokens else ())

    def call(self, ids: IdInput) -> Tensor:
        options = dict(self._options)
        stops = options.pop("stop", ())
        if self._stop_ids:
            batch = id_batch(ids)
            splits = batch.last_axis()[1] if batch.rank else tf.constant([0, 1])
            ids = batch.restore(before_stop_id(batch.flat(), splits, [*self._stop_ids]))
        return before_stop(self.tokenizer.detokenize(ids, **options), stops)

    def compute_output_spec(self, ids: keras.KerasTensor) -> keras.KerasTensor:
        check_ids(ids)
        ragged = getattr(ids, "ragged", False) and len(ids.shape) > 2
        return keras.KerasTensor(ids.shape[:-1], "string", ragged=ragged)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return tuple(input_shape[:-1])
