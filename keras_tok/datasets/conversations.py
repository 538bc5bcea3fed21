"""Files of conversations as a dataset."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import numpy as np
import tensorflow as tf

from keras_tok.corpus.batches import Records, enlarged
from keras_tok.corpus.conversation_shapes import checked_columns
from keras_tok.corpus.conversations import conversation_batches
from keras_tok.corpus.paths import expand_paths
from keras_tok.corpus.rows import ReadOptions
from keras_tok.graph.tensors.checks import checked
from keras_tok.options import switch
from keras_tok.storage.paths import PathLike, as_path


def read_conversations(
    files: PathLike | Iterable[PathLike],
    *,
    field: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    each_reply: bool = False,
) -> tf.data.Dataset:
    """One JSON text for each conversation, in order, as `ChatPreprocessor` takes them.

    Each row's keys tell its shape: `messages`, ShareGPT's `conversations`, Alpaca's `instruction`,
    `input` and `output`, `prompt` with `completion`, or `chosen` and `rejected`. The text has
    `messages`, or `prompt` and the replies, and the row's other keys. A row of no known shape, or
    with content that would be left out, stops the dataset with its file and line.

    Args:
        files: Paths, URLs, globs or folders of JSON Lines, JSON arrays, CSV, TSV or Parquet.
        field: The key that holds each conversation, or one key of the shape to read.
        columns: From our key to the file's, as in `{"prompt": "topic"}`. A key with the value None
            is ignored.
        each_reply: Give a `prompt` and a `completion` for each assistant message, so that each is
            trained in the context in which it is generated.

    Examples:
        >>> with open("chats.jsonl", "w") as file:
        ...     print('{"prompt": "Hi", "completion": "Hello!"}', file=file)
        >>> print(next(iter(kt.read_conversations("chats.jsonl"))).numpy().decode()[:47])
        {"prompt": [{"role": "user", "content": "Hi"}],
    """
    if not isinstance(field, str | None):
        raise TypeError(f'`field` is a key such as "messages", not {field!r}.')
    columns = checked_columns({} if columns is None else columns)
    options = ReadOptions(field, columns=columns, each_reply=switch("each_reply", each_reply))
    if not (paths := expand_paths(files)):
        raise ValueError("`files` is empty. Pass a path, a glob or a folder.")

    def batches(paths: list[str] = paths) -> Iterator[Records]:
        return enlarged(batch for path in paths for batch in conversation_batches(path, options))

    if as_path(paths[0]).is_file():  # a pipe can be read only once
        deque(
            islice(batches(paths[:1]), 2), 0
        )  # most faults show at the start, so they are raised now

    def texts_or_error() -> Iterator[tuple[np.ndarray, bytes]]:
        """An error goes to the graph as data, since TensorFlow would add its whole traceback."""
        try:
            yield from ((np.array(batch.texts, object), b"") for batch in batches())
        except (ValueError, OSError, ImportError) as error:
            yield np.array([], object), str(error).encode(errors="backslashreplace")

    def unless_failed(texts: tf.Tensor, error: tf.Tensor) -> tf.Tensor:
        return checked(texts, tf.equal(error, ""), error)

    signature = tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.string)
    dataset = tf.data.Dataset.from_generator(texts_or_error, output_signature=signature)
    return dataset.map(tf.autograph.experimental.do_not_convert(unless_failed)).unbatch()
