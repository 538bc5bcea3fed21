"""The lines of a file or of standard input, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import re
import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.storage.files import place

MAX_LINE_CHARACTERS = 64 * 2**20
_BLOCK = 2**16


def _streams(new_decompressor: Callable[[], Any], file: Any) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` drop a damaged later stream, and all after it, without a word."""
    data = b""
    while data := data or file.read(_BLOCK):
        if data := data.lstrip(b"\0"):  # xz may pad between streams
            decompressor = new_decompressor()
            while not decompressor.eof:
                if decompressor.needs_input and not (data := data or file.read(_BLOCK)):
                    raise EOFError("it ends early")
                yield decompressor.decompress(data, _BLOCK)
                data = b""
            data = decompressor.unused_data


def _zstd_streams(file: Any) -> Iterator[bytes]:
    from backports import zstd

    window: Any = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long=31` needs
    try:
        yield from _streams(lambda: zstd.ZstdDecompressor(options=window), file)
    except zstd.ZstdError as error:
        raise OSError(str(error)) from None


# gzip is told by its first bytes instead, since it also comes through a pipe.
DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".bz2": lambda file: _Reader(_streams(bz2.BZ2Decompressor, file)),
    ".xz": lambda file: _Reader(_streams(lzma.LZMADecompressor, file)),
    ".zst": lambda file: _Reader(_zstd_streams(file)),
}
DECOMPRESSORS[".zstd"] = DECOMPRESSORS[".zst"]
_NOT_TEXT = {
    rb"PAR1\x15": "Parquet. Pass the file itself, with `--input-format parquet`",
    rb"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive. Unpack it, and pass its folder",
    rb"\xd0\xcf\x11\xe0": "an Office document. Save it as CSV or text",
    rb"%PDF-\d\.\d[\r\n]": "a PDF. Extract its text",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd. Pass a file whose name ends in .zst",
    rb"\xfd7zXZ": "compressed with xz. Pass a file whose name ends in .xz",
    rb"BZh\d1AY&SY": "compressed with bzip2. Pass a file whose name ends in .bz2",
}
# Decoding runs a block ahead, so an error raised there would name the wrong line. Bad bytes become
# a surrogate instead, which no valid text decodes to.
INVALID, _MARK_INVALID = "\udcff", "keras_tok.mark_invalid"
codecs.register_error(_MARK_INVALID, lambda error: (INVALID, error.end))  # type: ignore[attr-defined]


class Lines:
    """Gives lines without their ends, in `blocks` or one by one. `head` is the first block."""

    def __init__(self, name: str, stream: Any, encoding: str | None) -> None:
        self.name, self.number = name, 0  # of the last line given
        self._has_nul = False
        blocks = self._split(self._chunks(stream, encoding))
        self.head: list[str] = next(blocks, [])
        while not any(map(str.strip, self.head)) and (more := next(blocks, None)):
            self.head += more
        self._blocks = chain([self.head], blocks)

    def blocks(self) -> Iterator[tuple[int, list[str]]]:
        """Each block, after the number of its first line. A bad line ends one, and then raises."""
        for block in self._blocks:
            first, whole = self.number + 1, "".join(block)
            if "\0" in whole and not self._has_nul:
                self._has_nul = True
                warnings.warn(
                    f"{self.name} holds NUL characters, as UTF-16 does when it is read as "
                    "something else. If so, name its encoding, as in `--encoding utf-16-le`.",
                    stacklevel=2,
                )
            bad = INVALID in whole and next(n for n, line in enumerate(block, 1) if INVALID in line)
            yield first, block[: bad - 1] if bad else block
            self.number = first + (bad or len(block)) - 1
            if bad:
                raise self.invalid()

    def invalid(self) -> ValueError:
        return self.error(
            f"this is not valid {self._encoding.removesuffix('-sig').upper()}. Save the file as "
            "UTF-8, or name its encoding, as in `--encoding cp1252`."
        )

    def __iter__(self) -> Iterator[str]:
        for first, block in self.blocks():
            for self.number, line in enumerate(block, first):  # noqa: B020
                yield line

    def error(self, cause: str, number: int | None = None) -> ValueError:
        return ValueError(f"{self.name}, line {number or self.number}: {cause}")

    def _chunks(self, stream: Any, given: str | None) -> Iterator[str]:
        try:
            if (start := stream.read(_BLOCK)).startswith(b"\x1f\x8b"):
                stream = gzip.open(_Reader(_blocks(stream), start))  # noqa: SIM115
                start = stream.read(_BLOCK)
            elif decompressor := DECOMPRESSORS.get(Path(self.name).suffix.lower()):
                stream = decompressor(_Reader(_blocks(stream), start))
                start = stream.read(_BLOCK)
            for magic, kind in _NOT_TEXT.items():
                if re.match(magic, start):
                    raise ValueError(f"{self.name} is not text, but {kind}.")
            found = json.detect_encoding(start)
            is_marked = found in ("utf-8-sig", "utf-16", "utf-32")
            self._encoding = given if given and not is_marked else found
            if not given and not is_marked and found != "utf-8":
                warnings.warn(
                    f"{self.name} has no byte-order mark, and its first bytes suggest "
                    f"{found.upper()}, which it is read as. Name its encoding with --encoding, "
                    "such as utf-8 or utf-16-le.",
                    stacklevel=2,
                )
            blocks = chain([start], _blocks(stream))
            yield from codecs.iterdecode(blocks, self._encoding, _MARK_INVALID)
        except UnicodeError as error:  # such as `utf-16` without a mark
            raise self.error(f"{error}. Name another --encoding.", self.number + 1) from None
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):  # the disk's, and not a decompressor's
                raise
            kind = "gzip" if isinstance(stream, gzip.GzipFile) else "compressed"
            cause = f"the {kind} data is cut off or damaged ({error}). Copy the file again."
            raise self.error(cause, self.number + 1) from None

    def _split(self, chunks: Iterator[str]) -> Iterator[list[str]]:
        """The first line ends say what a line end is. Any other CR is part of a text."""
        end, is_crlf, parts = "", False, []
        for chunk in chain(chunks, [None]):
            parts.append(chunk or "")
            if chunk is not None and not re.search(re.escape(end) or "\n|\r[^\r\n]", chunk):
                if sum(map(len, parts)) > MAX_LINE_CHARACTERS:
                    cause = "this line is over 64 MiB. Put each text on a line of its own."
                    raise self.error(cause, self.number + 1)
                continue
            text = "".join(parts)
            if not end:
                ends = re.findall(r"\r*\n|\r", text)
                end = "\r" if ends[:1] == ["\r"] and ends.count("\r") > text.count("\n") else "\n"
                is_crlf = "\n" not in ends
            if end == "\r":
                text = text.replace("\n", "\r")
            elif is_crlf:
                text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
            *lines, rest = text.split(end)
            parts = [rest]
            if lines := lines + [rest] * (chunk is None and rest != ""):
                yield lines


@contextmanager
def open_lines(
    path: str,
    encoding: str | None,
    on_bytes: Callable[[int], object] | None,
    kind: type[Lines] = Lines,
) -> Iterator[Any]:
    is_piped = path == STANDARD_INPUT
    with nullcontext(sys.stdin.buffer) if is_piped else place(path).open("rb") as file:
        name = "standard input" if is_piped else path
        yield kind(name, _Reader(_blocks(file, on_bytes)), encoding)


def _blocks(file: Any, on_bytes: Callable[[int], object] | None = None) -> Iterator[bytes]:
    while block := file.read(_BLOCK):
        if on_bytes:
            on_bytes(len(block))
        yield block


class _Reader(io.RawIOBase):
    """Blocks as a file. `start` was read already, and a pipe cannot seek back."""

    def __init__(self, blocks: Iterator[bytes], start: bytes = b"") -> None:
        self._blocks, self._held = blocks, start

    def read(self, size: int = sys.maxsize) -> bytes:
        while len(self._held) < size and (block := next(self._blocks, None)) is not None:
            self._held += block
        data, self._held = self._held[:size], self._held[size:]
        return data

    def readable(self) -> bool:
        return True
