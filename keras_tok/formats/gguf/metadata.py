"""The keys at the head of a GGUF file. Its weights are never read."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.storage.files import MAX_FILE_BYTES, PathLike, place
from keras_tok.storage.urls import Url

MAGIC = b"GGUF"

_FIRST_FETCH = 16 * 2**20  # from a URL. It holds the head of a vocabulary of 262,144 tokens.
_VERSIONS = (2, 3)


def read_metadata(path: PathLike) -> dict[str, Any]:
    """Each key with its value. An error does not name the file."""
    try:
        where = place(path)
        return _fetched(where) if isinstance(where, Url) else _of_file(where)
    except EOFError:
        raise ValueError("this GGUF file is cut off. Download or copy it again.") from None


def _fetched(url: Url) -> dict[str, Any]:
    with url.open() as source, tempfile.NamedTemporaryFile(suffix=".gguf") as head:
        while head.tell() < MAX_FILE_BYTES and head.write(source.read(head.tell() or _FIRST_FETCH)):
            head.flush()
            try:
                return _of_file(Path(head.name))
            except EOFError:
                continue
    raise EOFError


def _of_file(path: Path) -> dict[str, Any]:
    with open(path, "rb") as file:
        magic, version = file.read(4), file.read(4)
    if magic != MAGIC:
        raise ValueError("this does not begin as a GGUF file does. Is it the right file?")
    number = min(int.from_bytes(version, "little"), int.from_bytes(version, "big"))
    if len(version) == 4 and number not in _VERSIONS:
        raise UnsupportedTokenizerError(
            f"GGUF version {number} is not supported, only 2 and 3. Convert the model again."
        )
    reader = _reader_class()
    try:
        return {name: field.contents() for name, field in reader(path).fields.items()}
    except (ValueError, KeyError, RecursionError) as error:
        raise ValueError(f"this GGUF file is damaged ({error}). Download it again.") from None


def _reader_class() -> Any:
    try:
        from gguf import GGUFReader, GGUFValueType
    except ImportError:
        raise ImportError(
            "A GGUF file needs the `gguf` package. Install keras-tok with its `gguf` extra, "
            "keras-tok[gguf], or run: pip install gguf"
        ) from None

    class HeadReader(GGUFReader):
        """The package's own reads past the end in silence, and fails on a tensor of a new type."""

        def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
            kind = np.dtype(dtype).newbyteorder(override_order or self.byte_order)
            if offset + kind.itemsize * int(count) > min(len(self.data), MAX_FILE_BYTES):
                raise EOFError
            return np.frombuffer(self.data, kind, int(count), offset)

        def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
            """An array without a NumPy object for each item, which takes most of the time."""
            if raw_type != GGUFValueType.ARRAY:
                return super()._get_field_parts(orig_offs, raw_type)
            inner = GGUFValueType(self._get(orig_offs, np.uint32)[0])
            count, types = int(self._get(orig_offs + 4, np.uint64)[0]), [GGUFValueType.ARRAY, inner]
            if dtype := self.gguf_scalar_to_np.get(inner):
                values = self._get(orig_offs + 12, dtype, count)
                return 12 + values.nbytes, [values], [0], types
            if inner != GGUFValueType.STRING:
                return super()._get_field_parts(orig_offs, raw_type)
            data, end, strings = memoryview(self.data)[:MAX_FILE_BYTES], orig_offs + 12, []
            for _ in range(count):
                start = end + 8
                end = start + int.from_bytes(data[end:start], self.endianess.name.lower())
                if end > len(data):
                    raise EOFError
                strings.append(data[start:end])
            return end - orig_offs, strings, range(count), types

        def _build_tensor_info(self, offs: int, count: int) -> Any:
            return offs, []

    return HeadReader
