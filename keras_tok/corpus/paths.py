"""From paths, globs and folders to the files that they mean."""

import glob
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from keras_tok.formats.files import PathLike

STANDARD_INPUT = "-"


def expand_paths(
    patterns: PathLike | Iterable[PathLike], is_output: Callable[[str], bool] = lambda _: False
) -> list[str]:
    """Each path as given, and the files of each glob or folder in the order of their names.

    `is_output` tells the files that this very run writes, which a glob or a folder never means.
    """
    paths = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise TypeError(f"A file to read is a path or a glob, not {pattern!r}.")
        name = os.path.expanduser(pattern)
        if name == STANDARD_INPUT or (os.path.exists(name) and not os.path.isdir(name)):
            paths.append(name)
            continue
        wildcards = os.path.join(glob.escape(name), "**", "*") if os.path.isdir(name) else name
        matches = sorted(set(glob.glob(wildcards, recursive=True)))
        if dangling := [match for match in matches if not os.path.exists(match)]:
            raise FileNotFoundError(f"{dangling[0]} is a link to nothing. Mend it, or delete it.")
        if not (files := [m for m in matches if os.path.isfile(m) and not is_output(m)]):
            raise FileNotFoundError(f"No file matches {name} (looked from {Path.cwd()}).")
        if "**" not in wildcards:
            _warn_of_folders(name, matches, is_output)
        paths += files
    return paths


def _warn_of_folders(pattern: str, matches: list[str], is_output: Callable[[str], bool]) -> None:
    for folder in filter(os.path.isdir, matches):
        if not all(is_output(entry.path) for entry in os.scandir(folder)):
            warnings.warn(
                f"{pattern} also matches the folder {folder}, which is not read. For the files in "
                "folders too, pass the folder above them.",
                stacklevel=3,
            )
            return
