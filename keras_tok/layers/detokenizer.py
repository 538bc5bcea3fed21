"""Decoding as a layer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import keras
import tensorflow as tf

from keras_tok.graph.decode.decoders import before_stop, before_stop_id
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import check_ids, id_batch
from keras_tok.layers.core.types import IdInput, Tensor
from keras_tok.layers.tokenizer.holder import TokenizerHolder
from keras_tok.options import OutOfRange


@register
@dataclass(eq=False, repr=False)
class Detokenizer(TokenizerHolder):
    """Ids in, text out: `tokenizer.detokenize` as a layer, so that a model can end in text.

    Args:
        tokenizer: The tokenizer whose ids these are.
        skip_special_tokens: Leave out special tokens, which include padding.
        out_of_range: `"skip"` leaves out ids beyond the vocabulary, where `"raise"` raises.
        stop: Strings that end a text. It is cut before the first of them, which may be a
            special token that is skipped.

    Examples:
        >>> kt.Detokenizer(kt.ByteTokenizer(), stop=["."])([list(b"Hi. Bye")]).numpy().tolist()
        [b'Hi']
    """

    _: KW_ONLY
    skip_special_tokens: bool = True
    out_of_range: OutOfRange = "raise"
    stop: Sequence[str] | None = None

    _input_type, _encodes = "int32", False

    def _compile(self) -> None:
        super()._compile()
        stops = self.stop if self.skip_special_tokens else None
        self._stop_ids = tuple(self.engine.decoder.skipped_among(stops or ()))

    def call(self, ids: IdInput) -> Tensor:
        if self._stop_ids:
            batch = id_batch(ids)
            splits = batch.last_axis()[1] if batch.rank else tf.constant([0, 1])
            ids = batch.restore(before_stop_id(batch.flat(), splits, [*self._stop_ids]))
        text = self.tokenizer.detokenize(
            ids, skip_special_tokens=self.skip_special_tokens, out_of_range=self.out_of_range
        )
        return before_stop(text, self.stop or ())

    def compute_output_spec(self, ids: keras.KerasTensor) -> keras.KerasTensor:
        check_ids(ids)
        ragged = getattr(ids, "ragged", False) and len(ids.shape) > 2
        return keras.KerasTensor(ids.shape[:-1], "string", ragged=ragged)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return tuple(input_shape[:-1])
