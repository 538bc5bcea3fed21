"""The text to learn from, read once and in batches, as the words that the model will see."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok.corpus.batches import batched
from keras_tok.corpus.paths import expand_paths, progress_bar
from keras_tok.corpus.rows import ReadOptions, text_batches
from keras_tok.graph.encode.word_splitter import WordSplitter
from keras_tok.spec import AddedToken, Spec


class Corpus:
    def __init__(self, data: Any, files: Any, field: str | None) -> None:
        if (data is None) == (files is None):
            raise ValueError("Pass the text to learn from either as `data` or as `files`.")
        if isinstance(data, str | bytes | os.PathLike | Mapping) or hasattr(data, "columns"):
            raise TypeError(
                f"`data` is an iterable of texts, not one {type(data).__name__}. Pass a list of "
                "texts or one column of a table, or give a path as `files`."
            )
        if files is None and not isinstance(data, Iterable):
            raise TypeError(f"`data` is an iterable of texts, not {type(data).__name__}.")
        self._data, self._field = data, field
        self._paths = None if files is None else expand_paths(files)

    def words(self, spec: Spec) -> Iterator[tuple[list[bytes], list[int]]]:
        """For each batch, its distinct words in the order they first appear, and their counts."""
        splitter = WordSplitter(spec)

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
        def count(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            distinct, _, counts = tf.unique_with_counts(splitter.words(texts))
            return distinct, counts

        with progress_bar("Reading") as bar:
            for batch in batched(self._texts(), len):
                distinct, counts = count(tf.constant(np.array(batch, object), tf.string))
                yield distinct.numpy().tolist(), counts.numpy().tolist()
                bar.update(sum(map(len, batch)))

    def _texts(self) -> Iterator[bytes]:
        if self._paths is not None:
            for path in self._paths:
                for records in text_batches(path, ReadOptions(self._field)):
                    yield from records.texts
        elif isinstance(self._data, tf.data.Dataset):
            for batch in _flat_batches(self._data).as_numpy_iterator():
                yield from batch
        else:
            for index, item in enumerate(self._data):
                yield from _encoded(item, index)


@dataclass(frozen=True)
class Job:
    corpus: Corpus
    vocabulary_size: int
    special_tokens: tuple[AddedToken, ...]
    size_is_cap: bool = False

    def check_room(self, start: Iterable[str]) -> None:
        if self.vocabulary_size < (least := len(set(start))):
            raise self.too_small(least)

    def check_filled(self, learned: int) -> None:
        if learned < self.vocabulary_size and not self.size_is_cap:
            raise self.too_large(learned)

    def too_small(self, least: int, why: str = "the special tokens and the alphabet") -> ValueError:
        return ValueError(
            f"{'max_' * self.size_is_cap}vocabulary_size={self.vocabulary_size} is too small: "
            f"{why} need {least}. Pass at least {least}."
        )

    def too_large(self, most: int) -> ValueError:
        return ValueError(
            f"vocabulary_size={self.vocabulary_size} is too large for this data, which yields only "
            f"{most} tokens. Pass at most {most}, or more text, or `max_vocabulary_size` instead."
        )


def no_text() -> ValueError:
    return ValueError(
        "There is no text to learn from: the data is empty or blank. Was an iterator used up?"
    )


def _flat_batches(dataset: tf.data.Dataset) -> tf.data.Dataset:
    element = dataset.element_spec
    if getattr(element, "dtype", None) != tf.string:
        raise TypeError(
            f"A dataset to learn from gives strings, but this one gives {element}. "
            "Select the text first, as in `dataset.map(lambda text, label: text)`."
        )

    def flatten(texts: Any) -> tf.Tensor:
        return tf.reshape(getattr(texts, "flat_values", texts), [-1])

    return dataset.map(tf.autograph.experimental.do_not_convert(flatten)).unbatch().batch(256)


def _encoded(item: Any, index: int) -> Iterator[bytes]:
    if isinstance(item, tf.Tensor):
        item = item.numpy()
    if isinstance(item, str):
        yield item.encode(errors="surrogatepass")
    elif isinstance(item, bytes):
        yield item
    elif isinstance(item, list | np.ndarray):  # a batch
        for text in item if isinstance(item, list) else item.ravel():
            yield from _encoded(text, index)
    else:
        raise TypeError(
            f"Item {index} of the data is {str(item)[:60]}, a {type(item).__name__}, and not a "
            "string. Pass only texts, without labels or missing values."
        )
