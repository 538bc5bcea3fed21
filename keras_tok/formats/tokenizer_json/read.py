"""A whole `tokenizer.json` to a Spec. Its stored padding and truncation are not applied."""

from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.checks import check_spec
from keras_tok.formats.fields import Field
from keras_tok.formats.tokenizer_json.read_model import read_model
from keras_tok.formats.tokenizer_json.read_steps import SCHEMES, read_steps
from keras_tok.formats.tokenizer_json.read_templates import with_post_processor
from keras_tok.formats.transformers_config import read_token
from keras_tok.spec.recipes import TRIMMED
from keras_tok.spec.roles import ROLE_KEYS, conventional_roles
from keras_tok.storage.files import errors_in


def spec_from_tokenizer_json(document: Any, where: object) -> s.Spec:
    with errors_in(where):
        root = Field(document)
        _check_kind(document)
        version = root["version"].choice({"1.0": 1, "2.0": 2}, "1.0")
        model = read_model(root["model"])
        rate = root["model"]["dropout"].value if isinstance(model, s.BytePair) else None
        if rate is not None and not (isinstance(rate, int | float) and 0 <= rate <= 1):
            raise root["model"]["dropout"].damaged("a number from 0 to 1")
        spec = s.Spec(
            model,
            normalizers=read_steps(root["normalizer"], "normalizer"),
            splitters=read_steps(root["pre_tokenizer"], "pre-tokenizer"),
            added=_read_added(root["added_tokens"], model),
            decoders=None if root["decoder"].is_null else read_steps(root["decoder"], "decoder"),
            sampling=float(rate) if rate else None,
        )
        if version == 2:
            spec = _with_version_2_rules(spec, root)
        spec = _with_suffix_as_space(spec)
        spec = _with_roles(with_post_processor(spec, root["post_processor"]), root)
        check_spec(spec)
        return spec


def _check_kind(document: Any) -> None:
    keys = document.keys() if isinstance(document, dict) else ()
    if not {"added_tokens", "normalizer", "pre_tokenizer"} & {*keys} and not (
        "model" in keys and isinstance(document["model"], dict)
    ):
        raise UnsupportedTokenizerError(
            "this JSON is of no kind that is read here, such as a tokenizer.json or a tekken.json. "
            "For a vocabulary alone, or keras-hub's or another config, pass its folder to "
            "from_preset."
        )


def _read_added(node: Field, model: s.Model) -> tuple[s.Added, ...]:
    """`tokenizers` numbers new tokens in the order of the file, whatever ids it states."""
    ids = {token: index for index, token in enumerate(model.tokens) if token is not None}
    next_id = len(model.tokens) - model.tokens.count(None)
    added: dict[str, s.Added] = {}
    for entry in [] if node.is_null else node.items():
        if not (content := entry["content"].of(str)):
            continue
        token = read_token(entry, special=entry["special"].of(bool, False))
        token_id = ids.setdefault(content, next_id)
        next_id = max(next_id, token_id + 1)
        added[content] = s.Added(token_id, token)
    return tuple(added.values())


def _with_suffix_as_space(spec: s.Spec) -> s.Spec:
    """CLIP's decoder would print `hello</w>world</w>`, and leaves the rest to transformers."""
    suffix = getattr(spec.model, "end_of_word_suffix", "")
    mend = s.DecodeReplace(s.Pattern(suffix), " ")
    if not suffix or spec.decoders is None or {mend, s.DecodeSuffix(suffix)} & set(spec.decoders):
        return spec
    return replace(spec, decoders=(*spec.decoders, mend, s.DecodeFuse(), TRIMMED))


def _with_roles(spec: s.Spec, root: Field) -> s.Spec:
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


_KEEP_FIRST_CHARACTER = (s.UnicodeNormalize, s.Lowercase, s.Prepend)


def _with_version_2_rules(spec: s.Spec, document: Field) -> s.Spec:
    splitters = _with_piece_normalizer(spec, document["piece_normalizer"])
    spec = replace(
        spec,
        normalizers=tuple(map(_with_newer_tables, spec.normalizers)),
        splitters=tuple(map(_with_newer_tables, splitters)),
    )
    if isinstance(spec.model, s.BytePair) and document["model"]["byte_level"].of(bool):
        # Such a model spells bytes itself, and decodes without asking the file's decoder.
        splitters = (*spec.splitters, s.ByteLevel())
        return replace(spec, splitters=splitters, decoders=(s.DecodeByteLevel(),))
    return spec


def _with_newer_tables(step: Any) -> Any:
    match step:
        case s.BertNormalize() | s.UnicodeNormalize():
            return replace(step, unicode_version=17)
        case s.Lowercase():
            return s.Lowercase(18)
        case s.SplitCharacters("digits"):
            return replace(step, kind="digits_18")
        # `tokenizers` 1.0 has a fast route for these two behaviours, with a newer table.
        case s.SplitCharacters("punctuation", "isolated" | "removed"):
            return replace(step, kind="any_punctuation")
    return step


def _with_piece_normalizer(spec: s.Spec, node: Field) -> tuple[s.Splitter, ...]:
    """A piece is the text between two added tokens, so this step is the first splitter."""
    if node.is_null:
        return spec.splitters
    if node["type"].choice({"PrefixSpace": True, "Metaspace": False}):
        return (s.PrefixSpace(), *spec.splitters)

    mark, prepend = node["replacement"].character(), node["prepend"].choice(SCHEMES)
    splits = spec.splitters[:1] == (s.Split(s.Pattern(mark), "merged_with_next"),)
    splitters = (s.Metaspace(mark, prepend, splits), *spec.splitters[splits:])
    if prepend == "first" and not all(
        isinstance(step, _KEEP_FIRST_CHARACTER) for step in spec.normalizers
    ):
        raise node.unsupported(
            'A Metaspace with prepend "first"',
            "It follows a normalizer that can delete the start of the text.",
        )
    if not node["whitespace_match"].choice({"only_space": False, "any_unicode": True}):
        return splitters
    if not splits or prepend != "always":
        raise node.unsupported(
            'A Metaspace with "any_unicode"',
            'It needs prepend "always", and a Split on its replacement after it.',
        )
    return (s.SplitCharacters("whitespace", "removed"), *splitters)
