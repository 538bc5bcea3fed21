"""The rule for imports, which docs/design.md explains."""

import ast

import pytest

from references.data import ROOT

FLOORS = [
    ["errors", "options", "unicode", "views"],
    ["spec"],
    ["patterns"],
    ["storage"],
    ["formats"],
    ["loading", "corpus"],
    ["graph.tensors"],
    ["graph.ops"],
    ["graph.encode", "graph.json"],
    ["graph.decode", "graph.rows", "graph.chat", "graph.spans"],
    ["graph.noise", "graph.reply"],
    ["training"],
    ["layers.core"],
    ["layers.tokenizer"],
    ["layers.rows"],
    ["layers"],
    ["datasets", "models"],
    ["keras_hub", "shards"],
    ["export", "moved_modules"],
    ["api"],
    ["cli"],
]
FLOOR_OF = {folder: number for number, folders in enumerate(FLOORS) for folder in folders}
FIRST_WITH_TENSORFLOW = FLOOR_OF["graph.tensors"]
ONLY_IN = {"tensorflow_text": ("graph.ops", "cli.quiet"), "keras_hub": ("keras_hub",)}
ONLY_IN |= {
    "inspect": ("export", "loading", "graph"),
    "importlib": ("keras_hub", "moved_modules", "graph.ops", "corpus", "storage", "unicode"),
}
SLOW = {"tensorflow", "tensorflow_text", "keras", "huggingface_hub", "sentencepiece", "tokenizers"}
SLOW |= {"pyarrow", "backports", "fsspec", "gguf", "jinja2"}


def within(module, folders):
    return next((name for name in folders if f"{module}.".startswith(f"{name}.")), None)


def imports(tree):
    """Each imported name, and whether it is imported inside a function."""
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    hidden = {id(node) for function in functions for node in ast.walk(function)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name, id(node) in hidden) for alias in node.names)


def faults(module, source):
    folder = within(module, FLOOR_OF)
    if folder is None:
        yield "is on no floor"
        return
    for name, is_hidden in imports(ast.parse(source)):
        package, _, inner = name.partition(".")
        target = within(inner, FLOOR_OF) if package == "keras_tok" else None
        if not package or (target not in (None, folder) and FLOOR_OF[target] >= FLOOR_OF[folder]):
            yield f"imports {name}, which is not on a lower floor"
        is_framework = package in ("tensorflow", "tensorflow_text", "keras")
        if is_framework and FLOOR_OF[folder] < FIRST_WITH_TENSORFLOW:
            yield f"imports {package} below the graph"
        if package in ONLY_IN and not within(module, ONLY_IN[package]):
            yield f"imports {package} outside {ONLY_IN[package][0]}"
        # The command line puts off whatever would load TensorFlow.
        is_slow = package in SLOW or (
            folder == "cli" and FLOOR_OF.get(target, 0) >= FIRST_WITH_TENSORFLOW
        )
        if is_hidden and not is_slow:
            yield f"hides the import of {name} in a function"


def test_every_module_keeps_the_import_rule():
    package = ROOT / "keras_tok"
    entrances = {package / "__init__.py", package / "__main__.py", package / "graph/__init__.py"}
    modules = {
        ".".join(path.relative_to(package).with_suffix("").parts): path.read_text(encoding="utf-8")
        for path in set(package.rglob("*.py")) - entrances
    }
    assert [f"{name} {fault}" for name in modules for fault in faults(name, modules[name])] == []


def test_tests_and_benchmarks_share_only_the_references():
    for folder, others in (
        ("tests", {"benchmarks"}),
        ("benchmarks", {"tests"}),
        ("references", {"tests", "benchmarks"}),
    ):
        for path in (ROOT / folder).rglob("*.py"):
            names = imports(ast.parse(path.read_text(encoding="utf-8")))
            assert not {name.partition(".")[0] for name, _ in names} & others, path


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("loading.a", "from keras_tok import models"),
        ("loading.a", "from keras_tok.corpus import b"),
        ("formats.a", "import tensorflow as tf"),
        ("layers.a", "import tensorflow_text"),
        ("layers.a", "def f():\n    from keras_tok.spec import Spec"),
        ("layers.a", "from keras_tok.datasets import targets"),
        ("layers.core.a", "import inspect"),
        ("layers.a", "import importlib"),
        ("new.a", ""),
    ],
)
def test_the_rule_notices_a_breach(module, source):
    assert len(list(faults(module, source))) == 1


def test_the_benchmarks_import_only_what_the_project_has():
    """By their text, since they need libraries that the tests do not install."""
    for path in sorted(ROOT.glob("benchmarks/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            module = node.module if isinstance(node, ast.ImportFrom) else ""
            if module == "benchmarks":
                assert all((ROOT / module / f"{a.name}.py").exists() for a in node.names), path
            elif module.startswith(("keras_tok", "references")):
                for alias in node.names:
                    assert hasattr(__import__(module, fromlist=[alias.name]), alias.name), path
