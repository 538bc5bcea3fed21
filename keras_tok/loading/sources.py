"""From a preset's name, a folder or a hub repository to a Spec, a class and options."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_tok.formats.files import PathLike, place, read_json, url_in
from keras_tok.formats.folder import Folder
from keras_tok.formats.preset_folder import SAVED_FILE, read_saved
from keras_tok.loading import hub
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
    if isinstance(name, str) and name in BY_ANY_NAME:
        if subfolder:
            raise ValueError(f"The preset {name!r} is not a folder. Leave `subfolder` out.")
        return _built_in(BY_ANY_NAME[name], request)
    check_source(name)
    folder = _folder(name, Path(subfolder or ""))
    if path := folder.find(SAVED_FILE):
        return Loaded(*read_saved(read_json(path), path))
    document = read_json(path) if (path := folder.find("tokenizer.json")) else None
    if is_keras_config(document):
        return read_keras_hub_folder(folder, document, request)
    return read_transformers_folder(folder, document, request)


def _built_in(preset: Preset, request: Request) -> Loaded:
    family = preset.family
    files: list[Any] = [
        hub.pinned_file(preset.repository, preset.commit, file, sha256)
        for file, sha256 in preset.files.items()
    ]
    if family.reads_proto:  # its hash vouches for it, and checking is slow
        files = [SentencePiece(files[0].read_bytes())]
    spec = family.describe(*files, **preset.options | family.take_options(request.options))
    return Loaded(
        replace(family.finish(spec), max_length=preset.max_length), str(family.class_name)
    )


def _folder(name: PathLike, subfolder: Path) -> Folder:
    if hub.is_model(url := url_in(name) or ""):
        return hub.repository_folder(url, subfolder.as_posix())
    path = place(name)
    if path.is_file():
        raise ValueError(f"{path} is a file. Pass its folder, or load it with Tokenizer.from_file.")
    if not (path / subfolder).is_dir():
        raise FileNotFoundError(f"{path} has no subfolder {str(subfolder)!r}. Check its name.")
    return Folder.at(path / subfolder)
