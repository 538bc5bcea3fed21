"""Training examples for a causal language model."""

from typing import Any

import tensorflow as tf

from keras_tok.graph.pack.packing import token_count
from keras_tok.layers.core.inputs import text_batch
from keras_tok.layers.core.types import Example, Features, TextInput
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.pairs import flat_texts
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.options import switch, whole_number
from keras_tok.spec import Slot


class CausalLMPreprocessor(RowPreprocessor):
    """Gives `(x, y, sample_weight)` for texts, as keras-hub's `CausalLM` takes them.

    `x` has `token_ids` and `padding_mask`. `y` is the token after each, and `sample_weight` is
    False where that is padding. A text that is too long is cut, and keeps its end token.

    Args:
        tokenizer: It needs the tokens that are added.
        sequence_length: The length of a row of `x` and of `y`.
        add_start_token: Put the start token before each text. None does, but for a model that has
            an end token and no start token, as Qwen does.
        add_end_token: Put the end token after each text.
        **options: `padding`, `padding_side`, `truncation_side`, `pad_to_multiple_of`, `outputs`
            and `names`, as for `Preprocessor`, and those of `keras.layers.Layer`.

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
        add_start_token: bool | None = None,
        add_end_token: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(tokenizer, sequence_length=sequence_length, **options)
        if add_start_token is None:
            add_start_token = tokenizer.start_token_id is not None or tokenizer.end_token_id is None
        start = self._slots("start", switch("add_start_token", add_start_token))
        end = self._slots("end", switch("add_end_token", add_end_token))
        self._template = (*start, Slot("A"), *end)
        whole_number("sequence_length", sequence_length, least=max(1, token_count(self._template)))
        self._options |= {"add_start_token": bool(start), "add_end_token": bool(end)}
        self._row_format = self._new_format()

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
        return self._run_on_rows("shift", self._shifted, batch, *flat_texts([batch]))

    def _shifted(self, texts: tf.Tensor) -> Example:
        rows = self._row_format.lay_out([self._encoding_of(texts)], self._template, spare=1)
        x = {name: output[:, :-1] for name, output in rows.outputs().items()}
        y, mask = tf.cast(rows["token_ids"], self.tokenizer.output_dtype), rows["padding_mask"]
        return x, y[:, 1:], mask[:, 1:] & mask[:, :-1]  # padding on the left predicts nothing

    def _task_prompts(self, x: Any, length: int) -> Features:
        return self._begun(x, self._template, length, "")
