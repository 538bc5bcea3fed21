"""The types of file that hold a whole tokenizer: how to tell each, and its reader."""

import re
from collections.abc import Callable
from typing import NamedTuple

from upath import UPath

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.gguf.metadata import MAGIC
from keras_tok.formats.gguf.read import read_gguf
from keras_tok.formats.saved import is_saved, read_saved
from keras_tok.formats.sentencepiece_model import read_proto, sentencepiece_spec
from keras_tok.formats.tekken import is_tekken, spec_from_tekken
from keras_tok.formats.tiktoken_ranks import looks_like_tiktoken, read_tiktoken
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from keras_tok.loading.request import Loaded, Request
from keras_tok.storage import hub
from keras_tok.storage.files import first_bytes, read_json
from keras_tok.storage.paths import PathLike, as_path, url_in

_KNOWN = "a tokenizer.json, a tekken.json, a SentencePiece .model, a .tiktoken and a .gguf file"


class FileType(NamedTuple):
    endings: tuple[str, ...]  # of its name, in lower case
    begins: Callable[[bytes], bool]  # or else its first bytes tell
    read: Callable[[PathLike, Request], Loaded]  # it reads as much of the file as it needs
    needs_pattern: bool = False
    in_folder: str | None = None  # a pattern for its name, in a folder without a family's files


def _gguf(path: PathLike, request: Request) -> Loaded:
    return Loaded(read_gguf(path, request.pattern))


def _ranks(path: PathLike, request: Request) -> Loaded:
    return Loaded(read_tiktoken(path, request.pattern))


def _json(path: PathLike, _: Request) -> Loaded:
    if is_saved(document := read_json(path)):
        return Loaded(*read_saved(document, path))
    if is_tekken(document):
        return Loaded(spec_from_tekken(document, path))
    return Loaded(spec_from_tokenizer_json(document, path))


def _vocabulary_alone(path: PathLike, _: Request) -> Loaded:
    raise ValueError(
        f"{path} is not a whole tokenizer: from_file reads {_KNOWN}. Pass a vocabulary to a "
        "constructor, or its folder to from_preset."
    )


def _unknown(path: PathLike, _: Request) -> Loaded:
    raise UnsupportedTokenizerError(
        f"{path} is of no kind that is read here, which are {_KNOWN}. If it is one of a model's "
        "files, pass their folder to from_preset."
    )


def _beginning(pattern: bytes) -> Callable[[bytes], bool]:
    return lambda start: re.match(pattern, start, re.DOTALL) is not None


def _proto(path: PathLike, request: Request) -> Loaded:
    model, family = read_proto(path), request.family
    if family and family.reads_proto:
        spec = family.spec(model, **request.options_for(family, {}))
        return Loaded(spec, str(family.class_name))
    return Loaded(sentencepiece_spec(model), "SentencePieceTokenizer")


# The first that fits is taken.
FILE_TYPES = (
    FileType(
        (".gguf",),
        _beginning(MAGIC),
        _gguf,
        in_folder=r"(?i)(?!.*mmproj|.*-(?!00001)\d{5}-of-).*\.gguf",  # a model's first part
    ),
    FileType((".tiktoken",), looks_like_tiktoken, _ranks, True, in_folder=r".*\.tiktoken"),
    FileType(
        (".json",),
        _beginning(rb"(\xef\xbb\xbf)?\s*\{\s*(\"|\Z)"),
        _json,
        in_folder=r"tekken.*\.json",
    ),
    FileType((".txt",), lambda _: False, _vocabulary_alone),
    FileType((".model", ".spm"), _beginning(rb"\n.\n"), _proto),
    FileType((), lambda _: True, _unknown),
)


def file_type_of(path: PathLike) -> FileType:
    # A pipe cannot be read twice, so it is taken for JSON.
    is_pipe = as_path(path).is_fifo()
    name, start = str(path).lower(), b"{" if is_pipe else first_bytes(path)
    return next(kind for kind in FILE_TYPES if name.endswith(kind.endings) or kind.begins(start))


def load_file(path: PathLike, request: Request) -> Loaded:
    if not isinstance(path, PathLike):
        raise TypeError(f"`path` is the path of a tokenizer file, not {str(path)[:40]!r}.")
    if not isinstance(path, UPath) and hub.is_model(url := url_in(path) or ""):
        path = hub.repository_file(url)
    kind = file_type_of(path)
    if request.pattern is not None and kind.read not in (_ranks, _gguf):
        raise ValueError(f"{path} has its own rules for splitting text, so leave `pattern` out.")
    return kind.read(path, request)
