"""Works out, once at load, which tokens BPE can make and what the last merge of each is.

That is all there is to know: when two neighbours spell a token that BPE can make, no merge has
crossed its ends, so they are the two halves of its last merge. With the merges

    0: b c     1: a b     2: ab c     3: bc d

"bcd" is reachable, and its last merge is 3. "abc" is not: its own text ends as "a" "bc".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from keras_tok.spec import BytePair

_NO_MERGE = 1 << 30
_SCRAMBLE = 0x61C8864680B583EB  # odd, and its product's high bits depend on all of a key's
_LAST_BYTE_CHARACTER = 0x143  # the highest that byte-level text is spelled with


@dataclass(frozen=True, eq=False)
class Reachable:
    """The tokens whose own BPE is themselves. With affixes, one can have several spellings."""

    ids: NDArray
    last_merges: NDArray  # rows of left id, right id and rank
    symbols: NDArray  # flat, as the ids of one-character tokens
    lengths: NDArray  # in symbols
    cores: list[str]  # the text without affixes
    continues: NDArray  # whether it has the prefix
    ends: NDArray  # whether it has the suffix

    @cached_property
    def merges_by_length(self) -> list[NDArray]:
        """Tokens with their left halves, right halves and ranks from 0, each after its halves."""
        merged = np.flatnonzero(self.lengths > 1)
        merged = merged[np.argsort(self.lengths[merged], kind="stable")]
        left, right, ranks = self.last_merges[merged].T
        columns = np.stack(
            [self.ids[merged], left, right, np.unique(ranks, return_inverse=True)[1]]
        )
        return np.split(columns, np.flatnonzero(np.diff(self.lengths[merged])) + 1, axis=1)


def symbol_table(model: BytePair, ids: Mapping[str, int]) -> NDArray[np.int32]:
    """`table[continues_word, ends_word, code]` is a character's id, or -1.

    An axis has one entry if the model has no such affix. The last code stands for all higher ones.
    """
    prefixes = ["", model.continuing_prefix] if model.continuing_prefix else [""]
    suffixes = ["", model.end_of_word_suffix] if model.end_of_word_suffix else [""]
    entries = [
        (row, column, ord(token[len(prefix)]), index)
        for row, prefix in enumerate(prefixes)
        for column, suffix in enumerate(suffixes)
        for size in [len(prefix) + 1 + len(suffix)]
        for token, index in ids.items()
        if len(token) == size and token.startswith(prefix) and token.endswith(suffix)
    ]
    rows, columns, codes, values = np.array(entries, np.int32).reshape(-1, 4).T
    width = codes.max(initial=_LAST_BYTE_CHARACTER) + 2
    table = np.full((len(prefixes), len(suffixes), width), -1, np.int32)
    table[rows, columns, codes] = values
    return table


def merge_rules(model: BytePair, ids: Mapping[str, int]) -> NDArray[np.int64]:
    """Rows of left id, right id, rank and merged id."""
    if model.merges is None:
        return _every_split(ids)
    tokens, skip = [token or "" for token in model.tokens], len(model.continuing_prefix)
    lefts, rights = model.merges[::2], model.merges[1::2]
    merged = [ids.get(tokens[a] + tokens[b][skip:], -1) for a, b in zip(lefts, rights, strict=True)]
    table = np.array([lefts, rights, range(len(merged)), merged], np.int64).T
    return table[table[:, 3] >= 0]


def _every_split(ids: Mapping[str, int]) -> NDArray[np.int64]:
    """tiktoken's rules: each way to cut a token into two tokens, with its id for the rank."""
    codes, lengths = _code_points(list(ids))
    own = np.fromiter(ids.values(), np.int64, len(ids))
    heads = _tokens_so_far(codes, lengths, own)[:-1]
    tails = _tokens_so_far(codes[::-1], lengths[::-1], own[::-1])[::-1][1:]
    owners = np.repeat(np.arange(len(own)), lengths)
    cuts = np.flatnonzero((heads >= 0) & (tails >= 0) & (owners[:-1] == owners[1:]))
    return np.stack([heads[cuts], tails[cuts], own[owners[cuts]], own[owners[cuts]]], 1)


def _tokens_so_far(codes: NDArray, lengths: NDArray, ids: NDArray) -> NDArray[np.int64]:
    """At each character, the id of its token's text up to there, or -1.

    "a", "abc" and "abcd" give [0], [0, -1, 1] and [0, -1, 1, 2]. It walks a trie level by level.
    """
    found = np.full(len(codes), -1)
    ends = np.cumsum(lengths)
    places, nodes = ends - lengths, np.zeros(len(ids), np.int64)
    while len(places):
        _, nodes = np.unique(nodes << 21 | codes[places], return_inverse=True)
        whole, id_of_node = places + 1 == ends, np.full(len(places), -1)
        id_of_node[nodes[whole]] = ids[whole]
        found[places] = id_of_node[nodes]
        places, nodes, ends, ids = (each[~whole] for each in (places + 1, nodes, ends, ids))
    return found


def reachable_tokens(
    model: BytePair, ids: Mapping[str, int], table: NDArray, rules: NDArray
) -> Reachable:
    cores, continues, ends = _spellings(model, ids)
    codes, lengths = _code_points(cores)
    # Each character but a token's first continues a word, and only its last can end one.
    with_prefix = np.full(len(codes), int(bool(model.continuing_prefix)))
    with_prefix[np.cumsum(lengths) - lengths] = continues
    with_suffix = np.zeros(len(codes), int)
    with_suffix[np.cumsum(lengths) - 1] = ends
    symbols = table[with_prefix, with_suffix, np.minimum(codes, table.shape[2] - 1)].astype(int)

    results, last_merges = _merge_all(symbols, lengths, _Rules(rules, len(model.tokens)))
    made = results >= 0
    return Reachable(
        results[made],
        last_merges[made],
        symbols[np.repeat(made, lengths)],
        lengths[made],
        list(compress(cores, made.tolist())),
        continues[made],
        ends[made],
    )


def _code_points(texts: list[str]) -> tuple[NDArray, NDArray]:
    """["ab", "c"] gives [97, 98, 99] and the lengths [2, 1]."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    return codes, np.fromiter(map(len, texts), np.int64, len(texts))


def _spellings(model: BytePair, ids: Mapping[str, int]) -> tuple[list[str], NDArray, NDArray]:
    """Each way to read each token: its core, and whether it has the prefix and the suffix.

    With the prefix "##", the token "##a" is an "a" that continues a word, or a word's first "##a".
    """
    cores: list[str] = []
    has_affixes = []
    for before in dict.fromkeys(["", model.continuing_prefix]):
        for after in dict.fromkeys(["", model.end_of_word_suffix]):
            found = list(ids)
            if size := len(before + after):
                fitting = (t for t in ids if t.startswith(before) and t.endswith(after))
                found = [t[len(before) : len(t) - len(after)] for t in fitting if len(t) > size]
            cores += found
            has_affixes.append(np.tile([bool(before), bool(after)], (len(found), 1)))
    continues, ends = np.concatenate(has_affixes).T
    return cores, continues, ends


class _Rules:
    """The rules in order of their pair of ids, and then one that stands for no rule."""

    def __init__(self, rules: NDArray, size: int) -> None:
        rules = rules[::-1]  # of two for one pair the later holds, and `unique` keeps the first
        keys, first = np.unique(rules[:, 0] * size + rules[:, 1], return_index=True)
        self.keys, self.size, self.none = np.append(keys, size * size), size, len(keys)
        self.ranks = np.append(rules[first, 2], _NO_MERGE)
        self.results = np.append(rules[first, 3], -1)
        # A binary search for every pair is slow, so a rule is first sought at its key's hash.
        self.bits = (8 * len(self.keys)).bit_length()
        self.by_hash = np.full(1 << self.bits, self.none, np.int32)
        self.by_hash[self._hashes(keys)] = np.arange(len(keys))

    def _hashes(self, keys: NDArray) -> NDArray:
        return (keys * _SCRAMBLE >> 64 - self.bits) & (1 << self.bits) - 1

    def at(self, places: NDArray, symbols: NDArray, is_last: NDArray) -> NDArray:
        """The rule for the symbol at each place and the next one of its word."""
        following = symbols[np.minimum(places + 1, len(symbols) - 1)]
        wanted = symbols[places] * self.size + following
        found = self.by_hash[self._hashes(wanted)]
        other = np.flatnonzero((self.keys[found] != wanted) & (found != self.none))
        found[other] = np.searchsorted(self.keys, wanted[other])
        usable = (self.keys[found] == wanted) & ~is_last[places] & (following >= 0)
        return np.where(usable, found, self.none)


def _merge_all(symbols: NDArray, lengths: NDArray, rules: _Rules) -> tuple[NDArray, NDArray]:
    """Runs BPE on all words at once. Gives the id of each that ends as one, and its last merge.

    A turn makes the best merge of every word, and drops the words that have none.
    """
    results, last_merges = np.full(len(lengths), -1), np.zeros((len(lengths), 3), np.int64)
    words = np.arange(len(lengths))
    is_last = np.zeros(len(symbols), bool)
    is_last[np.cumsum(lengths) - 1] = True
    rule = rules.at(np.arange(len(symbols)), symbols, is_last)
    symbols = symbols.copy()
    while len(words):
        starts = np.cumsum(lengths) - lengths
        results[words[lengths == 1]] = symbols[starts[lengths == 1]]
        ranks, places = _leftmost_least(rules.ranks[rule], starts)
        merging = ranks < _NO_MERGE
        places = places[merging]
        merges = [symbols[places], symbols[places + 1], ranks[merging]]
        last_merges[words[merging]] = np.stack(merges, 1)

        symbols[places], is_last[places] = rules.results[rule[places]], is_last[places + 1]
        keep = np.repeat(merging, lengths)
        keep[places + 1] = False
        kept = np.flatnonzero(keep)
        symbols, is_last, rule = symbols[kept], is_last[kept], rule[kept]
        words, offsets, lengths = words[merging], places - starts[merging], lengths[merging] - 1

        # Only the merged symbol and the one before it have a new neighbour.
        places = np.cumsum(lengths) - lengths + offsets
        changed = np.concatenate([places, places[offsets > 0] - 1])
        rule[changed] = rules.at(changed, symbols, is_last)
    return results, last_merges


def _leftmost_least(values: NDArray, starts: NDArray) -> tuple[NDArray, NDArray]:
    """Each group's least value and its place: [5, 3, 3, 9] from [0, 3] gives [3, 9] and [1, 3]."""
    best = np.minimum.reduceat(values << 32 | np.arange(len(values)), starts)
    return best >> 32, best & 0xFFFFFFFF
