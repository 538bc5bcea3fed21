"""From a folder or a hub repository to a Spec, a class and options."""

from pathlib import Path

from keras_tok.formats.saved import SAVED_FILE, read_saved
from keras_tok.loading.family import Loaded, Request
from keras_tok.loading.keras_hub_folder import read_keras_hub_folder
from keras_tok.loading.presets import check_source
from keras_tok.loading.transformers_folder import read_transformers_folder
from keras_tok.storage import hub
from keras_tok.storage.files import Folder, read_json
from keras_tok.storage.paths import PathLike, as_path, url_in


def load_folder(name: PathLike, subfolder: PathLike | None, request: Request) -> Loaded:
    if not isinstance(name, PathLike):
        raise TypeError(f'A preset is a name, "hf://owner/repo" or a folder, not {name!r}.')
    if not isinstance(subfolder, PathLike | None):
        raise TypeError(f'`subfolder` is a name such as "tokenizer", not {subfolder!r}.')
    check_source(name)
    inner = Path(str(subfolder or "")).as_posix()
    if hub.is_model(url := url_in(name) or ""):
        with hub.repository_folder(url, inner) as folder:
            return _read_folder(folder, request)
    if (path := as_path(name)).is_file():
        raise ValueError(f"{path} is a file. Pass its folder, or load it with Tokenizer.from_file.")
    if subfolder and not (path := path / inner).is_dir():
        raise FileNotFoundError(f"{name} has no subfolder {inner!r}. Check its name.")
    return _read_folder(Folder.at(path), request)


def _read_folder(folder: Folder, request: Request) -> Loaded:
    if path := folder.find(SAVED_FILE):
        return Loaded(*read_saved(read_json(path), path))
    document = read_json(path) if (path := folder.find("tokenizer.json")) else None
    if isinstance(document, dict) and isinstance(document.get("class_name"), str):  # a Keras config
        return read_keras_hub_folder(folder, document, request)
    return read_transformers_folder(folder, document, request)
