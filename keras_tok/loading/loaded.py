"""What a loader is asked for, and what it gives: data, from which the layer is made."""

from dataclasses import dataclass, field
from typing import Any

from keras_tok.loading.family import Family
from keras_tok.spec import Spec


@dataclass(frozen=True)
class Request:
    """A loader takes out of `options` those that it has built into the Spec."""

    options: dict[str, Any]
    family: Family | None = None  # of the class that loads, for files that name none
    wants_proto: bool = False  # that class is one for SentencePiece models


@dataclass(frozen=True)
class Loaded:
    spec: Spec
    class_name: str = "Tokenizer"
    options: dict[str, Any] = field(default_factory=dict)
