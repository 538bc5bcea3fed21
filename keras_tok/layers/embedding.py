"""An embedding that takes a preprocessor's outputs."""

from collections.abc import Mapping
from typing import Any, Self

import keras

from keras_tok.layers.core.base import CONFIG_VERSION, PACKAGE
from keras_tok.layers.core.types import Features, Tensor
from keras_tok.layers.rows.outputs import find_output


@keras.saving.register_keras_serializable(PACKAGE)
class TokenEmbedding(keras.layers.Embedding):
    """An `Embedding` that takes a preprocessor's dict, and passes `padding_mask` on as the mask.

    `mask_zero` takes the id 0 for padding, which is a real token in RoBERTa and GPT-2. This layer
    works whatever the pad id is, on every backend. Given ids alone, it passes on the mask that a
    tokenizer with a `sequence_length` gives them. A row that is all padding keeps its first place,
    so that pooling over it stays finite.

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
        self._config_version = CONFIG_VERSION  # version 1 took no mask but the dict's

    def call(self, inputs: Features | Tensor) -> Tensor:
        return super().call(_ids_in(inputs))

    def quantized_call(self, inputs: Features | Tensor, **kwargs: Any) -> Tensor:
        return super().quantized_call(_ids_in(inputs), **kwargs)

    def compute_mask(self, inputs: Features | Tensor, mask: Any = None) -> Tensor | None:
        is_dict, ids = isinstance(inputs, Mapping), _ids_in(inputs)
        if is_dict and (name := find_output("padding_mask", inputs)):
            mask = keras.ops.cast(inputs[name], "bool")
        elif self.mask_zero or self._config_version == 1:
            mask = super().compute_mask(ids)
        elif is_dict:
            raise ValueError(
                "These inputs have no `padding_mask`, so their padding cannot be masked. Add that "
                "key, or pass the ids alone if the rows are not padded."
            )
        if mask is None:
            return None
        is_first = keras.ops.equal(keras.ops.cumsum(keras.ops.ones_like(ids), -1), 1)
        return mask | (is_first & ~keras.ops.any(mask, -1, keepdims=True))

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return super().compute_output_shape(_ids_in(input_shape))

    def compute_output_spec(self, inputs: Features | Tensor) -> keras.KerasTensor:
        return super().compute_output_spec(_ids_in(inputs))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | {"config_version": self._config_version}
        return {"vocabulary_size": config.pop("input_dim"), **config}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        layer = super().from_config({k: v for k, v in config.items() if k != "config_version"})
        layer._config_version = config.get("config_version", 1)
        return layer


def _ids_in(inputs: Any) -> Any:
    if not isinstance(inputs, Mapping):
        return inputs
    if name := find_output("token_ids", inputs):
        return inputs[name]
    raise ValueError(
        f"TokenEmbedding takes a dict with `token_ids` and `padding_mask`, but got the keys "
        f"{', '.join(map(str, inputs))}. Pass a dict with those two."
    )
