"""The lines of a file or of standard input, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

STANDARD_INPUT = "-"
MAX_LINE_CHARACTERS = 64 * 2**20
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it begins with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)

_HEAD_BYTES = 2**16
_NOT_TEXT = {
    b"PAR1\x15": "a Parquet file. Write its column as JSON Lines",
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document. Save it as CSV or text",
    b"%PDF-": "a PDF. Extract its text",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Pipe it in with `zstdcat FILE | ... --input -`",
    b"\xfd7zXZ": "compressed with xz. Pipe it in with `xzcat FILE | ... --input -`",
    b"BZh91AY": "compressed with bzip2. Pipe it in with `bzcat FILE | ... --input -`",
}


class Lines:
    """Iterates over lines that end in `\\n`, and knows the number of the last one given.

    `head` holds the first lines, for telling the file's layout.
    """

    def __init__(self, name: str, stream: Any, encoding: str | None) -> None:
        self.name, self.number = name, 0
        with self._damage_explained():
            start = stream.read(_HEAD_BYTES)
            if start.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=_rejoined(start, stream))
                start = stream.read(_HEAD_BYTES)
        for magic, kind in _NOT_TEXT.items():
            if start.startswith(magic):
                raise ValueError(f"{name} is not text, but {kind}.")
        found = encoding_of(start)
        self._encoding = codecs.lookup(encoding).name if encoding and found == "utf-8" else found
        head = start.decode(self._encoding, "replace")
        # The start of the file says what its line end is. Any other CR is part of a text.
        first_end = re.search(r"\r\n?|\n|$", head)
        is_cr = first_end and first_end[0] == "\r" and head.count("\r") > head.count("\n")
        self._end = "\r" if is_cr else "\n"
        self._is_crlf = head.count("\n") == head.count("\r\n")
        self.head = [line.removesuffix("\r") for line in head.split(self._end)]
        if len(start) == _HEAD_BYTES and len(self.head) > 1:
            self.head.pop()  # it may be cut off
        self._text = io.TextIOWrapper(
            _rejoined(start, stream), self._encoding, _MARK_INVALID, newline=self._end
        )

    def __iter__(self) -> Iterator[str]:
        with self._damage_explained():
            while line := self._text.readline(MAX_LINE_CHARACTERS):
                self.number += 1
                if len(line) == MAX_LINE_CHARACTERS:
                    raise self.error(
                        "this line is over 64 MiB. Put each text on a line of its own."
                    )
                if _INVALID in line:
                    raise self.error(
                        f"this is not valid {self._encoding.removesuffix('-sig').upper()}. Save "
                        "the file as UTF-8, or name its encoding, as in `--encoding cp1252`."
                    )
                if self._end == "\r":
                    line = line.removesuffix("\r") + "\n"
                elif self._is_crlf and line.endswith("\r\n"):
                    line = line[:-2] + "\n"
                yield line

    def error(self, cause: str, number: int | None = None) -> ValueError:
        return ValueError(f"{self.name}, line {number or self.number}: {cause}")

    @contextmanager
    def _damage_explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(
                f"the gzip data is cut off or damaged ({error}). Copy the file again.",
                self.number + 1,
            ) from None


@contextmanager
def open_lines(
    path: str, encoding: str | None, on_bytes: Callable[[int], object] | None
) -> Iterator[Lines]:
    if path == STANDARD_INPUT:
        yield Lines("standard input", _rejoined(b"", sys.stdin.buffer, on_bytes), encoding)
    else:
        with open(path, "rb") as file:
            yield Lines(path, _rejoined(b"", file, on_bytes), encoding)


# Decoding runs a block ahead, so an error raised there would name the wrong line. Bad bytes become
# a surrogate instead, which no valid text decodes to.
_INVALID = "\udcff"
_MARK_INVALID = "keras_tok.mark_invalid"
codecs.register_error(_MARK_INVALID, lambda error: (_INVALID, error.end))  # type: ignore[attr-defined]


class _Rejoined(io.RawIOBase):
    """Bytes that were already read from a stream, and then its rest. A pipe cannot seek back."""

    def __init__(self, start: bytes, rest: Any, on_bytes: Callable[[int], object] | None) -> None:
        self._start, self._rest, self._on_bytes = io.BytesIO(start), rest, on_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._start.readinto(buffer) or self._rest.readinto1(buffer)
        if self._on_bytes:
            self._on_bytes(count)
        return count


def _rejoined(start: bytes, rest: Any, on_bytes: Callable[[int], object] | None = None) -> BinaryIO:
    return io.BufferedReader(_Rejoined(start, rest, on_bytes), _HEAD_BYTES)


def encoding_of(start: bytes) -> str:
    """The encoding that a byte-order mark names, or that the zeros of ASCII in UTF-16 betray."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:256:2], start[1:256:2]
    if len(odd) > 1 and odd.count(0) > len(odd) / 2 and even.count(0) < len(even) / 8:
        return "utf-16-le"
    if len(odd) > 1 and even.count(0) > len(even) / 2 and odd.count(0) < len(odd) / 8:
        return "utf-16-be"
    return "utf-8"
