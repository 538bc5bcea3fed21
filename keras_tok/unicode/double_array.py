"""Double-array tries in darts-clone's layout, which SentencePiece and tensorflow-text both read.

A trie is an array of 32-bit units. From the unit at `p`, byte `b` leads to `p ^ offset ^ b`, if the
unit there has the label `b`. Where a key ends, the unit at `p ^ offset` holds its value.
"""

import numpy as np
from numpy.typing import NDArray

from keras_tok.unicode.tables import CODE_POINTS

_IS_VALUE = 1 << 31
_HAS_VALUE = 1 << 8
_WIDE_OFFSET = 1 << 9
_OFFSET_SHIFT = 10
_BLOCK = 64  # the continuation bytes, 0x80 to 0xBF
_ROOT_CHILDREN = 256


def code_point_trie(values: NDArray[np.int32]) -> NDArray[np.uint32]:
    """A trie from each code point's UTF-8 to its value. Code points of value 0 are left out.

    Equal subtrees are stored once, so a table over all of Unicode stays small. Only valid UTF-8
    may be looked up.
    """
    runs = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
    distinct, which = np.unique(values[runs], return_inverse=True)
    first_value = 2 * _ROOT_CHILDREN
    value_units = np.zeros(-(-len(distinct) // 256) * 256, np.int64)
    value_units[: len(distinct)] = distinct.astype(np.int64) | _IS_VALUE
    # A target is where a unit points: a value, or the base of a block. 0 is nowhere.
    of_runs = np.where(values[runs] != 0, first_value + which, 0).astype(np.int32)
    targets = np.repeat(of_runs, np.diff(runs, append=CODE_POINTS))
    blocks: list[NDArray[np.int64]] = []
    first_block = first_value + len(value_units)

    def units(position: int, labels: NDArray, pointed: NDArray) -> NDArray[np.int64]:
        offsets = (position + np.arange(len(pointed))) ^ pointed
        has_value = np.where(pointed < first_block, _HAS_VALUE, 0)
        return np.where(pointed > 0, offsets << _OFFSET_SHIFT | has_value | labels, 0)

    def parents(children: NDArray) -> NDArray:
        rows = children.reshape(-1, _BLOCK)
        changes = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
        numbers = {np.zeros_like(rows[0]).tobytes(): -1}  # of the distinct blocks but the empty one
        found = np.array(
            [numbers.setdefault(row.tobytes(), len(numbers) - 1) for row in rows[changes]]
        )
        pointed = np.frombuffer(b"".join(numbers), rows.dtype)[_BLOCK:]
        position = first_block + sum(map(len, blocks))
        blocks.append(units(position, 0x80 + np.arange(len(pointed)) % _BLOCK, pointed))
        bases = np.where(found < 0, 0, (position + _BLOCK * found) ^ 0x80)
        return np.repeat(bases, np.diff(changes, append=len(rows)))

    two_bytes = parents(targets)
    three_bytes = parents(two_bytes)
    four_bytes = parents(np.pad(three_bytes, (0, -len(three_bytes) % _BLOCK)))
    leads = np.zeros(256, np.int64)
    leads[1:0x80] = targets[1:0x80]
    leads[0xC2:0xE0] = two_bytes[2:0x20]
    leads[0xE0:0xF0] = three_bytes[:0x10]
    leads[0xF0:0xF5] = four_bytes
    root = np.zeros(_ROOT_CHILDREN, np.int64)
    root[0] = _ROOT_CHILDREN << _OFFSET_SHIFT
    parts = [root, units(_ROOT_CHILDREN, np.arange(256), leads), value_units, *blocks]
    return np.concatenate([*parts, np.zeros(256, np.int64)]).astype(np.uint32)


def _bases(units: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each unit, the position that its children are found from."""
    offsets = (units >> _OFFSET_SHIFT) << np.where(units & _WIDE_OFFSET, 8, 0)
    return np.arange(len(units)) ^ offsets


class DoubleArray:
    """A stored trie, with its units taken apart."""

    def __init__(self, stored: bytes) -> None:
        units = np.frombuffer(stored, "<u4").astype(np.int64)
        is_node = units < _IS_VALUE
        self.labels = np.where(is_node & (units & 0xFF > 0), units & 0xFF, -1)
        self.bases = np.where(is_node, _bases(units), 0)
        ends_key = (self.labels > 0) & (units & _HAS_VALUE > 0)
        if not len(units) or len(units) % 256 or not is_node[0] or self.bases.max() >= len(units):
            raise ValueError("its trie points outside itself")
        if is_node[self.bases[is_node & (units & _HAS_VALUE > 0)]].any():
            raise ValueError("a key of its trie has no value")
        self.stored_values = units[~is_node] & (_IS_VALUE - 1)
        self.values = np.full(len(units), -1)
        self.values[ends_key] = units[self.bases[ends_key]] & (_IS_VALUE - 1)

    def children(self, nodes: NDArray) -> tuple[NDArray, NDArray]:
        """Every child of the nodes: the index in `nodes` of its parent, and its own position."""
        members = np.flatnonzero(self.labels > 0)
        parent_bases = members ^ self.labels[members]
        order = np.argsort(parent_bases, kind="stable")
        first = np.searchsorted(parent_bases[order], self.bases[nodes], "left")
        counts = np.searchsorted(parent_bases[order], self.bases[nodes], "right") - first
        parent = np.repeat(np.arange(len(nodes)), counts)
        within = np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent]
        return parent, members[order][first[parent] + within]
