"""Training examples for a masked language model."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok.graph.noise.masking import by_row, changes, groups_from, hide, ngram_starts, select
from keras_tok.graph.noise.seeds import Seeds
from keras_tok.graph.noise.word_starts import WordStarts
from keras_tok.graph.rows.layout import token_count
from keras_tok.graph.tensors.indexing import constant, lengths_of, looked_up, selected
from keras_tok.graph.tensors.rows import left_neighbours
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import as_tensor
from keras_tok.layers.core.types import Example, Features, TextInput
from keras_tok.layers.rows import noise_inputs
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.noise_inputs import IdRows, seed_vectors
from keras_tok.layers.rows.pairs import flat_texts, text_batches
from keras_tok.options import whole_number

_LAYOUT_OPTIONS = ("padding", "padding_side", "truncation_side", "pad_to_multiple_of")


@register
@dataclass(eq=False, repr=False)
class MaskedLMPreprocessor(RowPreprocessor):
    """Gives `(x, y, sample_weight)` as keras-hub's `MaskedLM` takes them.

    Call it on texts, on pairs, or on a dict of rows from a `Preprocessor` or `pack_documents`. A
    `seed` in the call, of two integers, gives the same result for the same input in any process.

    `x` has the `Preprocessor`'s default keys, or the dict's, and `mask_positions`. `y` has the
    original id at each of those positions, and `sample_weight` is 0 where a row has fewer of them
    than there is room for. Of the chosen tokens, 80% become the mask, 10% a random ordinary token,
    and 10% stay.

    Args:
        tokenizer: It needs a mask token.
        sequence_length: The length of a row.
        mask_selection_rate: The share of a row's ordinary tokens that is chosen.
        mask_selection_length: The most tokens chosen in a row. None is the rate times the length.
        whole_word: Choose all tokens of a word together. In a script without spaces, a token is a
            word. So is a character, in a row whose words mostly exceed `mask_selection_length`.
        seed: Starts the series that calls without a seed draw from. Equal layers mask equal
            batches alike only in a sequential `map`, in the process that made them. None follows
            `keras.utils.set_random_seed`.
        max_ngram: Above 1, choose runs of n whole words, with a chance in proportion to 1/n.
        padding: This, `padding_side`, `truncation_side`, `pad_to_multiple_of`, `outputs` and
            `names` are as for `Preprocessor`.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> x, y, sample_weight = kt.MaskedLMPreprocessor(bert, 6, seed=0)("Hello")
        >>> x["mask_positions"].numpy().tolist(), y.numpy().tolist()
        ([1], [7592])
    """

    sequence_length: int
    _: KW_ONLY
    mask_selection_rate: float = 0.15
    mask_selection_length: int | None = None
    whole_word: bool = False
    seed: int | None = None
    max_ngram: int = 1

    _output_keys = (
        "token_ids",
        "padding_mask",
        "segment_ids",
        "position_ids",
        "special_tokens_mask",
    )
    _other_keys = ("mask_positions",)

    def _compile(self) -> None:
        super()._compile()
        tokenizer, spec = self.tokenizer, self.engine.spec
        if tokenizer.mask_token_id is None:
            raise ValueError(
                f"This {type(tokenizer).__name__} has no mask token, so it cannot mask. Make it "
                "with `mask_token=`, which names one or adds it."
            )
        length = whole_number("sequence_length", self.sequence_length, least=len(spec.template))
        usual_capacity = max(1, math.ceil(round(self.mask_selection_rate * length, 6)))
        self._capacity = self.mask_selection_length or usual_capacity
        self.row_format = self._new_format(length, more=["segment_ids"] * spec.takes_segments)
        ordinary = np.array([token is not None for token in spec.vocabulary])
        ordinary[[*tokenizer.special_token_ids, tokenizer.mask_token_id]] = False
        self._is_ordinary = constant(ordinary, tf.bool)
        self._substitutes = constant(np.flatnonzero(ordinary))
        self._seeds = Seeds(self.seed)

    def call(
        self, text: TextInput | Features, text_pair: TextInput | None = None, seed: Any = None
    ) -> Example:
        if isinstance(text, Mapping):
            if text_pair is not None and seed is not None:
                raise TypeError("Rows of ids take no `text_pair`. Give it to the `Preprocessor`.")
            return self._masked_features(
                text, seed_vectors(seed if text_pair is None else text_pair)
            )
        batches, seeds = text_batches(text, text_pair), seed_vectors(seed)
        build = partial(self._masked_texts, len(batches))
        return batches[0].run(self.traces, len(batches), build, *flat_texts(batches), *seeds)

    @property
    def _masks_words(self) -> bool:
        return self.whole_word or self.max_ngram > 1

    def _word_starts(self, *, by_spaces: bool) -> WordStarts:
        make = partial(WordStarts, self.engine.spec, by_spaces=by_spaces)
        return self.traces.kept(("word starts", by_spaces), make)

    def _masked_texts(self, count: int, *vectors: tf.Tensor) -> Example:
        spec = self.engine.spec
        template = spec.template if count == 1 else spec.pair_template
        whole_number("sequence_length", self.row_format.length, least=token_count(template) + 1)
        encodings = self._encode_together(vectors[:count], word_ids=self._masks_words)
        rows = self.row_format.lay_out(encodings, template)

        ids, edges, words = rows.dense("token_ids"), None, None
        if self._masks_words:
            edges = changes(rows.dense("sequence_ids"))
            words = changes(rows.dense("word_ids")) | self._word_starts(by_spaces=False)(ids)
        in_text = ~rows.dense("special_tokens_mask")
        hidden, positions, y, weights = self._noised(ids, in_text, edges, words, *vectors[count:])
        x = rows.outputs(token_ids=rows.undense(hidden))
        return x | {self.row_format.name_of("mask_positions"): positions}, y, weights

    def _masked_features(self, features: Mapping[str, Any], seeds: list[tf.Tensor]) -> Example:
        if unused := [name for name in _LAYOUT_OPTIONS if getattr(self, name) is not None]:
            raise ValueError(
                f"Rows of ids keep their layout, so `{unused[0]}` cannot apply to them. Give it to "
                "the step that makes the rows, and leave it out here."
            )
        rows = IdRows.of(features, self.row_format)
        build = partial(self._masked_ids, list(rows.names), rows.ids.ragged)
        key = (*rows.names, rows.ids.ragged)
        hidden, *rest = self.traces.run(key, build, *rows.vectors, *seeds)
        positions, y, weights = map(rows.samples.restore, rest)
        x = {name: as_tensor(value) for name, value in features.items()}
        original = x[rows.names["token_ids"]]
        hidden = rows.ids.restore(tf.cast(hidden, original.dtype))
        x = self._as_asked(x | {rows.names["token_ids"]: hidden}, hidden)
        return x | {self.row_format.name_of("mask_positions"): positions}, y, weights

    def _as_asked(self, x: Features, ids: Any) -> Features:
        """With this layer's `names`, and with the segments that `outputs` asks for."""
        renames = self.names != "keras_hub"
        for key, name, dtype in self.row_format.named.values():
            found = self.row_format.find(key, x)
            if found and found != name and renames:
                x[name] = tf.cast(x.pop(found), dtype)
            elif not found and self.outputs and self.row_format.wants(key):
                if key != "segment_ids":
                    raise ValueError(f"`outputs` names `{key}`, which these rows do not have.")
                x[name] = tf.zeros_like(ids, dtype)
        return x

    def _masked_ids(
        self, keys: list[str], ragged: bool, splits: tf.Tensor, *vectors: tf.Tensor
    ) -> list[tf.Tensor]:
        spec, flat, seeds = self.engine.spec, vectors[: len(keys)], vectors[len(keys) :]
        columns = noise_inputs.columns_of(keys, len(spec.vocabulary), *flat)
        matrices = {key: noise_inputs.as_matrix(v, splits, ragged) for key, v in columns.items()}
        ids, in_text = matrices["token_ids"], matrices["padding_mask"]
        length = self.sequence_length
        advice = f"`sequence_length` is {length}, which sets how many are masked. Raise it."
        ids = noise_inputs.within(ids, tf.reduce_sum(tf.cast(in_text, tf.int32), 1), length, advice)
        if "special_tokens_mask" in matrices:
            in_text &= ~tf.cast(matrices["special_tokens_mask"], tf.bool)
        edges = words = None
        if self._masks_words:
            edges = changes(tf.cast(matrices.get("document_ids", tf.zeros_like(ids)), tf.int32))
            words = self._word_starts(by_spaces=True)(ids)
            words |= ~left_neighbours(in_text & tf.gather(self._is_ordinary, ids), False)
        hidden, *rest = self._noised(ids, in_text, edges, words, *seeds)
        if ragged:
            hidden = selected(hidden, tf.sequence_mask(lengths_of(splits), tf.shape(ids)[1]))
        hidden = tf.cast(tf.reshape(hidden, [-1]), flat[0].dtype)
        return [tf.where(columns["padding_mask"], hidden, flat[0]), *rest]

    def _noised(
        self,
        ids: tf.Tensor,
        in_text: tf.Tensor,
        edges: tf.Tensor | None,
        words: tf.Tensor | None,
        seed: tf.Tensor | None = None,
    ) -> list[tf.Tensor]:
        """The hidden ids, `mask_positions`, `y` and the weights. No run crosses one of `edges`."""
        is_ordinary = tf.reshape(looked_up(self._is_ordinary, ids), tf.shape(ids))
        eligible, groups = is_ordinary & in_text, None
        longest = self.max_ngram
        select_seed, hide_seed, *others = self._seeds.next(2 + (longest > 1), seed)
        if words is not None:
            levels = [words | edges, self._word_starts(by_spaces=False).of_characters(ids)]
            if longest > 1:
                runs = ngram_starts(levels[0] & eligible, longest, others[0])
                levels.insert(0, runs | changes(tf.cast(eligible, tf.int32)) | edges)
            groups = groups_from(levels, eligible, self._capacity)
        rate = self.mask_selection_rate
        places = select(eligible, groups, rate, self._capacity, select_seed, apart=longest > 1)
        hidden = hide(ids, places, self.tokenizer.mask_token_id, self._substitutes, hide_seed)
        positions, y, in_use = by_row(ids, places, self._capacity)
        y = tf.cast(y, self.tokenizer.output_dtype)
        return [hidden, positions, y, tf.cast(in_use, tf.float32)]
