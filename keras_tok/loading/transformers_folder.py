"""A folder as transformers saves it: a `tokenizer.json` or original files, and their config."""

from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.chat_templates import read_chat_templates
from keras_tok.formats.model_config import (
    SENTENCE_FILE,
    longest_input,
    optional_settings,
    with_generation_ids,
)
from keras_tok.formats.nodes import Node
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from keras_tok.formats.transformers_config import (
    TransformersConfig,
    read_transformers_config,
    with_missing_config_tokens,
)
from keras_tok.loading.families import IN_TRANSFORMERS
from keras_tok.loading.original_files import read_original_files
from keras_tok.loading.request import Loaded, Request, rules_in
from keras_tok.loading.transformers_classes import with_class_rules, with_stated_roles
from keras_tok.loading.transformers_settings import (
    carried_settings,
    warn_of_contradictions,
    warn_of_unfollowed,
)
from keras_tok.storage.files import errors_in
from keras_tok.storage.folder import Folder


def read_transformers_folder(folder: Folder, document: Any, request: Request) -> Loaded:
    """`document` is the parsed `tokenizer.json`, if the folder has one."""
    config, chosen = read_transformers_config(folder), set(request.options)
    if "tokenizer.json" in folder.names:
        loaded = _from_tokenizer_json(folder, document, config)
        warn_of_contradictions(folder.name, loaded.spec, config, chosen)
    else:
        loaded = read_original_files(folder, config, request)
    spec = _with_settings(with_stated_roles(loaded.spec, config), folder, config)
    spec = with_generation_ids(spec, folder, config)
    warn_of_unfollowed(folder.name, spec, config)
    of_sentences = optional_settings(folder, SENTENCE_FILE)
    if of_sentences.get("do_lower_case") is True and not rules_in(spec)["lowercase"]:
        spec = replace(spec, normalizers=(s.PythonFold(strip_accents=False), *spec.normalizers))
    length = longest_input(folder.name, config, of_sentences)
    spec = replace(spec, max_length=length or spec.max_length)
    typed_as_text = config.setting("split_special_tokens", bool, False)
    options = {"special_tokens_in_strings": False} if typed_as_text else {}
    return Loaded(spec, loaded.class_name, options)


def _from_tokenizer_json(folder: Folder, document: Any, config: TransformersConfig) -> Loaded:
    spec = spec_from_tokenizer_json(document, folder.fetch("tokenizer.json"))
    with errors_in(folder.name):
        spec = with_class_rules(with_missing_config_tokens(spec, config), config)
    if (family := IN_TRANSFORMERS.get(config.family or "")) is None:
        return Loaded(spec)
    if family.padding_side == "left":
        spec = replace(spec, padding_side="left")
    return Loaded(spec, family.class_name or "Tokenizer")


def _with_settings(spec: s.Spec, folder: Folder, config: TransformersConfig) -> s.Spec:
    settings = Node(config.settings)
    templates = read_chat_templates(folder, settings, config.settings_file)
    sides: Any = {
        key: config.setting(key, str, getattr(spec, key))
        for key in ("padding_side", "truncation_side")
    }
    inputs = config.setting("model_input_names", list, [])
    if inputs and any(slot.segment for slot in spec.pair_template):
        spec = replace(spec, segments_on_request="token_type_ids" not in inputs)
    with errors_in(config.settings_file):
        listed = settings["chat_control_tokens"]
        control_tokens = () if listed.is_null else tuple(item.of(str) for item in listed.items())
    language = config.setting("tgt_lang", str, "")
    return replace(
        spec,
        **sides,
        chat_templates=tuple(templates.items()) or spec.chat_templates,
        chat_control_tokens=control_tokens,
        target_language=language if language and language in spec.token_ids else None,
        other_settings=carried_settings(config),
    )
