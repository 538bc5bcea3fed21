"""A whole `tokenizer.json` to a Spec. Its stored padding and truncation are not applied."""

import warnings
from dataclasses import replace
from typing import Any

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.checks import check_spec
from keras_tok.formats.nodes import Node
from keras_tok.formats.tokenizer_json.read_model import read_dropout, read_model
from keras_tok.formats.tokenizer_json.read_steps import (
    read_decoders,
    read_normalizers,
    read_splitters,
)
from keras_tok.formats.tokenizer_json.read_templates import with_post_processor
from keras_tok.formats.tokenizer_json.read_version_2 import with_version_2_rules
from keras_tok.formats.transformers_config import read_token
from keras_tok.formats.usual_roles import conventional_roles
from keras_tok.spec import (
    Added,
    BytePair,
    DecodeFuse,
    DecodeReplace,
    DecodeSuffix,
    Model,
    Pattern,
    Spec,
)
from keras_tok.spec.recipes import TRIMMED
from keras_tok.spec.roles import ROLE_KEYS
from keras_tok.storage.files import errors_in


def spec_from_tokenizer_json(document: Any, where: object) -> Spec:
    with errors_in(where):
        root = Node(document)
        _check_kind(root)
        version = root["version"].choice({"1.0": 1, "2.0": 2}, "1.0")
        model = read_model(root["model"])
        spec = Spec(
            model,
            normalizers=read_normalizers(root["normalizer"], version),
            splitters=read_splitters(root["pre_tokenizer"]),
            added=_read_added(root["added_tokens"], model, where),
            decoders=read_decoders(root["decoder"]),
            sampling=read_dropout(root["model"]) if isinstance(model, BytePair) else None,
        )
        if version == 2:
            spec = with_version_2_rules(spec, root)
        spec = _with_suffix_as_space(spec)
        spec = _with_roles(with_post_processor(spec, root["post_processor"]), root)
        check_spec(spec)
        return spec


def _check_kind(root: Node) -> None:
    if not isinstance(root.value, dict):
        root = Node({})
    if isinstance(root["model"].value, dict):
        return
    if isinstance(root["class_name"].value, str):
        raise ValueError(
            "this is a Keras config, as in a keras-hub preset, and not the format of `tokenizers`. "
            "Pass its folder to from_preset."
        )
    if root.value and all(type(value) is int for value in root.value.values()):
        raise ValueError(
            "this is a vocabulary alone, not a tokenizer.json. Pass it with its merges to "
            "BytePairTokenizer or a family, or pass its folder to from_preset."
        )
    if not {"added_tokens", "normalizer", "pre_tokenizer"} & root.value.keys():
        raise UnsupportedTokenizerError(
            "this JSON is of no kind that is read here: it is neither a tokenizer.json nor a "
            "tekken.json. If it is one of a model's files, pass their folder to from_preset."
        )
    raise root["model"].damaged("an object in a tokenizer.json")


def _read_added(node: Node, model: Model, where: object) -> tuple[Added, ...]:
    """`tokenizers` numbers new tokens in the order of the file, whatever ids it states."""
    ids = {token: index for index, token in enumerate(model.tokens) if token is not None}
    next_id = len(model.tokens) - model.tokens.count(None)
    added: dict[str, Added] = {}
    renumbered = []
    for entry in [] if node.is_null else node.items():
        if not (content := entry["content"].of(str)):
            continue
        token = read_token(entry, special=entry["special"].of(bool, False))
        token_id = ids.setdefault(content, next_id)
        next_id = max(next_id, token_id + 1)
        added[content] = Added(token_id, token)
        if entry["id"].of(int, token_id) != token_id:
            renumbered.append(f"{content!r} has id {token_id}, not the stated {entry['id'].value}")
    if renumbered:
        warnings.warn(
            f"{where}: as in `tokenizers`, added tokens are numbered in order, so "
            f"{renumbered[0]} ({len(renumbered)} in all).",
            stacklevel=2,
        )
    return tuple(added.values())


def _with_suffix_as_space(spec: Spec) -> Spec:
    """CLIP's decoder would print `hello</w>world</w>`, and leaves the rest to transformers."""
    suffix = getattr(spec.model, "end_of_word_suffix", "")
    mend = DecodeReplace(Pattern(suffix), " ")
    if not suffix or spec.decoders is None or {mend, DecodeSuffix(suffix)} & set(spec.decoders):
        return spec
    return replace(spec, decoders=(*spec.decoders, mend, DecodeFuse(), TRIMMED))


def _with_roles(spec: Spec, root: Node) -> Spec:
    stated: dict[str, str | None] = {}
    if not (padding := root["padding"]).is_null:
        stated["pad"] = padding["pad_token"].optional(str)
        if padding["direction"].value in ("Left", "left"):
            spec = replace(spec, padding_side="left")
    if not (cut := root["truncation"]).is_null and cut["direction"].value in ("Left", "left"):
        spec = replace(spec, truncation_side="left")
    if not (roles := root["role_to_token"]).is_null:
        for role, key in ROLE_KEYS.items():
            stated[role] = roles[key].optional(str) or stated.get(role)
    known = {role: token for role, token in stated.items() if token in spec.token_ids}
    return replace(spec, roles=replace(conventional_roles(spec), **known))
