"""Writes RE2 expressions that spell out their characters, and so need none of RE2's tables."""

from collections.abc import Iterable

import numpy as np

from keras_tok.unicode.tables import CharacterSet


def escaped(text: str) -> str:
    return "".join(c if c.isalnum() else rf"\x{{{ord(c):x}}}" for c in text)


def longest_of(texts: Iterable[str]) -> str:
    """Matches the longest of the texts.

    Falling order puts "abc" before "ab", and neighbours share prefixes, which RE2 makes a trie of.
    """
    return "|".join(map(escaped, sorted(texts, reverse=True)))


def character_class(members: CharacterSet) -> str:
    edges = np.flatnonzero(np.diff(members, prepend=False, append=False)).reshape(-1, 2).tolist()
    listed = "".join(rf"\x{{{start:x}}}-\x{{{end - 1:x}}}" for start, end in edges)
    return f"[{listed}]" if listed else r"[^\x00-\x{10ffff}]"
