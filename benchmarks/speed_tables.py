"""Prints the results of `benchmarks.speed` as Markdown.

`results[model][measurement]` has an entry for each corpus, with the figures by side and by name.
"""

from references.corpora import BATCH_SIZE

OURS, NEAREST = "keras_tok", "tokenizers 0.23"
SMALL_BATCH = 32


def _figures(by_corpus, side, name, form=".3g"):
    return " / ".join(format(each[side][name], form) if side in each else "-" for each in by_corpus)


def _ratios(by_corpus, side, name):
    """Our figure over that side's."""
    return " / ".join(
        f"{each[OURS][name] / each[side][name]:.1f}" if side in each else "-" for each in by_corpus
    )


def _sides(by_corpus):
    return dict.fromkeys(side for each in by_corpus for side in each)


def _steady(result):
    large = result[BATCH_SIZE]
    for side in _sides(large):
        compared = [_ratios(large, side, "steady"), _figures(large, side, "wrong", ".1f")]
        yield [side, _figures(large, side, "steady"), *(["", ""] if side == OURS else compared)]


def _by_size(result):
    columns = [(SMALL_BATCH, "steady"), (SMALL_BATCH, "with_start"), (BATCH_SIZE, "with_start")]
    start = f"{result[BATCH_SIZE][0][OURS]['start']:.2f}"
    for side in _sides(result[SMALL_BATCH]):
        if side == OURS:
            yield [
                "keras_tok, MB/s",
                *(_figures(result[n], side, key) for n, key in columns),
                start,
            ]
        else:
            yield [f"over {side}", *(_ratios(result[n], side, key) for n, key in columns), ""]


def _one_text(result):
    times = result["one_text"]
    sides = [_figures(times, side, "time", ".0f") for side in (OURS, NEAREST)]
    yield [*sides, _ratios(times, NEAREST, "time")]


def _decoding(result):
    times = result["decoding"]
    yield [
        cell
        for name in ("batches", "step")
        for cell in (_figures(times, OURS, name, ".2g"), _ratios(times, NEAREST, name))
    ]


def _loading(result):
    times = result["loading"]
    for side in _sides(times):
        yield [side, *(_figures(times, side, name, ".2f") for name in ("load", "first_ids"))]


_TABLES = {
    "Library | MB/s | Our speed over theirs | Texts with other ids, %": _steady,
    "Speed | 32, steady | 32, with the start | 256, with the start | Start, s": _by_size,
    f"One text, µs | {NEAREST}, µs | Our time over theirs": _one_text,
    "Million tokens/s | Our speed over theirs | A step, µs | Our time over theirs": _decoding,
    "Library | Load, s | To the first ids, s": _loading,
}


def print_tables(results):
    for heads, rows_of in _TABLES.items():
        print(f"\n| Tokenizer | {heads} |\n|{'---|' * (heads.count('|') + 2)}")
        for model, result in results.items():
            for cells in rows_of(result) if rows_of is _steady or SMALL_BATCH in result else ():
                print(f"| {' | '.join([model, *cells])} |".replace("  |", " |"), flush=True)
