"""Typed access to parsed JSON, with errors that name the path."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.storage.files import Folder, errors_in

T = TypeVar("T")
_REQUIRED: Any = object()
_NAMES = {
    bool: "true or false",
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


@dataclass(frozen=True)
class Field:
    """A value and its path, such as `normalizer.normalizers[2]`. A missing value is null."""

    value: Any
    path: str = ""

    def __getitem__(self, key: str) -> "Field":
        return Field(self.of(dict).get(key), f"{self.path}.{key}" if self.path else key)

    @property
    def is_null(self) -> bool:
        return self.value is None

    def of(self, kind: type[T], default: T = _REQUIRED) -> T:
        if self.value is None and default is not _REQUIRED:
            return default
        if type(self.value) is not kind:
            raise self.damaged(_NAMES[kind])
        return self.value

    def optional(self, kind: type[T]) -> T | None:
        return None if self.is_null else self.of(kind)

    def count(self) -> int:
        if not 0 <= self.of(int) < 2**31:
            raise self.damaged("a whole number from 0 to 2147483647")
        return int(self.value)

    def character(self) -> str:
        if len(self.of(str)) != 1:
            raise self.damaged("one character")
        return str(self.value)

    def choice(self, choices: Collection[str], default: str = _REQUIRED) -> Any:
        """One of the strings, or for a dict its value."""
        if (name := self.of(str, default)) not in choices:
            raise self.unsupported(f"{name!r}", f"It can be {', '.join(choices)}.")
        return choices[name] if isinstance(choices, dict) else name

    def items(self) -> list["Field"]:
        return [Field(item, f"{self.path}[{index}]") for index, item in enumerate(self.of(list))]

    def strings(self) -> list[str]:
        return [] if self.is_null else [item.of(str) for item in self.items()]

    def damaged(self, expected: str) -> ValueError:
        found = json.dumps(self.value, ensure_ascii=False)
        found = "missing" if self.is_null else found[:60] + "..." * (len(found) > 60)
        return ValueError(
            f"{self.path or 'the top level'} should be {expected}, but is {found}. "
            "The file is damaged, or is of another kind."
        )

    def unsupported(self, what: str, reason: str) -> UnsupportedTokenizerError:
        return UnsupportedTokenizerError(f"{what} at {self.path} is not supported. {reason}")


@contextmanager
def opened_config(folder: Folder, name: str) -> Iterator[Field]:
    """Yields the object in an optional JSON file. Errors in the block get the file's name."""
    document = Field(folder.config(name))
    with errors_in(f"{folder.name}/{name}"):
        yield document
