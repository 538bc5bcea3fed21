"""The ways in and out of a tokenizer that go through files: loading and saving."""

import warnings
from dataclasses import asdict
from typing import Any, Self

from keras_tok import registry
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.files import PathLike
from keras_tok.formats.preset_folder import Saved, write_saved
from keras_tok.formats.tokenizer_json.write import write_for_transformers
from keras_tok.layers.core.base import is_ours
from keras_tok.layers.tokenizer.engine import Engine
from keras_tok.layers.tokenizer.subclasses import common_options, rebuilt
from keras_tok.loading.family import Family
from keras_tok.loading.loaded import Loaded, Request
from keras_tok.loading.presets import BY_ANY_NAME, PRESETS, other_names
from keras_tok.loading.sources import load_file, load_preset
from keras_tok.options import switch
from keras_tok.spec import Spec, recipes

# These change the rules, so only a family's original files can take them.
_FAMILY_OPTIONS = ("lowercase", "strip_accents", "split_on_cjk", "extra_ids")


class _Presets:
    """A property that also works on the class."""

    def __get__(self, instance: object, cls: type) -> dict[str, dict[str, Any]]:
        return {
            name: {
                "description": preset.description,
                "aliases": other_names(name),
                "metadata": {"description": preset.description},  # where keras-hub has it
            }
            for name, preset in PRESETS.items()
            if _are_related(cls, registry.find(preset.family))
        }


class Loading:
    """The part of `Tokenizer` that reads and writes files."""

    _engine: Engine
    _family: Family | None = None

    presets = _Presets()

    @classmethod
    def from_preset(
        cls, name: PathLike, *, subfolder: PathLike | None = None, **options: Any
    ) -> Self:
        """Loads a built-in preset, a hub repository, or a folder.

        A folder is read from this package's own saved file if it has one, else from its
        `tokenizer.json` or what keras-hub saved, else from a family's original files. Only where
        those name no family does the class that loads them decide the rules.

        Args:
            name: A preset's name, `"hf://owner/repo"` (optionally `@revision`), or a folder.
            subfolder: The folder within it that has the tokenizer, as in a diffusion model.
            **options: Those of `Tokenizer`; `add_bos`, `add_eos` and `add_prefix_space`; and, for
                a family's original files, those of its constructor.

        Examples:
            >>> type(kt.Tokenizer.from_preset("gpt2_base_en")).__name__
            'GPT2Tokenizer'
        """
        if isinstance(name, str) and name in BY_ANY_NAME:
            family = BY_ANY_NAME[name].family
            if not _are_related(cls, registry.find(family)):
                raise ValueError(
                    f"The preset {name!r} is for {family}, not {cls.__name__}. Load it with "
                    f"{family}.from_preset, or with Tokenizer.from_preset, which picks the class."
                )
        return cls._from_loaded(load_preset(name, subfolder, cls._request(options)), options, name)

    @classmethod
    def from_file(cls, path: PathLike, *, pattern: str | None = None, **options: Any) -> Self:
        """Loads a `tokenizer.json`, a SentencePiece `.model`, or a file of tiktoken's ranks.

        Args:
            path: The file.
            pattern: How a tiktoken file splits text: `"gpt2"`, `"cl100k"`, `"llama3"`, `"qwen2"`,
                `"o200k"` or a regular expression.
            **options: As for `from_preset`. `special_tokens` can be a dict from token to id.
        """
        return cls._from_loaded(load_file(path, pattern, cls._request(options)), options, path)

    @classmethod
    def _request(cls, options: dict[str, Any]) -> Request:
        return Request(
            options, cls._family, issubclass(cls, registry.find("SentencePieceTokenizer"))
        )

    @classmethod
    def _from_loaded(cls, loaded: Loaded, given: dict[str, Any], source: PathLike) -> Any:
        options = loaded.options | given
        if unusable := [name for name in _FAMILY_OPTIONS if name in options]:
            raise TypeError(
                f"`{unusable[0]}` cannot be set here: this tokenizer's own files decide its rules. "
                "Leave it out, or pass the vocabulary to a constructor that takes it."
            )
        spec = recipes.take_tokens(loaded.spec, options)
        if (space := _pop_switch(options, "add_prefix_space")) is not None:
            spec = recipes.with_prefix_space(spec, space)
        spec = recipes.with_ends(
            spec, _pop_switch(options, "add_bos"), _pop_switch(options, "add_eos")
        )
        try:
            return cls._class_for(loaded, source)._from_spec(spec, **options)
        except UnsupportedTokenizerError as error:
            raise UnsupportedTokenizerError(f"{source}: {error}") from None

    @classmethod
    def _from_spec(cls, spec: Spec, **options: Any) -> Self:
        common = common_options()
        own = {name: options.pop(name) for name in list(options) if name not in common}
        return rebuilt(cls, spec, options, own, strict=bool(own))

    @classmethod
    def _runs(cls, spec: Spec) -> bool:
        """Whether the class's name is true of the Spec's algorithm."""
        return True

    @classmethod
    def _class_for(cls, loaded: Loaded, source: PathLike) -> Any:
        """The class that the files name, else the caller's, as long as it fits the algorithm."""
        named = registry.find(loaded.class_name)
        if issubclass(named, cls) and named._runs(loaded.spec):
            return named
        if cls._runs(loaded.spec):
            return cls
        kinds = [named] * (named._runs(loaded.spec) and loaded.class_name != "Tokenizer")
        kinds += map(registry.find, registry.KINDS)
        fitting = next(kind for kind in kinds if kind._runs(loaded.spec))
        if is_ours(cls):
            return fitting
        warnings.warn(
            f"{source} is a {fitting.__name__}, and {cls.__name__} is a class for another "
            "algorithm. It keeps its class, and gives the ids of those files.",
            stacklevel=4,
        )
        return cls

    def save_to_preset(self, folder: PathLike) -> None:
        """Writes `keras_tok.json`, from which `from_preset(folder)` makes this tokenizer again."""
        # A user's subclass is saved as its nearest ancestor here, so loading imports nothing else.
        name = next(filter(is_ours, type(self).__mro__)).__name__
        write_saved(folder, Saved(name, asdict(self._engine.options), self._engine.spec))

    def export_to_transformers(self, folder: PathLike) -> None:
        """Writes `tokenizer.json` and `tokenizer_config.json` for `tokenizers` and transformers.

        The other keys of a config that is already there are kept. It warns of each rule that those
        files cannot express, and of the texts that it affects.
        """
        in_strings = self._engine.options.special_tokens_in_strings
        for difference in write_for_transformers(self._engine.spec, folder, in_strings):
            warnings.warn(f"The exported tokenizer can give other ids. {difference}", stacklevel=2)


def _are_related(first: type, second: type) -> bool:
    return issubclass(first, second) or issubclass(second, first)


def _pop_switch(options: dict[str, Any], name: str) -> bool | None:
    return switch(name, options.pop(name)) if name in options else None
