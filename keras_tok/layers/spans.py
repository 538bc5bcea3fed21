"""Layers that turn a model's scores for tokens into pieces of the text."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import tensorflow as tf

from keras_tok.graph.spans.answers import answers
from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.spans.entities import Tags, entities
from keras_tok.graph.spans.windows import Windows
from keras_tok.graph.tensors.indexing import count_below
from keras_tok.graph.tensors.utf8 import repair_utf8
from keras_tok.layers.core.base import register
from keras_tok.layers.core.inputs import flat_text_batch
from keras_tok.layers.core.record import RecordLayer
from keras_tok.layers.core.types import Features, TextInput
from keras_tok.layers.rows.predictions import RowPositions, for_tokens


@register
@dataclass(eq=False, repr=False)
class EntitySpans(RecordLayer):
    """Finds the entities in texts, from a tagging model's logits for a `Preprocessor`'s rows.

    A word takes the label of its first token, from the window where that has the most context.
    It ends at a space or at punctuation, and in a script without spaces a token is a word.

    The result has ragged `text`, `label`, `score` and `offsets`, with a row for each text. The
    score is the mean of the words' probabilities.

    Args:
        labels: The model's, in order, such as `["O", "B-PER", "I-PER"]`: IOB1, IOB2, BIOES or bare.
        group: `"word"`, or `"token"` to follow each token's own label.
        offset_unit: That of the preprocessor, `"char"` or `"byte"`.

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
    group: Literal["word", "token"] = "word"
    offset_unit: str = "char"

    def _compile(self) -> None:
        self._tags = Tags(self.labels)
        self.__dict__["labels"] = tuple(self._tags.labels)

    def call(self, texts: TextInput, features: Features, logits: Any) -> Features:
        batch, rows = flat_text_batch(texts, "texts"), RowPositions.of(features, with_words=True)
        logits = rows.scores("logits", logits, len(self._tags.labels))
        splits, columns = rows.run(self.traces, "spans", self._find, batch.flat(), logits)
        return {key: batch.restore_ragged(values, splits) for key, values in columns.items()}

    def _find(self, windows: Windows, texts: tf.Tensor, logits: tf.Tensor) -> Any:
        windows = windows.of(tf.size(texts), "texts")
        text, logits = _characters(texts, self.offset_unit), for_tokens("logits", logits, windows)
        samples, found = entities(text, windows, logits, self._tags, by_token=self.group == "token")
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
        allow_empty: `""` is an answer too. Its score is the lowest that any window gives its
            classification token.
        offset_unit: That of the preprocessor, `"char"` or `"byte"`.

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
    offset_unit: str = "char"

    def call(
        self, contexts: TextInput, features: Features, start_logits: Any, end_logits: Any
    ) -> Features:
        batch, rows = (
            flat_text_batch(contexts, "contexts"),
            RowPositions.of(features, with_words=False),
        )
        logits = rows.scores("start_logits", start_logits), rows.scores("end_logits", end_logits)
        found = rows.run(self.traces, "spans", self._find, batch.flat(), *logits)
        return {key: batch.restore(values) for key, values in found.items()}

    def _find(self, windows: Windows, texts: tf.Tensor, start: Any, end: Any) -> Features:
        windows = windows.of(tf.size(texts), "contexts")
        return answers(
            _characters(texts, self.offset_unit),
            windows,
            (for_tokens("start_logits", start, windows), for_tokens("end_logits", end, windows)),
            allow_empty=self.allow_empty,
            count=self.top_k,
            most_tokens=self.max_answer_tokens,
        )


def _characters(texts: tf.Tensor, unit: str) -> Characters:
    return Characters(texts, repair_utf8(texts), unit)
