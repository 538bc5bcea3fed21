"""A folder without a `tokenizer.json`: which family its files belong to, and with which options."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keras_tok import models
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.files import errors_in
from keras_tok.formats.sentencepiece_model import read_proto, sentencepiece_spec
from keras_tok.formats.transformers_config import TransformersConfig, with_config_tokens
from keras_tok.formats.vocabularies import read_vocabulary
from keras_tok.layers.constructors import SentencePieceTokenizer
from keras_tok.loading.family import Family
from keras_tok.spec import Roles, Spec, Vocabulary

_CLASSES = [getattr(models, name) for name in models.__all__]
# In transformers these are a SentencePiece model as it is, with its start token before each text.
_LLAMA = Family(
    name="Llama",
    describe=lambda proto: sentencepiece_spec(read_proto(proto)),
    files=("tokenizer.model",),
    known_as=("llama", "mistral", "mixtral", "gemma"),
    roles=Roles(),  # the model's own
)
# Settings that change the ids, with the only value that the families here follow.
_FIXED_SETTINGS = {
    "do_basic_tokenize": True,
    "keep_accents": False,
    "remove_space": True,
    "legacy": True,
    "never_split": [],
    "sp_model_kwargs": {},
}


@dataclass(frozen=True)
class Folder:
    """A local folder or a hub repository. `find` gives the local path of a file, if it has it."""

    name: str
    names: tuple[str, ...]
    find: Callable[[str], Path | None]


def family_named(name: str | None) -> Any:
    return next((cls for cls in _CLASSES if name in cls._family.known_as), None)


def read_original_files(
    asked: Any,
    folder: Folder,
    config: TransformersConfig,
    callers_options: Callable[[Family], dict[str, Any]],
) -> tuple[Any, Spec]:
    _check_settings(folder, config)
    if config.family in _LLAMA.known_as:
        cls, family = SentencePieceTokenizer, _LLAMA
    elif (cls := _class_of(asked, folder, config)) is SentencePieceTokenizer:
        spec = sentencepiece_spec(read_proto(_file(folder, "tokenizer.model")))
        with errors_in(folder.name):
            spec = with_config_tokens(spec, config)
        return cls, replace(spec, roles=replace(spec.roles, **config.roles))
    else:
        family = cls._family

    files = [_file(folder, name) for name in family.files]
    options = {
        option: config.setting(key, int if key == "extra_ids" else bool, None)
        for key, option in family.settings.items()
        if config.settings.get(key) is not None
    } | callers_options(family)
    if family.name == "BERT" and "lowercase" not in options:
        options["lowercase"] = _is_uncased(read_vocabulary(files[0]), folder, config)
    spec = family.describe(*files, **options)
    with errors_in(folder.name):
        spec = with_config_tokens(spec, config.with_default_flags(family.tokens))
    if family is _LLAMA:
        family = _with_stated_ends(replace(family, roles=spec.roles), config, add_bos=True)
    elif family.template == "$A":
        family = _with_stated_ends(family, config, add_bos=False)
    return cls, family.finish(spec, config.roles)


def _check_settings(folder: Folder, config: TransformersConfig) -> None:
    for key, followed in _FIXED_SETTINGS.items():
        if (value := config.settings.get(key)) is not None and value != followed:
            raise UnsupportedTokenizerError(
                f"{folder.name}: {key}={value!r} in tokenizer_config.json is not supported. "
                "Save it with transformers, which writes a tokenizer.json, and load that."
            )


def _class_of(asked: Any, folder: Folder, config: TransformersConfig) -> Any:
    """What the folder says; if it says nothing, the caller's class; else what its files show."""
    if config.family:
        if cls := family_named(config.family):
            return cls
        raise UnsupportedTokenizerError(
            f"{folder.name} has no tokenizer.json, and its family, {config.family!r}, may have "
            "rules that its files do not state. Save it with transformers, which writes a "
            "tokenizer.json, or pass the files to a constructor."
        )
    if cls := next((cls for cls in _CLASSES if issubclass(asked, cls)), None):
        return cls
    if issubclass(asked, SentencePieceTokenizer):
        return SentencePieceTokenizer
    if "vocab.txt" in folder.names:
        return models.BertTokenizer
    if "vocab.json" in folder.names:
        tokens = set(read_vocabulary(_file(folder, "vocab.json")))
        if ">>TITLE<<" in tokens:
            return models.FalconTokenizer
        is_roberta = {"<s>", "</s>", "<pad>", "<mask>"} <= tokens
        return models.RobertaTokenizer if is_roberta else models.GPT2Tokenizer
    if protos := _protos(folder):
        return _class_of_proto(folder, protos[0])
    if ranks := [name for name in folder.names if name.endswith(".tiktoken")]:
        raise ValueError(
            f"{folder.name} has only {ranks[0]}, which does not say how text is split into words. "
            "Load that file with Tokenizer.from_file(path, pattern=...)."
        )
    raise FileNotFoundError(
        f"{folder.name} has no tokenizer: none of keras_tok.json, tokenizer.json, vocab.txt, "
        "vocab.json with merges.txt, or a SentencePiece .model. Is it the right folder?"
    )


def _class_of_proto(folder: Folder, name: str) -> Any:
    if name not in ("spiece.model", "sentencepiece.bpe.model"):
        return SentencePieceTokenizer
    symbols = set(read_proto(_file(folder, name)).tokens[:16])
    if {"[CLS]", "[SEP]", "<pad>"} <= symbols:
        return models.AlbertTokenizer
    if {"<cls>", "<sep>", "<eod>"} <= symbols:
        return models.XLNetTokenizer
    raise ValueError(
        f"{folder.name} has only {name}, which families use with different ids. Load it with its "
        "class: AlbertTokenizer, T5Tokenizer, XLMRobertaTokenizer, XLNetTokenizer or "
        "SentencePieceTokenizer."
    )


def _protos(folder: Folder) -> list[str]:
    return [name for name in folder.names if name.endswith(".model") and name[0] != "."]


def _file(folder: Folder, name: str) -> Path:
    if name.endswith(".model") and name not in folder.names and len(_protos(folder)) == 1:
        name = _protos(folder)[0]
    if path := folder.find(name):
        return path
    present = ", ".join(folder.names[:12]) or "nothing"
    raise FileNotFoundError(f"{folder.name} has no tokenizer.json and no {name}. It has {present}.")


def _is_uncased(tokens: Vocabulary, folder: Folder, config: TransformersConfig) -> bool:
    """Where nothing says, the vocabulary does: an uncased one has no word with a capital."""
    cased = any(
        token and token.isascii() and token.isalpha() and not token.islower() for token in tokens
    )
    if cased and config.family:
        warnings.warn(
            f"{folder.name} does not state do_lower_case. Its vocabulary has capitals, so case is "
            "kept, where transformers would lowercase. Pass `lowercase` to choose.",
            stacklevel=6,
        )
    return not cased


def _with_stated_ends(family: Family, config: TransformersConfig, *, add_bos: bool) -> Family:
    roles = replace(family.roles, **config.roles)
    start = "start" if config.setting("add_bos_token", bool, add_bos) and roles.start else ""
    end = "end" if config.setting("add_eos_token", bool, False) and roles.end else ""
    template = f"{start} $A {end}"
    return replace(family, template=template, pair_template=f"{template} {start} $B {end}")
