"""A folder without a `tokenizer.json`: which family its files belong to, and with which options."""

import re
from dataclasses import replace
from typing import Any

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.sentencepiece_model import read_proto, sentencepiece_spec
from keras_tok.formats.transformers_config import TransformersConfig, with_config_tokens
from keras_tok.formats.vocabularies import read_vocabulary
from keras_tok.loading.families import FAMILIES, IN_TRANSFORMERS, MARIAN
from keras_tok.loading.family import Family, Loaded, Request
from keras_tok.loading.file_types import FILE_TYPES, file_type_of, load_file
from keras_tok.storage.files import Folder, errors_in
from keras_tok.storage.paths import AnyPath

# Settings that change the ids, with the only value that the families here follow.
_FIXED_SETTINGS = {
    "do_basic_tokenize": True,
    "keep_accents": False,
    "remove_space": True,
    "legacy": True,
    "never_split": [],
    "sp_model_kwargs": {},
}
# The end of the name of one model's GGUF files, as in "-Q4_K_M.gguf" and ".f16.gguf".
_PRECISION = re.compile(r"(?i)[-._](UD-)?([IT]?Q\d\w*|(B|MX)?FP?\d+\w*)(-\d+-of-\d+)?\.gguf$")
_CONTROL_PIECES = 16  # a proto lists its own symbols first


def read_original_files(folder: Folder, config: TransformersConfig, request: Request) -> Loaded:
    if path := _whole_file(folder):
        loaded = load_file(path, request)
        with errors_in(folder.name):
            return replace(loaded, spec=with_config_tokens(loaded.spec, config, overrule=False))
    family = _family_of(folder, config, request)
    for key, followed in _FIXED_SETTINGS.items():
        # `legacy` only says where the prefix goes.
        is_moot = key == "legacy" and config.settings.get("add_prefix_space") is False
        if not is_moot and (value := config.settings.get(key)) not in (None, followed):
            raise UnsupportedTokenizerError(
                f"{folder.name}: {key}={value!r} in tokenizer_config.json is not supported. "
                "Save it with transformers, which writes a tokenizer.json, and load that."
            )
    if family is None:
        spec = sentencepiece_spec(read_proto(_file(folder, "tokenizer.model")))
        with errors_in(folder.name):
            return Loaded(with_config_tokens(spec, config), "SentencePieceTokenizer")

    if family.reads_folder:
        return Loaded(family.describe(folder, config))
    files = [_file(folder, name) for name in family.files]
    options: dict[str, Any] = {
        option: config.setting(key, int if option == "extra_ids" else bool, None)
        for key, option in family.settings.items()
        if config.settings.get(key) is not None
    } | family.take_options(request.options)
    for name, infer in family.inferred.items():
        if name not in options:
            options[name] = infer(files[0])
    spec = family.describe(*files, **options)
    if family.roles_from_proto:
        family = replace(family, roles=spec.roles)
    with errors_in(folder.name):
        # A token that the files give as a bare string keeps its family's flags.
        flags = {token.content: token for token in family.tokens} | config.flags
        spec = with_config_tokens(spec, replace(config, flags=flags))
    if family.ends_from_config:
        family = _with_stated_ends(family, config)
    return Loaded(family.finish(spec, config.roles), family.layer_class)


def _whole_file(folder: Folder) -> AnyPath | None:
    """The file that holds a whole tokenizer, in a folder without a family's files."""
    if {"vocab.txt", "vocab.json"} & set(folder.names):
        return None
    if protos := _protos(folder):
        return path if file_type_of(path := folder.fetch(protos[0])).needs_pattern else None
    for pattern in filter(None, (kind.in_folder for kind in reversed(FILE_TYPES))):
        names = [
            name for name in folder.top_names if name[0] != "." and re.fullmatch(pattern, name)
        ]
        if len({_PRECISION.sub("", name) for name in names}) > 1:
            raise ValueError(
                f"{folder.name} has several tokenizers, such as {names[0]} and {names[-1]}. Pass "
                "one of them to from_file."
            )
        if names:
            return folder.fetch(names[0])
    return None


def _family_of(folder: Folder, config: TransformersConfig, request: Request) -> Family | None:
    """What the folder says; if it says nothing, the caller's class; else what its files show.

    None is a SentencePiece model as it is.
    """
    if config.family:
        if family := IN_TRANSFORMERS.get(config.family):
            return family
        raise UnsupportedTokenizerError(
            f"{folder.name} has no tokenizer.json, and its family, {config.family!r}, may have "
            f"rules that its files do not state. If transformers has a fast tokenizer for it, "
            "`AutoTokenizer.from_pretrained(...).save_pretrained(folder)` writes one that loads "
            "here. Or, if you know its rules, pass the files to a constructor."
        )
    if MARIAN.files[0] in folder.names:
        return MARIAN
    if request.family or request.wants_proto:
        return request.family
    for name in ("vocab.txt", "vocab.json"):
        if name in folder.names:
            candidates = [family for family in FAMILIES if family.files[:1] == (name,)]
            return _shown_family(candidates, read_vocabulary(_file(folder, name)))
    if protos := _protos(folder):
        return _family_of_proto(folder, protos[0])
    raise FileNotFoundError(
        f"{folder.name} has no tokenizer: none of keras_tok.json, tokenizer.json, vocab.txt, "
        "vocab.json with merges.txt, a SentencePiece .model, tekken.json or a .gguf model. Is it "
        'the right folder? For a diffusion model, pass subfolder="tokenizer".'
    )


def _shown_family(candidates: list[Family], tokens: tuple[str | None, ...]) -> Family | None:
    present = set(tokens)
    shown = [f for f in candidates if f.shown_by is not None and present.issuperset(f.shown_by)]
    return max(shown, key=lambda family: len(family.shown_by or ()), default=None)


def _family_of_proto(folder: Folder, name: str) -> Family | None:
    candidates = [family for family in FAMILIES if family.reads_proto and family.class_name]
    if not any(name in family.files for family in candidates):
        return None
    symbols = read_proto(_file(folder, name)).tokens[:_CONTROL_PIECES]
    if family := _shown_family(candidates, symbols):
        return family
    raise ValueError(
        f"{folder.name} has only {name}, which families use with different ids. Load it with its "
        f"class: {', '.join(str(f.class_name) for f in candidates)} or SentencePieceTokenizer."
    )


def _protos(folder: Folder) -> list[str]:
    return [name for name in folder.top_names if name.endswith(".model") and name[0] != "."]


def _file(folder: Folder, name: str) -> AnyPath:
    if name.endswith(".model") and name not in folder.names and len(_protos(folder)) == 1:
        name = _protos(folder)[0]
    return folder.required(name)


def _with_stated_ends(family: Family, config: TransformersConfig) -> Family:
    roles = replace(family.roles, **config.roles)
    add_bos = config.setting("add_bos_token", bool, family.templates[0].startswith("start"))
    add_eos = config.setting("add_eos_token", bool, False)
    parts = (
        ["start"] * bool(add_bos and roles.start) + ["$A"] + ["end"] * bool(add_eos and roles.end)
    )
    second = [f"{part.replace('$A', '$B')}:1" for part in parts]
    return replace(family, templates=(" ".join(parts), " ".join(parts + second)))
