"""Files at a URL, through fsspec."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any


def opened(url: str) -> "Path | Url":
    """Raises at once for a scheme whose package is not installed."""
    from fsspec import available_protocols, url_to_fs
    from fsspec.implementations.local import LocalFileSystem

    try:
        system, inner = url_to_fs(url)
    except ImportError as error:
        raise ImportError(f"{url} needs a package that is not installed. {error}") from None
    except ValueError as error:
        known = ", ".join(
            name for name in ("s3", "gs", "az", "hf") if name in available_protocols()
        )
        raise ValueError(
            f"{url} cannot be reached ({error}). Use one of fsspec's schemes, such as {known}, or "
            "install the package that adds this one."
        ) from None
    if isinstance(system, LocalFileSystem):
        return Path(inner)
    system.invalidate_cache()  # another process may have written since
    return Url(url.removesuffix("/") if not url.endswith("://") else url, system, inner.rstrip("/"))


@dataclass(frozen=True)
class Url:
    """Those methods of `Path` that this package uses, on one of fsspec's file systems."""

    text: str
    system: Any
    path: str  # as the file system spells it

    def __str__(self) -> str:
        return self.text

    __fspath__ = __str__

    def __truediv__(self, name: str | os.PathLike[str]) -> "Url":
        if (name := os.fspath(name)) == ".":
            return self
        return self._at(f"{self.path}/{name}")

    def _at(self, path: str) -> "Url":
        """The text keeps what the file system's own paths lack, such as a host."""
        shared = os.path.commonprefix([self.path, path])
        own = self.path.removeprefix(shared)
        return replace(self, text=self.text.removesuffix(own) + path[len(shared) :], path=path)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Url":
        return self._at(self.path.rpartition("/")[0])

    def resolve(self) -> "Url":
        """Equal for every spelling of one place."""
        return replace(self, text=self.system.unstrip_protocol(self.path))

    def exists(self) -> bool:
        return self._ask("exists")

    def is_file(self) -> bool:
        return self._ask("isfile")

    def is_dir(self) -> bool:
        # Over HTTP, whatever can be fetched counts as a folder too.
        return self._ask("isdir") and not self.is_file()

    def size(self) -> int | None:
        return self._ask("size")

    def glob(self, pattern: str) -> list["Url"]:
        return (self / pattern).matches()

    def matches(self) -> list["Url"]:
        """Of this URL as a glob."""
        return [self._at(path.rstrip("/")) for path in sorted(self._ask("glob"))]

    def files(self) -> list["Url"]:
        """Those that match this glob, or else all within this folder."""
        found = self._ask("find" if self.is_dir() else "glob", detail=True)
        names = sorted(path for path, entry in found.items() if entry["type"] != "directory")
        return [self._at(path) for path in names if not path.endswith("/")]

    def open(self, mode: str = "rb") -> Any:
        return self._ask("open", mode)

    def read_bytes(self) -> bytes:
        return self._ask("cat_file")

    def write_bytes(self, content: bytes) -> None:
        self._ask("pipe_file", content)

    def upload(self, source: Path) -> None:
        with self._errors():
            self.system.put_file(str(source), self.path)

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok or self.exists():
            self._ask("rm_file")

    def make_folder(self) -> None:
        """But no bucket, which a store's `makedirs` would also make."""
        if (bucket := self.path.partition("/")[0]) and not self._at(bucket).exists():
            raise FileNotFoundError(
                f"{self._at(bucket)} does not exist, or may not be seen with these credentials."
            )
        self._ask("makedirs", exist_ok=True)

    def _ask(self, method: str, *args: Any, **kwargs: Any) -> Any:
        with self._errors():
            return getattr(self.system, method)(self.path, *args, **kwargs)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise FileNotFoundError(f"{self} does not exist.") from None
        except Exception as error:  # each store's client has errors of its own
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            kind = type(error) if isinstance(error, PermissionError) else OSError
            raise kind(f"{self} cannot be reached ({cause}).") from error
