"""The types of file that hold a whole tokenizer: how to tell each, and its reader."""

import re
from collections.abc import Callable
from typing import NamedTuple

from upath import UPath

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.gguf.metadata import MAGIC
from keras_tok.formats.gguf.read import read_gguf
from keras_tok.formats.saved import read_saved
from keras_tok.formats.sentencepiece_model import read_proto, sentencepiece_spec
from keras_tok.formats.tekken import spec_from_tekken
from keras_tok.formats.tiktoken_ranks import read_tiktoken
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from keras_tok.loading.family import Loaded, Request
from keras_tok.storage import hub
from keras_tok.storage.files import first_bytes, read_json
from keras_tok.storage.paths import PathLike, as_path, url_in

_KNOWN = "a tokenizer.json, a tekken.json, a SentencePiece .model, a .tiktoken and a .gguf file"


class FileType(NamedTuple):
    endings: tuple[str, ...]  # of its name, in lower case
    start: bytes  # or else this pattern for its first bytes tells
    read: Callable[[PathLike, Request], Loaded]  # it reads as much of the file as it needs
    needs_pattern: bool = False
    in_folder: str | None = None  # a pattern for its name, in a folder without a family's files


def _json(path: PathLike, _: Request) -> Loaded:
    match document := read_json(path):
        case {"spec": dict()}:
            return Loaded(*read_saved(document, path))
        case {"config": {"default_num_special_tokens": _}}:
            return Loaded(spec_from_tekken(document, path))
    return Loaded(spec_from_tokenizer_json(document, path))


def _unknown(path: PathLike, _: Request) -> Loaded:
    raise UnsupportedTokenizerError(
        f"{path} is of no kind that is read here, which are {_KNOWN}. Pass a vocabulary to a "
        "constructor, or a model's whole folder to from_preset."
    )


def _proto(path: PathLike, request: Request) -> Loaded:
    model, family = read_proto(path), request.family
    if family and family.reads_proto:
        spec = family.spec(model, **family.take_options(request.options))
        return Loaded(spec, str(family.class_name))
    return Loaded(sentencepiece_spec(model), "SentencePieceTokenizer")


# The first that fits is taken.
FILE_TYPES = (
    FileType(
        (".gguf",),
        MAGIC,
        lambda path, request: Loaded(read_gguf(path, request.pattern)),
        in_folder=r"(?i)(?!.*mmproj|.*-(?!00001)\d{5}-of-).*\.gguf",  # a model's first part
    ),
    FileType(
        (".tiktoken",),
        rb"([A-Za-z0-9+/=]{4,} \d+\r?\n){2}",  # Llama 3 calls its file `tokenizer.model`
        lambda path, request: Loaded(read_tiktoken(path, request.pattern)),
        needs_pattern=True,
        in_folder=r".*\.tiktoken",
    ),
    FileType((".json",), rb"(\xef\xbb\xbf)?\s*\{\s*(\"|\Z)", _json, in_folder=r"tekken.*\.json"),
    FileType((".txt",), rb"(?!)", _unknown),
    FileType((".model", ".spm"), rb"(?s)\n.\n", _proto),
    FileType((), b"", _unknown),
)


def file_type_of(path: PathLike) -> FileType:
    # A pipe cannot be read twice, so it is taken for JSON.
    is_pipe = as_path(path).is_fifo()
    name, start = str(path).lower(), b"{" if is_pipe else first_bytes(path)
    return next(t for t in FILE_TYPES if name.endswith(t.endings) or re.match(t.start, start))


def load_file(path: PathLike, request: Request) -> Loaded:
    if not isinstance(path, PathLike):
        raise TypeError(f"`path` is the path of a tokenizer file, not {str(path)[:40]!r}.")
    if not isinstance(path, UPath) and hub.is_model(url := url_in(path) or ""):
        path = hub.repository_file(url)
    kind = file_type_of(path)
    if request.pattern is not None and not kind.needs_pattern and kind.start != MAGIC:
        raise ValueError(f"{path} has its own rules for splitting text, so leave `pattern` out.")
    return kind.read(path, request)
