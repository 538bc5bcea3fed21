"""Compares the graph's JSON reader with Python's `json` on seeded texts, half of them damaged.

python -m benchmarks.chat_json_fuzz [--minutes 10] [--seed 1]
"""

import argparse
import time
from itertools import count

from references.json_texts import disagreements, seeded_texts

BATCH = 2000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    end, wrong = time.monotonic() + 60 * arguments.minutes, []
    for batches in count(1):
        wrong += disagreements(list(seeded_texts(BATCH, f"{arguments.seed} {batches}")))
        if wrong or time.monotonic() > end:
            break
    print(*wrong[:20], f"{len(wrong)} of {batches * BATCH:,} texts differ.", sep="\n")
    raise SystemExit(bool(wrong))


if __name__ == "__main__":
    main()
