"""Reads a SentencePiece character map: a trie of texts, and what replaces each."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from keras_tok.unicode.double_array import DoubleArray
from keras_tok.unicode.tables import CODE_POINTS, CharacterSet, set_of

_MAX_BRANCHES = 5_000_000


@dataclass(frozen=True, eq=False)
class Charsmap:
    singles: dict[int, str]  # the rules for one character
    leaders: CharacterSet  # the characters that begin a longer rule
    followers: CharacterSet  # the characters that come later in one
    replacements: frozenset[str]


@lru_cache(maxsize=4)
def read_charsmap(stored: bytes) -> Charsmap:
    """`stored` is the trie's size in four bytes, the trie, then replacements each ended by NUL.

    Raises for a damaged map, because the ops trust theirs and would crash the process.
    """
    if not stored:
        return Charsmap({}, set_of(""), set_of(""), frozenset())
    size = int.from_bytes(stored[:4], "little")
    pool = stored[4 + size :]
    try:
        if size % 4 or not pool.endswith(b"\0"):
            raise ValueError("it is cut off")
        trie = DoubleArray(stored[4 : 4 + size])
        starts = np.unique(trie.stored_values).tolist()
        replacements = {start: pool[start : pool.index(0, start)].decode() for start in starts}
        pool.decode()
        codes, nodes = _next_characters(trie, np.array([0]))
        followers = _characters_below(trie, nodes)
    except (ValueError, IndexError) as cause:
        raise ValueError(
            f"its precompiled character map is cut off or damaged ({cause}). "
            "Download or copy it again."
        ) from None
    rules = zip(codes.tolist(), trie.values[nodes].tolist(), strict=True)
    leaders = set_of("")
    leaders[codes[trie.children(nodes)[0]]] = True
    singles = {code: replacements[value] for code, value in rules if value >= 0}
    return Charsmap(singles, leaders, followers, frozenset(replacements.values()))


def _characters_below(trie: DoubleArray, nodes: NDArray) -> CharacterSet:
    found, seen = set_of(""), np.zeros(len(trie.labels), bool)
    while len(nodes := np.unique(nodes[~seen[nodes]])):
        seen[nodes] = True
        codes, nodes = _next_characters(trie, nodes)
        found[codes] = True
    return found


def _next_characters(trie: DoubleArray, nodes: NDArray) -> tuple[NDArray, NDArray]:
    """Every character that leads on from one of the nodes, and the node that it leads to."""
    _, nodes = trie.children(nodes)
    lead = trie.labels[nodes]
    missing = np.digitize(lead, [0xC0, 0xE0, 0xF0])
    codes = lead & np.array([0x7F, 0x1F, 0x0F, 0x07])[missing]
    whole_codes, whole_nodes = [], []
    for _ in range(4):
        whole = missing == 0
        whole_codes.append(codes[whole])
        whole_nodes.append(nodes[whole])
        if len(nodes) > _MAX_BRANCHES or (trie.values[nodes[~whole]] >= 0).any():
            raise ValueError("its rules are not whole characters")
        parent, nodes = trie.children(nodes[~whole])
        codes = codes[~whole][parent] << 6 | trie.labels[nodes] & 0x3F
        missing = missing[~whole][parent] - 1
    codes = np.concatenate(whole_codes)
    if codes.max(initial=0) >= CODE_POINTS:
        raise ValueError("its rules are not UTF-8")
    return codes, np.concatenate(whole_nodes)
