"""Training examples for T5's and BART's pre-training."""

import itertools
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok.graph.encode.pipeline import Encoder, Encoding
from keras_tok.graph.noise import corruption
from keras_tok.graph.noise.seeds import Seeds
from keras_tok.graph.rows.layout import Layout, token_count, without_template
from keras_tok.graph.rows.truncation import Truncation
from keras_tok.graph.tensors.indexing import constant, count_below, lengths_of, positions
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import text_batch
from keras_tok.layers.core.sampling import is_sampling
from keras_tok.layers.core.types import Example, Features, TextInput
from keras_tok.layers.rows import noise_inputs
from keras_tok.layers.rows.noise_inputs import IdRows, seed_vectors
from keras_tok.layers.rows.outputs import TEXT_OUTPUTS
from keras_tok.layers.rows.pairs import flat_texts
from keras_tok.layers.rows.two_sided import TwoSidedPreprocessor
from keras_tok.options import whole_number
from keras_tok.spec import Slot


@register
@dataclass(eq=False, repr=False)
class SpanCorruptionPreprocessor(TwoSidedPreprocessor):
    """Hides spans of a text, and gives `(x, y, sample_weight)` with `Seq2SeqPreprocessor`'s keys.

    With `<extra_id_0>` in the vocabulary this is T5's objective: each span becomes a sentinel, and
    `y` is each sentinel followed by its span. A sentinel in a text is plain text, and one in rows
    of ids becomes the unknown token. With a mask token it is BART's infilling: each span,
    which may be empty, becomes one mask, and `y` is the whole text.

    Call it on texts, which are cut to `input_length`, or on a dict of rows from `pack_documents` or
    a `Preprocessor`. A `seed` in the call, of two integers, gives the same result for the same
    input in any process.

    Args:
        tokenizer: It needs sentinels or a mask token.
        encoder_sequence_length: The length of the encoder's rows.
        decoder_sequence_length: The length of the decoder's rows, and of `y`.
        noise_density: The share of the tokens that is hidden.
        mean_span_length: The mean number of tokens in a span.
        seed: For calls without one, as in `MaskedLMPreprocessor`.
        decoder_start_token: As for `Seq2SeqPreprocessor`. Where nothing names one, it is the pad
            token for T5's objective and the end token for BART's.
        padding: This, `padding_side`, `truncation_side`, `pad_to_multiple_of`, `outputs` and
            `names` are as for `Seq2SeqPreprocessor`.

    Examples:
        >>> t5 = kt.Tokenizer.from_preset("t5_small_multi")
        >>> corrupter = kt.SpanCorruptionPreprocessor(t5, 512, 114)
        >>> corrupter.input_length
        568
        >>> x, y, sample_weight = corrupter("Thank you for coming")
        >>> t5.id_to_token(x["encoder_token_ids"][:5]), t5.id_to_token(y[:3])
        (['▁Thank', '▁you', '▁for', '<extra_id_0>', '</s>'], ['<extra_id_0>', '▁coming', '</s>'])
    """

    encoder_sequence_length: int
    _: KW_ONLY
    noise_density: float = 0.15
    mean_span_length: float = 3.0
    seed: int | None = None

    def _compile(self) -> None:
        super()._compile()
        tokenizer, spec = self.tokenizer, self.engine.spec
        names = (f"<extra_id_{number}>" for number in itertools.count())
        sentinels = [
            spec.token_ids[n] for n in itertools.takewhile(spec.token_ids.__contains__, names)
        ]
        if not sentinels and tokenizer.mask_token_id is None:
            raise ValueError(
                f"This {type(tokenizer).__name__} has neither <extra_id_0> nor a mask token to put "
                "in a span's place. Make it with `mask_token=`, or with such `special_tokens`."
            )
        if (start_id := self._stated_start_id()) is None:
            start_id = self._usual_start_id("pad" if sentinels else "end")
        encoder = whole_number("encoder_sequence_length", self.encoder_sequence_length, least=1)
        self._set_sides(spec.template, spec.template, start_id)

        self._encoder_room = encoder - token_count(self.templates[0])
        decoder_room = self.decoder_sequence_length - token_count(self.templates[1])
        noise, spans = corruption.noise_counts(
            self._encoder_room + decoder_room, self.noise_density, self.mean_span_length
        )
        lengths = np.arange(len(noise))
        sizes = (lengths - noise + spans, noise + spans) if sentinels else (lengths, lengths)
        fits = np.append((sizes[0] <= self._encoder_room) & (sizes[1] <= decoder_room), False)
        self._longest = int(np.argmin(fits)) - 1
        if sentinels and (most := spans[: self._longest + 1].max()) > len(sentinels):
            raise ValueError(
                f"A row of {self._longest} ids has {most} spans, but the vocabulary has only "
                f"{len(sentinels)} sentinels. Use shorter rows, a lower `noise_density` or a "
                "higher `mean_span_length`."
            )
        self._has_sentinels = bool(sentinels)
        self._encoder = self.engine.encoder
        if sentinels and self.engine.options.special_tokens_in_strings:
            # As in T5's pre-training, where no text could spell a special token.
            with tf.init_scope():
                self._encoder = Encoder(spec, **self.engine.limits, special_tokens_in_strings=False)
        self._marks = constant(sentinels or [tokenizer.mask_token_id])
        self._is_sentinel = constant(np.isin(np.arange(len(spec.vocabulary)), sentinels), tf.bool)
        unknown = tokenizer.unknown_token_id
        self._not_a_sentinel = self.engine.padding_id if unknown is None else unknown
        self._counts = constant(np.stack([noise, spans], 1))
        self._seeds = Seeds(self.seed)

    @property
    def input_length(self) -> int:
        """The most ids whose result fits both lengths. Pack documents to this."""
        return self._longest

    def call(self, text: TextInput | Features, seed: Any = None) -> Example:
        seeds = seed_vectors(seed)
        if not isinstance(text, Mapping):
            batch = text_batch(text)
            return batch.run(self.traces, "text", self._from_texts, *flat_texts([batch]), *seeds)
        rows = IdRows.of(text, self._sources)
        known = {self._sources.find(key, text) for key in TEXT_OUTPUTS}
        if lost := sorted(set(text) - known - set(rows.names.values())):
            raise ValueError(
                f"The corrupted rows cannot keep `{lost[0]}`. Take it out of the features first."
            )
        build = partial(self._from_ids, list(rows.names))
        return rows.samples.run(self.traces, tuple(rows.names), build, *rows.vectors, *seeds)

    def _from_texts(self, texts: tf.Tensor, *seed: tf.Tensor) -> Example:
        rule = Truncation(self._longest, side=self._sources.truncation_side)
        cut = Layout([self._encoder.encode(texts, sample=is_sampling())], [Slot("A")], rule)
        return self._corrupted(Encoding(cut.token_ids(), cut.row_splits, {}), *seed)

    def _from_ids(self, keys: list[str], splits: tf.Tensor, *vectors: tf.Tensor) -> Example:
        spec = self.engine.spec
        columns = noise_inputs.columns_of(keys, len(spec.vocabulary), *vectors[: len(keys)])
        real = positions(columns["padding_mask"])
        rows = Encoding(tf.gather(columns["token_ids"], real), count_below(real, splits), {})
        # At the end of a packed row, an end token is a document's, and not the template's.
        if "document_ids" not in keys or spec.template[0].content != "A":
            rows = without_template(rows, spec.template)
        advice = f"only {self._longest} fit once corrupted. Pack or cut to `input_length`."
        splits = noise_inputs.within(
            rows.row_splits, lengths_of(rows.row_splits), self._longest, advice
        )
        return self._corrupted(rows._replace(row_splits=splits), *vectors[len(keys) :])

    def _corrupted(self, rows: Encoding, seed: tf.Tensor | None = None) -> Example:
        lengths, (seed,) = lengths_of(rows.row_splits), self._seeds.next(1, seed)
        count, spans = tf.unstack(tf.gather(self._counts, lengths), 2, 1)
        if self._has_sentinels:
            is_sentinel = tf.gather(self._is_sentinel, rows.ids)
            rows = rows._replace(ids=tf.where(is_sentinel, self._not_a_sentinel, rows.ids))
            noise = corruption.counted_spans(lengths, count, spans, seed)
            target = corruption.only_spans(rows, noise, self._marks)
        else:
            mean_length = self.mean_span_length
            noise = corruption.poisson_spans(lengths, count, mean_length, self._encoder_room, seed)
            target = rows
        x, y, weights = self._decoder_rows(target)
        return (
            self._encoder_rows(corruption.without_spans(rows, noise, self._marks)) | x,
            y,
            weights,
        )
