"""The examples in the README and the docs run, and their links lead somewhere."""

import re

import pytest

from tests.pages import ELSEWHERE, PAGES, examples, run_examples

pytestmark = pytest.mark.wide


@pytest.mark.network
@pytest.mark.parametrize(
    "name", [name for name in PAGES if examples(name) and name not in ELSEWHERE]
)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(name)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    prose = "".join(re.split("^```", PAGES[name].read_text(encoding="utf-8"), flags=re.M)[::2])
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []
