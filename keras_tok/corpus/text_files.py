"""The text of a file or of standard input, whatever its compression, encoding and line ends."""

import bz2
import codecs
import json
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

from backports import zstd

from keras_tok.corpus.paths import STANDARD_INPUT
from keras_tok.storage.paths import as_path

MAX_LINE_CHARACTERS = 64 * 2**20
_BLOCK = 2**16

OnBytes = Callable[[int], object] | None  # is told the size of each block that is read

_LONG_WINDOW: Any = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long=31` needs
# By a file's first bytes.
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"\x1f\x8b": lambda: zlib.decompressobj(wbits=31),
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ": lzma.LZMADecompressor,
    rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": lambda: zstd.ZstdDecompressor(options=_LONG_WINDOW),
}
_NOT_TEXT = {
    rb"PAR1\x15": "Parquet. Pass the file itself, with `--input-format parquet`",
    rb"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or save it as CSV",
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive. Unpack it, and pass its folder",
    rb"\xd0\xcf\x11\xe0": "an Office document. Save it as CSV or text",
    rb"%PDF-\d\.\d[\r\n]": "a PDF. Extract its text",
}


class TextFile:
    """Gives its text once, as `chunks` or as `line_blocks`. `head` is the first chunk."""

    def __init__(self, name: str, blocks: Iterator[bytes], encoding: str | None) -> None:
        self.name = name
        chunks = self._decode(blocks, encoding)
        self.head = next(chunks, "")
        self.chunks = chain([self.head], chunks)

    def error(self, line: int, cause: str) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {cause}")

    def _decode(self, blocks: Iterator[bytes], given: str | None) -> Iterator[str]:
        line = 1

        def error_after(text: str, cause: str) -> ValueError:
            return self.error(line + (text.count("\n") or text.count("\r")), cause)

        try:
            start, blocks = _peek(blocks)
            for magic, decompressor in _DECOMPRESSORS.items():
                if re.match(magic, start):
                    start, blocks = _peek(_decompress(decompressor, blocks))
            for magic, kind in _NOT_TEXT.items():
                if re.match(magic, start):
                    raise ValueError(f"{self.name} is not text, but {kind}.")
            found = json.detect_encoding(start)  # which is a guess, unless there is a mark
            encoding = found if found in ("utf-8-sig", "utf-16", "utf-32") else given or "utf-8"
            for chunk in codecs.iterdecode(blocks, encoding):
                if not given and "\0" in chunk:
                    raise error_after(
                        chunk.partition("\0")[0],
                        "this holds NUL, as UTF-16 without a byte-order mark does. Name the "
                        "encoding: `--encoding utf-16-le`, or `--encoding utf-8` if NUL is meant.",
                    )
                yield chunk
                line += chunk.count("\n") or chunk.count("\r")
        except UnicodeDecodeError as error:
            raise error_after(
                error.object[: error.start].decode(encoding, "ignore"),
                f"this is not valid {encoding.removesuffix('-sig').upper()}. Save the file as "
                "UTF-8, or name its encoding, as in `--encoding cp1252`.",
            ) from None
        except UnicodeError as error:  # such as `utf-16` without a mark
            raise self.error(line, f"{error}. Name another --encoding.") from None
        except EOFError as error:
            cause = f"the compressed data is cut off or damaged ({error}). Copy the file again."
            raise self.error(line, cause) from None

    def line_blocks(self) -> Iterator[tuple[int, list[str]]]:
        """Yields lists of lines without their ends, each after the number of its first line.

        The first line ends say what a line end is. Any other CR is part of a text.
        """
        end, is_crlf, parts, number = "", False, [], 1
        for chunk in chain(self.chunks, [None]):
            parts.append(chunk or "")
            if chunk is not None and not re.search(re.escape(end) or "\n|\r[^\r\n]", chunk):
                if sum(map(len, parts)) > MAX_LINE_CHARACTERS:
                    cause = "this line is over 64 MiB. Put each text on a line of its own."
                    raise self.error(number, cause)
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
                yield number, lines
                number += len(lines)


@contextmanager
def open_text(
    path: str, encoding: str | None = None, on_bytes: OnBytes = None
) -> Iterator[TextFile]:
    def blocks() -> Iterator[bytes]:
        while block := file.read(_BLOCK):
            if on_bytes:
                on_bytes(len(block))
            yield block

    is_piped = path == STANDARD_INPUT
    with nullcontext(sys.stdin.buffer) if is_piped else as_path(path).open("rb") as file:
        yield TextFile("standard input" if is_piped else path, blocks(), encoding)


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Returns the start of a stream, and the whole stream. A pipe cannot seek back."""
    start = b""
    while len(start) < _BLOCK and (block := next(blocks, None)) is not None:
        start += block
    return start, chain([start], blocks)


def _decompress(new_decompressor: Callable[[], Any], blocks: Iterator[bytes]) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` drop a damaged later stream, and all after it, without a word."""
    data = b""
    while data := data or next(blocks, b""):
        if data := data.lstrip(b"\0"):  # xz may pad between streams
            stream = new_decompressor()
            while not stream.eof:
                if getattr(stream, "needs_input", True) and not (data := data or next(blocks, b"")):
                    raise EOFError("it ends early")
                try:
                    yield stream.decompress(data, _BLOCK)
                except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                    raise EOFError(error) from None
                data = getattr(stream, "unconsumed_tail", b"")  # zlib hands back what it has left
            data = stream.unused_data
