"""An embedding that takes a preprocessor's outputs."""

import warnings
from collections.abc import Mapping
from typing import Any

import keras

from keras_tok.layers.core.base import PACKAGE
from keras_tok.layers.core.types import Features, Tensor
from keras_tok.layers.rows.outputs import find_output


@keras.saving.register_keras_serializable(PACKAGE)
class TokenEmbedding(keras.layers.Embedding):
    """An `Embedding` that takes a preprocessor's dict, and passes `padding_mask` on as the mask.

    `mask_zero` takes the id 0 for padding, which is a real token in RoBERTa and GPT-2. This layer
    works whatever the pad id is, on every backend.

    Args:
        vocabulary_size: The number of rows, as `tokenizer.vocabulary_size()` gives.
        output_dim: The size of a token's vector.
        **embedding_options: Those of `keras.layers.Embedding`.

    Examples:
        >>> inputs = kt.Preprocessor(kt.ByteTokenizer(), 3)(["a"])
        >>> embedding = kt.TokenEmbedding(256, 8)
        >>> tuple(embedding(inputs).shape), embedding.compute_mask(inputs).numpy().tolist()
        ((1, 3, 8), [[True, False, False]])
    """

    def __init__(self, vocabulary_size: int, output_dim: int, **embedding_options: Any) -> None:
        super().__init__(vocabulary_size, output_dim, **embedding_options)
        self.supports_masking = True

    def call(self, inputs: Features | Tensor) -> Tensor:
        return super().call(_ids_in(inputs))

    def quantized_call(self, inputs: Features | Tensor, **kwargs: Any) -> Tensor:
        return super().quantized_call(_ids_in(inputs), **kwargs)

    def compute_mask(self, inputs: Features | Tensor, mask: object = None) -> Tensor | None:
        if isinstance(inputs, Mapping):
            if name := find_output("padding_mask", inputs):
                return keras.ops.cast(inputs[name], "bool")
            if not self.mask_zero:
                warnings.warn(
                    "These inputs have no `padding_mask`, so any padding in them is not masked. "
                    "Add that key, or pass the ids alone if the rows are not padded.",
                    stacklevel=2,
                )
        return super().compute_mask(_ids_in(inputs))

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return super().compute_output_shape(_ids_in(input_shape))

    def compute_output_spec(self, inputs: Features | Tensor) -> keras.KerasTensor:
        return super().compute_output_spec(_ids_in(inputs))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return {"vocabulary_size": config.pop("input_dim"), **config}


def _ids_in(inputs: Any) -> Any:
    if not isinstance(inputs, Mapping):
        return inputs
    if name := find_output("token_ids", inputs):
        return inputs[name]
    raise ValueError(
        f"TokenEmbedding takes a dict with `token_ids` and `padding_mask`, but got the keys "
        f"{', '.join(map(str, inputs))}. Pass a dict with those two."
    )
