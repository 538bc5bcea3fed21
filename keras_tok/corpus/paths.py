"""From paths, globs and folders to the files that they mean."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from keras_tok.storage.paths import PathLike, as_path, is_folder, size_of, url_in

STANDARD_INPUT = "-"

_BY_SUFFIX = {
    **dict.fromkeys((".txt", ".md", ".markdown", ".rst"), "text"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet"},
}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz|zstd?)$")
_NOTE = re.compile(r"(?i)(README|LICEN[CS]E)(\.(md|rst|txt))?|dataset_infos?\.json")
# What Spark, Hadoop and their relatives write beside a job's results.
_JOB_MARK = re.compile(
    r"_(SUCCESS|temporary|(committed|started)_\w+|(common_|spark_)?metadata|delta_log)"
    r"|.*(\._COPYING_|_\$folder\$)"
)


def format_by_name(path: str) -> str | None:
    name = path.partition("?")[0] if path.startswith("http") else path
    return _BY_SUFFIX.get(Path(_COMPRESSED.sub("", name.lower())).suffix)


def progress_bar(label: str, paths: Iterable[str] = (), *, shown: bool = True) -> Any:
    """Shows on a terminal how much of the files has been read. Its `update` takes bytes."""
    sizes: list[Any] = [size_of(as_path(path)) for path in paths]
    total = None if None in sizes else sum(sizes)
    return tqdm(desc=label, total=total, unit="B", unit_scale=True, disable=None if shown else True)


def expand_paths(
    patterns: PathLike | Iterable[PathLike], is_output: Callable[[str], bool] = lambda _: False
) -> list[str]:
    """Each path as given, and the files of each glob or folder in the order of their names.

    `is_output` tells the files that this very run writes. They are left out, however they are
    named, since a shell may have expanded the glob.
    """
    paths: list[str] = []
    patterns = [patterns] if isinstance(patterns, PathLike) else list(patterns)
    for pattern in patterns:
        if not isinstance(pattern, PathLike):
            raise TypeError(f"A file to read is a path or a glob, not {pattern!r}.")
        if len(patterns) > 1 and _JOB_MARK.fullmatch(Path(str(pattern)).name):
            continue  # a shell has expanded a glob
        paths += _expand(url_in(pattern) or os.path.expanduser(str(pattern)))
    inputs = [path for path in paths if path == STANDARD_INPUT or not is_output(path)]
    if paths and not inputs:
        raise FileNotFoundError(f"{paths[0]} is this run's own output. Pass the corpus as --input.")
    return inputs


def _expand(pattern: str) -> list[str]:
    """A name that exists is never a glob. A folder that a glob matches is read too."""
    path = as_path(pattern)
    if pattern == STANDARD_INPUT or (path.exists() and not is_folder(path)):
        return [pattern]
    is_glob = not path.exists()
    top = re.split(r"[*?[]", str(path))[0].rpartition("/")[0] if is_glob else str(path)
    if isinstance(path, Path):
        matches = glob.glob(str(path), recursive=True) if is_glob else [top]
        files = [file for match in matches for file in _files_in(match)]
    else:
        found = path.fs.glob(path.path, detail=True) if is_glob else {path.path: {"type": ""}}
        names = [n for n, entry in found.items() if entry["type"] == "file"]
        names += [n for name in found.keys() - names for n in path.fs.find(name)]
        files = [str(path.with_segments(name)) for name in names if not name.endswith("/")]
        wants_hidden = "/." in str(path).removeprefix(top)
        files = [file for file in files if wants_hidden or "/." not in file.removeprefix(top)]
    files = _without_job_files(sorted(set(files)), top)
    if not (files := _without_notes(files) if not is_glob or pattern[-1] == "*" else files):
        raise FileNotFoundError(f"No file matches {pattern} (looked from {Path.cwd()}).")
    return files


def _without_notes(files: list[str]) -> list[str]:
    """A dataset's README is not part of it. Among other Markdown pages, it is one of them."""
    notes = {file for file in files if _NOTE.fullmatch(Path(file).name)}
    pages = {Path(file).suffix for file in set(files) - notes} & {".md", ".rst"}
    return [file for file in files if file not in notes or Path(file).suffix in pages]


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


def _files_in(top: str) -> Iterator[str]:
    """Yields all but the hidden ones. A folder counts once, however many links lead to it."""
    waiting, seen = [top], set()
    while waiting:
        if os.path.isfile(path := waiting.pop()):
            yield path
        elif not os.path.exists(path):
            raise FileNotFoundError(f"{path} is a link to nothing. Mend it, or delete it.")
        elif os.path.isdir(path) and (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            names = sorted(os.listdir(path), reverse=True)
            waiting += [os.path.join(path, name) for name in names if name[0] != "."]
