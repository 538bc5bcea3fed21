"""Reads a tokenizer's files as people save them, alone or by name from a folder."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.spec.vocabulary import check_encodable
from keras_tok.storage.paths import AnyPath, PathLike, as_path, is_folder, names_in, size_of

# The largest published tokenizer files are about 40 MB.
MAX_FILE_BYTES = 256 * 2**20

_OTHER_KINDS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`",
    # `<html>` can be a token, but not one followed by an attribute or a whole element on a line.
    rb"(?i)<!doctype html|<html(?: [\w:]+=|(?s:.*?)<(\w+)[^>\n]*>[^\r\n]+</\1>)": (
        "a web page. Download the raw file instead"
    ),
    rb"PK\x03\x04": "a zip archive. Unpack it, and pass the tokenizer file inside",
    rb"\x1f\x8b\x08": "compressed with gzip. Unpack it first",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded. Pass the tokenizer's own files",
}
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# Below a folder's top, only more chat templates and keras-hub's files belong to its tokenizer.
_SUBFOLDERS = ("additional_chat_templates", "assets/tokenizer")


@dataclass(frozen=True)
class Folder:
    """The files of a folder, a URL or a hub repository. `fetch` may download the one it names."""

    name: str
    names: tuple[str, ...]
    fetch: Callable[[str], AnyPath]

    @classmethod
    def at(cls, path: AnyPath) -> "Folder":
        inner = [f"{sub}/{name}" for sub in _SUBFOLDERS for name in names_in(path / sub)]
        return cls(str(path), (*names_in(path), *inner), path.joinpath)

    @property
    def top_names(self) -> list[str]:
        return [name for name in self.names if "/" not in name]

    def find(self, name: str) -> AnyPath | None:
        return self.fetch(name) if name in self.names else None

    def required(self, name: str) -> AnyPath:
        if name not in self.names:
            present = ", ".join(self.top_names[:12]) or "nothing"
            raise FileNotFoundError(f"{self.name} has no {name}. It has {present}. Is it whole?")
        return self.fetch(name)

    def config(self, name: str) -> dict[str, Any]:
        """Returns a JSON file's object. Only a file that does not exist counts as empty."""
        document = read_json(path) if (path := self.find(name)) else {}
        if not isinstance(document, dict):
            raise ValueError(f"{path} should hold a JSON object. Download or copy it again.")
        return document


def read_bytes(path: PathLike) -> bytes:
    is_huge = (size_of(as_path(path)) or 0) > MAX_FILE_BYTES
    if is_huge or len(raw := first_bytes(path, MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB for a tokenizer file. "
            "Is it a model's weights, or a corpus?"
        )
    return raw


def first_bytes(path: PathLike, count: int = 4096) -> bytes:
    """Raises for a file that is missing, empty or plainly of another kind."""
    if not (path := as_path(path)).exists():
        where = f" (looked from {Path.cwd()})" if isinstance(path, Path) else ""
        raise FileNotFoundError(f"{path} does not exist{where}.")
    if is_folder(path):
        raise IsADirectoryError(f"{path} is a folder. Pass a file in it, or use from_preset.")
    with path.open("rb") as file:
        raw = file.read(count)
    if not raw:
        raise ValueError(f"{path} is empty. Download or copy it again.")
    for start, kind in _OTHER_KINDS.items():
        if re.match(start, raw[:4096]):
            raise ValueError(f"{path} is {kind}.")
    return raw


def decode(raw: bytes, where: object) -> str:
    encoding = json.detect_encoding(raw)
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(
            f"{where}, line {line}: this is not {encoding.removesuffix('-sig').upper()} text "
            f"({error.reason}). The file is binary, cut off or in another encoding; "
            "if it is text, save it as UTF-8."
        ) from None


def split_lines(text: str) -> list[str]:
    """Splits at the file's own line ends only: U+2028 and its like can be tokens."""
    if "\n" not in text:
        return text.removesuffix("\r").split("\r")
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def read_json(path: PathLike) -> Any:
    return parse_json(read_bytes(path), path)


def parse_json(raw: bytes, where: object) -> Any:
    text = decode(raw, where)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        advice = "It is cut off: download or copy it again." if cut_off else "Is it the right file?"
        raise ValueError(
            f"{where}, line {error.lineno}, column {error.colno}: this is not valid JSON "
            f"({error.msg.removesuffix(' at')}). {advice}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where} is nested too deeply, or has a huge number: {error}") from None
    if _ESCAPED_SURROGATE.search(text):
        check_encodable(json.dumps(document, ensure_ascii=False), where)
    return document


@contextmanager
def errors_in(where: object) -> Iterator[None]:
    """Puts a file's name in front of the errors raised inside."""
    try:
        yield
    except UnsupportedTokenizerError as error:
        raise UnsupportedTokenizerError(f"{where}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where}: {error}") from None
