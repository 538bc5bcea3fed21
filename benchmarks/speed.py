"""Compares keras_tok with its peers, after checking its ids against the reference.

    python -m benchmarks.speed CORPUS.jsonl ... [--files FOLDER] [--chart docs/speed.svg]

It times batches of 256 and 32 with and without the start-up, one text, decoding and loading. The
sides take turns on all cores, and each figure is the median of several runs.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import models, sides
from benchmarks.speed_tables import NEAREST, OURS, SMALL_BATCH, print_tables
from benchmarks.workers import OWN_ENVIRONMENTS, SideFailedError, Worker
from references.corpora import BATCH_SIZE, batches, read_corpus

AT_EVERY_SIZE = (OURS, NEAREST, "tokenizers 1.0")
PASSES = 3
IN_FULL = (*models.HEADLINE, "Qwen2")  # the others are timed only in steady batches of 256


def checked_digests(model, texts):
    """Our ids for each text. Stops the run unless they are the reference's."""
    tokenizer = sides.load_ours(model.files)
    rows = [row for batch in batches(texts) for row in tokenizer(batch).to_list()]
    for text, ids in zip(texts, rows, strict=True):
        expected = model.reference.encode(text)
        if ids != expected and not model.reference.is_tie(ids, expected):
            sys.exit(f"The ids differ from the reference's for {text[:200]!a}")
    return list(map(sides.digest, rows))


class Bench:
    """Asks the sides in turn about one model."""

    def __init__(self, model, workers, repeats):
        self.model, self.workers, self.repeats = model, workers, repeats

    def answers(self, sides, request_of):
        """Every answer of each of those sides that has this model and does not fail."""
        running = [side for side in (OURS, *self.model.peers) if side in sides]
        running, answers = [side for side in running if side in self.workers], defaultdict(list)
        for _ in range(self.repeats):
            for side in list(running):
                try:
                    answer = self.workers[side].ask(model=self.model.files, **request_of(side))
                except SideFailedError as error:
                    if side == OURS:
                        raise
                    print(f"{side} failed on {request_of(side)}: {error}", file=sys.stderr)
                    running.remove(side)
                    continue
                answers[side].append(answer)
                if answer.get("steady", 1) < 0.5:  # one slow pass says enough
                    running.remove(side)
        return answers

    def medians(self, sides, **request):
        return {
            side: _medians(runs) for side, runs in self.answers(sides, lambda _: request).items()
        }

    def passes(self, corpus, batch_size, expected, count):
        """Each side's speeds, and the share of texts where its ids are not ours."""
        request = {"task": "passes", "corpus": corpus, "batch_size": batch_size}
        answers = self.answers(
            sides.WAYS if batch_size == BATCH_SIZE else AT_EVERY_SIZE,
            lambda side: request | {"passes": count if side in AT_EVERY_SIZE else 1},
        )
        results = {}
        for side, runs in answers.items():
            pairs = list(zip(runs[0]["digests"], expected, strict=False))
            wrong = sum(theirs != ours for theirs, ours in pairs) / len(pairs)
            results[side] = _medians(runs) | {"wrong": 100 * wrong}
        if results[OURS]["wrong"]:
            sys.exit("The ids through tf.data differ from those of a direct call.")
        return results

    def results(self, corpora, *, in_full):
        """For each kind of measurement, a result for each corpus: figures by side and name."""
        results = defaultdict(list)
        for path in corpora:
            expected = checked_digests(self.model, read_corpus(path))
            for size in (BATCH_SIZE, SMALL_BATCH) if in_full else (BATCH_SIZE,):
                run = self.passes(str(path.resolve()), size, expected, PASSES if in_full else 1)
                results[size].append(run)
        if in_full:
            for task, paths in (("one_text", corpora[:1]), ("decoding", corpora)):
                results[task] = [
                    self.medians((OURS, NEAREST), task=task, corpus=str(path.resolve()))
                    for path in paths
                ]
            results["loading"] = [self.medians((OURS, "keras-hub", "tiktoken"), task="loading")]
        return results


def _medians(runs):
    return {key: statistics.median(run[key] for run in runs) for key in runs[0] if key != "digests"}


def start_workers(names):
    workers = {}
    for side in names:
        try:
            workers[side] = Worker(side)
        except SideFailedError as error:
            print(f"Leaving out {side}: {error}", file=sys.stderr)
    return workers


def main():
    everything = (*models.HEADLINE, *models.FROM_HUB, *models.FROM_FILES)
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path, help="JSON Lines with the key `text`")
    parser.add_argument("--models", nargs="+", choices=everything)
    parser.add_argument("--files", type=Path, help="a folder with falcon/, phi3/ and qwen2/")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--installed", action="store_true", help="make no environments for peers")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the headline ratios in")
    arguments = parser.parse_args()
    usable = [name for name in everything if arguments.files or name not in models.FROM_FILES]
    if missing := set(arguments.models or ()) - set(usable):
        parser.error(f"--files is needed for {', '.join(sorted(missing))}")

    names = [side for side in sides.WAYS if not (arguments.installed and side in OWN_ENVIRONMENTS)]
    workers, results = start_workers(names), {}
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for name in arguments.models or usable:
                print(f"Measuring {name}.", file=sys.stderr, flush=True)
                model = models.prepare(name, arguments.files, Path(scratch))
                bench = Bench(model, workers, arguments.repeats)
                results[name] = bench.results(arguments.corpora, in_full=name in IN_FULL)
    finally:
        for worker in workers.values():
            worker.close()
        corpora = [path.stem for path in arguments.corpora]
        print(f"Each cell is {' / '.join(corpora)}, on {sides.CORES} cores.")
        print_tables(results)
    if arguments.chart:
        from benchmarks.chart import draw

        shown = [name for name in results if name in IN_FULL]
        draw({name: results[name][BATCH_SIZE] for name in shown}, corpora, arguments.chart)


if __name__ == "__main__":
    main()
