"""Compares the text of every published chat template with transformers', and prints a table.

python -m benchmarks.chat_parity [--conversations 200] [--only Qwen] [--folder TEMPLATES] [--write]
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

from references.agents import compare_requests, seeded_requests
from references.conversations import SETTINGS, TOOLS, compare, seeded_conversations
from references.data import ROOT, SHARED

PAGE = ROOT / "docs" / "chat-templates.md"
HEAD = "| Roles and contents | Calls, with fixed tools | Calls, with each row's tools"


def cause(refusal):
    return re.sub(r"^.*?compiled: |^The chat template |\. (Pass|If it|Leave) .*", "", refusal)


def of_dialogues(source, count, seed):
    """The verdict on roles and contents, and a note."""
    conversations = seeded_conversations(source, count, seed)
    results = [compare(source, conversations, **setting) for setting in SETTINGS]
    if wrong := [result for result in results if result.wrong]:
        return "WRONG", repr(wrong[0].wrong[0])
    refused = [result for result in results if result.refusal]
    if len(refused) == len(results) or any(result.rendered_by_reference for result in refused):
        return "Refused", cause(refused[-1].refusal)
    return "Exact", max(result.mask for result in results)


def of_tallies(tallies):
    if wrong := [each for tally in tallies for each in tally.wrong]:
        return "WRONG", repr(wrong[0])
    if refused := [each for tally in tallies for each in tally.refused]:
        return "Refused", cause(refused[0])
    if not any(tally.exact for tally in tallies):
        return "Raises", "transformers raises for any tools"
    return "Exact", ""


def verdict(source, count, seed):
    """One for each column, and then the first note."""
    requests = seeded_requests(count // 2, seed)
    bare, with_own = compare_requests(source, requests)
    fixed = [{"messages": request["messages"]} for request in requests]
    with_fixed, _ = compare_requests(source, fixed, tools=TOOLS, add_generation_prompt=True)
    with_own.wrong += bare.wrong
    with_own.refused += bare.refused
    columns = of_dialogues(source, count, seed), of_tallies([with_fixed]), of_tallies([with_own])
    return *(kind for kind, _ in columns), next((note for _, note in columns if note), "")


def table(verdicts):
    groups = defaultdict(list)
    for name, key in verdicts.items():
        groups[key].append(name)
    lines = [f"{HEAD} | Note | Count | Templates |", "|---|---|---|---|--:|---|"]
    for (*kinds, note), names in sorted(groups.items()):
        named = "All others" if (*kinds, note) == (*["Exact"] * 3, "") else ", ".join(names)
        cells = *kinds, note.replace("|", r"\|"), len(names), named
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", type=Path, default=SHARED / "public" / "chat_templates")
    parser.add_argument("--conversations", type=int, default=200, help="for each setting")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression for the templates' names")
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    arguments = parser.parse_args()
    paths = [
        p for p in sorted(arguments.folder.glob("*.jinja")) if re.search(arguments.only, p.stem)
    ]
    if not paths:
        raise SystemExit(f"{arguments.folder} has no such .jinja files. Pass --folder.")
    verdicts = {}
    for path in paths:
        verdicts[path.stem] = verdict(
            path.read_text("utf-8"), arguments.conversations, arguments.seed
        )
        print(path.stem, *verdicts[path.stem], sep=": ", flush=True)
    print(result := table(verdicts))
    if arguments.write:
        old = PAGE.read_text(encoding="utf-8")
        new = re.sub(rf"^{re.escape(HEAD)}.*?(?=\n\n)", lambda _: result, old, flags=re.M | re.S)
        PAGE.write_text(new, encoding="utf-8")
    raise SystemExit(any("WRONG" in kinds for kinds in verdicts.values()))


if __name__ == "__main__":
    main()
