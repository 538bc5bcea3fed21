"""`tokenizer_config.json` and the chat templates, written among the files that a folder has."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from keras_tok.formats.chat_templates import DEFAULT, NAMED_TEMPLATES, TEMPLATE_FILE
from keras_tok.formats.files import errors_in, read_json
from keras_tok.formats.nodes import Node
from keras_tok.formats.preset_folder import SAVED_FILE
from keras_tok.spec import Spec
from keras_tok.spec.roles import ROLE_KEYS

_CONFIG = "tokenizer_config.json"
_OLDER_FILES = ("special_tokens_map.json", "added_tokens.json")


def as_json(document: dict[str, Any]) -> str:
    return json.dumps(document, ensure_ascii=False, indent=1)


def config_files(
    spec: Spec, folder: Path, special_in_strings: bool
) -> tuple[dict[str, str], list[str]]:
    """The files to write, and a warning for each thing that stays and can change the ids."""
    added = {entry.token.content for entry in spec.added}
    # transformers would add a role's token that is not an added one, or start to look for it.
    kept = {
        key: value
        for key, value in _earlier_config(folder / _CONFIG).items()
        if key not in ROLE_KEYS.values() or added.issuperset(_tokens_in(value))
    }
    roles = {ROLE_KEYS[role]: name for role, name in asdict(spec.roles).items()}
    named = {key: name for key, name in (*spec.chat_tokens, *roles.items()) if name in added}
    defaults = {"model_max_length": spec.max_length} if spec.max_length else {}
    inputs = ["input_ids", *["token_type_ids"] * spec.takes_segments, "attention_mask"]
    config: dict[str, Any] = {
        **defaults,
        **kept,
        "tokenizer_class": "PreTrainedTokenizerFast",
        **named,
        "padding_side": spec.padding_side,
        "split_special_tokens": not special_in_strings,
        "clean_up_tokenization_spaces": False,
        "model_input_names": inputs,
    }
    if spec.truncation_side == "left":
        config["truncation_side"] = "left"
    # With this key, transformers passes over the older files, which describe the earlier tokens.
    if "added_tokens_decoder" in kept or any((folder / name).exists() for name in _OLDER_FILES):
        config["added_tokens_decoder"] = {str(a.id): asdict(a.token) for a in spec.added}
    files = _with_templates(config, dict(spec.chat_templates), folder)
    return files | {_CONFIG: as_json(config)}, _leftovers(config, spec, added, folder)


def _earlier_config(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        document = Node(read_json(path))
        with errors_in(path):
            return document.of(dict)
    except ValueError as error:
        raise ValueError(
            f"{error} The export would lose its keys: mend it, or delete it."
        ) from None


def _with_templates(
    config: dict[str, Any], templates: dict[str, str], folder: Path
) -> dict[str, str]:
    """Puts them in the config. Where the folder has files that win over that, gives those too."""
    if not templates:
        return {}
    listed = [{"name": name, "template": source} for name, source in templates.items()]
    config["chat_template"] = templates[DEFAULT] if list(templates) == [DEFAULT] else listed
    if not (folder / TEMPLATE_FILE).exists() and not any(folder.glob(f"{NAMED_TEMPLATES}/*.jinja")):
        return {}
    return {
        TEMPLATE_FILE if name == DEFAULT else f"{NAMED_TEMPLATES}/{Path(name).name}.jinja": source
        for name, source in templates.items()
    }


def _leftovers(config: dict[str, Any], spec: Spec, added: set[str], folder: Path) -> list[str]:
    warnings = [
        f"{_CONFIG} keeps {key}, whose {strangers[0]!r} is no added token of this tokenizer. "
        "Delete that key."
        for key, value in config.items()
        if key.endswith(("_token", "_special_tokens"))
        and (strangers := [name for name in _tokens_in(value) if name not in added])
    ]
    if config.get("truncation_side", "right") != spec.truncation_side:
        warnings.append(f"{_CONFIG} keeps truncation_side. To cut on the right, delete that key.")
    if "auto_map" in config:
        warnings.append(f"{_CONFIG} keeps auto_map, which names other code. Delete that key.")
    if (folder / SAVED_FILE).exists():
        warnings.append(
            f"{folder} also has a {SAVED_FILE}, which from_preset reads instead of this export. "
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
