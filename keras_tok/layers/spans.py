"""Layers that turn a model's scores for tokens into pieces of the text."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import tensorflow as tf

from keras_tok.graph.spans.answers import answers
from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.entities import entities
from keras_tok.graph.spans.tags import Tags
from keras_tok.graph.tensors.indexing import count_below
from keras_tok.graph.tensors.utf8 import repair_utf8
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import flat_text_batch
from keras_tok.layers.core.record import RecordLayer
from keras_tok.layers.core.types import Features, TextInput
from keras_tok.layers.rows.outputs import find_output
from keras_tok.layers.rows.predictions import RowPositions, for_tokens, windows_of


@register
@dataclass(eq=False, repr=False)
class EntitySpans(RecordLayer):
    """Finds the entities in texts, from a tagging model's logits for a `Preprocessor`'s rows.

    A word takes the label of its first token, from the window where that has the most context. The
    result has ragged `text`, `label`, `score` and `offsets`, with a row for each text. The score is
    the mean of the words' probabilities.

    Args:
        labels: The model's, in order, such as `["O", "B-PER", "I-PER"]`: IOB1, IOB2, BIOES or bare.
        offset_unit: That of the preprocessor, `"byte"` or `"char"`.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> outputs = ["offsets", "word_ids", "sequence_ids", "sample_index"]
        >>> features = kt.Preprocessor(bert, outputs=outputs)(["in Oslo"])
        >>> logits = [[[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 0.0]]]
        >>> kt.EntitySpans(["O", "LOC"])(["in Oslo"], features, logits)["text"].to_list()
        [[b'Oslo']]
    """

    labels: Sequence[str] | Mapping[int, str]
    _: KW_ONLY
    offset_unit: str = "byte"

    def _compile(self) -> None:
        self._tags = Tags(self.labels)
        self.__dict__["labels"] = tuple(self._tags.labels)

    def call(self, texts: TextInput, features: Features, logits: Any) -> Features:
        batch, rows = flat_text_batch(texts, "texts"), RowPositions.of(features, with_words=True)
        logits = rows.scores("logits", logits, len(self._tags.labels))
        splits, columns = self.traces.run("spans", self._find, batch.flat(), logits, *rows.columns)
        return {key: batch.restore_ragged(values, splits) for key, values in columns.items()}

    def _find(self, texts: tf.Tensor, logits: tf.Tensor, *columns: tf.Tensor) -> Any:
        windows = windows_of(*columns).of(tf.size(texts), "texts")
        logits = for_tokens("logits", logits, windows)
        samples, found = entities(
            Characters(texts, repair_utf8(texts), self.offset_unit), windows, logits, self._tags
        )
        return tf.cast(count_below(samples, tf.range(tf.size(texts) + 1)), tf.int64), found


@register
@dataclass(eq=False, repr=False)
class AnswerSpans(RecordLayer):
    """Finds the best answers in contexts, from a model's logits for a `Preprocessor`'s pairs.

    The context is the pair's second text. The result has `text`, `score` and `offsets`, with
    `top_k` entries for each context, best first. The score is the sum of the two logits. Where a
    context has too few spans, the rest are `""` with a score of minus infinity.

    Args:
        top_k: How many answers to give. No span comes twice.
        max_answer_tokens: The most tokens in an answer.
        allow_empty: `""` is an answer too. Its score is the lowest that any window gives its first
            token.
        offset_unit: That of the preprocessor, `"byte"` or `"char"`.

    Examples:
        >>> bert = kt.Tokenizer.from_preset("bert_base_en_uncased")
        >>> outputs = ["offsets", "sequence_ids", "sample_index"]
        >>> features = kt.Preprocessor(bert, outputs=outputs)(["Where"], ["in Oslo"])
        >>> logits = [[0.0, 0.0, 0.0, 0.0, 1.0, 0.0]]
        >>> kt.AnswerSpans()(["in Oslo"], features, logits, logits)["text"].numpy().tolist()
        [[b'Oslo']]
    """

    _: KW_ONLY
    top_k: int = 1
    max_answer_tokens: int = 30
    allow_empty: bool = False
    offset_unit: str = "byte"

    def call(
        self, contexts: TextInput, features: Features, start_logits: Any, end_logits: Any
    ) -> Features:
        batch, rows = (
            flat_text_batch(contexts, "contexts"),
            RowPositions.of(features, with_words=False),
        )
        logits = rows.scores("start_logits", start_logits), rows.scores("end_logits", end_logits)
        mask = find_output("padding_mask", features)
        is_real = rows.scores(mask, features[mask]) if mask else tf.ones_like(logits[0])
        found = self.traces.run("spans", self._find, batch.flat(), is_real, *logits, *rows.columns)
        return {key: batch.restore(values) for key, values in found.items()}

    def _find(self, texts: tf.Tensor, is_real: tf.Tensor, *tensors: tf.Tensor) -> Features:
        windows = windows_of(*tensors[2:]).of(tf.size(texts), "contexts")
        start = for_tokens("start_logits", tensors[0], windows)
        end = for_tokens("end_logits", tensors[1], windows)
        firsts = tf.argmax(tf.pad(is_real, [[0, 0], [0, 1]]), 1)
        return answers(
            Characters(texts, repair_utf8(texts), self.offset_unit),
            windows,
            (start, end),
            firsts if self.allow_empty else None,
            count=self.top_k,
            most_tokens=self.max_answer_tokens,
        )
