"""From a preset's name, a folder, a hub repository or a file to a Spec, a class and options."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_tok import registry
from keras_tok.formats.files import PathLike, parse_json, read_bytes, read_json
from keras_tok.formats.folder import Folder
from keras_tok.formats.preset_folder import SAVED_FILE, is_saved, read_saved
from keras_tok.formats.sentencepiece_model import read_proto, sentencepiece_spec
from keras_tok.formats.tiktoken_ranks import looks_like_tiktoken, read_tiktoken
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from keras_tok.loading import hub
from keras_tok.loading.family import family_of
from keras_tok.loading.keras_hub_folder import is_keras_config, read_keras_hub_folder
from keras_tok.loading.loaded import Loaded, Request
from keras_tok.loading.presets import BY_ANY_NAME, Preset, check_source
from keras_tok.loading.transformers_folder import read_transformers_folder
from keras_tok.spec import SentencePiece


def load_preset(name: PathLike, subfolder: PathLike | None, request: Request) -> Loaded:
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f'A preset is a name, "hf://owner/repo" or a folder, not {name!r}.')
    if not isinstance(subfolder, str | os.PathLike | None):
        raise TypeError(f'`subfolder` is a name such as "tokenizer", not {subfolder!r}.')
    check_source(name)
    if isinstance(name, str) and name in BY_ANY_NAME:
        if subfolder:
            raise ValueError(f"The preset {name!r} is not a folder. Leave `subfolder` out.")
        return _built_in(BY_ANY_NAME[name], request)
    folder = _folder(name, Path(subfolder or ""))
    if path := folder.find(SAVED_FILE):
        return _saved(read_json(path), path)
    document = read_json(path) if (path := folder.find("tokenizer.json")) else None
    if is_keras_config(document):
        return read_keras_hub_folder(folder, document, request)
    return read_transformers_folder(folder, document, request)


def load_file(path: PathLike, pattern: str | None, request: Request) -> Loaded:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"`path` is the path of a tokenizer file, not {str(path)[:40]!r}.")
    raw, suffix = read_bytes(path), Path(path).suffix.lower()
    if is_tiktoken(path, raw):
        return Loaded(read_tiktoken(path, pattern))
    if pattern is not None:
        raise ValueError(
            f"`pattern` is for .tiktoken files. {path} has its own rules: leave it out."
        )
    if suffix == ".json" or raw.startswith(b"{"):
        document = parse_json(raw, path)
        if is_saved(document):
            return _saved(document, Path(path))
        return Loaded(spec_from_tokenizer_json(document, path))
    if suffix == ".txt":
        raise ValueError(
            f"{path} is not a whole tokenizer: from_file reads a tokenizer.json, a .model or a "
            ".tiktoken file. Pass a vocabulary to a constructor, or its folder to from_preset."
        )
    model, family = read_proto(path), request.family
    if family and family.reads_proto:
        return Loaded(family.spec(model, **family.take_options(request.options)), family.class_name)
    return Loaded(sentencepiece_spec(model), "SentencePieceTokenizer")


def is_tiktoken(path: PathLike, raw: bytes | None = None) -> bool:
    return Path(path).suffix.lower() == ".tiktoken" or looks_like_tiktoken(raw or read_bytes(path))


def _built_in(preset: Preset, request: Request) -> Loaded:
    family = replace(family_of(preset.family), **preset.changes)
    files: list[Any] = [
        hub.pinned_file(preset.repository, preset.commit, file, sha256)
        for file, sha256 in preset.files.items()
    ]
    if family.reads_proto:  # its hash vouches for it, and checking is slow
        files = [SentencePiece(files[0].read_bytes())]
    spec = family.spec(*files, **preset.options | family.take_options(request.options))
    return Loaded(replace(spec, max_length=preset.max_length), preset.family)


def _folder(name: PathLike, subfolder: Path) -> Folder:
    if isinstance(name, str) and name.startswith("hf://"):
        return hub.repository_folder(name, subfolder.as_posix())
    path = Path(name).expanduser()
    if path.is_file():
        raise ValueError(f"{path} is a file. Pass its folder, or load it with Tokenizer.from_file.")
    if not (path / subfolder).is_dir():
        raise FileNotFoundError(f"{path} has no subfolder {str(subfolder)!r}. Check its name.")
    return Folder.local(path / subfolder)


def _saved(document: Any, path: Path) -> Loaded:
    saved = read_saved(document, path)
    if saved.class_name not in registry.TOKENIZERS:
        raise ValueError(
            f"{path} names the class {saved.class_name!r}, which is not a tokenizer of this "
            "release. Upgrade keras-tok."
        )
    return Loaded(saved.spec, saved.class_name, saved.options)
