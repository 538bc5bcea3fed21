"""From text to the dense inputs of a model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from keras_tok.graph.rows.layout import rows_of_words, token_count
from keras_tok.graph.rows.truncation import Strategy, Truncation
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import Batch
from keras_tok.layers.core.tracing import traced_output_spec
from keras_tok.layers.core.types import Features, TextInput
from keras_tok.layers.rows.base import RowPreprocessor
from keras_tok.layers.rows.outputs import TEXT_OUTPUTS
from keras_tok.layers.rows.pairs import one_for_each, paired, text_batches
from keras_tok.layers.rows.predictions import POSITION_KEYS
from keras_tok.layers.tokenizer.engine import text_sizes
from keras_tok.spec import Slot
from keras_tok.spec.templates import check_template, parse_template

_ATTACHED = "attached extents"
_TEMPLATES = ("template", "pair_template")


@register
@dataclass(eq=False, repr=False)
class Preprocessor(RowPreprocessor):
    """Tokenizes texts or pairs, puts them in the model's template, and cuts and pads the rows.

    Args:
        tokenizer: Its own `sequence_length`, `add_bos` and `add_eos` are ignored.
        sequence_length: The most tokens in a row. None cuts nothing.
        padding: `"max_length"` pads to `sequence_length`, and `"longest"` to the longest row.
            `"none"` gives ragged rows, and no `padding_mask`. None is `"max_length"` if there is a
            length, and else `"longest"`.
        add_special_tokens: If False, the template's tokens are left out.
        truncation: Which text of a pair is cut: `"longest_first"`, `"only_first"`, `"only_second"`.
            With the last two, the other text is cut only where it would leave no room.
        padding_side: `"left"` or `"right"`. None takes the family's own.
        truncation_side: The end of a text that is cut off. None takes the tokenizer's own.
        pad_to_multiple_of: Pads further, to a multiple of this.
        template: Replaces the family's template, as in `"[CLS] $A [SEP]"`.
        pair_template: The same for pairs, as in `"[CLS] $A [SEP] $B:1 [SEP]:1"`.
        stride: Keeps what does not fit as more rows, which overlap by this many tokens.
        is_split_into_words: Each text is a list of words.
        outputs: Which of `token_ids`, `padding_mask`, `segment_ids`, `position_ids`,
            `special_tokens_mask`, `offsets`, `word_ids`, `sequence_ids`, `sample_index` and
            `extents` to give. None gives those that the family's backbone takes.
        names: `"keras_hub"`, `"transformers"`, or a dict from the names above to others.
        offset_unit: `"char"`, which slices a `str`, or `"byte"`, which `tf.strings.substr` takes.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> kt.Preprocessor(bert, sequence_length=6)("Hello world")["token_ids"].numpy().tolist()
        [101, 7592, 2088, 102, 0, 0]
    """

    sequence_length: int | None = None
    _: KW_ONLY
    add_special_tokens: bool = True
    truncation: Strategy = "longest_first"
    template: str | Sequence[str] | None = None
    pair_template: str | Sequence[str] | None = None
    stride: int | None = None
    is_split_into_words: bool = False
    offset_unit: str = "char"

    _output_keys = TEXT_OUTPUTS

    def _compile(self) -> None:
        super()._compile()
        given = [self._slots(name) for name in _TEMPLATES if getattr(self, name) is not None]
        numbered = any(slot.segment for slots in given for slot in slots)
        more = ["segment_ids"] if numbered or self.engine.spec.takes_segments else []
        self.row_format = self._new_format(self.sequence_length, more=more)
        if self.is_split_into_words and self.row_format.wants("extents"):
            raise ValueError("Lists of words have no `extents`. Leave that out of `outputs`.")
        self.layout(pair=False)

    def _slots(self, name: str) -> tuple[Slot, ...]:
        if (template := getattr(self, name)) is None:
            return getattr(self.engine.spec, name)
        return parse_template(name, template, self.engine.spec.token_ids)

    def layout(self, pair: bool) -> tuple[tuple[Slot, ...], Truncation]:
        # The template and the rule for cutting. It raises if the options do not work together.
        name = _TEMPLATES[pair]
        slots = self._slots(name)
        check_template(name, slots)
        if not self.add_special_tokens:
            slots = tuple(slot for slot in slots if isinstance(slot.content, str))
        stride, strategy = self.stride, self.truncation
        rule = replace(self.row_format.truncation(slots), strategy=strategy, stride=stride)
        length, taken, room = self.row_format.length, token_count(slots), rule.room
        if room is not None and room < 1:
            raise ValueError(
                f"`sequence_length` is {length}, too short for the {name.replace('_', ' ')}, which "
                f"adds {taken} special tokens to the text. Make it at least {taken + 1}, or pass "
                "`add_special_tokens=False`."
            )
        if stride is not None:
            if room is None:
                raise ValueError("`stride` needs a `sequence_length`, the length of a window.")
            if stride >= room:
                raise ValueError(
                    f"`stride` is {stride}, but a window holds only {room} tokens of text, so the "
                    f"windows cannot advance. Make `stride` less than {room}, or raise "
                    "`sequence_length`."
                )
            if pair and strategy == "longest_first":
                raise ValueError(
                    "On pairs, `stride` has to know which text the windows move over. Pass "
                    'truncation="only_second" or truncation="only_first".'
                )
        return slots, rule

    def call(self, text: TextInput, text_pair: TextInput | None = None) -> Features:
        batches = text_batches(text, text_pair, are_words=self.is_split_into_words)
        pair = len(batches) == 2
        if pair and not self.is_split_into_words:
            batches = [one_for_each(*batches), one_for_each(*batches[::-1])]
        samples = batches
        vectors = [batch.flat() for batch in batches]
        if self.is_split_into_words:
            samples, word_splits = map(list, zip(*map(_words_by_sample, batches), strict=True))
            vectors += word_splits
        vectors, build = paired(vectors, samples, "text_pair"), partial(self._rows, pair)
        if self.stride is None:
            return self._attach_extents(samples[0].run(self.traces, pair, build, *vectors))
        if samples[0].rank > 1:
            raise ValueError(
                f"With `stride`, the texts come in a flat batch, but this has {samples[0].rank} "
                "axes. Flatten it; `sample_index` then tells which text each window came from."
            )
        return self._attach_extents(self.traces.run(pair, build, *vectors))

    def _attach_extents(self, features: Features) -> Features:
        """Unasked, the extents travel on the offsets, as a Keras mask does on its tensor."""
        if _ATTACHED in features:
            features[self.row_format.named["offsets"].name].extents = features.pop(_ATTACHED)
        return features

    def _rows(self, pair: bool, *vectors: tf.Tensor) -> Features:
        """`vectors` are the one or two flat texts, and then their row splits if they are words."""
        layout, word_ids = self.layout(pair), self.row_format.wants("word_ids")
        wants = self.row_format.wants
        unit: Any = self.offset_unit if wants("offsets") or wants("extents") else None
        texts, word_splits = vectors[: 1 + pair], vectors[1 + pair :]
        encode = partial(self._encode, offsets=unit)
        if word_splits:
            encodings = [
                rows_of_words(encode(words, presplit=True), splits, word_ids=word_ids)
                for words, splits in zip(texts, word_splits, strict=True)
            ]
        else:
            encodings = self._encode_together(texts, offsets=unit, word_ids=word_ids)
        rows = self.row_format.lay_out(encodings, *layout)
        locates = all(map(wants, POSITION_KEYS)) and not self.is_split_into_words
        if not (locates or wants("extents")):
            return rows.outputs()
        columns = [rows.padding_before() + rows.layout.position_of(self.tokenizer.cls_token_id)]
        for index, text in enumerate(texts):
            columns += rows.layout.extent(index, text_sizes(text, unit))
        extents = tf.pad(tf.stack(columns, 1), [[0, 0], [0, 7 - len(columns)]])
        return rows.outputs(extents=extents) | ({} if wants("extents") else {_ATTACHED: extents})

    def compute_output_shape(self, text_shape: Sequence[int | None]) -> dict[str, Any]:
        text = keras.KerasTensor(text_shape, "string")
        outputs = traced_output_spec(self.call, text)
        return {name: output.shape for name, output in outputs.items()}


def _words_by_sample(words: Batch) -> tuple[Batch, tf.Tensor]:
    if words.rank == 0:
        raise ValueError(
            "With `is_split_into_words=True`, a text is a list of words, but this is one string. "
            "Pass a list, or leave that option out."
        )
    return words.last_axis()
