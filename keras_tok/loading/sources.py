"""From a folder or a hub repository to a Spec, a class and options."""

import os
from pathlib import Path

from keras_tok.formats.preset_folder import SAVED_FILE, read_saved
from keras_tok.loading.keras_hub_folder import is_keras_config, read_keras_hub_folder
from keras_tok.loading.presets import check_source
from keras_tok.loading.request import Loaded, Request
from keras_tok.loading.transformers_folder import read_transformers_folder
from keras_tok.storage import hub
from keras_tok.storage.files import PathLike, place, read_json, url_in
from keras_tok.storage.folder import Folder


def load_folder(name: PathLike, subfolder: PathLike | None, request: Request) -> Loaded:
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f'A preset is a name, "hf://owner/repo" or a folder, not {name!r}.')
    if not isinstance(subfolder, str | os.PathLike | None):
        raise TypeError(f'`subfolder` is a name such as "tokenizer", not {subfolder!r}.')
    check_source(name)
    folder = _folder(name, Path(subfolder or ""))
    if path := folder.find(SAVED_FILE):
        return Loaded(*read_saved(read_json(path), path))
    document = read_json(path) if (path := folder.find("tokenizer.json")) else None
    if is_keras_config(document):
        return read_keras_hub_folder(folder, document, request)
    return read_transformers_folder(folder, document, request)


def _folder(name: PathLike, subfolder: Path) -> Folder:
    if hub.is_model(url := url_in(name) or ""):
        return hub.repository_folder(url, subfolder.as_posix())
    path = place(name)
    if path.is_file():
        raise ValueError(f"{path} is a file. Pass its folder, or load it with Tokenizer.from_file.")
    if not (path / subfolder).is_dir():
        raise FileNotFoundError(f"{path} has no subfolder {str(subfolder)!r}. Check its name.")
    return Folder.at(path / subfolder)
