"""From a preset's name, a folder, a hub repository or a file to a Spec."""

import difflib
import inspect
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from keras_tok import models, registry
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.files import PathLike, parse_json, read_bytes, read_json
from keras_tok.formats.preset_folder import SAVED_FILE, is_saved, read_saved
from keras_tok.formats.sentencepiece_model import read_proto, sentencepiece_spec
from keras_tok.formats.tiktoken_ranks import looks_like_tiktoken, read_tiktoken
from keras_tok.formats.tokenizer_json.read import read_tokenizer_json, spec_from_tokenizer_json
from keras_tok.formats.transformers_config import (
    read_transformers_config,
    with_missing_config_tokens,
)
from keras_tok.layers.constructors import SentencePieceTokenizer
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.loading import hub
from keras_tok.loading.original_files import Folder, family_named, read_original_files
from keras_tok.loading.presets import BY_ANY_NAME, PRESETS, Preset
from keras_tok.options import switch
from keras_tok.spec import SentencePiece, Spec, recipes

# These change the rules, so only a family's original files can take them.
_FAMILY_OPTIONS = ("lowercase", "strip_accents", "split_on_cjk", "extra_ids")


@dataclass(frozen=True)
class Loaded:
    spec: Spec
    cls: type[Tokenizer] = Tokenizer
    options: dict[str, Any] = field(default_factory=dict)

    def build(self, asked: Any, options: dict[str, Any], source: PathLike) -> Any:
        """The layer, of the class that the files name unless the caller asked for another."""
        options = self.options | options
        if unusable := [name for name in _FAMILY_OPTIONS if name in options]:
            raise TypeError(
                f"`{unusable[0]}` cannot be set here: this tokenizer's own files decide its rules. "
                "Leave it out, or pass the vocabulary to a constructor that takes it."
            )
        spec = self.spec
        if (space := _pop_switch(options, "add_prefix_space")) is not None:
            spec = recipes.with_prefix_space(spec, space)
        spec = recipes.with_ends(
            spec, _pop_switch(options, "add_bos"), _pop_switch(options, "add_eos")
        )
        try:
            return (self.cls if issubclass(self.cls, asked) else asked)._from_spec(spec, **options)
        except UnsupportedTokenizerError as error:
            raise UnsupportedTokenizerError(f"{source}: {error}") from None


def load_preset(asked: Any, name: PathLike, options: dict[str, Any]) -> Any:
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f'A preset is a name, "hf://owner/repo" or a folder, not {name!r}.')
    if isinstance(name, str) and name in BY_ANY_NAME:
        loaded = _built_in(asked, name, BY_ANY_NAME[name], options)
    else:
        loaded = _from_folder(asked, _folder(name), options)
    return loaded.build(asked, options, name)


def load_file(asked: Any, path: PathLike, pattern: str | None, options: dict[str, Any]) -> Any:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"`path` is the path of a tokenizer file, not {str(path)[:40]!r}.")
    return _from_file(asked, path, pattern, options).build(asked, options, path)


def _from_file(asked: Any, path: PathLike, pattern: str | None, options: dict[str, Any]) -> Loaded:
    raw, suffix = read_bytes(path), Path(path).suffix.lower()
    if suffix == ".tiktoken" or looks_like_tiktoken(raw):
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
    model = read_proto(path)
    if (family := getattr(asked, "_family", None)) and issubclass(asked, SentencePieceTokenizer):
        return Loaded(family.spec(model, **_take(family, options)))
    return Loaded(sentencepiece_spec(model), SentencePieceTokenizer)


def _built_in(asked: Any, name: str, preset: Preset, options: dict[str, Any]) -> Loaded:
    cls = getattr(models, preset.family)
    if not issubclass(cls, asked) and not issubclass(asked, cls):
        raise ValueError(
            f"The preset {name!r} is for {preset.family}, not {asked.__name__}. Load it with "
            f"{preset.family}.from_preset, or with Tokenizer.from_preset, which picks the class."
        )
    files: list[Any] = [
        hub.pinned_file(preset.repository, preset.commit, file, sha256)
        for file, sha256 in preset.files.items()
    ]
    if issubclass(cls, SentencePieceTokenizer):  # its hash vouches for it, and checking is slow
        files = [SentencePiece(files[0].read_bytes())]
    return Loaded(cls._family.spec(*files, **preset.options | _take(cls._family, options)), cls)


def _folder(name: PathLike) -> Folder:
    if isinstance(name, str) and name.startswith("hf://"):
        repository = hub.Repository(name)
        return Folder(name, tuple(repository.names), repository.find)
    path = Path(name).expanduser()
    if name != "" and path.is_dir():
        names = tuple(sorted(os.listdir(path)))
        return Folder(str(path), names, lambda file: path / file if file in names else None)
    if path.is_file():
        raise ValueError(f"{path} is a file. Pass its folder, or load it with Tokenizer.from_file.")
    raise _unknown_preset(os.fspath(name))


def _unknown_preset(name: str) -> Exception:
    message = f"{name!r} is not a preset, and no folder of that name exists."
    spelled = name.rpartition("/")[2].lower().replace("-", "_")
    if near := difflib.get_close_matches(spelled, BY_ANY_NAME, 1, 0.4):
        message += f" Did you mean {near[0]!r}?"
    if name.count("/") == 1 and name[0].isalnum():
        message += f" For a hub repository, write 'hf://{name}'."
    return UnknownPresetError(f"{message} The presets are {', '.join(PRESETS)}.")


class UnknownPresetError(ValueError, FileNotFoundError):
    """The name may have been meant as a preset or as a folder."""


def _from_folder(asked: Any, folder: Folder, options: dict[str, Any]) -> Loaded:
    if path := folder.find(SAVED_FILE):
        return _saved(read_json(path), path)
    config = read_transformers_config(folder.find)
    cls: Any
    side: Any
    if path := folder.find("tokenizer.json"):
        spec = with_missing_config_tokens(read_tokenizer_json(path), config)
        spec = replace(spec, roles=replace(spec.roles, **config.roles))
        cls = family_named(config.family) or Tokenizer
        side = "left" if cls is models.XLNetTokenizer else spec.padding_side
    else:
        cls, spec = read_original_files(
            asked, folder, config, lambda family: _take(family, options)
        )
        side = spec.padding_side
    side = config.setting("padding_side", str, side)
    if side != spec.padding_side:
        spec = replace(spec, padding_side=side)
    typed_as_text = config.setting("split_special_tokens", bool, False)
    return Loaded(spec, cls, {"special_tokens_in_strings": False} if typed_as_text else {})


def _saved(document: Any, path: Path) -> Loaded:
    saved = read_saved(document, path)
    try:
        cls = registry.find(saved.class_name)
    except KeyError:
        cls = None
    if not (isinstance(cls, type) and issubclass(cls, Tokenizer)):
        raise ValueError(
            f"{path} names the class {saved.class_name!r}, which is not a tokenizer of this "
            "release. Upgrade keras-tok."
        )
    return Loaded(saved.spec, cls, saved.options)


def _take(family: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Moves the family's own options out of `options`."""
    parameters = inspect.signature(family.describe).parameters.values()
    names = [parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY]
    return {name: options.pop(name) for name in names if name in options}


def _pop_switch(options: dict[str, Any], name: str) -> bool | None:
    return switch(name, options.pop(name)) if name in options else None
