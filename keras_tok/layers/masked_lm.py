"""Training examples for a masked language model."""

import math
import numbers
import random
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_tok.graph.pack.masking import hide, select, word_groups
from keras_tok.graph.pack.seeds import Seeds
from keras_tok.layers.core.inputs import Batch
from keras_tok.layers.core.types import Example, TextInput
from keras_tok.layers.preprocessor import Preprocessor
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import TokenizerWrapper
from keras_tok.options import optional_number, switch, whole_number


class MaskedLMPreprocessor(TokenizerWrapper):
    """Gives `(x, y, sample_weight)` for texts or pairs, as keras-hub's `MaskedLM` takes them.

    `x` has the `Preprocessor`'s default keys and `mask_positions`. `y` has the original id at each
    of those positions, and `sample_weight` is 0 where a row has fewer of them than there is room
    for. Of the chosen tokens, 80% become the mask, 10% a random ordinary token, and 10% stay.

    Args:
        tokenizer: It needs a mask token.
        sequence_length: The length of a row.
        mask_selection_rate: The share of a row's ordinary tokens that is chosen.
        mask_selection_length: The most tokens chosen in a row. None is the rate times the length.
        whole_word: Choose all tokens of a word together.
        seed: Layers with the same seed mask the same series of batches alike, in a sequential
            `map`. None follows `keras.utils.set_random_seed`. Workers of the tf.data service
            always draw anew.
        **kwargs: Those of `keras.layers.Layer`, such as `name`.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> x, y, sample_weight = kt.MaskedLMPreprocessor(bert, 6, seed=0)("Hello")
        >>> x["mask_positions"].numpy().tolist(), y.numpy().tolist()
        ([1], [7592])
    """

    _preprocessor: Preprocessor
    _word_keys: tuple[str, ...]
    _capacity: int
    _is_ordinary: tf.Tensor
    _substitutes: tf.Tensor
    _seeds: Seeds

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int,
        *,
        mask_selection_rate: float = 0.15,
        mask_selection_length: int | None = None,
        whole_word: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, **kwargs)
        if tokenizer.mask_token_id is None:
            raise ValueError(
                f"This {type(tokenizer).__name__} has no mask token, so it cannot mask. Make it "
                "with `mask_token=`, which names one or adds it."
            )
        rate = mask_selection_rate
        if not isinstance(rate, numbers.Real) or not 0 <= float(rate) <= 1:
            raise ValueError(f"`mask_selection_rate` is {rate!r}. Pass a number from 0 to 1.")
        length = whole_number("sequence_length", sequence_length, least=1)
        capacity = optional_number("mask_selection_length", mask_selection_length, least=1)
        self._options = {
            "sequence_length": length,
            "mask_selection_rate": float(rate),
            "mask_selection_length": capacity,
            "whole_word": switch("whole_word", whole_word),
            "seed": None if seed is None else whole_number("seed", seed, least=0, most=None),
        }
        self._capacity = capacity or max(1, math.ceil(round(float(rate) * length, 6)))

        keys = [output.key for output in Preprocessor(tokenizer, length)._outputs]
        self._word_keys = ("word_ids", "sequence_ids") if whole_word else ()
        keys += ["special_tokens_mask", *self._word_keys]
        self._preprocessor = Preprocessor(tokenizer, length, outputs=keys)

        ordinary = np.array([token is not None for token in engine_of(tokenizer).spec.vocabulary])
        ordinary[[*tokenizer.special_token_ids, tokenizer.mask_token_id]] = False
        with tf.init_scope():
            self._is_ordinary = tf.constant(ordinary)
            self._substitutes = tf.constant(np.flatnonzero(ordinary), tf.int32)
            # Python's generator is one that `keras.utils.set_random_seed` sets.
            start = random.getrandbits(63) if seed is None else self._options["seed"]
            self._seeds = Seeds(start)

    def call(self, text: TextInput, text_pair: TextInput | None = None) -> Example:
        x = self._preprocessor(text, text_pair)
        samples = Batch(x["token_ids"][..., 0])
        columns = [x.pop("token_ids"), *map(x.pop, ("special_tokens_mask", *self._word_keys))]
        results = self._traces.run("mask", self._mask, *(tf.reshape(c, [-1]) for c in columns))
        ids, positions, targets, weights = map(samples.restore, results)
        return {"token_ids": ids, **x, "mask_positions": positions}, targets, weights

    def _mask(self, *columns: tf.Tensor) -> tuple[tf.Tensor, ...]:
        length, rate = self._options["sequence_length"], self._options["mask_selection_rate"]
        ids, from_template, *words = (tf.reshape(column, [-1, length]) for column in columns)
        eligible = tf.gather(self._is_ordinary, ids) & ~from_template
        select_seed, hide_seed = self._seeds.next(2)
        groups = word_groups(*words) if words else None
        selection = select(eligible, groups, rate, self._capacity, select_seed)
        mask_id = self.tokenizer.mask_token_id
        hidden = hide(
            tf.cast(ids, tf.int32), selection.chosen, mask_id, self._substitutes, hide_seed
        )
        targets = tf.gather(ids, selection.positions, batch_dims=1)
        return (
            tf.cast(hidden, ids.dtype),
            selection.positions,
            targets * tf.cast(selection.in_use, ids.dtype),
            tf.cast(selection.in_use, tf.float32),
        )

    def compute_output_spec(
        self, text: keras.KerasTensor, text_pair: keras.KerasTensor | None = None
    ) -> Example:
        x = self._preprocessor.compute_output_spec(text, text_pair)
        for key in ("special_tokens_mask", *self._word_keys):
            del x[key]
        shape = (*text.shape, self._capacity)
        positions, targets, weights = (
            keras.KerasTensor(shape, dtype)
            for dtype in ("int32", self.tokenizer.output_dtype, "float32")
        )
        return {**x, "mask_positions": positions}, targets, weights
