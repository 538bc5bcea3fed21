"""From text to the dense inputs of a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_tok.graph.pack.packing import Packed, rows_of_words, token_count
from keras_tok.graph.pack.truncation import Truncation
from keras_tok.layers.core.inputs import Batch
from keras_tok.layers.core.types import Features, TextInput
from keras_tok.layers.rows.output_names import choose_outputs
from keras_tok.layers.rows.padding import SIDES, PaddingMode, Side, choose_padding, restored
from keras_tok.layers.rows.pairs import check_samples, check_symbolic_texts, paired, text_batches
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import Signatures, TokenizerWrapper
from keras_tok.options import one_of, optional_number, switch
from keras_tok.spec import Slot
from keras_tok.spec.templates import check_template, parse_template

_STRATEGIES = ("longest_first", "only_first", "only_second")


class Preprocessor(TokenizerWrapper):
    """Tokenizes texts or pairs, puts them in the model's template, and cuts and pads the rows.

    Args:
        tokenizer: Its own `sequence_length`, `add_bos` and `add_eos` are ignored.
        sequence_length: The most tokens in a row. None cuts nothing.
        padding: `"max_length"` pads to `sequence_length`, and `"longest"` to the longest row.
            `"none"` gives ragged rows, and no `padding_mask`. None is `"max_length"` if there is a
            length, and else `"longest"`.
        add_special_tokens: If False, the template's tokens are left out.
        truncation: Which text of a pair is cut: `"longest_first"`, `"only_first"`, `"only_second"`.
        padding_side: `"left"` or `"right"`. None takes the family's own.
        truncation_side: The end of a text that is cut off. None takes the tokenizer's own.
        pad_to_multiple_of: Pads further, to a multiple of this.
        template: Replaces the family's template, as in `"[CLS] $A [SEP]"`.
        pair_template: The same for pairs, as in `"[CLS] $A [SEP] $B:1 [SEP]:1"`.
        stride: Keeps what does not fit as more rows, which overlap by this many tokens.
        is_split_into_words: Each text is a list of words.
        outputs: Which of `token_ids`, `padding_mask`, `segment_ids`, `position_ids`,
            `special_tokens_mask`, `offsets`, `word_ids`, `sequence_ids` and `sample_index` to
            give. None gives those that the family's backbone takes.
        names: `"keras_hub"`, `"transformers"`, or a dict from the names above to others.
        offset_unit: `"byte"` or `"char"`.
        **kwargs: Those of `keras.layers.Layer`, such as `name`.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> kt.Preprocessor(bert, sequence_length=6)("Hello world")["token_ids"].numpy().tolist()
        [101, 7592, 2088, 102, 0, 0]
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        sequence_length: int | None = None,
        *,
        padding: PaddingMode | None = None,
        add_special_tokens: bool = True,
        truncation: str = "longest_first",
        padding_side: Side | None = None,
        truncation_side: Side | None = None,
        pad_to_multiple_of: int | None = None,
        template: str | Sequence[str] | None = None,
        pair_template: str | Sequence[str] | None = None,
        stride: int | None = None,
        is_split_into_words: bool = False,
        outputs: Sequence[str] | None = None,
        names: str | Mapping[str, str] = "keras_hub",
        offset_unit: str = "byte",
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, **kwargs)
        spec = engine_of(tokenizer).spec
        self._options = {
            "sequence_length": optional_number("sequence_length", sequence_length, least=1),
            "add_special_tokens": switch("add_special_tokens", add_special_tokens),
            "truncation": _strategy(truncation),
            "padding_side": padding_side and one_of("padding_side", padding_side, SIDES),
            "truncation_side": None
            if truncation_side is None
            else one_of("truncation_side", truncation_side, SIDES),
            "pad_to_multiple_of": optional_number(
                "pad_to_multiple_of", pad_to_multiple_of, least=1
            ),
            "template": template,
            "pair_template": pair_template,
            "stride": optional_number("stride", stride, least=0),
            "is_split_into_words": switch("is_split_into_words", is_split_into_words),
            "outputs": outputs,
            "names": dict(names) if isinstance(names, Mapping) else names,
            "offset_unit": one_of("offset_unit", offset_unit, ("byte", "char")),
        }
        if padding is not None:  # a user's subclass may have an argument of that name
            self._options["padding"] = padding
        self._padding = choose_padding(
            engine_of(tokenizer), self.sequence_length, padding, padding_side, pad_to_multiple_of
        )
        own = [
            slot
            for pair, given in ((False, template), (True, pair_template))
            if given is not None
            for slot in self._slots(pair)
        ]
        self._outputs = choose_outputs(
            outputs,
            names,
            spec.takes_segments or any(slot.segment for slot in own),
            tokenizer.output_dtype,
            padded=not self._padding.ragged,
        )
        self._layout(pair=False)

    @property
    def sequence_length(self) -> int | None:
        return self._options["sequence_length"]

    def _slots(self, pair: bool) -> tuple[Slot, ...]:
        name = "pair_template" if pair else "template"
        if self._options[name] is None:
            return getattr(engine_of(self.tokenizer).spec, name)
        return parse_template(name, self._options[name], engine_of(self.tokenizer).spec.token_ids)

    def _layout(self, pair: bool) -> tuple[tuple[Slot, ...], Truncation]:
        """The template and the rule for cutting. Raises if the options do not work together."""
        name = "pair_template" if pair else "template"
        slots = self._slots(pair)
        check_template(name, slots)
        if not self._options["add_special_tokens"]:
            slots = tuple(slot for slot in slots if isinstance(slot.content, str))
        length, taken = self.sequence_length, token_count(slots)
        stride, strategy = self._options["stride"], self._options["truncation"]
        room = None if length is None else length - taken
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
        side = self._options["truncation_side"] or engine_of(self.tokenizer).spec.truncation_side
        return slots, Truncation(room, strategy, side, stride)

    def call(self, text: TextInput, text_pair: TextInput | None = None) -> Features:
        batches = text_batches(text, text_pair)
        vectors = [batch.flat() for batch in batches]
        samples = batches
        if self._options["is_split_into_words"]:
            samples, word_splits = map(list, zip(*map(_words_by_sample, batches), strict=True))
            vectors += word_splits
        check_samples(samples)
        self._check_rank(samples[0].rank)
        if len(samples) == 2 and not tf.executing_eagerly():
            vectors[0] = paired(vectors[0], *(tf.shape(batch.tensor) for batch in samples))

        pair = text_pair is not None
        rows = self._traces.run(pair, lambda *vectors: self._pack(pair, *vectors), *vectors)
        if self._options["stride"] is not None:
            return rows
        return {output.name: restored(samples[0], rows[output.name]) for output in self._outputs}

    def _pack(self, pair: bool, *vectors: tf.Tensor) -> dict[str, tf.Tensor]:
        """`vectors` are the one or two flat texts, and then their row splits if they are words."""
        layout = self._layout(pair)
        keys = [output.key for output in self._outputs]
        unit = self._options["offset_unit"] if "offsets" in keys else None
        word_ids = "word_ids" in keys
        texts, word_splits = vectors[: 1 + pair], vectors[1 + pair :]
        encode = engine_of(self.tokenizer).encoder.encode
        if word_splits:
            encodings = [
                rows_of_words(encode(words, offsets=unit, presplit=True), splits, word_ids=word_ids)
                for words, splits in zip(texts, word_splits, strict=True)
            ]
        else:
            encodings = [encode(text, offsets=unit, word_ids=word_ids) for text in texts]
        packed = Packed(encodings, *layout, self._padding)
        return {o.name: tf.cast(getattr(packed, o.key)(), o.dtype) for o in self._outputs}

    def _signatures(self) -> Signatures:
        layer = self._padded_twin() if self._padding.ragged else self
        shape = [None, None] if self._options["is_split_into_words"] else [None]
        text, text_pair = (tf.TensorSpec(shape, tf.string, name) for name in ("text", "text_pair"))
        signatures: Signatures = {"serving_default": (lambda text: layer(text), [text])}
        try:
            self._layout(pair=True)
        except ValueError:  # such as a length that only the single template fits
            return signatures
        signatures["pair"] = (lambda text, text_pair: layer(text, text_pair), [text, text_pair])
        return signatures

    def _padded_twin(self) -> "Preprocessor":
        """Serving cannot give ragged outputs, so an export pads them and adds the mask."""
        outputs = [*(output.key for output in self._outputs), "padding_mask"]
        options = {**self._options, "padding": "longest", "outputs": outputs}
        return Preprocessor(self.tokenizer, **options)

    def _check_rank(self, rank: int) -> None:
        if rank > 1 and self._options["stride"] is not None:
            raise ValueError(
                f"With `stride`, the texts come in a flat batch, but this one has {rank} axes. "
                "Flatten it; `sample_index` then tells which text each window came from."
            )

    def compute_output_spec(
        self, text: keras.KerasTensor, text_pair: keras.KerasTensor | None = None
    ) -> Features:
        check_symbolic_texts(text, text_pair)
        self._layout(pair=text_pair is not None)
        shapes = self.compute_output_shape(text.shape)
        has_rows = self._options["stride"] is not None or (
            len(text.shape) > self._options["is_split_into_words"]
        )
        return {
            o.name: keras.KerasTensor(
                shapes[o.name],
                o.dtype,
                ragged=self._padding.ragged and has_rows and o.key != "sample_index",
            )
            for o in self._outputs
        }

    def compute_output_shape(self, text_shape: Sequence[int | None]) -> dict[str, Any]:
        rows = tuple(text_shape[:-1] if self._options["is_split_into_words"] else text_shape)
        self._check_rank(len(rows))
        if self._options["stride"] is not None:
            rows = (None,)
        tails = {"sample_index": (), "offsets": (self._padding.width, 2)}
        return {o.name: rows + tails.get(o.key, (self._padding.width,)) for o in self._outputs}


def _strategy(truncation: object) -> str:
    if truncation is True:
        raise ValueError(
            "`truncation` is True. Leave it out: with a `sequence_length`, rows are cut."
        )
    return one_of("truncation", truncation, _STRATEGIES)


def _words_by_sample(words: Batch) -> tuple[Batch, tf.Tensor]:
    if words.rank == 0:
        raise ValueError(
            "With `is_split_into_words=True`, a text is a list of words, but this is one string. "
            "Pass a list, or leave that option out."
        )
    return words.last_axis()
