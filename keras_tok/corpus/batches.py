"""Texts in batches, each with the values that are kept beside it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

# A call has a fixed cost, so a batch is sized by its bytes. Larger ones outgrow the CPU's cache.
BATCH_BYTES = 512 * 2**10


class Batch(NamedTuple):
    texts: list[bytes]
    kept: list[tuple[Any, ...]]  # for each text, a value of each kept column; empty if none is kept

    @property
    def size(self) -> int:
        """Its bytes, and one for each text, so that empty texts count too."""
        return sum(map(len, self.texts)) + len(self.texts)

    def part(self, rows: slice) -> "Batch":
        return Batch(self.texts[rows], self.kept[rows])


def batched(texts: Iterable[bytes], most_bytes: int = BATCH_BYTES) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text) + 1
        if size >= most_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def joined(batches: Iterable[Batch], most_bytes: int = BATCH_BYTES) -> Iterator[Batch]:
    """Joins small batches into those of the size that is best to encode."""
    whole, size = Batch([], []), 0
    for batch in batches:
        whole.texts.extend(batch.texts)
        whole.kept.extend(batch.kept)
        size += batch.size
        if size >= most_bytes:
            yield whole
            whole, size = Batch([], []), 0
    if whole.texts:
        yield whole


class Cursor:
    """Hands out a stream of batches in portions, which can end inside one."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = (batch for batch in batches if batch.texts)
        self._rest = Batch([], [])

    def has_more(self) -> bool:
        if not self._rest.texts:
            self._rest = next(self._batches, self._rest)
        return bool(self._rest.texts)

    def texts(self, count: int) -> Iterator[Batch]:
        while count > 0 and self.has_more():
            batch = self._take(count)
            count -= len(batch.texts)
            yield batch

    def bytes(self, size: int) -> Iterator[Batch]:
        """Up to the text that reaches `size`."""
        while size > 0 and self.has_more():
            count, available = len(self._rest.texts), self._rest.size
            if available > size:
                ends = np.cumsum([len(text) + 1 for text in self._rest.texts])
                count = int(np.searchsorted(ends, size)) + 1
            size -= available
            yield self._take(count)

    def _take(self, count: int) -> Batch:
        taken, self._rest = self._rest.part(slice(count)), self._rest.part(slice(count, None))
        return taken
