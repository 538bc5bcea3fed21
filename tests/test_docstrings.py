"""The public names' docstrings: their examples run, and they leave no option out."""

import dataclasses
import doctest
import inspect
import re

import keras
import pytest
import tensorflow as tf

import keras_tok as kt

pytestmark = pytest.mark.wide

PUBLIC = {name: getattr(module, name) for module in (kt, kt.models) for name in module.__all__}
del PUBLIC["models"]


def examples_of(name):
    # `Tokenizer` has some of its members from the classes that it is made of.
    owners = kt.Tokenizer.__mro__[:3] if name == "Tokenizer" else [PUBLIC[name]]
    names = {"kt": kt, "tf": tf, "keras": keras}
    found = [test for owner in owners for test in doctest.DocTestFinder().find(owner, globs=names)]
    return [test for test in found if test.examples]


@pytest.mark.network
@pytest.mark.parametrize("name", [name for name in PUBLIC if examples_of(name)])
def test_examples_give_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    assert [test.name for test in examples_of(name) if runner.run(test).failed] == []


@pytest.mark.parametrize("name", [name for name in PUBLIC if not name.endswith("Error")])
def test_every_option_is_described(name):
    item = PUBLIC[name]
    parameters = inspect.signature(item.__init__ if isinstance(item, type) else item).parameters
    options = [p.name for p in parameters.values() if p.kind != p.VAR_KEYWORD and p.name != "self"]
    described = (
        {"name", "trainable", "dtype"} if dataclasses.is_dataclass(item) else set()
    )  # Keras's
    for entry in re.findall(r"^ +(\w+): (?:This, ([^.]*) are as for)?", item.__doc__, re.M):
        described.update(re.findall(r"\w+", " ".join(entry)))
    assert set(options) - described == set()
