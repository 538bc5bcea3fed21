"""A folder as transformers saves it: a `tokenizer.json` or original files, and their config."""

from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.fields import Field
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from keras_tok.formats.transformers_config import (
    TransformersConfig,
    read_transformers_config,
    with_config_tokens,
)
from keras_tok.loading.families import IN_TRANSFORMERS
from keras_tok.loading.family import Loaded, Request
from keras_tok.loading.original_files import read_original_files
from keras_tok.loading.transformers_classes import with_class_rules, with_stated_roles
from keras_tok.loading.transformers_settings import carried_settings, warn_of_unfollowed
from keras_tok.spec.recipes import rules_in
from keras_tok.storage.files import Folder, errors_in

_LENGTH_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")
# As in fairseq, these number their positions from the pad id plus one.
_AFTER_THE_PAD_ID = (
    "camembert data2vec-text esm ibert layoutlmv3 lilt longformer luke markuplm mpnet roberta "
    "roberta-prelayernorm xlm-roberta xlm-roberta-xl xmod"
)


def read_transformers_folder(folder: Folder, document: Any, request: Request) -> Loaded:
    """`document` is the parsed `tokenizer.json`, if the folder has one."""
    config = read_transformers_config(folder)
    if "tokenizer.json" in folder.names:
        spec = spec_from_tokenizer_json(document, folder.fetch("tokenizer.json"))
        with errors_in(folder.name):
            spec = with_class_rules(with_config_tokens(spec, config, overrule=False), config)
        family = IN_TRANSFORMERS.get(config.family or "")
        if family and family.padding_side == "left":
            spec = replace(spec, padding_side="left")
        loaded = Loaded(spec, (family and family.class_name) or "Tokenizer")
    else:
        loaded = read_original_files(folder, config, request)
    spec = _with_settings(with_stated_roles(loaded.spec, config), config)
    stated = rules_in(spec) if "tokenizer.json" in folder.names else {}
    warn_of_unfollowed(spec, config, {k: v for k, v in stated.items() if k not in request.options})
    if config.sentences.get("do_lower_case") is True and not rules_in(spec)["lowercase"]:
        spec = replace(spec, normalizers=(s.PythonFold(strip_accents=False), *spec.normalizers))
    with errors_in(folder.name):
        spec = _with_generation_ids(spec, config)
        spec = replace(spec, max_length=_max_length(config) or spec.max_length)
    typed_as_text = config.setting("split_special_tokens", bool, False)
    options = {"special_tokens_in_strings": False} if typed_as_text else {}
    return Loaded(spec, loaded.class_name, options)


def _with_settings(spec: s.Spec, config: TransformersConfig) -> s.Spec:
    sides: Any = {
        key: config.setting(key, str, getattr(spec, key))
        for key in ("padding_side", "truncation_side")
    }
    inputs = config.setting("model_input_names", list, [])
    if inputs and any(slot.segment for slot in spec.pair_template):
        spec = replace(spec, segments_on_request="token_type_ids" not in inputs)
    with errors_in(config.settings_file):
        control_tokens = tuple(Field(config.settings)["chat_control_tokens"].strings())
    language = config.setting("tgt_lang", str, "")
    return replace(
        spec,
        **sides,
        chat_templates=tuple(config.chat_templates.items()) or spec.chat_templates,
        chat_control_tokens=control_tokens,
        target_language=language if language and language in spec.token_ids else None,
        other_settings=carried_settings(config),
    )


def _max_length(config: TransformersConfig) -> int | None:
    """sentence-transformers cuts at its own length. The model's positions are the last resort."""

    def stated(settings: dict[str, Any], *keys: str) -> int:
        key = next((key for key in keys if settings.get(key) is not None), keys[0])
        value = Field(settings)[key]
        length = value.value if type(value.value) is float else value.of(int, 0)
        return int(length) if 1 <= length < 2**31 else 0  # a huge number stands for no limit

    length = stated(config.sentences, "max_seq_length")
    if length := length or stated(config.settings, "model_max_length", "max_len"):
        return length
    inner = config.model.get("text_config")
    model = inner if isinstance(inner, dict) else config.model
    length = stated(model, *_LENGTH_KEYS)
    if model.get("model_type") in _AFTER_THE_PAD_ID.split():
        length -= 1 + Field(model)["pad_token_id"].of(int, 1)
    return length if length > 0 else None


def _with_generation_ids(spec: s.Spec, config: TransformersConfig) -> s.Spec:
    """A model's table can be larger than its vocabulary. An id without a token is left out."""

    def ids_under(key: str, settings: dict[str, Any]) -> list[int]:
        value = Field(settings)[key]
        listed = value.items() if isinstance(value.value, list) else [value]
        ids = [each.of(int, -1) for each in listed]
        return [id_ for id_ in ids if 0 <= id_ < len(spec.target_side.vocabulary)]

    key = "decoder_start_token_id"
    starts = ids_under(key, config.generation) or ids_under(key, config.model)
    stops = ids_under("eos_token_id", config.generation)
    start = starts[0] if starts else spec.decoder_start_id
    return replace(spec, decoder_start_id=start, stop_ids=tuple(stops) or spec.stop_ids)
