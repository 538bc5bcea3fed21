"""`tokenizer_config.json` and the chat templates, written among the files that a folder has."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from keras_tok.formats.chat_templates import DEFAULT, NAMED_TEMPLATES, TEMPLATE_FILE, template_name
from keras_tok.formats.saved import SAVED_FILE
from keras_tok.formats.transformers_config import GENERATION_FILE
from keras_tok.spec import Spec
from keras_tok.spec.roles import ROLE_KEYS, conventional_roles
from keras_tok.storage.files import Folder
from keras_tok.storage.paths import AnyPath

_CONFIG = "tokenizer_config.json"
_OLDER_FILES = {"special_tokens_map.json", "added_tokens.json"}


def as_json(document: dict[str, Any]) -> str:
    return json.dumps(document, ensure_ascii=False, indent=1)


def config_files(
    spec: Spec, folder: AnyPath, special_in_strings: bool
) -> tuple[dict[str, str | None], list[str]]:
    """Each file's text, or None to delete it; and a warning for each leftover that matters."""
    added = {entry.token.content for entry in spec.added}
    earlier = Folder.at(folder)
    # transformers would add a role's token that is not an added one, or start to look for it.
    kept = {
        key: value
        for key, value in earlier.config(_CONFIG).items()
        if key not in ROLE_KEYS.values() or added.issuperset(_tokens_in(value))
    }
    defaults = {"model_max_length": spec.max_length} if spec.max_length else {}
    inputs = ["input_ids", *["token_type_ids"] * spec.takes_segments, "attention_mask"]
    config: dict[str, Any] = {
        **defaults,
        **kept,
        "model_input_names": inputs,
        **{key: json.loads(value) for key, value in spec.other_settings},
        "tokenizer_class": "PreTrainedTokenizerFast",
        **_named_tokens(spec, added, kept),
        "padding_side": spec.padding_side,
        "split_special_tokens": not special_in_strings,
        "clean_up_tokenization_spaces": False,
    }
    if spec.truncation_side == "left":
        config["truncation_side"] = "left"
    # With this key, transformers passes over the older files, which describe the earlier tokens.
    if "added_tokens_decoder" in kept or _OLDER_FILES & {*earlier.names}:
        config["added_tokens_decoder"] = {str(a.id): asdict(a.token) for a in spec.added}
    files = _with_templates(config, dict(spec.chat_templates), earlier)
    has_model = {"config.json", GENERATION_FILE} & {*earlier.names}  # whose own settings stay
    if not has_model and set(spec.stop_ids) - {spec.token_ids.get(spec.roles.end or "")}:
        files[GENERATION_FILE] = as_json({"eos_token_id": spec.stop_ids})
    return files | {_CONFIG: as_json(config)}, _leftovers(config, spec, added, earlier)


def _named_tokens(spec: Spec, added: set[str], kept: dict[str, Any]) -> dict[str, str | None]:
    roles = {ROLE_KEYS[role]: name for role, name in asdict(spec.roles).items()}
    stated = dict(spec.chat_tokens or ())
    # A template would print a role that we only guessed, where the model's own files give nothing.
    is_exact = spec.chat_templates and spec.chat_tokens is not None
    given = [*stated.items(), *(() if is_exact else roles.items())]
    guessed = asdict(conventional_roles(spec))
    unset = [key for role, key in ROLE_KEYS.items() if guessed[role] and not roles[key]]
    nulls = dict.fromkeys(key for key in unset if key not in kept)
    return nulls | {key: name for key, name in given if name in added}


def _with_templates(
    config: dict[str, Any], templates: dict[str, str], folder: Folder
) -> dict[str, str | None]:
    """Puts them in the config. Where the folder has files that win over that, gives those too."""
    if not templates:
        return {}
    listed = [{"name": name, "template": source} for name, source in templates.items()]
    config["chat_template"] = templates[DEFAULT] if list(templates) == [DEFAULT] else listed
    if not (earlier := [*filter(template_name, folder.names)]):
        return {}
    return dict.fromkeys(earlier) | {
        TEMPLATE_FILE if name == DEFAULT else f"{NAMED_TEMPLATES}/{Path(name).name}.jinja": source
        for name, source in templates.items()
    }


def _leftovers(config: dict[str, Any], spec: Spec, added: set[str], folder: Folder) -> list[str]:
    warnings = [
        f"{_CONFIG} keeps {key}, whose {strangers[0]!r} is no added token of this tokenizer. "
        "Delete that key."
        for key, value in config.items()
        if key.endswith(("_token", "_special_tokens"))
        and (strangers := [name for name in _tokens_in(value) if name not in added])
    ]
    if config.get("truncation_side", "right") != spec.truncation_side:
        warnings.append(f"{_CONFIG} keeps truncation_side. To cut on the right, delete that key.")
    if not spec.chat_templates and (earlier := [*filter(template_name, folder.names)]):
        warnings.append(
            f"This tokenizer has no chat template, so {folder.name} keeps its {earlier[0]}, which "
            "will be loaded with it. Delete that if it is another model's."
        )
    if spec.target_language:
        warnings.append("transformers will put `text_target` in the source's language.")
    if "auto_map" in config:
        warnings.append(f"{_CONFIG} keeps auto_map, which names other code. Delete that key.")
    if SAVED_FILE in folder.names:
        warnings.append(
            f"{folder.name} also has a {SAVED_FILE}, which from_preset reads, not this export. "
            "Delete it, or write it again with save_to_preset."
        )
    return warnings


def _tokens_in(value: Any) -> list[str]:
    """A token is a string or an object, and a key may have a list or a dict of them."""
    if isinstance(value, dict):
        value = value["content"] if "content" in value else list(value.values())
    if isinstance(value, list):
        return [name for item in value for name in _tokens_in(item)]
    return [value] if isinstance(value, str) else []
