"""Training examples for a causal language model."""

from typing import Any

import keras
import tensorflow as tf

from keras_tok.graph.pack.packing import Packed, Padding, token_count
from keras_tok.graph.pack.truncation import Truncation
from keras_tok.layers.core.inputs import check_text, text_batch
from keras_tok.layers.core.types import Example, TextInput
from keras_tok.layers.rows.pairs import check_samples
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import TokenizerWrapper
from keras_tok.options import switch, whole_number
from keras_tok.spec import Slot


class CausalLMPreprocessor(TokenizerWrapper):
    """Gives `(x, y, sample_weight)` for texts, as keras-hub's `CausalLM` takes them.

    `x` has `token_ids` and `padding_mask`. `y` is the token after each, and `sample_weight` is
    False where that is padding. A text that is too long is cut, and keeps its end token.

    Args:
        tokenizer: It needs the tokens that are added.
        sequence_length: The length of a row of `x` and of `y`.
        add_start_token: Put the start token before each text.
        add_end_token: Put the end token after each text.
        **kwargs: Those of `keras.layers.Layer`, such as `name`.

    Examples:
        >>> gpt2 = kt.Tokenizer.from_preset("gpt2_base_en")
        >>> x, y, sample_weight = kt.CausalLMPreprocessor(gpt2, 3)("Hello world")
        >>> x["token_ids"].numpy().tolist(), y.numpy().tolist()
        ([50256, 15496, 995], [15496, 995, 50256])
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int,
        *,
        add_start_token: bool = True,
        add_end_token: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, **kwargs)
        start = self._slots("start", switch("add_start_token", add_start_token))
        end = self._slots("end", switch("add_end_token", add_end_token))
        self._template = (*start, Slot("A"), *end)
        least = max(1, token_count(self._template))
        self._options = {
            "sequence_length": whole_number("sequence_length", sequence_length, least=least),
            "add_start_token": bool(start),
            "add_end_token": bool(end),
        }

    def _slots(self, role: str, wanted: bool) -> list[Slot]:
        token_id = getattr(self.tokenizer, f"{role}_token_id")
        if wanted and token_id is None:
            raise ValueError(
                f"This {type(self.tokenizer).__name__} has no {role} token. "
                f"Make it with `{role}_token=`, or pass `add_{role}_token=False`."
            )
        return [Slot(token_id)] if wanted else []

    def call(self, text: TextInput) -> Example:
        batch = text_batch(text)
        check_samples([batch])
        ids, mask, targets, weights = map(
            batch.restore, self._traces.run("shift", self._shifted, batch.flat())
        )
        return {"token_ids": ids, "padding_mask": mask}, targets, weights

    def _shifted(self, texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        length = self._options["sequence_length"] + 1  # the last token is a target only
        packed = Packed(
            [engine_of(self.tokenizer).encoder.encode(texts)],
            self._template,
            Truncation(
                length - token_count(self._template),
                side=engine_of(self.tokenizer).spec.truncation_side,
            ),
            Padding(engine_of(self.tokenizer).padding_id, length),
        )
        ids, mask = tf.cast(packed.token_ids(), self.tokenizer.output_dtype), packed.padding_mask()
        return ids[:, :-1], mask[:, :-1], ids[:, 1:], mask[:, 1:]

    def compute_output_spec(self, text: keras.KerasTensor) -> Example:
        check_text(text)
        shape = (*text.shape, self._options["sequence_length"])
        ids, mask, targets, weights = (
            keras.KerasTensor(shape, dtype) for dtype in (self.tokenizer.output_dtype, "bool") * 2
        )
        return {"token_ids": ids, "padding_mask": mask}, targets, weights
