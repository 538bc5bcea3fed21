"""What a tokenizer makes of a corpus, in memory that follows only the distinct lengths."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from keras_tok.corpus.batches import Location
from keras_tok.shards.manifest import IdBatch

_BARS = " ▁▂▃▄▅▆▇█"
_NAMED_ROWS = 3


@dataclass
class Counts:
    tokenizer: str
    unknown_id: int | None
    unknown: int = 0
    lengths: Counter[int] = field(default_factory=Counter)  # how many texts have each

    def add(self, rows: IdBatch, locations: Sequence[Location]) -> None:
        lengths = np.diff(rows.splits)
        lengths = lengths if rows.errors is None else lengths[rows.errors == b""]
        self.lengths.update(lengths.tolist())
        if self.unknown_id is not None:
            self.unknown += int(np.count_nonzero(rows.ids == self.unknown_id))

    def summary(self, text_bytes: int) -> dict[str, str | float | None]:
        texts = self.lengths.total()
        tokens = sum(length * count for length, count in self.lengths.items())
        twice_median = self._length_at((texts + 1) // 2) + self._length_at(texts // 2 + 1)
        return {
            "tokenizer": self.tokenizer,
            "texts": texts,
            "tokens": tokens,
            "bytes_per_token": text_bytes / tokens if tokens else None,
            "unknown_share": self.unknown / tokens if tokens else 0.0,
            "median": twice_median / 2 if twice_median % 2 else twice_median // 2,
            "p95": self._length_at(-(-95 * texts // 100)),  # the least that 95% of texts fit in
            "longest": max(self.lengths, default=0),
        }

    def _length_at(self, rank: int) -> int:
        """The length of the text at this place from the shortest, counted from 1."""
        return next((n for n in sorted(self.lengths) if (rank := rank - self.lengths[n]) <= 0), 0)


@dataclass
class ChatCounts(Counts):
    max_length: int | None = None
    trained: int = 0
    faults: Counter[str] = field(default_factory=Counter)  # how many rows have each kind
    named_rows: list[str] = field(default_factory=list)  # the first few of each

    def note(self, kind: str, message: str) -> None:
        self.faults[kind] += 1
        self.named_rows += [message] * (self.faults[kind] <= _NAMED_ROWS)

    def add(self, rows: IdBatch, locations: Sequence[Location]) -> None:
        super().add(rows, locations)
        assert rows.mask is not None and rows.errors is not None
        before, starts = np.concatenate([[0], np.cumsum(rows.mask)]), rows.splits[:-1]
        ends = np.minimum(rows.splits[1:], starts + (self.max_length or len(rows.ids)))
        self.trained += int(before[-1])
        for row in np.flatnonzero(is_bad := rows.errors != b"").tolist():
            self.note("refused", f"{locations[row]}: {rows.errors[row].decode(errors='replace')}")
        for row in np.flatnonzero((before[ends] == before[starts]) & ~is_bad).tolist():
            self.note("untrained", f"{locations[row]}: no token of this row would be trained.")
        for row in np.flatnonzero(ends < rows.splits[1:]).tolist():
            size = rows.splits[row + 1] - starts[row]
            self.note("too long", f"{locations[row]}: {size:,} tokens are over --max-length.")

    def summary(self, text_bytes: int) -> dict[str, str | float | None]:
        return super().summary(text_bytes) | {
            "bytes_per_token": None,  # the bytes are JSON's, and not the text's
            "trained_tokens": self.trained,
            "untrained_rows": self.faults["untrained"],
            "max_length": self.max_length,
            "over_max_length": None if self.max_length is None else self.faults["too long"],
            "bad_rows": self.faults["unread"] + self.faults["refused"],
        }


def report(counts: list[Counts], text_bytes: int) -> str:
    """A row for each tokenizer, and a histogram of the lengths with the share in each bar."""
    head = ["tokenizer", "texts", "tokens", "bytes/token", "unknown", "median", "p95", "longest"]
    formats = ["", ",", ",", ".2f", ".3%", ",", ",", ","]
    if isinstance(counts[0], ChatCounts):
        head += ["trained", "rows with none", "max_length", "rows over", "bad rows"]
        formats += [","] * 5
    rows = [
        [
            "-" if value is None else format(value, form)
            for value, form in zip(values, formats, strict=True)
        ]
        for values in (each.summary(text_bytes).values() for each in counts)
    ]
    # How many texts need a row of each size: lengths 3, 4 and 5 give `{4: 2, 8: 1}`.
    histograms = [Counter[int]() for _ in counts]
    for each, histogram in zip(counts, histograms, strict=True):
        for length, count in each.lengths.items():
            histogram[1 << max(length - 1, 0).bit_length()] += count
    used = set().union(*histograms)
    sizes = [1 << n for n in range(max(used, default=0).bit_length()) if 1 << n >= min(used)]
    bars = [["length up to", *(f"{size:,}" for size in sizes)]]
    for each, histogram in zip(counts, histograms, strict=True):
        bars.append([each.tokenizer, *(_bar(histogram, size) for size in sizes)])
    return "\n\n".join([_table([head, *rows]), *[_table(bars)] * bool(sizes)])


def _bar(histogram: Counter[int], size: int) -> str:
    height = -(-histogram[size] * (len(_BARS) - 1) // max(histogram.values()))
    return f"{_BARS[height] * 2}{histogram[size] / histogram.total():4.0%}" if height else ""


def _table(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )
