"""The module paths that stored pickles name, for the classes and functions that have moved."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

_ALGORITHMS = ("Byte", "BytePair", "SentencePiece", "UnicodeCodepoint", "Word", "WordPiece")
# For each former module of `keras_tok.layers`: today's module, and the names that it had.
_MOVES = {
    "constructors": ("api", [f"{algorithm}Tokenizer" for algorithm in _ALGORITHMS]),
    "documents": ("api", ["pack_documents"]),
    "export": ("api", ["export_saved_model"]),
    "hub_adapters": ("api", ["for_keras_hub"]),
    "hub_adapters.preprocessor": ("keras_hub.preprocessor", ["HubPreprocessor"]),
    "hub_adapters.tokenizer": ("keras_hub.tokenizer", ["HubTokenizer"]),
    "labels": ("api", ["align_labels"]),
    "packed_examples": ("api", ["pack_examples", "next_token_targets"]),
}


def install() -> None:
    for former, (current, names) in _MOVES.items():
        module = ModuleType(f"keras_tok.layers.{former}")
        vars(module)["__getattr__"] = partial(_find, current, names)
        sys.modules[module.__name__] = module


def _find(module: str, names: list[str], name: str) -> Any:
    if name not in names:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"keras_tok.{module}"), name)
