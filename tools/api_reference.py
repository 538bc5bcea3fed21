"""Writes docs/api.md from the docstrings, with griffe2md.

python tools/api_reference.py           writes the page
python tools/api_reference.py --check   fails if the page is out of date
"""

import argparse
import re
import sys
from operator import attrgetter
from pathlib import Path

import griffe
import griffe2md

import keras_tok

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "api.md"
HEAD = """# API reference

Every public name, made from the docstrings by `python tools/api_reference.py`. The members of
`Tokenizer` are those of every tokenizer. A layer's `name` and `trainable` are Keras's.
"""
# Keras calls these, and people do not.
HOOKS = "compute_|get_config|from_config|quantized_call|call$"
CONFIG = {
    "show_object_full_path": False,
    "show_root_members_full_path": False,
    "show_root_full_path": False,
    "show_bases": False,
    "show_if_no_docstring": False,
    "summary": False,
    "members_order": "source",
    "line_length": 100,
    "filters": [f"!^(_|{HOOKS})"],
}


def section(package, public_name):
    name = public_name.rpartition(".")[2]
    module = attrgetter(public_name)(keras_tok).__module__.removeprefix("keras_tok.")
    config = CONFIG | {"inherited_members": name == "Tokenizer"}
    body = griffe2md.render_object_docs(package[f"{module}.{name}"], config, format_md=True)
    body = re.sub(r"\[(<code>.*?</code>|[^][]*)\]\(#[^)]*\)", r"\1", body)  # links to private types
    return f"## `keras_tok.{public_name}`\n{body.partition(chr(10))[2].rstrip()}\n"


def page():
    package = griffe.load("keras_tok", search_paths=[ROOT], docstring_parser="google")
    names = [name for name in keras_tok.__all__ if name != "models"]
    names.sort(key=lambda name: (name != "Tokenizer", not name.endswith("Tokenizer"), name))
    names += [f"models.{name}" for name in keras_tok.models.__all__]
    return "\n".join([HEAD, *(section(package, name) for name in names)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Writes docs/api.md from the docstrings.")
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    if not parser.parse_args().check:
        PAGE.write_text(page(), encoding="utf-8")
    elif PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/api.md is out of date. Run: python tools/api_reference.py")
