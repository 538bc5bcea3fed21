"""Reads tables.json, which tools/freeze_unicode.py writes."""

import json
from collections.abc import Iterable
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

CODE_POINTS = 0x110000

# A set of characters: one flag for each code point.
CharacterSet = NDArray[np.bool_]


@cache
def _tables() -> dict[str, Any]:
    return json.loads(resources.files(__package__).joinpath("tables.json").read_bytes())


def set_names() -> list[str]:
    return [name for name, table in _tables().items() if isinstance(table, list)]


def named_set(name: str) -> CharacterSet:
    """A frozen set. One letter names a whole general category: "L" is Lu, Ll, Lt, Lm and Lo."""
    members = np.zeros(CODE_POINTS, bool)
    categories = [key for key in set_names() if len(key) == 2 and key[0] == name]
    for key in categories or [name]:
        edges = _tables()[key]
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            members[start:end] = True
    return members


def set_of(characters: Iterable[str] | Iterable[int]) -> CharacterSet:
    """Of characters or of code points."""
    members = np.zeros(CODE_POINTS, bool)
    members[[ord(each) if isinstance(each, str) else each for each in characters]] = True
    return members


def named_map(name: str) -> dict[int, Any]:
    """A frozen table from code point to value, in the form that `str.translate` takes."""
    return {ord(character): value for character, value in _tables()[name].items()}
