"""Parses seeded replies of each chat template in a folder, and counts those that come back.

python -m benchmarks.reply_parity FOLDER [--count 100] [--seed 0] [--only NAME]
"""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

import tensorflow as tf

import keras_tok as kt
from references.replies import chat_for, seeded_cases, wrong_cases


def outcome(source, cases):
    try:
        parse = kt.ChatPostprocessor(chat_for(source))
    except kt.UnsupportedTokenizerError as error:
        return "refused", str(error)
    if wrong := cases and wrong_cases(parse, cases):
        case, found = min(wrong, key=lambda pair: len(pair[0].text))
        return "wrong", f"{len(wrong)} of {len(cases)}, such as {case.text!r} for {found}"
    return "exact", f"{len(cases)} replies"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="just the templates whose name matches")
    arguments = parser.parse_args()
    tf.config.run_functions_eagerly(True)  # each layer is called once
    totals = Counter()
    for path in sorted(arguments.folder.glob("*.jinja")):
        if not re.search(arguments.only, path.stem):
            continue
        source = path.read_text(encoding="utf-8")
        cases = seeded_cases(source, arguments.count, arguments.seed)
        kind = "with calls" if any(case.message["tool_calls"] for case in cases) else "other"
        verdict, detail = outcome(source, cases)
        totals[f"{kind}, {verdict}"] += 1
        print(f"{path.stem}: {kind}, {verdict}: {detail}", flush=True)
    print(dict(sorted(totals.items())))
    sys.exit(any("wrong" in key for key in totals))


if __name__ == "__main__":
    main()
