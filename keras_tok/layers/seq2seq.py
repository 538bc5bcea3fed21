"""Training examples for a model with an encoder and a decoder."""

from typing import Any

import keras
import tensorflow as tf

from keras_tok.layers.core.inputs import text_batch
from keras_tok.layers.core.types import Example, Features, TextInput
from keras_tok.layers.preprocessor import Preprocessor
from keras_tok.layers.rows.pairs import check_samples, check_symbolic_texts, paired
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import Signatures, TokenizerWrapper
from keras_tok.options import whole_number

_KEYS = ["token_ids", "padding_mask"]


class Seq2SeqPreprocessor(TokenizerWrapper):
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
        **kwargs: Those of `keras.layers.Layer`, such as `name`.

    Examples:
        >>> t5 = kt.Tokenizer.from_preset("t5_small_multi")
        >>> x, y, sample_weight = kt.Seq2SeqPreprocessor(t5, 4, 3)("Hello", "Hallo")
        >>> t5.id_to_token(x["decoder_token_ids"]), t5.id_to_token(y)
        (['<pad>', '▁Hall', 'o'], ['▁Hall', 'o', '</s>'])
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        encoder_sequence_length: int,
        decoder_sequence_length: int,
        *,
        decoder_start_token: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, **kwargs)
        least = len(engine_of(tokenizer).spec.template)  # its tokens, and one of the text
        encoder = whole_number("encoder_sequence_length", encoder_sequence_length, least=least)
        decoder = whole_number("decoder_sequence_length", decoder_sequence_length, least=least)
        self._start_id = _start_id(tokenizer, decoder_start_token)
        self._options = {
            "encoder_sequence_length": encoder,
            "decoder_sequence_length": decoder,
            "decoder_start_token": decoder_start_token,
        }
        self._sources = Preprocessor(tokenizer, encoder, outputs=_KEYS)
        self._targets = Preprocessor(tokenizer, decoder, outputs=_KEYS, padding_side="right")

    def call(self, text: TextInput, target: TextInput) -> Example:
        batches = [text_batch(text), text_batch(target, "target")]
        check_samples(batches, "target")
        texts, targets = (batch.tensor for batch in batches)
        if not tf.executing_eagerly():
            texts = paired(texts, tf.shape(texts), tf.shape(targets), "target")
        source, rows = self._sources(texts), self._targets(targets)
        y, is_target = rows["token_ids"], rows["padding_mask"]
        x = {
            "encoder_token_ids": source["token_ids"],
            "encoder_padding_mask": source["padding_mask"],
            "decoder_token_ids": _one_step_later(y, self._start_id),
            "decoder_padding_mask": _one_step_later(is_target, True),
        }
        return x, y, is_target

    def compute_output_spec(self, text: keras.KerasTensor, target: keras.KerasTensor) -> Example:
        check_symbolic_texts(text, target, "target")
        source, decoder = self._sources.compute_output_spec(text), self._targets
        x = {f"encoder_{key}": value for key, value in source.items()}
        x |= {f"decoder_{key}": value for key, value in decoder.compute_output_spec(target).items()}
        rows = decoder.compute_output_spec(target)
        return x, rows["token_ids"], rows["padding_mask"]

    def _signatures(self) -> Signatures:
        def serve(text: tf.Tensor, target: tf.Tensor) -> Features:
            x, y, sample_weight = self(text, target)
            return {**x, "labels": y, "sample_weight": sample_weight}

        inputs = [tf.TensorSpec([None], tf.string, name) for name in ("text", "target")]
        return {"serving_default": (serve, inputs)}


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


def _one_step_later(rows: tf.Tensor, first: int | bool) -> tf.Tensor:
    """`[5, 6, 1]` after 0 gives `[0, 5, 6]`."""
    before = [[0, 0]] * (rows.shape.rank - 1) + [[1, 0]]
    return tf.pad(rows[..., :-1], before, constant_values=tf.constant(first, rows.dtype))
