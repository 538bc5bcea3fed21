"""Reads a tokenizer's files as people save them, within limits of size and depth."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.spec.vocabulary import check_encodable
from keras_tok.storage.urls import Url, opened

PathLike = str | os.PathLike[str]
Place = Path | Url

# The largest published tokenizer files are about 40 MB, and nest about 8 deep.
MAX_FILE_BYTES = 256 * 2**20
MAX_JSON_DEPTH = 64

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
_SCHEME = re.compile(r"(?:\w+::)*([A-Za-z][\w+.-]+):/(/?)")
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def url_in(path: PathLike) -> str | None:
    """The URL, if it is one. `Path("gs://a")` has lost a slash, which is put back."""
    text = (
        str(path) if "://" in str(path) and not isinstance(path, os.DirEntry) else os.fspath(path)
    )
    match = _SCHEME.match(text)
    if match is None or match[2]:
        return text if match else None
    from fsspec import available_protocols

    return text.replace(":/", "://", 1) if match[1] in available_protocols() else None


def place(path: PathLike) -> Place:
    if isinstance(path, Url):
        return path
    return opened(url) if (url := url_in(path)) else Path(path).expanduser()


def size_of(path: Place) -> int | None:
    """None where it is not known before reading, as for a pipe."""
    if isinstance(path, Url):
        return path.size()
    return path.stat().st_size if path.is_file() else None


def read_bytes(path: PathLike) -> bytes:
    is_huge = (size_of(place(path)) or 0) > MAX_FILE_BYTES
    if is_huge or len(raw := first_bytes(path, MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB for a tokenizer file. "
            "Is it a model's weights, or a corpus?"
        )
    return raw


def first_bytes(path: PathLike, count: int = 4096) -> bytes:
    """Of a file that exists, is not empty and is not plainly of another kind."""
    if not (path := place(path)).exists():
        where = f" (looked from {Path.cwd()})" if isinstance(path, Path) else ""
        raise FileNotFoundError(f"{path} does not exist{where}.")
    if path.is_dir():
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
    if _depth(text.encode()) > MAX_JSON_DEPTH:
        raise ValueError(
            f"{where} is nested more than {MAX_JSON_DEPTH} deep, which no tokenizer file is."
        )
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        advice = "It is cut off: download or copy it again." if cut_off else "Is it the right file?"
        raise ValueError(
            f"{where}, line {error.lineno}, column {error.colno}: this is not valid JSON "
            f"({error.msg.removesuffix(' at')}). {advice}"
        ) from None
    except ValueError as error:
        raise ValueError(f"{where} holds a number that cannot be read: {error}") from None
    if _ESCAPED_SURROGATE.search(text):
        check_encodable(json.dumps(document, ensure_ascii=False), where)
    return document


def _depth(raw: bytes) -> int:
    """How deep the brackets outside strings go. The parser recurses, so this is checked first."""
    marks = np.frombuffer(_ESCAPE.sub(b"", raw).translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(np.cumsum(steps, dtype=np.int32).max(initial=0))


@contextmanager
def errors_in(where: object) -> Iterator[None]:
    """Puts a place in front of the errors raised inside."""
    try:
        yield
    except UnsupportedTokenizerError as error:
        raise UnsupportedTokenizerError(f"{where}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
