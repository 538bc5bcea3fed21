"""A folder as transformers saves it: a `tokenizer.json` or original files, and their config."""

import warnings
from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.chat_templates import read_chat_templates
from keras_tok.formats.files import errors_in
from keras_tok.formats.folder import Folder
from keras_tok.formats.nodes import Node
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from keras_tok.formats.transformers_config import (
    TransformersConfig,
    read_transformers_config,
    with_missing_config_tokens,
)
from keras_tok.loading.families import BERT, GPT2, IN_TRANSFORMERS
from keras_tok.loading.loaded import Loaded, Request, rules_in
from keras_tok.loading.original_files import read_original_files

_RULES = BERT.settings | GPT2.settings


def read_transformers_folder(folder: Folder, document: Any, request: Request) -> Loaded:
    """`document` is the parsed `tokenizer.json`, if the folder has one."""
    config, chosen = read_transformers_config(folder), set(request.options)
    if "tokenizer.json" in folder.names:
        loaded = _from_tokenizer_json(folder, document, config)
        _warn_of_contradictions(folder, loaded.spec, config, chosen)
    else:
        loaded = read_original_files(folder, config, request)
    spec = loaded.spec
    templates = read_chat_templates(folder, Node(config.settings), config.settings_file)
    start = config.decoder_start_id
    sides: Any = {
        key: config.setting(key, str, getattr(spec, key))
        for key in ("padding_side", "truncation_side")
    }
    spec = replace(
        spec,
        **sides,
        max_length=config.max_length,
        decoder_start_id=start if start is not None and start < len(spec.vocabulary) else None,
        chat_templates=tuple(templates.items()),
        chat_tokens=tuple(config.named_tokens.items()) if templates else (),
    )
    typed_as_text = config.setting("split_special_tokens", bool, False)
    options = {"special_tokens_in_strings": False} if typed_as_text else {}
    return Loaded(spec, loaded.class_name, options)


def _from_tokenizer_json(folder: Folder, document: Any, config: TransformersConfig) -> Loaded:
    spec = spec_from_tokenizer_json(document, folder.fetch("tokenizer.json"))
    with errors_in(folder.name):
        spec = with_missing_config_tokens(spec, config)
    spec = replace(spec, roles=replace(spec.roles, **config.roles))
    if (family := IN_TRANSFORMERS.get(config.family or "")) is None:
        return Loaded(spec)
    if family.padding_side == "left":
        spec = replace(spec, padding_side="left")
    return Loaded(spec, family.class_name or "Tokenizer")


def _warn_of_contradictions(
    folder: Folder, spec: s.Spec, config: TransformersConfig, chosen: set[str]
) -> None:
    rules = rules_in(spec)
    for key, rule in _RULES.items():
        stated = config.settings.get(key)
        if isinstance(stated, bool) and stated != rules.get(rule, stated) and rule not in chosen:
            warnings.warn(
                f"{folder.name}: tokenizer_config.json has {key}={stated}, and tokenizer.json says "
                "otherwise. That file decides here, and transformers may give other ids. To follow "
                "the config, load and save the folder with transformers.",
                stacklevel=2,
            )
