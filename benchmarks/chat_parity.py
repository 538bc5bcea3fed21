"""Compares the text of every published chat template with transformers', and prints a table.

python -m benchmarks.chat_parity [--conversations 200] [--only Qwen] [--folder TEMPLATES] [--write]
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

from tests.data import ROOT, SHARED
from tests.graph.chat.reference import SETTINGS, compare, seeded_conversations

PAGE = ROOT / "docs" / "chat.md"


def outcomes(path, count, seed):
    """One for each of the settings."""
    source = path.read_text(encoding="utf-8")
    conversations = seeded_conversations(source, count, seed)
    return [compare(source, conversations, **setting) for setting in SETTINGS]


def verdict(results):
    if wrong := [result for result in results if result.wrong]:
        return "WRONG", repr(wrong[0].wrong[0])
    if not any(result.refusal is None for result in results):
        return "Refused", results[-1].refusal
    if refused := [r for r in results if r.refusal and r.rendered_by_reference]:
        return "Refused in some settings", refused[0].refusal
    if any(result.refusal for result in results):
        return "Exact; without `tools` it raises, as in transformers", ""
    masks = {result.mask for result in results}
    return "Exact", next(iter(masks - {""}), "")


def table(verdicts):
    groups = defaultdict(list)
    for name, key in verdicts.items():
        groups[key].append(name)
    lines = ["| Text | Note | Count | Templates |", "|---|---|--:|---|"]
    for (kind, note), names in sorted(groups.items()):
        note = re.sub(r"^.*?compiled: |\. (Pass|If it|Leave) .*", "", note).replace("|", r"\|")
        named = "All others" if (kind, note) == ("Exact", "") else ", ".join(names)
        lines.append(f"| {kind} | {note} | {len(names)} | {named} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", type=Path, default=SHARED / "public" / "chat_templates")
    parser.add_argument("--conversations", type=int, default=200, help="for each setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression for the templates' names")
    parser.add_argument("--write", action="store_true", help="put the table in docs/chat.md")
    arguments = parser.parse_args()
    paths = [
        p for p in sorted(arguments.folder.glob("*.jinja")) if re.search(arguments.only, p.stem)
    ]
    if not paths:
        raise SystemExit(f"{arguments.folder} has no such .jinja files. Pass --folder.")
    verdicts = {}
    for path in paths:
        verdicts[path.stem] = verdict(outcomes(path, arguments.conversations, arguments.seed))
        print(path.stem, *verdicts[path.stem], sep=": ", flush=True)
    print(result := table(verdicts))
    if arguments.write:
        old = PAGE.read_text(encoding="utf-8")
        new = re.sub(r"^\| Text \| Note .*?(?=\n\n)", lambda _: result, old, flags=re.M | re.S)
        PAGE.write_text(new, encoding="utf-8")
    raise SystemExit(any(kind == "WRONG" for kind, _ in verdicts.values()))


if __name__ == "__main__":
    main()
