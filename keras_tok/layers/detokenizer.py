"""Decoding as a layer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import keras

from keras_tok.graph.decode.decoders import Decoding, before_stop
from keras_tok.layers.core.base import refuse_overrides, register
from keras_tok.layers.core.inputs import check_ids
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
        stop: Strings that end a text. It is cut before the first of them, which may hold a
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

    def call(self, ids: IdInput) -> Tensor:
        decoding = Decoding(self.skip_special_tokens, self.out_of_range, stop=self.stop)
        if not self.engine.decoder.specials_in(self.stop or ()):
            text = self.tokenizer.detokenize(
                ids, skip_special_tokens=self.skip_special_tokens, out_of_range=self.out_of_range
            )
            return before_stop(text, self.stop or ())
        refuse_overrides(type(self.tokenizer), "a `stop` with a special token", ("detokenize",))
        return self.engine.detokenize(ids, decoding)

    def compute_output_spec(self, ids: keras.KerasTensor) -> keras.KerasTensor:
        check_ids(ids)
        ragged = getattr(ids, "ragged", False) and len(ids.shape) > 2
        return keras.KerasTensor(ids.shape[:-1], "string", ragged=ragged)

    def compute_output_shape(self, input_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return tuple(input_shape[:-1])
