"""Paths and URLs behind pathlib's interface. Nothing here reads a path as a glob."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem
from upath import UPath

PathLike = str | os.PathLike | UPath  # what a user may pass
AnyPath = Path | UPath  # a UPath is always in a remote store

_SCHEME = re.compile(r"(?:\w+::)*([A-Za-z][\w+.-]+):/(/?)")


def url_in(path: PathLike) -> str | None:
    """Returns the URL, if the path is one. `Path("gs://a")` has lost a slash, which is put back."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else str(path)
    match = _SCHEME.match(text)
    if match is None or match[2]:
        return text if match else None
    return text.replace(":/", "://", 1) if match[1] in fsspec.available_protocols() else None


def as_path(path: PathLike) -> AnyPath:
    """Raises at once for a store that has no driver here, or that does not answer."""
    if isinstance(path, UPath) and not isinstance(path, os.PathLike):
        return path
    if (url := url_in(path)) is None:
        return Path(path).expanduser()
    try:
        system, inner = fsspec.url_to_fs(url)
    except ImportError as error:
        raise ImportError(f"{url} needs a package that is not installed. {error}") from None
    except ValueError as error:
        raise ValueError(
            f"{url} cannot be reached ({error}). Use one of fsspec's schemes, such as s3, gs, az "
            "or hf, or install the package that adds this one."
        ) from None
    if isinstance(system, LocalFileSystem):
        return Path(inner)
    system.invalidate_cache()  # another process may have written since
    with as_os_error(url):
        system.exists(inner)
    return UPath(url.removesuffix("/"))


@contextlib.contextmanager
def as_os_error(path: object, kind: type[Exception] = Exception) -> Iterator[None]:
    """Turns a client's own errors, such as botocore's or TensorFlow's, into one short OSError."""
    try:
        yield
    except kind as error:
        cause = str(error).strip().partition("\n")[0][-200:] or type(error).__name__
        raise OSError(f"{path} cannot be read or written ({cause}).") from error


def is_folder(path: AnyPath) -> bool:
    # Over HTTP, whatever can be fetched counts as a folder too.
    return path.is_dir() and not path.is_file()


def is_same(one: AnyPath, other: AnyPath) -> bool:
    """Compares across links, and across the spellings of a scheme such as `s3` and `s3a`."""
    if isinstance(one, UPath) and isinstance(other, UPath):
        return type(one) is type(other) and one.path == other.path
    return isinstance(one, Path) and isinstance(other, Path) and one.resolve() == other.resolve()


def names_in(folder: AnyPath) -> list[str]:
    """Returns the sorted names of a folder's entries, or none if it is not a folder."""
    return sorted(path.name for path in folder.iterdir()) if folder.is_dir() else []


def size_of(path: AnyPath) -> int | None:
    """Returns None where the size is not known before reading, as for a pipe."""
    if isinstance(path, UPath):
        return path.fs.size(path.path) if path.is_file() else None
    return path.stat().st_size if path.is_file() else None


def sha256_of(paths: Iterable[AnyPath]) -> str:
    """Hashes the files as if they were joined end to end."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()
