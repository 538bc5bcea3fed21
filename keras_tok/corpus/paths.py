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

    `is_output` tells the files that this very run writes. They are left out, however they are
    named, since a shell may have expanded the glob.
    """
    paths = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise TypeError(f"A file to read is a path or a glob, not {pattern!r}.")
        name = os.path.expanduser(pattern)
        if os.path.isdir(name) and name != STANDARD_INPUT:
            matches = _files_in(name)
        elif name == STANDARD_INPUT or os.path.exists(name):
            paths.append(name)
            continue
        else:
            matches = sorted(set(glob.glob(name, recursive=True)))
            if "**" not in name:
                _warn_of_folders(name, matches, is_output)
        if dangling := [match for match in matches if not os.path.exists(match)]:
            raise FileNotFoundError(f"{dangling[0]} is a link to nothing. Mend it, or delete it.")
        if not (files := list(filter(os.path.isfile, matches))):
            raise FileNotFoundError(f"No file matches {name} (looked from {Path.cwd()}).")
        paths += files
    inputs = [path for path in paths if not (os.path.isfile(path) and is_output(path))]
    if paths and not inputs:
        raise FileNotFoundError(f"{paths[0]} is this run's own output. Pass the corpus as --input.")
    return inputs


def _files_in(top: str) -> list[str]:
    """All but the hidden ones. A folder counts once, however many links lead to it."""
    files, seen = [], set()

    def fail(error: OSError) -> None:
        raise error

    for folder, inner, names in os.walk(top, onerror=fail, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in seen
        seen.add(real)
        inner[:] = sorted(name for name in inner if is_new and name[0] != ".")
        files += [os.path.join(folder, name) for name in names if is_new and name[0] != "."]
    for file in files:
        if Path(file).stem.upper() in ("README", "LICENSE"):
            warnings.warn(f"{file} is read too. To leave it out, pass a glob.", stacklevel=3)
    return sorted(files)


def _warn_of_folders(pattern: str, matches: list[str], is_output: Callable[[str], bool]) -> None:
    for folder in filter(os.path.isdir, matches):
        if not all(is_output(entry.path) for entry in os.scandir(folder)):
            warnings.warn(
                f"{pattern} also matches the folder {folder}, which is not read. For the files in "
                "folders too, pass the folder above them.",
                stacklevel=3,
            )
            return
