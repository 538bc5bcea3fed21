"""Writes files so that each appears whole or not at all, on a disk or in a store."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from upath import UPath

from keras_tok.storage.paths import AnyPath, PathLike, as_os_error, as_path

STAGE_PREFIX = ".writing-"


def output_folder(folder: PathLike) -> AnyPath:
    """Makes the folder if it is missing. A bucket is never made."""
    if (path := as_path(folder)).is_file():
        raise NotADirectoryError(f"{path} is a file. Pass a folder to write into, or a new name.")
    if isinstance(path, Path):
        path.mkdir(parents=True, exist_ok=True)
    elif (bucket := path.path.partition("/")[0]) and not path.fs.exists(bucket):
        raise FileNotFoundError(
            f"{path.protocol}://{bucket} does not exist, or may not be seen with these credentials."
        )
    else:
        with as_os_error(path):
            path.fs.makedirs(path.path, exist_ok=True)
    return path


@contextlib.contextmanager
def staged(folder: PathLike, *, last: str = "") -> Iterator[Path]:
    """Yields an empty local folder, whose files go to `folder` unless the block raises.

    The file named `last` goes after the others, so a reader can take it for the sign of a whole.
    """
    is_new = isinstance(target := as_path(folder), Path) and not target.exists()
    output_folder(target)
    # A rename is atomic only within one file system. A store shows an object once it is whole.
    parent = target if isinstance(target, Path) else None
    with contextlib.ExitStack() as cleanup:
        if is_new:
            cleanup.callback(lambda: any(target.iterdir()) or target.rmdir())
        name = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=STAGE_PREFIX, dir=parent))
        yield (stage := Path(name))
        for path in sorted(stage.rglob("*"), key=lambda path: (path.name == last, path)):
            destination = target / path.relative_to(stage).as_posix()
            if path.is_dir():
                output_folder(destination)
            elif isinstance(destination, UPath):
                with as_os_error(destination):
                    destination.fs.put_file(str(path), destination.path)
            else:
                _sync(path)
                path.replace(destination)
        if parent:
            _sync(parent)


def write_files(folder: PathLike, contents: dict[str, str]) -> None:
    """Publishes texts as UTF-8 files, by their paths within the folder."""
    with staged(folder) as stage:
        for name, content in contents.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_bytes(content.encode())


def remove(path: AnyPath) -> None:
    """Removes a file or a local folder. `UPath.unlink` would read a `[` in the path as a glob."""
    if isinstance(path, UPath):
        path.fs.rm_file(path.path)
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
