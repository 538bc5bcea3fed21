"""Batches of texts to batches of ids, in order: on this machine, or on the tf.data service."""

import os
import queue
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from keras_tok.corpus.batches import Location, Records, batched
from keras_tok.graph.tensors.indexing import splits_of
from keras_tok.graph.tensors.texts import parted
from keras_tok.layers.chat import ChatPreprocessor
from keras_tok.layers.core.tracing import InputError, readable_errors, unconverted
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.shards.manifest import MASK, IdBatch

# The service gets the texts inside the dataset's graph, so workers need no shared disk.
_JOB_BYTES = 32 * 10**6
_FRUITLESS_JOBS = 2

T = TypeVar("T")


def _columns(layer: Tokenizer | ChatPreprocessor, texts: tf.Tensor, **options: Any) -> Any:
    """The arguments of `IdBatch.of`. A chat layer gives ragged `token_ids` and `assistant_mask`."""
    if isinstance(rows := layer(texts, **options), tf.RaggedTensor):
        return rows.values, rows.row_splits
    errors = [rows["error"]] if "error" in rows else []
    return rows["token_ids"].values, rows["token_ids"].row_splits, rows[MASK].values, *errors


class LocalEncoder:
    def __init__(self, layer: Tokenizer | ChatPreprocessor, **options: Any) -> None:
        # One buffer is much quicker to hand to TensorFlow than a string for each text.
        def encode(buffer: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return _columns(layer, parted(buffer, splits_of(lengths)), **options)

        signature = tf.TensorSpec([], tf.string), tf.TensorSpec([None], tf.int32)
        self._function = tf.function(encode, autograph=False).get_concrete_function(*signature)

    def __call__(self, batches: Iterable[Records]) -> Iterator[IdBatch]:
        return in_threads(partial(naming_the_row, self.encode), batches)

    def encode(self, batch: Records) -> IdBatch:
        lengths = np.fromiter(map(len, batch.texts), np.int32, len(batch.texts))
        with readable_errors():
            columns = self._function(tf.constant(b"".join(batch.texts)), tf.constant(lengths))
        return IdBatch.of(*columns)._replace(kept=batch.kept)


def naming_the_row(work: Callable[[Records], T], batch: Records) -> T:
    """Runs `work`. If that refuses the batch, halving finds the row, to name its file and line."""
    try:
        return work(batch)
    except InputError as error:
        if len(batch.locations) != 1:
            for half in batch.split(len(batch.texts) // 2) if batch.locations else ():
                naming_the_row(work, half)
            raise
        if (location := batch.locations[0]).unit == "document":
            lines = batch.texts[0].split(b"\n")
            numbers = [Location(location.file, number + 1) for number in range(len(lines))]
            naming_the_row(work, Records(lines, [], numbers))
        raise ValueError(f"{location}: {error.message.replace(' in row 0', '')}") from None


def in_threads(work: Callable[[Records], T], batches: Iterable[Records]) -> Iterator[T]:
    """A few batches run ahead, since the graph does not hold Python's lock."""
    threads = min(os.cpu_count() or 1, 16) + 1
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches:
            running.append(pool.submit(work, batch))
            if len(running) > threads:
                yield running.popleft().result()
        for future in running:
            yield future.result()


class ServiceEncoder:
    """Gives every batch exactly once.

    The service hands each batch to one worker, and loses it if that worker dies. So batches carry
    their number, and those that do not come back are sent again as a new job.
    """

    def __init__(
        self, layer: Tokenizer | ChatPreprocessor, address: str, timeout: float, **options: Any
    ) -> None:
        self._columns: Callable[[tf.Tensor], Any] = partial(_columns, layer, **options)
        self._timeout = timeout
        self._local = partial(LocalEncoder, layer, **options)
        self._address = address if "://" in address else f"grpc://{address}"
        _check_reachable(self._address, timeout)

    def __call__(self, batches: Iterable[Records]) -> Iterator[IdBatch]:
        for job in batched(batches, lambda batch: batch.size + 8 * len(batch.texts), _JOB_BYTES):
            yield from self._encode(job)

    def _encode(self, batches: list[Records]) -> list[IdBatch]:
        done: dict[int, IdBatch] = {}
        fruitless = 0
        while missing := [number for number in range(len(batches)) if number not in done]:
            arrived, failure = self._run_job([batches[number].texts for number in missing])
            done |= {missing[number]: rows for number, rows in arrived.items()}
            fruitless = 0 if arrived else fruitless + 1
            if fruitless == _FRUITLESS_JOBS:
                if batches[0].locations:  # one of them may be the cause
                    deque(self._local()(batches[number] for number in missing), 0)
                raise ConnectionError(
                    f"The tf.data service at {self._address} {failure}. Check that its workers are "
                    "running and have imported tensorflow_text. Then run the same command again: "
                    "finished shards are kept."
                )
        return [done[number]._replace(kept=batch.kept) for number, batch in enumerate(batches)]

    def _run_job(self, batches: list[list[bytes]]) -> tuple[dict[int, IdBatch], str]:
        """What came back, and why the rest did not."""
        results: queue.SimpleQueue[Any] = queue.SimpleQueue()
        dataset = self._dataset(batches)

        # The client waits many minutes for a dead worker, and cannot be interrupted. So it runs in
        # a thread that can be left behind.
        def fetch() -> None:
            try:
                distribute = tf.data.experimental.service.distribute(
                    tf.data.experimental.service.ShardingPolicy.DYNAMIC, self._address
                )
                for element in dataset.apply(distribute).take(len(batches)):
                    results.put(element)
                results.put("returned nothing")
            except Exception as error:
                cause = str(getattr(error, "message", error)).rpartition("}} ")[2]
                results.put(f"failed ({cause.strip().splitlines()[0][:300]})")

        threading.Thread(target=fetch, daemon=True).start()
        arrived: dict[int, IdBatch] = {}
        while len(arrived) < len(batches):
            try:
                result = results.get(timeout=self._timeout)
            except queue.Empty:
                result = f"gave no result in {self._timeout:g} seconds (--service-timeout)"
            if isinstance(result, str):
                return arrived, result
            arrived[int(result[0])] = IdBatch.of(*result[1:])
        return arrived, ""

    def _dataset(self, batches: list[list[bytes]]) -> tf.data.Dataset:
        texts = tf.constant(np.array(list(chain(*batches)), object), tf.string)
        edges = tf.constant(np.cumsum([0, *map(len, batches)]))

        @unconverted
        def encode(number: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return number, *self._columns(texts[edges[number] : edges[number + 1]])

        return tf.data.Dataset.range(len(batches)).map(encode, tf.data.AUTOTUNE)


def _check_reachable(address: str, timeout: float) -> None:
    """The client would wait for a dispatcher that is not there, and say nothing."""
    host, _, port = address.partition("://")[2].rpartition(":")
    if not host or not port.isdecimal() or int(port) >= 2**16:
        raise ValueError(f"{address!r} is not a dispatcher's address. Write it as host:port.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout).close()
    except OSError as error:
        raise ConnectionError(
            f"No tf.data service dispatcher answers at {address} ({error.strerror or error}). "
            "Start it, or leave out --service."
        ) from None
