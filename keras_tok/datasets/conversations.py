"""Files of conversations as a dataset."""

from collections.abc import Iterable, Iterator

import numpy as np
import tensorflow as tf

from keras_tok.corpus.batches import enlarged
from keras_tok.corpus.conversations import conversation_batches
from keras_tok.corpus.paths import expand_paths
from keras_tok.corpus.rows import ReadOptions
from keras_tok.storage.paths import PathLike


def read_conversations(
    files: PathLike | Iterable[PathLike], *, field: str | None = None
) -> tf.data.Dataset:
    """One JSON text for each conversation, in order, as `ChatPreprocessor` takes them.

    Each row's keys tell its shape: `messages`, ShareGPT's `conversations`, Alpaca's `instruction`,
    `input` and `output`, `prompt` with `completion`, or `chosen` and `rejected`. The text has
    `messages`, or `prompt` and the replies, and the row's other keys. A row of no known shape, or
    of two, stops the dataset with its file, its line and its keys.

    Args:
        files: Paths, URLs, globs or folders of JSON Lines, JSON arrays, CSV, TSV or Parquet.
        field: The key that holds each conversation, or one key of the shape to read.

    Examples:
        >>> with open("chats.jsonl", "w") as file:
        ...     print('{"prompt": "Hi", "completion": "Hello!"}', file=file)
        >>> print(next(iter(kt.read_conversations("chats.jsonl"))).numpy().decode()[:47])
        {"prompt": [{"role": "user", "content": "Hi"}],
    """
    if not isinstance(field, str | None):
        raise TypeError(f'`field` is a key such as "messages", not {field!r}.')
    paths = expand_paths(files)
    if not paths:
        raise ValueError("`files` is empty. Pass a path, a glob or a folder.")

    def batches() -> Iterator[np.ndarray]:
        parts = (each for path in paths for each in conversation_batches(path, ReadOptions(field)))
        for batch in enlarged(parts):
            yield np.array(batch.texts, object)

    signature = tf.TensorSpec([None], tf.string)
    return tf.data.Dataset.from_generator(batches, output_signature=signature).unbatch()
