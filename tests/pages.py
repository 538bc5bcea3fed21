"""The pages of the manual, and their examples."""

import re

from references.data import ROOT

PAGES = {page.name: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
# These need libraries that only another job has, which runs them.
FOR_KERAS_HUB = ("keras-hub.md", "migrating.md")
FOR_BACKENDS = ("data-loaders.md",)
FOR_JAX = ("jax.md",)
ELSEWHERE = (*FOR_KERAS_HUB, *FOR_BACKENDS, *FOR_JAX, "api.md")  # the last has only doctests


def examples(name):
    page = PAGES[name].read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)


def run_examples(name):
    """Their own `assert`s check the results."""
    assert "assert " in "".join(examples(name))
    namespace = {}
    for number, example in enumerate(examples(name), 1):
        exec(compile(example, f"{name}, example {number}", "exec"), namespace)
