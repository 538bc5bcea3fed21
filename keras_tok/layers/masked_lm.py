"""Training examples for a masked language model."""

import math
import numbers
import random
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok.graph.pack.masking import hide, select, word_groups
from keras_tok.graph.pack.packing import token_count
from keras_tok.graph.pack.seeds import Seeds
from keras_tok.layers.core.types import Example, TextInput
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.pairs import flat_texts, text_batches
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.options import optional_number, switch, whole_number


class MaskedLMPreprocessor(RowPreprocessor):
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
        **options: `padding`, `padding_side`, `truncation_side`, `pad_to_multiple_of`, `outputs`
            and `names`, as for `Preprocessor`, and those of `keras.layers.Layer`.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> x, y, sample_weight = kt.MaskedLMPreprocessor(bert, 6, seed=0)("Hello")
        >>> x["mask_positions"].numpy().tolist(), y.numpy().tolist()
        ([1], [7592])
    """

    _output_keys = (
        "token_ids",
        "padding_mask",
        "segment_ids",
        "position_ids",
        "special_tokens_mask",
    )
    _other_keys = ("mask_positions",)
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
        **options: Any,
    ) -> None:
        super().__init__(tokenizer, sequence_length=sequence_length, **options)
        if tokenizer.mask_token_id is None:
            raise ValueError(
                f"This {type(tokenizer).__name__} has no mask token, so it cannot mask. Make it "
                "with `mask_token=`, which names one or adds it."
            )
        rate = mask_selection_rate
        if not isinstance(rate, numbers.Real) or not 0 <= float(rate) <= 1:
            raise ValueError(f"`mask_selection_rate` is {rate!r}. Pass a number from 0 to 1.")
        spec = self._compiled.spec
        length = whole_number("sequence_length", sequence_length, least=len(spec.template))
        capacity = optional_number("mask_selection_length", mask_selection_length, least=1)
        self._options |= {
            "mask_selection_rate": float(rate),
            "mask_selection_length": capacity,
            "whole_word": switch("whole_word", whole_word),
            "seed": None if seed is None else whole_number("seed", seed, least=0, most=None),
        }
        self._capacity = capacity or max(1, math.ceil(round(float(rate) * length, 6)))

        self._row_format = self._new_format(segments=spec.takes_segments)
        ordinary = np.array([token is not None for token in spec.vocabulary])
        ordinary[[*tokenizer.special_token_ids, tokenizer.mask_token_id]] = False
        with tf.init_scope():
            self._is_ordinary = tf.constant(ordinary)
            self._substitutes = tf.constant(np.flatnonzero(ordinary), tf.int32)
            # Python's generator is one that `keras.utils.set_random_seed` sets.
            start = random.getrandbits(63) if seed is None else self._options["seed"]
            self._seeds = Seeds(start)

    def call(self, text: TextInput, text_pair: TextInput | None = None) -> Example:
        batches = text_batches(text, text_pair)
        return self._run_on_rows(len(batches), self._masked, batches[0], *flat_texts(batches))

    def _masked(self, *texts: tf.Tensor) -> Example:
        spec, whole_word = self._compiled.spec, self._options["whole_word"]
        template = spec.template if len(texts) == 1 else spec.pair_template
        whole_number("sequence_length", self._row_format.length, least=token_count(template) + 1)
        encodings = [self._encoding_of(text, word_ids=whole_word) for text in texts]
        rows = self._row_format.lay_out(encodings, template)

        ids = rows.dense("token_ids")
        eligible = tf.gather(self._is_ordinary, ids) & ~rows.dense("special_tokens_mask")
        groups = (
            word_groups(rows.dense("word_ids"), rows.dense("sequence_ids")) if whole_word else None
        )
        select_seed, hide_seed = self._seeds.next(2)
        rate = self._options["mask_selection_rate"]
        chosen, positions, in_use = select(eligible, groups, rate, self._capacity, select_seed)
        hidden = hide(ids, chosen, self.tokenizer.mask_token_id, self._substitutes, hide_seed)

        x = rows.outputs(token_ids=rows.undense(hidden))
        x[self._row_format.name_of("mask_positions")] = positions
        targets = tf.gather(tf.pad(ids, [[0, 0], [0, 1]]), positions, batch_dims=1)  # may be empty
        y = tf.cast(tf.where(in_use, targets, 0), self.tokenizer.output_dtype)
        return x, y, tf.cast(in_use, tf.float32)
