"""The keys at the head of a GGUF file, by ggml's `docs/gguf.md`.

The `gguf` package needs the whole file on a disk, and knows only the tensor types of its release.
This reads no further than the keys, so it also serves a model of any size at a URL.
"""

import io
import struct
from typing import Any

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.storage.files import MAX_FILE_BYTES
from keras_tok.storage.paths import PathLike, as_path

MAGIC = b"GGUF"

_STRING, _ARRAY = 8, 9
_NUMBERS = {**dict(enumerate("BbHhIif?")), 10: "Q", 11: "q", 12: "d"}  # `struct`'s code, by type


def read_metadata(path: PathLike) -> dict[str, Any]:
    """Returns each key with its value. An error does not name the file."""
    source: Any = as_path(path).open("rb")
    with io.BufferedReader(source, 2**20) as file:
        if file.read(4) != MAGIC:
            raise ValueError("this does not begin as a GGUF file does. Is it the right file?")
        order = ">" if file.peek(4)[:1] == b"\0" else "<"  # the version is a small number

        def take(size: int) -> bytes:
            if file.tell() + size > MAX_FILE_BYTES or len(raw := file.read(size)) < size:
                raise ValueError("this GGUF file is cut off or damaged. Download or copy it again.")
            return raw

        def numbers(code: str, count: int = 1) -> tuple[Any, ...]:
            raw = take(count * struct.calcsize(order + code))
            return struct.unpack(f"{order}{count}{code}", raw)

        def values(kind: int, count: int = 1) -> list[Any]:
            if kind == _STRING:
                return [take(*numbers("Q")).decode() for _ in range(count)]
            if kind == _ARRAY:
                return [values(*numbers("I"), *numbers("Q")) for _ in range(count)]
            if kind not in _NUMBERS:
                raise ValueError(f"this GGUF file is damaged (type {kind}). Download it again.")
            return list(numbers(_NUMBERS[kind], count))

        if (version := numbers("I")[0]) not in (2, 3):
            raise UnsupportedTokenizerError(
                f"GGUF version {version} is not supported, only 2 and 3. Convert the model again."
            )
        _, keys = numbers("Q", 2)  # after the number of tensors
        return {values(_STRING)[0]: values(*numbers("I"))[0] for _ in range(keys)}
