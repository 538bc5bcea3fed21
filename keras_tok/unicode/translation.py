"""What `str.translate` takes, in arrays, since a dict of BERT's 230,000 entries is slow."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from keras_tok.unicode.tables import CODE_POINTS, CharacterSet


@dataclass(frozen=True, eq=False)
class Translation:
    """`{"a": "xy", "b": ""}` has the code points of "ab" and of "xy", and the lengths [2, 0]."""

    sources: NDArray
    results: NDArray
    lengths: NDArray

    @classmethod
    def of(cls, mapping: Mapping[int, str]) -> "Translation":
        sources = np.fromiter(mapping, np.int32, len(mapping))
        lengths = np.fromiter(map(len, mapping.values()), np.int32, len(mapping))
        return cls(sources, _code_points("".join(mapping.values())), lengths)

    @classmethod
    def all_to(cls, members: CharacterSet, text: str) -> "Translation":
        sources = np.flatnonzero(members)
        return cls(
            sources, np.tile(_code_points(text), len(sources)), np.full_like(sources, len(text))
        )

    @classmethod
    def between_spaces(cls, members: CharacterSet) -> "Translation":
        spaced = cls.all_to(members, "   ")
        spaced.results[1::3] = spaced.sources
        return spaced

    def __or__(self, other: "Translation") -> "Translation":
        """As for dicts, `other` wins."""
        kept = other.places[self.sources] < 0
        own = self.sources[kept], self.results[np.repeat(kept, self.lengths)], self.lengths[kept]
        return Translation(*map(np.append, own, (other.sources, other.results, other.lengths)))

    def then(self, other: "Translation") -> "Translation":
        """Both as one."""
        places = other.places[self.results]
        as_they_are = len(other.results) + np.arange(len(places))
        starts = np.where(places < 0, as_they_are, other.splits[places])
        sizes = np.append(other.lengths, 1)[places]
        splits = _splits(sizes)
        index = np.repeat(starts - splits[:-1], sizes) + np.arange(splits[-1])
        results = np.append(other.results, self.results)[index]
        return other | Translation(self.sources, results, np.diff(splits[self.splits]))

    @cached_property
    def places(self) -> NDArray[np.int32]:
        """Each code point's place among the sources, or -1."""
        places = np.full(CODE_POINTS, -1, np.int32)
        places[self.sources] = np.arange(len(self.sources))
        return places

    @cached_property
    def splits(self) -> NDArray:
        return _splits(self.lengths)

    @cached_property
    def byte_sizes(self) -> NDArray:
        """Of each result, in UTF-8."""
        return np.diff(_splits(utf8_sizes(self.results))[self.splits])

    def encoded(self) -> bytes:
        return self.results.astype("<u4").tobytes().decode("utf-32-le").encode()


def utf8_sizes(codes: NDArray) -> NDArray:
    return 1 + (codes >= 0x80) + (codes >= 0x800) + (codes >= 0x10000)


def _code_points(text: str) -> NDArray[np.int32]:
    return np.frombuffer(text.encode("utf-32-le"), "<i4")


def _splits(lengths: NDArray) -> NDArray:
    return np.append(0, np.cumsum(lengths))
