"""Training examples for a model with an encoder and a decoder."""

from typing import Any

import tensorflow as tf

from keras_tok.graph.tensors.indexing import previous, ranges
from keras_tok.layers.core.inputs import text_batch
from keras_tok.layers.core.types import Example, Features, TextInput
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.pairs import flat_texts
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.options import whole_number
from keras_tok.spec import Slot


class Seq2SeqPreprocessor(RowPreprocessor):
    """Gives `(x, y, sample_weight)` for texts and their targets, as T5 and BART take them.

    `y` is the target in the tokenizer's template, and `sample_weight` is False where it is padding.
    `x` has `encoder_token_ids`, `encoder_padding_mask`, `decoder_token_ids` and
    `decoder_padding_mask`. The decoder's input is `y` one step later, after a start token.

    Args:
        tokenizer: The model's tokenizer.
        encoder_sequence_length: The length of the encoder's rows.
        decoder_sequence_length: The length of the decoder's rows, and of `y`.
        decoder_start_token: What the decoder is given first. None takes the one that the
            checkpoint was trained with: that of its `config.json`, else T5's `<pad>` or BART's
            `</s>`.
        **options: `padding`, `padding_side`, `truncation_side`, `pad_to_multiple_of`, `outputs`
            and `names`, as for `Preprocessor`, and those of `keras.layers.Layer`.
            `padding_side` is the encoder's: a decoder writes from the left, so its rows are
            padded on the right.

    Examples:
        >>> t5 = kt.Tokenizer.from_preset("t5_small_multi")
        >>> x, y, sample_weight = kt.Seq2SeqPreprocessor(t5, 4, 3)("Hello", "Hallo")
        >>> t5.id_to_token(x["decoder_token_ids"]), t5.id_to_token(y)
        (['<pad>', '▁Hall', 'o'], ['▁Hall', 'o', '</s>'])
    """

    _output_keys = ("token_ids", "padding_mask")
    _other_keys = (
        "encoder_token_ids",
        "encoder_padding_mask",
        "decoder_token_ids",
        "decoder_padding_mask",
    )
    _text_inputs = ("text", "target")
    _length_option = "decoder_sequence_length"

    def __init__(
        self,
        tokenizer: Tokenizer,
        encoder_sequence_length: int,
        decoder_sequence_length: int,
        *,
        decoder_start_token: str | None = None,
        **options: Any,
    ) -> None:
        if "sequence_length" in options:
            raise TypeError("There are two lengths: `encoder_sequence_length` and the decoder's.")
        super().__init__(tokenizer, **options)
        least = len(engine_of(tokenizer).spec.template)  # its tokens, and one of the text
        encoder = whole_number("encoder_sequence_length", encoder_sequence_length, least=least)
        decoder = whole_number("decoder_sequence_length", decoder_sequence_length, least=least)
        self._start_id = _start_id(tokenizer, decoder_start_token)
        self._options |= {
            "encoder_sequence_length": encoder,
            "decoder_sequence_length": decoder,
            "decoder_start_token": decoder_start_token,
        }
        self._sources = self._new_format("encoder_", sequence_length=encoder)
        self._targets = self._new_format("decoder_", sequence_length=decoder, padding_side="right")

    def call(self, text: TextInput, target: TextInput) -> Example:
        batches = [text_batch(text), text_batch(target, "target")]
        return self._run_on_rows(
            "example", self._example, batches[0], *flat_texts(batches, "target")
        )

    def _encoder_inputs(self, texts: tf.Tensor) -> Features:
        return self._sources.lay_out(
            [self._encoding_of(texts)], self._compiled.spec.template
        ).outputs()

    def _example(self, texts: tf.Tensor, targets: tf.Tensor) -> Example:
        rows = self._targets.lay_out([self._encoding_of(targets)], self._compiled.spec.template)
        y, is_target = rows["token_ids"], rows["padding_mask"]
        x = self._encoder_inputs(texts) | rows.outputs(
            token_ids=_one_step_later(y, self._start_id),
            padding_mask=_one_step_later(is_target, True),
        )
        return x, tf.cast(y, self.tokenizer.output_dtype), is_target

    def _for_task(self, x: Any) -> Any:
        if isinstance(x, dict) and {"encoder_text", "decoder_text"} <= set(x):
            return self(x["encoder_text"], x["decoder_text"])
        if not isinstance(x, tuple):
            raise TypeError(
                'Pass {"encoder_text": ..., "decoder_text": ...}, or the two as a tuple.'
            )
        return super()._for_task(x)

    def _task_prompts(self, x: Any, length: int) -> Features:
        x = x if isinstance(x, dict) else {"encoder_text": x}
        batch = text_batch(x["encoder_text"])
        begun = x["decoder_text"] if "decoder_text" in x else tf.zeros_like(batch.tensor)
        template = (Slot(self._start_id), *self._compiled.spec.template)
        sources = self._run_on_rows("sources", self._encoder_inputs, batch, *flat_texts([batch]))
        return sources | self._begun(begun, template, length, "decoder_")


def _start_id(tokenizer: Tokenizer, token: str | None) -> int:
    if token is not None:
        if not isinstance(token, str):
            raise TypeError(f'`decoder_start_token` is a token, such as "<pad>", not {token!r}.')
        return tokenizer.token_to_id(token)  # type: ignore[return-value]
    spec = engine_of(tokenizer).spec
    if spec.decoder_start_id is not None:
        return spec.decoder_start_id
    role = tokenizer._family and tokenizer._family.decoder_start
    if role and (name := getattr(spec.roles, role)):
        return spec.token_ids[name]
    raise ValueError(
        f"Nothing says which token starts the decoder of this {type(tokenizer).__name__}. Pass the "
        "one that the model was trained with as `decoder_start_token`."
    )


def _one_step_later(rows: Any, first: int | bool) -> Any:
    """`[5, 6, 1]` after 0 gives `[0, 5, 6]`."""
    if not isinstance(rows, tf.RaggedTensor):
        return tf.pad(rows, [[0, 0], [1, 0]], constant_values=first)[:, :-1]
    begins_row = tf.equal(ranges(0, tf.cast(rows.row_lengths(), tf.int32)), 0)
    return rows.with_values(tf.where(begins_row, first, previous(rows.values, first)))
