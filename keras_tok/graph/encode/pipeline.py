"""Compiles a Spec into the one graph that every way of tokenizing runs.

check -> added tokens -> normalise -> normalised added tokens -> split -> model -> id map
"""

from functools import partial
from typing import Any, Literal, NamedTuple

import tensorflow as tf

from keras_tok.graph.encode.algorithms.model import compile_model
from keras_tok.graph.encode.algorithms.sentencepiece import MarianTokens
from keras_tok.graph.encode.algorithms.unigram import Unigram
from keras_tok.graph.encode.algorithms.unigram_sampling import UnigramSampler
from keras_tok.graph.encode.id_map import MapIds
from keras_tok.graph.encode.input_checks import checked_texts
from keras_tok.graph.encode.offsets import in_units, source_spans
from keras_tok.graph.encode.word_splitter import WordSplitter
from keras_tok.graph.tensors.indexing import flags_at, row_ids, splits_of
from keras_tok.graph.tensors.light_ops import gather, literal, vector, whole_branches
from keras_tok.graph.tensors.texts import run_steps
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.graph.tensors.words import Words
from keras_tok.options import MAX_TEXT_BYTES
from keras_tok.spec import SentencePiece, Spec


class Encoding(NamedTuple):
    """A batch's tokens, flat. Offsets and word ids count within each row."""

    ids: tf.Tensor
    row_splits: tf.Tensor
    columns: dict[str, tf.Tensor]  # by name, each with an entry for each token

    def with_columns(self, **columns: tf.Tensor) -> "Encoding":
        return self._replace(columns=self.columns | columns)

    @property
    def starts(self) -> tf.Tensor:
        return self.columns["starts"]

    @property
    def ends(self) -> tf.Tensor:
        return self.columns["ends"]


class Encoder(tf.Module):
    """In a `guarded` one, only the search for added tokens yields a special id, never the model."""

    def __init__(
        self,
        description: Spec,
        *,
        special_tokens_in_strings: bool = True,
        errors: str = "replace",
        max_text_bytes: int = MAX_TEXT_BYTES,
        guarded: bool = False,
        model: Any = None,  # another encoder's, if that is the same
    ) -> None:
        specials_as_text = not special_tokens_in_strings
        self.strict, self.max_text_bytes = errors == "strict", max_text_bytes
        self.model = model or compile_model(
            description, specials_as_text=specials_as_text or guarded
        )
        self.algorithm = self.model.algorithm  # export finds tables only through attributes
        self.sampling = description.sampling
        if self.sampling is not None:
            exact: Any = self.algorithm
            is_unigram = isinstance(exact, Unigram)
            self.sampler = UnigramSampler(exact, self.sampling) if is_unigram else exact
        self.splitter = WordSplitter(
            description, by_byte=self.model.by_byte, specials_as_text=specials_as_text
        )
        self.map_ids = MapIds(description)
        self.other_tokens = None
        if isinstance(model := description.model, SentencePiece) and model.other_tokens is not None:
            self.other_tokens = MarianTokens(model)

    @whole_branches()
    def encode(
        self,
        texts: tf.Tensor,
        *,
        offsets: Literal["byte", "char"] | None = None,
        word_ids: bool = False,
        presplit: bool = False,
        untrusted: tf.Tensor | None = None,
        sample: bool = False,
    ) -> Encoding:
        """The bare ids of a vector of texts.

        With `presplit` each text is a word, which byte-level BPE gives a leading space.
        `untrusted` flags bytes of the joined texts, which must then be valid UTF-8. In a guarded
        encoder, a special token with such a byte stays text. `sample` needs a Spec that samples.
        """
        repaired = checked_texts(texts, strict=self.strict, max_text_bytes=self.max_text_bytes)
        follow_untrusted = untrusted is not None and self.splitter.has_normalized_specials
        start = self.splitter.start(repaired, track=offsets is not None or follow_untrusted)
        encode = partial(
            self._segment_tokens, with_spans=offsets is not None, with_words=word_ids, sample=sample
        )
        tokens = self.splitter.tokens(start, encode, presplit=presplit, untrusted=untrusted)
        columns = {"word_ids": _word_numbers(tokens)} if word_ids else {}
        if offsets:
            columns["starts"], columns["ends"] = in_units(tokens, repaired, texts, offsets)
        return Encoding(vector(tokens.ids), vector(tokens.splits), columns)

    def _segment_tokens(
        self, words: Words, *, with_spans: bool, with_words: bool, sample: bool
    ) -> Tokens:
        given, words = words, run_steps(self.model.steps, words)
        marks, needs_spans = self.model.marks, with_spans or self.other_tokens is not None
        if sample and self.sampling is not None:
            tokens = self.sampler.sampled(words.texts.strings, needs_spans, self.sampling)
        else:
            tokens = self.model.best_tokens(words.texts.strings, needs_spans)
        if self.other_tokens is not None:
            tokens = self.other_tokens(tokens, given, words.texts.strings)
            tokens = tokens if with_spans else tokens._replace(spans=None)
        if with_spans:
            spans = marks.trimmed(tokens) if marks else tokens.spans
            word_starts = gather(words.edges, row_ids(tokens.splits))
            tokens = tokens._replace(spans=spans + word_starts[:, None])
        if with_words:
            begins_word = flags_at(tokens.splits, tf.size(tokens.ids) + literal(1))[:-1]
            if marks and self.model.words_at_marks:
                begins_word |= marks.begins_word(tokens.ids)
            tokens = tokens._replace(begins_word=begins_word)
        tokens = self.map_ids(tokens.regrouped(words.splits))
        if with_spans:
            tokens = tokens._replace(spans=source_spans(tokens.spans, words))
        return tokens


def _word_numbers(tokens: Tokens) -> tf.Tensor:
    """Counts the words of each row from 0."""
    begun = splits_of(tf.cast(tokens.begins_word, tf.int32))
    return begun[1:] - 1 - gather(gather(begun, tokens.splits), row_ids(tokens.splits))
