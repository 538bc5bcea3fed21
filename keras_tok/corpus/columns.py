"""The columns or keys to read, and how they are found among those of a file."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Columns:
    field: str  # of the text
    keep: tuple[str, ...] = ()

    def among(self, names: list[str], lacks: str, error: Callable[[str], Exception]) -> list[str]:
        """The file's own name for the field, and then for each kept column."""
        found: list[str] = []
        for wanted in (self.field, *self.keep):
            if len(matches := matching_names(names, wanted)) > 1:
                raise error(f"{len(matches)} columns are named {wanted!r}. Rename all but one.")
            if not matches:
                flag = "--keep" if found else "--field"
                listed = ", ".join(map(repr, names))[:200]
                raise error(f"{lacks} {wanted!r}. It has {listed}. Name the right one with {flag}.")
            found += matches
        return found


def matching_names(names: list[str], wanted: str) -> list[str]:
    """The names equal to `wanted`; if there are none, those equal to it but for case."""
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if name.strip().casefold() == wanted.casefold()]
