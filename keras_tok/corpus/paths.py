"""From paths, globs and folders to the files that they mean."""

import glob
import os
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from keras_tok.storage.files import PathLike, place, url_in
from keras_tok.storage.urls import Url

STANDARD_INPUT = "-"

# What Spark, Hadoop and their relatives write beside a job's results.
_JOB_MARK = re.compile(
    r"_(SUCCESS|temporary|(committed|started)_\w+|(common_|spark_)?metadata|delta_log)"
    r"|.*(\._COPYING_|_\$folder\$)"
)


def expand_paths(
    patterns: PathLike | Iterable[PathLike], is_output: Callable[[str], bool] = lambda _: False
) -> list[str]:
    """Each path as given, and the files of each glob or folder in the order of their names.

    `is_output` tells the files that this very run writes. They are left out, however they are
    named, since a shell may have expanded the glob.
    """
    paths: list[str] = []
    patterns = [patterns] if isinstance(patterns, str | os.PathLike) else list(patterns)
    for pattern in patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise TypeError(f"A file to read is a path or a glob, not {pattern!r}.")
        if len(patterns) > 1 and _JOB_MARK.fullmatch(Path(pattern).name):
            continue  # a shell has expanded a glob
        where = place(pattern) if url_in(pattern) else os.path.expanduser(pattern)
        paths += _remote(where) if isinstance(where, Url) else _local(str(where), is_output)
    inputs = [path for path in paths if not _is_output(path, is_output)]
    if paths and not inputs:
        raise FileNotFoundError(f"{paths[0]} is this run's own output. Pass the corpus as --input.")
    return inputs


def _is_output(path: str, is_output: Callable[[str], bool]) -> bool:
    return bool(url_in(path) or os.path.isfile(path)) and is_output(path)


def _local(name: str, is_output: Callable[[str], bool]) -> list[str]:
    if os.path.isdir(name) and name != STANDARD_INPUT:
        matches, top = _files_in(name), name
    elif name == STANDARD_INPUT or os.path.exists(name):
        return [name]
    else:
        matches, top = sorted(set(glob.glob(name, recursive=True))), _before_wildcards(name)
    matches = _without_job_files(matches, top)
    if top != name and "**" not in name:
        _warn_of_folders(name, matches, is_output)
    if dangling := [match for match in matches if not os.path.exists(match)]:
        raise FileNotFoundError(f"{dangling[0]} is a link to nothing. Mend it, or delete it.")
    if not (files := list(filter(os.path.isfile, matches))):
        raise FileNotFoundError(f"No file matches {name} (looked from {Path.cwd()}).")
    return files


def _remote(url: Url) -> list[str]:
    if url.is_file():
        return [str(url)]
    top = str(url) if (is_folder := url.is_dir()) else _before_wildcards(str(url))
    wants_hidden = "/." in str(url).removeprefix(top)
    names = [n for n in map(str, url.files()) if wants_hidden or "/." not in n.removeprefix(top)]
    if not (files := _without_job_files(names, top)):
        raise FileNotFoundError(f"No file matches {url}.")
    if is_folder:
        _warn_of_notes(files)
    elif "**" not in str(url):
        matches = _without_job_files(list(map(str, url.matches())), top)
        for folder in [name for name in sorted({*matches} - {*files}) if "/." not in name][:1]:
            _warn_of_folder(str(url), folder)
    return files


def _before_wildcards(pattern: str) -> str:
    return re.split(r"[*?[]", pattern)[0].rpartition("/")[0]


def _without_job_files(paths: list[str], top: str) -> list[str]:
    """Spark and Hadoop skip a name that begins with `_`, but for a partition such as `_day=1`.

    So does this in a folder that they wrote. In another, `__init__.py` is a text like any other.
    """
    parts = [path.removeprefix(top).split("/") for path in paths]
    of_jobs = {
        tuple(names[:depth])
        for names in parts
        for depth, name in enumerate(names)
        if _JOB_MARK.fullmatch(name) or name.startswith("part-")
    }

    def is_skipped(names: list[str]) -> bool:
        return any(
            _JOB_MARK.fullmatch(name)
            or (name[:1] == "_" and "=" not in name and tuple(names[:depth]) in of_jobs)
            for depth, name in enumerate(names)
        )

    return [path for path, names in zip(paths, parts, strict=True) if not is_skipped(names)]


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
    _warn_of_notes(files)
    return sorted(files)


def _warn_of_notes(files: list[str]) -> None:
    for file in files:
        if Path(file).stem.upper() in ("README", "LICENSE"):
            warnings.warn(f"{file} is read too. To leave it out, pass a glob.", stacklevel=3)


def _warn_of_folders(pattern: str, matches: list[str], is_output: Callable[[str], bool]) -> None:
    for folder in filter(os.path.isdir, matches):
        if not all(is_output(entry.path) for entry in os.scandir(folder)):
            return _warn_of_folder(pattern, folder)


def _warn_of_folder(pattern: str, folder: str) -> None:
    warnings.warn(
        f"{pattern} also matches the folder {folder}, which is not read. For the files in folders "
        "too, pass the folder above them.",
        stacklevel=3,
    )
