"""The ways in and out of a tokenizer that go through files: loading, saving and training."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, Self

from keras_tok import registry, training
from keras_tok.formats.files import PathLike
from keras_tok.formats.preset_folder import Saved, write_saved
from keras_tok.formats.tokenizer_json.write import write_for_transformers
from keras_tok.layers.engine import Engine
from keras_tok.loading.presets import PRESETS
from keras_tok.options import whole_number
from keras_tok.spec.vocabulary import as_added_tokens


class _Presets:
    """A property that also works on the class."""

    def __get__(self, instance: object, cls: type) -> dict[str, dict[str, Any]]:
        return {
            name: {
                "description": preset.description,
                "aliases": list(preset.aliases),
                "metadata": {"description": preset.description},  # where keras-hub has it
            }
            for name, preset in PRESETS.items()
            if issubclass(family := registry.find(preset.family), cls) or issubclass(cls, family)
        }


class Loading:
    """The part of `Tokenizer` that reads and writes files."""

    _engine: Engine

    presets = _Presets()

    @classmethod
    def from_preset(cls, name: PathLike, **options: Any) -> Self:
        """Loads a built-in preset, `"hf://owner/repo"` (optionally `@revision`), or a folder.

        A folder or repository gives the same ids whichever class loads it: from this package's own
        saved file if there is one, else from `tokenizer.json`, else from the family's files.
        """
        from keras_tok.loading.sources import load_preset  # the families subclass this class

        return load_preset(cls, name, options)

    @classmethod
    def from_file(cls, path: PathLike, *, pattern: str | None = None, **options: Any) -> Self:
        """Loads a `tokenizer.json`, a SentencePiece `.model`, or a `.tiktoken` file.

        The last needs a `pattern`: `"gpt2"`, `"cl100k"`, `"llama3"`, `"qwen2"`, `"o200k"` or a
        regular expression. Its special tokens can be given as a dict from token to id.
        """
        from keras_tok.loading.sources import load_file

        return load_file(cls, path, pattern, options)

    def save_to_preset(self, folder: PathLike) -> None:
        """Writes `keras_tok.json`, from which `from_preset(folder)` makes this tokenizer again."""
        # A user's subclass is saved as its nearest ancestor here, so loading imports nothing else.
        name = next(c.__name__ for c in type(self).__mro__ if c.__module__.startswith("keras_tok."))
        write_saved(folder, Saved(name, asdict(self._engine.options), self._engine.spec))

    def export_to_transformers(self, folder: PathLike) -> None:
        """Writes `tokenizer.json` and `tokenizer_config.json` for `tokenizers` and transformers.

        Warns of each rule that those files cannot express, and of the texts that it affects.
        """
        in_strings = self._engine.options.special_tokens_in_strings
        for difference in write_for_transformers(self._engine.spec, folder, in_strings):
            warnings.warn(f"The exported tokenizer can give other ids. {difference}", stacklevel=2)

    @classmethod
    def train(
        cls,
        data: Any = None,
        *,
        files: PathLike | Iterable[PathLike] | None = None,
        vocabulary_size: int,
        field: str | None = None,
        **options: Any,
    ) -> Self:
        """Learns a vocabulary from text that is normalised and split as the result will do it.

        Args:
            data: An iterable of strings, or a `tf.data.Dataset` of them.
            files: Paths or globs of text, JSON Lines, CSV or TSV files, plain or gzipped.
            vocabulary_size: The size of the result, with its special tokens.
            field: The key or column of `files` that holds the text, if not `"text"`.
            **options: Those of the constructor. SentencePiece models also take `model_type`,
                `character_coverage`, `byte_fallback` and `sample_bytes`.
        """
        if not hasattr(cls, "_learn"):
            raise TypeError(
                f"{cls.__name__} has no vocabulary to learn. Train WordTokenizer, "
                "WordPieceTokenizer, BytePairTokenizer, SentencePieceTokenizer or a family."
            )
        special = as_added_tokens(options.pop("special_tokens", ()), special=True)
        job = training.Job(
            training.Corpus(data, files, field),
            whole_number("vocabulary_size", vocabulary_size, least=1),
            tuple(special),
        )
        rules, layer_options = _sorted_options(cls, options)
        learned = cls._learn(job, **rules)  # type: ignore[attr-defined]
        return cls(*learned, special_tokens=special, **layer_options)  # type: ignore[call-arg]


def _sorted_options(cls: type, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that bear on learning, and those that the constructor takes.

    Every one is checked now, so that a slip does not cost a whole training run.
    """
    tokenizer = registry.find("Tokenizer")
    common = _keywords(tokenizer) | {"name"}
    own = _keywords(cls)
    is_sentencepiece = issubclass(cls, registry.find("SentencePieceTokenizer"))
    trainers = set(training.SENTENCEPIECE_OPTIONS if is_sentencepiece else ())
    if unknown := sorted(set(options) - common - own - trainers):
        raise TypeError(
            f"{cls.__name__}.train has no option `{unknown[0]}`. "
            f"It takes {', '.join(sorted(own | trainers | common))}."
        )
    registry.find("ByteTokenizer")(**{key: options[key] for key in common & set(options)})
    rules = (own - {"add_bos", "add_eos"}) | trainers
    return (
        {key: value for key, value in options.items() if key in rules},
        {key: value for key, value in options.items() if key not in trainers},
    )


def _keywords(cls: Any) -> set[str]:
    parameters = inspect.signature(cls.__init__).parameters.values()
    return {parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY}
