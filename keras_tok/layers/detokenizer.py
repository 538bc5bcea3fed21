"""Decoding as a layer."""

from typing import Any

import keras

from keras_tok.layers.inputs import check_ids
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.wrapper import TokenizerWrapper
from keras_tok.options import switch


class Detokenizer(TokenizerWrapper):
    """Ids in, text out: `tokenizer.detokenize` as a layer, so that a model can end in text.

    Args:
        tokenizer: The tokenizer whose ids these are.
        skip_special_tokens: Leave out special tokens, which include padding.
    """

    def __init__(
        self, tokenizer: Tokenizer, *, skip_special_tokens: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(tokenizer, input_dtype="int32", **kwargs)
        self._options = {"skip_special_tokens": switch("skip_special_tokens", skip_special_tokens)}

    def call(self, ids: Any) -> Any:
        return self.tokenizer.detokenize(ids, **self._options)

    def compute_output_spec(self, ids: Any) -> keras.KerasTensor:
        check_ids(ids)
        ragged = getattr(ids, "ragged", False) and len(ids.shape) > 2
        return keras.KerasTensor(ids.shape[:-1], "string", ragged=ragged)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return tuple(input_shape[:-1])
