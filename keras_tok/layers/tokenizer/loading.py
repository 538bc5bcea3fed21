"""The ways in and out of a tokenizer that go through files: loading and saving."""

import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, Self

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.saved import write_saved
from keras_tok.formats.tokenizer_json.write import write_for_transformers
from keras_tok.layers.core.base import LAYER_CLASSES, refuse_overrides
from keras_tok.layers.tokenizer.engine import Engine
from keras_tok.loading.family import Family, Loaded, Request
from keras_tok.loading.file_types import load_file
from keras_tok.loading.presets import BY_ANY_NAME, PRESETS, other_names
from keras_tok.loading.sources import load_folder
from keras_tok.options import switch
from keras_tok.spec import Spec, recipes
from keras_tok.storage.paths import PathLike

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
            if _suits(cls, preset.family)
        }


class Loading:
    """The part of `Tokenizer` that reads and writes files."""

    _engine: Engine
    _spec_model_class: type = object  # of the models that the class's name is true of
    _family: Family | None = None
    _files: tuple[str, ...] = ("spec",)  # the constructor's arguments that a Spec stands in for
    public_class: Any

    presets = _Presets()

    @classmethod
    def from_preset(
        cls, name: PathLike, *, subfolder: PathLike | None = None, **options: Any
    ) -> Self:
        """Loads a built-in preset, a hub repository, or a folder.

        A folder is read from the first that it has of `keras_tok.json`, `tokenizer.json`, a
        family's original files, `tekken.json` and a `.gguf` model.

        Args:
            name: A preset's name, `"hf://owner/repo"` (optionally `@revision`), or a folder.
            subfolder: The folder within it that has the tokenizer, as in a diffusion model.
            **options: Those of `Tokenizer`; `add_bos`, `add_eos` and `add_prefix_space`; and, for
                a family's original files, those of its constructor.

        Examples:
            >>> type(kt.Tokenizer.from_preset("gpt2_base_en")).__name__
            'GPT2Tokenizer'
        """
        preset = BY_ANY_NAME.get(name) if isinstance(name, str) else None
        if preset and not _suits(cls, preset.family):
            right = preset.family.class_name
            raise ValueError(
                f"The preset {name!r} is for {right}, not {cls.__name__}. Load it with "
                f"{right}.from_preset, or with Tokenizer.from_preset, which picks the class."
            )
        if preset and subfolder:
            raise ValueError(f"The preset {name!r} is not a folder. Leave `subfolder` out.")
        load = preset.load if preset else partial(load_folder, name, subfolder)
        return cls._load(load, options, name)

    @classmethod
    def from_file(cls, path: PathLike, *, pattern: str | None = None, **options: Any) -> Self:
        """Loads a `tokenizer.json`, a `.model`, tiktoken's ranks, a `tekken.json` or a `.gguf`.

        Args:
            path: The file.
            pattern: How a tiktoken file splits text: `"gpt2"`, `"cl100k"`, `"llama3"`, `"qwen2"`,
                `"o200k"` or a regular expression.
            **options: As for `from_preset`. `special_tokens` can be a dict from token to id.
        """
        return cls._load(partial(load_file, path), options, path, pattern)

    @classmethod
    def _load(
        cls,
        load: Callable[[Request], Loaded],
        given: dict[str, Any],
        source: PathLike,
        pattern: str | None = None,
    ) -> Any:
        request = Request(dict(given), cls._family, cls._files == ("proto",), pattern)
        loaded = _with_options(load(request), request)
        chosen = cls._class_for(loaded, source)
        try:
            return chosen._construct(**dict.fromkeys(chosen._files, loaded.spec), **loaded.options)
        except UnsupportedTokenizerError as error:
            raise UnsupportedTokenizerError(f"{source}: {error}") from None

    @classmethod
    def _construct(cls, **arguments: Any) -> Any:
        spec, tokenizer = arguments[cls._files[0]], cls(**arguments)
        made = tokenizer._engine.spec
        if made.model != spec.model or len(made.added) < len(spec.added):
            raise TypeError(f"{cls.__name__} must pass `{cls._files[0]}` on to its parent class.")
        return tokenizer

    @classmethod
    def _runs(cls, spec: Spec) -> bool:
        return isinstance(spec.model, cls._spec_model_class)

    @classmethod
    def _class_for(cls, loaded: Loaded, source: PathLike) -> Any:
        """The class that the files name, else the caller's, as long as it fits the algorithm."""
        if not issubclass(named := LAYER_CLASSES.get(loaded.class_name, object), Loading):
            raise ValueError(
                f"{source}: {loaded.class_name!r} is not a tokenizer of this release. Upgrade "
                "keras-tok."
            )
        for choice in (named, cls):
            if issubclass(choice, cls) and choice._runs(loaded.spec):
                return choice
        refuse_overrides(cls, "a tokenizer of another algorithm")
        algorithms = [
            c for c in LAYER_CLASSES.values() if LAYER_CLASSES["Tokenizer"] in c.__bases__
        ]
        others = [named] * (loaded.class_name != "Tokenizer") + algorithms
        return next(other for other in others if other._runs(loaded.spec))

    def save_to_preset(self, folder: PathLike) -> None:
        """Writes `keras_tok.json`, from which `from_preset(folder)` makes this tokenizer again."""
        # A user's subclass is saved as its nearest ancestor here, so loading imports nothing else.
        name = self.public_class.__name__
        write_saved(folder, self._engine.spec, name, asdict(self._engine.options))

    def export_to_transformers(self, folder: PathLike) -> None:
        """Writes `tokenizer.json` and `tokenizer_config.json` for `tokenizers` and transformers.

        The other keys of a config that is already there are kept. It warns of each rule that those
        files cannot express, and of the texts that it affects.
        """
        refuse_overrides(type(self), "`export_to_transformers`")
        export_spec(self._engine.spec, folder, self._engine.options.special_tokens_in_strings)


def export_spec(spec: Spec, folder: PathLike, special_tokens_in_strings: bool) -> None:
    for difference in write_for_transformers(spec, folder, special_tokens_in_strings):
        warnings.warn(f"The exported tokenizer can give other ids. {difference}", stacklevel=3)


def _suits(cls: Any, family: Family) -> bool:
    """Whether the class is the family's, or above or below that one."""
    own = LAYER_CLASSES[family.layer_class]
    return issubclass(own, cls) or issubclass(cls, own)


def _with_options(loaded: Loaded, request: Request) -> Loaded:
    """Builds into the Spec those options that any source can take. The layer takes the rest."""
    options = loaded.options | request.options
    if unusable := [name for name in _FAMILY_OPTIONS if name in options]:
        raise TypeError(
            f"`{unusable[0]}` cannot be set here: this tokenizer's own files decide its rules. "
            "Leave it out, or pass the vocabulary to a constructor that takes it."
        )
    spec = recipes.take_tokens(loaded.spec, options)
    names = ("add_prefix_space", "add_bos", "add_eos")
    space, *ends = (switch(name, options.pop(name)) if name in options else None for name in names)
    spec = spec if space is None else recipes.with_prefix_space(spec, space)
    return Loaded(recipes.with_ends(spec, *ends), loaded.class_name, options)
