"""The folder that `save_to_preset` writes: one JSON file with the class, options and Spec."""

import json
from typing import Any

from keras_tok.formats.nodes import Node
from keras_tok.formats.saved import spec_document, spec_from_document
from keras_tok.registry import TOKENIZERS
from keras_tok.spec import Spec
from keras_tok.storage.files import PathLike, errors_in
from keras_tok.storage.writing import output_folder, write_atomically

SAVED_FILE = "keras_tok.json"

_OPTIONS: dict[str, type] = {
    "sequence_length": int,
    "special_tokens_in_strings": bool,
    "output_dtype": str,
    "errors": str,
    "max_text_bytes": int,
}


def write_saved(folder: PathLike, spec: Spec, class_name: str, options: dict[str, Any]) -> None:
    document = {"class": class_name, "options": options, **spec_document(spec)}
    document = {"format_version": document["format_version"], **document}
    content = json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n"
    write_atomically(output_folder(folder) / SAVED_FILE, content.encode())


def is_saved(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("spec"), dict)


def read_saved(document: Any, path: PathLike) -> tuple[Spec, str, dict[str, Any]]:
    spec = spec_from_document(document, str(path))
    with errors_in(path):
        node = Node(document)["options"]
        if unknown := sorted(set(node.of(dict)) - set(_OPTIONS)):
            raise ValueError(f"the option {unknown[0]!r} is unknown. Is it from a newer keras_tok?")
        options: dict[str, Any] = {
            key: node[key].of(_OPTIONS[key]) for key in node.value if not node[key].is_null
        }
        if (name := Node(document)["class"].of(str)) not in TOKENIZERS:
            raise ValueError(f"{name!r} is not a tokenizer of this release. Upgrade keras-tok.")
        return spec, name, options
