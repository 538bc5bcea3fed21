"""Training examples for a causal language model."""

from dataclasses import KW_ONLY, dataclass

import tensorflow as tf

from keras_tok.graph.rows.layout import token_count
from keras_tok.graph.tensors.checks import refuse_where
from keras_tok.graph.tensors.indexing import flags_at, row_ids, selected
from keras_tok.layers.core import hints
from keras_tok.layers.core.base import register
from keras_tok.layers.core.types import Example, TextInput
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.pairs import flat_texts, text_batches
from keras_tok.options import whole_number
from keras_tok.spec import Slot


@register
@dataclass(eq=False, repr=False)
class CausalLMPreprocessor(RowPreprocessor):
    """Gives `(x, y, sample_weight)` for texts, as keras-hub's `CausalLM` takes them.

    `x` has `token_ids` and `padding_mask`. `y` is the token after each, and `sample_weight` is
    False where that is padding. A text that is too long is cut, and the end token that then
    follows it has no weight.

    With a `completion` for each text, the two are joined and then tokenized, and only the tokens
    that hold part of the completion count, and the end token. A completion that is cut away whole
    raises.

    Args:
        tokenizer: It needs the tokens that are added.
        sequence_length: The length of a row of `x` and of `y`.
        add_start_token: Put the start token before each text. None does, but for a model that has
            an end token and no start token, as Qwen does.
        add_end_token: Put the end token after each text.
        padding: This, `padding_side`, `truncation_side`, `pad_to_multiple_of`, `outputs` and
            `names` are as for `Preprocessor`.

    Examples:
        >>> gpt2 = kt.Tokenizer.from_preset("gpt2_base_en")
        >>> x, y, sample_weight = kt.CausalLMPreprocessor(gpt2, 3)("Hello world")
        >>> x["token_ids"].numpy().tolist(), y.numpy().tolist()
        ([50256, 15496, 995], [15496, 995, 50256])
    """

    sequence_length: int
    _: KW_ONLY
    add_start_token: bool | None = None
    add_end_token: bool = True

    def _compile(self) -> None:
        super()._compile()
        starts = self.add_start_token
        if starts is None:
            starts = self.tokenizer.start_token is not None or self.tokenizer.end_token is None
        start, end = self._slots("start", starts), self._slots("end", self.add_end_token)
        self.slots = (*start, Slot("A"), *end)
        whole_number("sequence_length", self.sequence_length, least=token_count(self.slots))
        self.row_format = self._new_format(self.sequence_length)

    def _slots(self, role: str, wanted: bool) -> list[Slot]:
        token_id = getattr(self.tokenizer, f"{role}_token_id")
        if wanted and token_id is None:
            raise ValueError(
                f"This {type(self.tokenizer).__name__} has no {role} token. "
                f"Make it with `{role}_token=`, or pass `add_{role}_token=False`."
            )
        return [Slot(token_id)] if wanted else []

    def call(self, text: TextInput, completion: TextInput | None = None) -> Example:
        batches = text_batches(text, completion, "completion", hints.LABELS)
        vectors = flat_texts(batches, "completion")
        return batches[0].run(self.traces, "example", self._example, *vectors)

    def _example(self, texts: tf.Tensor, completions: tf.Tensor | None = None) -> Example:
        if completions is None:
            encoding = self._encode(texts)
        else:
            encoding = self._encode(texts + completions, offsets="byte")
            sizes = tf.gather(tf.strings.length(texts), row_ids(encoding.row_splits))
            encoding = encoding.with_columns(counts=(encoding.ends > sizes) | tf.equal(sizes, 0))
        rows = self.row_format.lay_out([encoding], self.slots, spare=1)
        layout, mask = rows.layout, rows["padding_mask"]
        counts = tf.ones_like(layout.positions(), tf.bool)
        if completions is not None:
            counts = refuse_where(
                layout.column("counts", True),
                layout.loses_all("counts"),
                *("Cutting row ", layout.samples(), f" to {self.sequence_length} tokens leaves "),
                'none of its completion. Raise `sequence_length`, or pass truncation_side="left".',
            )
        if self.add_end_token and self.row_format.truncation_side == "right":
            false_ends = selected(layout.row_splits[1:] - 1, layout.was_cut())
            counts &= ~flags_at(false_ends, tf.size(counts))
        x = {name: output[:, :-1] for name, output in rows.outputs().items()}
        y = tf.cast(rows["token_ids"], self.tokenizer.output_dtype)
        return (
            x,
            y[:, 1:],
            rows.pad(counts, False)[:, 1:] & mask[:, :-1],
        )  # padding predicts nothing
