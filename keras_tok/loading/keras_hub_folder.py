"""A folder that keras-hub saved: a Keras config as `tokenizer.json`, and its files in `assets`.

The folder gives the vocabulary, the case and the special tokens. The other rules are those that the
class's checkpoints were pre-trained with, which keras-hub's own code does not always follow.
"""

import re
from dataclasses import replace
from typing import Any

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.checks import check_spec
from keras_tok.formats.fields import Field, opened_config
from keras_tok.formats.keras_hub_assets import ASSETS
from keras_tok.loading.families import IN_KERAS_HUB
from keras_tok.loading.family import Family, Loaded, Request
from keras_tok.spec import Added, AddedToken, SentencePiece, Spec
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.storage.files import Folder, errors_in

_ASSETS = {
    "WordPieceTokenizer": ("vocabulary.txt",),
    "BytePairTokenizer": ("vocabulary.json", "merges.txt"),
    "SentencePieceTokenizer": ("vocabulary.spm",),
}
_MARKER = re.compile(r"<\|[^|\s]+\|>")
# Options of keras-hub's that change the ids, with the only value that these families follow.
_FIXED_OPTIONS = {"split": True, "split_on_cjk": True, "suffix_indicator": "##"}


def read_keras_hub_folder(folder: Folder, document: Any, request: Request) -> Loaded:
    where, config = f"{folder.name}/tokenizer.json", Field(document)["config"]
    with errors_in(where):
        family, switches = _family_of(Field(document)), ("add_prefix_space", "add_bos", "add_eos")
        options: dict[str, Any] = {name: True for name in switches if config[name].of(bool, False)}
        if length := config["sequence_length"].optional(int):
            options["sequence_length"] = length
        spec = family.describe(folder, config) if family.reads_folder else None
    spec = spec or _of_family(folder, family, Field(document), request)
    with errors_in(where):
        check_spec(spec := _with_hubs_roles(spec, family, config))
    with opened_config(folder, "config.json") as backbone:
        if isinstance(backbone["config"].value, dict):
            spec = replace(spec, max_length=backbone["config"]["max_sequence_length"].optional(int))
    return Loaded(spec, family.layer_class, options)


def _of_family(folder: Folder, family: Family, document: Field, request: Request) -> Spec:
    where, config = f"{folder.name}/tokenizer.json", document["config"]
    with errors_in(where):
        stated = {
            n: config[n].optional(str if type(v) is str else bool)
            for n, v in family.options.items()
        }
        if "canonicalize_text" in stated:  # true of SigLIP, and not of SigLIP 2
            node = Field(folder.config("preprocessor.json").get("config", {}))
            stated["canonicalize_text"] = node["canonicalize_text"].optional(bool)
    # Only what is switched on: keras-hub's `strip_accents=False` is its default, not a rule.
    described = {name: value for name, value in stated.items() if value not in (None, False)}
    files = [folder.required(f"{ASSETS}/{name}") for name in _ASSETS[family.algorithm_class]]
    spec = family.describe(*files, **described | family.take_options(request.options))
    with errors_in(where):
        if family.told_by and family.told_by not in spec.token_ids:
            raise UnsupportedTokenizerError(
                f"this {document['class_name'].value} has no {family.told_by}, so it is not "
                f"{family.name}'s, and the folder does not say how it splits text. Load the "
                "model's own repository instead, as in from_preset('hf://owner/repo')."
            )
        # Whisper keeps its special tokens out of the vocabulary, in dicts from token to id.
        for node in (config["special_tokens"], config["language_tokens"]):
            if isinstance(node.value, dict):
                spec = with_added_tokens(spec, {name: node[name].count() for name in node.value})
        spec = with_added_tokens(spec, [n for n in family.appended if n not in spec.token_ids])
        unknown = config["oov_token"].optional(str)
        spec = family.finish(spec, {"unknown": unknown} if unknown else {})
        return _with_listed_tokens(spec, family, config)


def _with_hubs_roles(spec: Spec, family: Family, config: Field) -> Spec:
    """Without a pad token, keras-hub pads with the id 0."""
    ends_pad = config["pad_with_end_token"].of(bool, False)
    pad = spec.roles.end if ends_pad else spec.roles.pad or spec.vocabulary[0]
    roles = replace(spec.roles, **{"pad": pad} | family.hub_roles)
    start = family.decoder_start and spec.token_ids[getattr(roles, family.decoder_start)]
    return replace(spec, roles=roles, decoder_start_id=start if isinstance(start, int) else None)


def _family_of(document: Field) -> Family:
    name = document["class_name"].of(str)
    package = document["registered_name"].of(str, "keras_hub").partition(">")[0]
    if name not in IN_KERAS_HUB or package not in ("keras_hub", "keras_nlp"):
        raise UnsupportedTokenizerError(
            f"the class {document['registered_name'].of(str, name)} is not supported, since its "
            "rules are not known. Load the model's own repository instead, as in "
            f"from_preset('hf://owner/repo'). These of keras-hub's load: {', '.join(IN_KERAS_HUB)}."
        )
    family = IN_KERAS_HUB[name]
    for key, followed in _FIXED_OPTIONS.items():
        is_free = family.reads_folder or key in family.options
        if not is_free and (value := document["config"][key].value) not in (None, followed):
            raise document["config"][key].unsupported(
                repr(value), "Pass the vocabulary in assets/tokenizer to WordPieceTokenizer."
            )
    return family


def _with_listed_tokens(spec: Spec, family: Family, config: Field) -> Spec:
    known = {added.token.content for added in spec.added}
    names = [name for name in family.named.values() if name in spec.token_ids and name not in known]
    # A SentencePiece model finds its own symbols, with the spaces around them that it wants.
    in_text = not isinstance(spec.model, SentencePiece)
    named = [Added(spec.token_ids[name], AddedToken(name), in_text) for name in names]
    spec = replace(spec, added=(*spec.added, *named))
    tokens = {
        name: AddedToken(name, special=key == "special_tokens")
        for key in ("unsplittable_tokens", "special_tokens")
        if isinstance(config[key].value, list)
        for name in config[key].strings()
        if name in spec.token_ids
    }
    if family.has_markers:
        tokens |= {name: AddedToken(name) for name in filter(_MARKER.fullmatch, spec.token_ids)}
    found = {added.token.content for added in spec.added if added.in_text}
    return with_added_tokens(spec, [token for name, token in tokens.items() if name not in found])
