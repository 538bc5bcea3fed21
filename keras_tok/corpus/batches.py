"""Texts in batches, each with the values that are kept beside it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

# A call has a fixed cost, so a batch is sized by its bytes. Larger ones outgrow the CPU's cache.
BATCH_BYTES = 512 * 2**10

T = TypeVar("T")


class Location(NamedTuple):
    file: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return self.file if self.unit == "document" else f"{self.file}, {self.unit} {self.number}"


class Records(NamedTuple):
    texts: list[bytes]
    kept: list[tuple[Any, ...]]  # for each text, a value of each kept column; empty if none is kept
    locations: Sequence[Location] = ()  # of each text, where a later step can refuse one

    @property
    def size(self) -> int:
        """Its bytes, and one for each text, so that empty texts count too."""
        return sum(map(len, self.texts)) + len(self.texts)

    def split(self, count: int) -> tuple["Records", "Records"]:
        first, rest = zip(*((column[:count], column[count:]) for column in self), strict=True)
        return Records(*first), Records(*rest)


def find_key(keys: list[str], name: str, where: object, flag: str) -> str:
    """Returns the key that is `name`, or else the one that differs from it only in case."""
    alike = [key for key in keys if key.strip().casefold() == name.casefold()]
    if len(found := [key for key in alike if key.strip() == name] or alike) > 1:
        raise ValueError(f"{where}: {len(found)} columns are named {name!r}. Rename all but one.")
    if not found:
        listed = ", ".join(map(repr, keys))[:200] or "none"
        raise ValueError(
            f"{where}: there is no key {name!r}. It has {listed}. Name one with {flag}."
        )
    return found[0]


def batched(
    items: Iterable[T], size_of: Callable[[T], int], most_bytes: int = BATCH_BYTES
) -> Iterator[list[T]]:
    """Lists that end with the item that reaches `most_bytes`.

    The items before a bad one are given first, so that their shards are written.
    """
    batch: list[T] = []
    size = 0
    try:
        for item in items:
            batch.append(item)
            if (size := size + size_of(item) + 1) >= most_bytes:
                yield batch
                batch, size = [], 0
    except ValueError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def enlarged(batches: Iterable[Records]) -> Iterator[Records]:
    """Joins small batches into those of the size that is best to encode."""
    for parts in batched((batch for batch in batches if batch.texts), lambda batch: batch.size):
        yield Records(*(list(chain(*column)) for column in zip(*parts, strict=True)))


class Cursor:
    """Hands out a stream of batches in portions, which can end inside one."""

    def __init__(self, batches: Iterable[Records]) -> None:
        self._batches = (batch for batch in batches if batch.texts)
        self._rest = Records([], [])

    def has_more(self) -> bool:
        if not self._rest.texts:
            self._rest = next(self._batches, self._rest)
        return bool(self._rest.texts)

    def texts(self, count: int) -> Iterator[Records]:
        while count > 0 and self.has_more():
            batch = self._take(count)
            count -= len(batch.texts)
            yield batch

    def bytes(self, size: int) -> Iterator[Records]:
        """Up to the text that reaches `size`."""
        while size > 0 and self.has_more():
            count, available = len(self._rest.texts), self._rest.size
            if available > size:
                ends = np.cumsum([len(text) + 1 for text in self._rest.texts])
                count = int(np.searchsorted(ends, size)) + 1
            size -= available
            yield self._take(count)

    def _take(self, count: int) -> Records:
        first, self._rest = self._rest.split(count)
        return first
