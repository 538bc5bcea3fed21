"""The files of a folder, a URL or a hub repository, by name."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

from keras_tok.storage.files import Place


@dataclass(frozen=True)
class Folder:
    """`names` are paths within it. `fetch` gives the place of one, and may download it."""

    name: str
    names: tuple[str, ...]
    fetch: Callable[[str], Place]

    @classmethod
    def at(cls, path: Place) -> "Folder":
        # Deeper down: more templates, keras-hub's files, and the tokenizers of a diffusion model.
        patterns = ("additional_chat_templates/*", "assets/*/*", "*/tokenizer_config.json")
        found = [file for pattern in ("*", *patterns) for file in path.glob(pattern)]
        start = "" if str(path) == "." else str(path).rstrip("/") + "/"
        names = sorted(str(file).removeprefix(start) for file in found)
        return cls(str(path), tuple(names), path.__truediv__)

    @property
    def top_names(self) -> list[str]:
        return [name for name in self.names if "/" not in name]

    def find(self, name: str) -> Place | None:
        return self.fetch(name) if name in self.names else None

    def required(self, name: str) -> Place:
        if name not in self.names:
            present = ", ".join(self.top_names[:12]) or "nothing"
            raise FileNotFoundError(f"{self.name} has no {name}. It has {present}. Is it whole?")
        return self.fetch(name)

    def optional(self, name: str) -> Place | None:
        """A file that changes no id, so loading goes on if it cannot be downloaded."""
        try:
            return self.find(name)
        except OSError as error:
            warnings.warn(f"{self.name} is loaded without its {name}. {error}", stacklevel=2)
            return None
