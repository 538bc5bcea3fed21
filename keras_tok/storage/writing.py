"""Writes files so that they appear whole or not at all, and leave nothing behind."""

import contextlib
import glob
import os
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from keras_tok.storage.files import PathLike, Place, place
from keras_tok.storage.urls import Url


def output_folder(folder: PathLike) -> Place:
    path = place(folder)
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file. Pass a folder to write into, or a new name.")
    if isinstance(path, Url):
        path.make_folder()
    else:
        path.mkdir(parents=True, exist_ok=True)
    return path


def write_atomically(path: Place, content: bytes) -> None:
    """An older file survives a failure. A store shows an object only once it is whole."""
    if isinstance(path, Url):
        return path.write_bytes(content)
    with _partial(path) as partial:
        with open(partial, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@contextlib.contextmanager
def staged_folder(folder: Path, *, last: str) -> Iterator[Path]:
    """An empty folder whose files move into `folder` once all are written, `last` at the end."""
    is_new = not folder.exists()
    try:
        output_folder(folder)
        with _partial(folder / last) as stage:
            stage.mkdir()
            yield stage
            for path in sorted(stage.rglob("*"), key=lambda path: (path.name == last, path)):
                target = folder / path.relative_to(stage)
                if path.is_dir():
                    target.mkdir(exist_ok=True)
                else:
                    path.replace(target)
    finally:
        if is_new and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


@contextlib.contextmanager
def _partial(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`. What a killed writer left under such a name is removed."""
    for stale in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        writer = stale.name.split(".")[-2].partition("-")[0]
        if writer.isdecimal() and not _is_running(int(writer)):
            _remove(stale)
    partial = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.partial")
    try:
        _remove(partial)
        yield partial
    finally:
        _remove(partial)


def _is_running(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)  # signal 0 only asks
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
