"""The chat templates that transformers keeps beside a tokenizer. They are read, not compiled."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_tok.formats.fields import Field, opened_config
from keras_tok.spec import Spec
from keras_tok.spec.vocabulary import check_encodable
from keras_tok.storage.files import Folder, decode, errors_in, read_bytes
from keras_tok.storage.paths import PathLike

DEFAULT = "default"
TEMPLATE_FILE = "chat_template.jinja"
NAMED_TEMPLATES = "additional_chat_templates"


def with_chat_template(spec: Spec, given: str | Mapping[str, str] | None) -> Spec:
    """The `chat_template=` option: Jinja source, a dict of them, or the name of one of its own."""
    if given is None:
        return spec
    own = dict(spec.chat_templates)
    if isinstance(given, str):
        given = {DEFAULT: own.get(given, given)}
    if not isinstance(given, Mapping) or not all(
        isinstance(part, str) for part in (*given, *given.values())
    ):
        raise TypeError(
            f"`chat_template` is Jinja source, or a dict of them by name, not {given!r:.80}. For "
            "a file, pass its text."
        )
    for source in given.values():
        check_encodable(source, "`chat_template`")
        if not is_jinja(source) and source not in own.values():
            raise ValueError(
                f"`chat_template` is {source!r:.80}, which is neither Jinja source nor the name of "
                f"one of this tokenizer's templates, {list(own)}. For a file, pass its text."
            )
    return replace(spec, chat_templates=tuple(given.items()))


def is_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text


def template_name(file: str) -> str | None:
    """Returns the name of the template that a folder's file holds, if it holds one."""
    if file.startswith(f"{NAMED_TEMPLATES}/") and file.endswith(".jinja"):
        return Path(file).stem
    return DEFAULT if file == TEMPLATE_FILE else None


def read_chat_templates(folder: Folder, settings: dict[str, Any]) -> dict[str, str]:
    """As in transformers, `.jinja` files win over `tokenizer_config.json`.

    `chat_template.json` is a multimodal processor's, and counts where the tokenizer has none.
    """
    files = sorted(filter(template_name, folder.names), key=lambda file: file != TEMPLATE_FILE)
    if files:
        return {str(template_name(file)): read_template(folder.fetch(file)) for file in files}
    with errors_in(f"{folder.name}/tokenizer_config.json"):
        if templates := _named(Field(settings)["chat_template"]):
            return templates
    with opened_config(folder, "chat_template.json") as document:
        return _named(document["chat_template"])


def read_template(path: PathLike) -> str:
    """Line ends are read as Python's `open` reads them, which is how transformers does."""
    return decode(read_bytes(path), path).replace("\r\n", "\n").replace("\r", "\n")


def _named(node: Field) -> dict[str, str]:
    if isinstance(node.value, list):
        return {item["name"].of(str): item["template"].of(str) for item in node.items()}
    if isinstance(node.value, dict):
        return {name: node[name].of(str) for name in node.value}
    return {DEFAULT: source} if (source := node.optional(str)) else {}
