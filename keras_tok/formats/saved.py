"""This package's own format: a Spec as versioned JSON, and that JSON packed for a layer's config.

A step is `{"type": class name, field: value, ...}`. A field at its default is left out, so a field
that a later release adds leaves old files whole: versions 2 and 3 only added to version 1. Reading
builds only the classes in `keras_tok.spec`, and checks every value against its field's annotation.
"""

import base64
import dataclasses
import hashlib
import json
import types
import typing
import zlib
from functools import cache
from typing import Any

from keras_tok import spec as spec_module
from keras_tok.formats.checks import check_spec
from keras_tok.formats.fields import Field
from keras_tok.spec import AddedToken, Spec
from keras_tok.storage.files import MAX_FILE_BYTES, errors_in, parse_json
from keras_tok.storage.paths import PathLike
from keras_tok.storage.publishing import write_files

FORMAT_VERSION = 3

_CLASSES = {
    name: value for name, value in vars(spec_module).items() if dataclasses.is_dataclass(value)
}
_annotations = cache(typing.get_type_hints)
_SCALARS = (str, int, float, bool, types.NoneType)


def compress_spec(spec: Spec) -> str:
    """The Spec as one compressed ASCII string."""
    return base64.b64encode(zlib.compress(_compact(spec_document(spec)), 1)).decode()


def decompress_spec(text: str) -> Spec:
    where = "The saved tokenizer"
    inflater = zlib.decompressobj()
    try:
        raw = inflater.decompress(base64.b64decode(text, validate=True), MAX_FILE_BYTES)
    except (zlib.error, ValueError, TypeError) as error:
        raise ValueError(f"{where} is damaged ({error}). Save it again.") from None
    if not inflater.eof:
        raise ValueError(f"{where} is cut off, or unpacks to more than the limit. Copy it again.")
    return spec_from_document(parse_json(raw, where), where)


def fingerprint(spec: Spec) -> str:
    """A SHA-256 of all that decides the bare ids. Roles, templates and decoders are left out."""
    deciding = Spec(
        spec.model,
        spec.normalizers,
        spec.splitters,
        tuple(sorted(spec.added, key=lambda added: (added.id, added.token.content))),
        spec.id_map,
        leading_ids=spec.leading_ids,
        trailing_ids=spec.trailing_ids,
    )
    return hashlib.sha256(_compact(_to_json(deciding))).hexdigest()


def spec_document(spec: Spec) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "spec": _to_json(spec)}


def spec_from_document(document: Any, where: str) -> Spec:
    version = document.get("format_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError(f"{where} has no format_version, so keras_tok did not write it.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{where} has format version {version}, and this release of keras_tok reads up to "
            f"{FORMAT_VERSION}. Upgrade keras-tok."
        )
    try:
        spec = _from_json(document.get("spec"), Spec, "spec")
        check_spec(spec)
    except ValueError as error:
        raise ValueError(f"{where} is damaged, or is from a newer keras_tok: {error}") from None
    return spec


def _compact(document: Any) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def _to_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, tuple):
        # Vocabularies and merges are long and flat, so they skip the walk.
        return value if value and isinstance(value[0], _SCALARS) else list(map(_to_json, value))
    if dataclasses.is_dataclass(value):
        fields = {
            field.name: _to_json(getattr(value, field.name))
            for field in dataclasses.fields(value)
            if getattr(value, field.name) != field.default
        }
        return {"type": type(value).__name__, **fields}
    return value


def _from_json(value: Any, annotation: Any, path: str) -> Any:
    for option in _options(annotation):
        origin = typing.get_origin(option)
        if origin is typing.Literal:
            if isinstance(value, str | int) and value in typing.get_args(option):
                return value
        elif origin is tuple:
            if isinstance(value, list):
                return _tuple_from_json(value, typing.get_args(option), path)
        elif option is bytes:
            if isinstance(value, str):
                return base64.b64decode(value, validate=True)
        elif dataclasses.is_dataclass(option):
            if isinstance(value, dict) and _CLASSES.get(str(value.get("type"))) is option:
                return _instance_from_json(value, option, path)
        elif type(value) is option:
            return value
    raise ValueError(f"{path} cannot be {str(value)[:60]}.")


def _tuple_from_json(values: list[Any], annotations: tuple[Any, ...], path: str) -> Any:
    if annotations[-1] is ...:
        scalars = {option for option in _options(annotations[0]) if option in _SCALARS}
        if set(map(type, values)) <= scalars:
            return tuple(values)
        annotations = annotations[:1] * len(values)
    if len(values) != len(annotations):
        raise ValueError(f"{path} has {len(values)} parts instead of {len(annotations)}.")
    return tuple(
        _from_json(value, annotations[index], f"{path}[{index}]")
        for index, value in enumerate(values)
    )


def _instance_from_json(value: dict[str, Any], cls: Any, path: str) -> Any:
    annotations = _annotations(cls)
    fields = {name: item for name, item in value.items() if name != "type"}
    if unknown := sorted(set(fields) - set(annotations)):
        raise ValueError(f"{path} has an unknown field, {unknown[0]!r}.")
    for field in dataclasses.fields(cls):
        if field.default is dataclasses.MISSING and field.name not in fields:
            raise ValueError(f"{path} lacks {field.name!r}.")
    if cls is AddedToken:  # version 1 kept whatever a flag was given as, such as 1 or None
        fields = {name: item if name == "content" else bool(item) for name, item in fields.items()}
    return cls(**{n: _from_json(item, annotations[n], f"{path}.{n}") for n, item in fields.items()})


def _options(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)


SAVED_FILE = "keras_tok.json"

_OPTIONS: dict[str, type] = {
    "sequence_length": int,
    "special_tokens_in_strings": bool,
    "output_dtype": str,
    "errors": str,
    "max_text_bytes": int,
}


def write_saved(folder: PathLike, spec: Spec, class_name: str, options: dict[str, Any]) -> None:
    document = {"format_version": FORMAT_VERSION, "class": class_name, "options": options}
    write_files(folder, {SAVED_FILE: _compact(document | spec_document(spec)).decode() + "\n"})


def read_saved(document: Any, path: PathLike) -> tuple[Spec, str, dict[str, Any]]:
    spec = spec_from_document(document, str(path))
    with errors_in(path):
        node = Field(document)["options"]
        if unknown := sorted(set(node.of(dict)) - set(_OPTIONS)):
            raise ValueError(f"the option {unknown[0]!r} is unknown. Is it from a newer keras_tok?")
        options: dict[str, Any] = {
            key: node[key].of(_OPTIONS[key]) for key in node.value if not node[key].is_null
        }
        return spec, Field(document)["class"].of(str), options
