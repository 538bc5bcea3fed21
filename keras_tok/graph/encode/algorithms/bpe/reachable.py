"""Works out, once at load, which tokens BPE can make and what the last merge of each is.

That is all there is to know: when two neighbours spell a token that BPE can make, no merge has
crossed its ends, so they are the two halves of its last merge.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_tok.spec import BytePair

_NO_MERGE = 1 << 30


@dataclass(frozen=True, eq=False)
class Reachable:
    """The tokens whose own BPE is themselves, by the rank of their last merge.

    With affixes, a token can have several spellings.
    """

    ids: NDArray
    last_merges: NDArray  # rows of left id, right id and rank
    symbols: NDArray  # flat, as the ids of one-character tokens
    lengths: NDArray
    words: dict[str, int]  # the words that are one token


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
    table = np.full((len(prefixes), len(suffixes), codes.max(initial=0x143) + 2), -1, np.int32)
    table[rows, columns, codes] = values
    return table


def merge_rules(model: BytePair, ids: Mapping[str, int]) -> NDArray[np.int64]:
    """Rows of left id, right id, rank and merged id."""
    if model.merges is None:
        rules = [
            (left, right, index, index)
            for token, index in ids.items()
            for cut in range(1, len(token))
            if (left := ids.get(token[:cut])) is not None
            and (right := ids.get(token[cut:])) is not None
        ]
        return np.array(rules, np.int64).reshape(-1, 4)
    tokens, skip = [token or "" for token in model.tokens], len(model.continuing_prefix)
    lefts, rights = model.merges[::2], model.merges[1::2]
    merged = [ids.get(tokens[a] + tokens[b][skip:], -1) for a, b in zip(lefts, rights, strict=True)]
    table = np.array([lefts, rights, range(len(merged)), merged], np.int64).T
    return table[table[:, 3] >= 0]


def reachable_tokens(
    model: BytePair, ids: Mapping[str, int], table: NDArray, rules: NDArray
) -> Reachable:
    prefix, suffix = model.continuing_prefix, model.end_of_word_suffix
    cores: list[str] = []
    has_affixes = []
    for before in dict.fromkeys(["", prefix]):
        for after in dict.fromkeys(["", suffix]):
            found = list(ids) if not before + after else _between(ids, before, after)
            cores += found
            has_affixes.append(np.tile([bool(before), bool(after)], (len(found), 1)))
    has_prefix, has_suffix = np.concatenate(has_affixes).T
    lengths = np.fromiter(map(len, cores), np.int64, len(cores))
    codes = np.frombuffer("".join(cores).encode("utf-32-le"), np.uint32)
    continues, ends = np.full(len(codes), int(bool(prefix))), np.zeros(len(codes), int)
    continues[np.cumsum(lengths) - lengths] = has_prefix
    ends[np.cumsum(lengths) - 1] = has_suffix
    symbols = table[continues, ends, np.minimum(codes, table.shape[2] - 1)].astype(np.int64)

    results, last_merges = _merge_all(symbols, lengths, rules, len(model.tokens))
    whole = np.flatnonzero((results >= 0) & ~has_prefix & (has_suffix == bool(suffix)))
    words = dict(zip([cores[i] for i in whole.tolist()], results[whole].tolist(), strict=True))
    made = np.flatnonzero(results >= 0)
    made = made[np.argsort(last_merges[made, 2], kind="stable")]
    shifts = np.repeat(np.cumsum(lengths)[made] - np.cumsum(lengths[made]), lengths[made])
    symbols = symbols[np.arange(len(shifts)) + shifts]
    return Reachable(results[made], last_merges[made], symbols, lengths[made], words)


def _between(tokens: Mapping[str, int], before: str, after: str) -> list[str]:
    return [
        token[len(before) : len(token) - len(after)]
        for token in tokens
        if len(token) > len(before + after) and token.startswith(before) and token.endswith(after)
    ]


def _merge_all(
    symbols: NDArray, lengths: NDArray, rules: NDArray, size: int
) -> tuple[NDArray, NDArray]:
    """Runs BPE on all words at once. Gives the id of each that ends as one, and its last merge."""
    # Of two rules for one pair the later holds, and `unique` keeps the first.
    keys, first = np.unique((rules[:, 0] * size + rules[:, 1])[::-1], return_index=True)
    keys = np.append(keys, size * size)
    rule_ranks = np.append(rules[::-1, 2][first], _NO_MERGE)
    rule_results = np.append(rules[::-1, 3][first], -1)

    def rules_at(places: NDArray) -> NDArray:
        following = np.minimum(places + 1, len(symbols) - 1)
        wanted = symbols[places] * size + symbols[following]
        found = np.searchsorted(keys, wanted)
        usable = (keys[found] == wanted) & ~is_last[places] & (symbols[following] >= 0)
        return np.where(usable, found, len(keys) - 1)

    results, last_merges = np.full(len(lengths), -1), np.zeros((len(lengths), 3), np.int64)
    words = np.arange(len(lengths))
    is_last = np.zeros(len(symbols), bool)
    is_last[np.cumsum(lengths) - 1] = True
    rule = rules_at(np.arange(len(symbols)))
    while len(words):
        starts = np.cumsum(lengths) - lengths
        results[words[lengths == 1]] = symbols[starts[lengths == 1]]
        best = np.minimum.reduceat(rule_ranks[rule] << 32 | np.arange(len(rule)), starts)
        merging = best >> 32 < _NO_MERGE
        places = best[merging] & 0xFFFFFFFF
        merges = [symbols[places], symbols[places + 1], best[merging] >> 32]
        last_merges[words[merging]] = np.stack(merges, 1)
        symbols = symbols.copy()
        symbols[places], is_last[places] = rule_results[rule[places]], is_last[places + 1]
        keep = np.repeat(merging, lengths)
        keep[places + 1] = False
        symbols, is_last, rule = symbols[keep], is_last[keep], rule[keep]
        words, offsets, lengths = words[merging], places - starts[merging], lengths[merging] - 1
        places = np.cumsum(lengths) - lengths + offsets
        changed = np.concatenate([places, places[offsets > 0] - 1])
        rule[changed] = rules_at(changed)
    return results, last_merges
