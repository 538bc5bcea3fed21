"""The chat templates that transformers keeps beside a tokenizer. They are read, not compiled."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from keras_tok.formats.nodes import Node
from keras_tok.spec import Spec
from keras_tok.spec.vocabulary import check_encodable
from keras_tok.storage.files import Place, decode, errors_in, read_bytes, read_json, size_of
from keras_tok.storage.folder import Folder

DEFAULT = "default"
TEMPLATE_FILE = "chat_template.jinja"
NAMED_TEMPLATES = "additional_chat_templates"


def with_chat_template(spec: Spec, given: str | Mapping[str, str] | None) -> Spec:
    """The `chat_template=` option: Jinja source, a dict of them, or the name of one of its own."""
    if given is None:
        return spec
    if isinstance(given, str):
        given = {DEFAULT: dict(spec.chat_templates).get(given, given)}
    if not isinstance(given, Mapping) or not all(
        isinstance(part, str) for part in (*given, *given.values())
    ):
        raise TypeError(
            f"`chat_template` is Jinja source, or a dict of them by name, not {given!r:.80}. For "
            "a file, pass its text."
        )
    for source in given.values():
        check_encodable(source, "`chat_template`")
        if "{{" not in source and "{%" not in source:
            raise ValueError(
                f"`chat_template` is {source!r:.80}, which is neither Jinja source nor the name of "
                "one of this tokenizer's templates. For a file, pass its text."
            )
    return replace(spec, chat_templates=tuple(given.items()))


def read_chat_templates(folder: Folder, settings: Node, settings_file: object) -> dict[str, str]:
    """As in transformers, `.jinja` files win over `tokenizer_config.json`.

    `chat_template.json` is a multimodal processor's, and counts where the tokenizer has none.
    """
    try:
        return _templates(folder, settings, settings_file)
    except ValueError as error:
        warnings.warn(f"The tokenizer is loaded without a chat template. {error}", stacklevel=2)
        return {}


def _templates(folder: Folder, settings: Node, settings_file: object) -> dict[str, str]:
    names = {TEMPLATE_FILE: DEFAULT} | {
        name: Path(name).stem
        for name in folder.names
        if name.startswith(f"{NAMED_TEMPLATES}/") and name.endswith(".jinja")
    }
    paths = {name: path for file, name in names.items() if (path := folder.optional(file))}
    if paths:
        return {name: _read_source(path) for name, path in paths.items()}
    with errors_in(settings_file):
        if templates := _named(settings["chat_template"]):
            return templates
    if path := folder.optional("chat_template.json"):
        document = Node(read_json(path))
        with errors_in(path):
            return _named(document["chat_template"])
    return {}


def _read_source(path: Place) -> str:
    """Line ends are read as Python's `open` reads them, which is how transformers does."""
    source = decode(read_bytes(path), path) if size_of(path) else ""
    return source.replace("\r\n", "\n").replace("\r", "\n")


def _named(node: Node) -> dict[str, str]:
    if isinstance(node.value, list):
        return {item["name"].of(str): item["template"].of(str) for item in node.items()}
    if isinstance(node.value, dict):
        return {name: node[name].of(str) for name in node.value}
    return {DEFAULT: source} if (source := node.optional(str)) else {}
