"""A folder that keras-hub saved: a Keras config as `tokenizer.json`, and its files in `assets`.

The folder gives the vocabulary, the case and the special tokens. The other rules are those that the
class's checkpoints were pre-trained with, which keras-hub's own code does not always follow.
"""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.files import errors_in, read_json
from keras_tok.formats.folder import Folder
from keras_tok.formats.nodes import Node
from keras_tok.loading import plain_families as plain
from keras_tok.loading.family import Family, family_of
from keras_tok.loading.loaded import Loaded, Request
from keras_tok.spec import AddedToken, Spec
from keras_tok.spec.vocabulary import with_added_tokens

_WORD_PIECE = ("vocabulary.txt",)
_BYTE_PAIR = ("vocabulary.json", "merges.txt")
_PROTO = ("vocabulary.spm",)
_MARKER = re.compile(r"<\|[^|\s]+\|>")


@dataclass(frozen=True)
class _Rules:
    family: Family | str  # or the name of its class
    files: tuple[str, ...]
    changes: dict[str, Any] = field(default_factory=dict)  # to the family
    appended: tuple[str, ...] = ()  # special tokens that follow the file's own, if it lacks them
    has_markers: bool = False  # every token of the form `<|name|>` is special
    # keras-hub also puts other models in the class, with other rules. They lack this token.
    told_by: str | None = None


CLASSES = {
    "AlbertTokenizer": _Rules("AlbertTokenizer", _PROTO),
    "BartTokenizer": _Rules("RobertaTokenizer", _BYTE_PAIR),
    "BertTokenizer": _Rules("BertTokenizer", _WORD_PIECE),
    "DebertaV3Tokenizer": _Rules(plain.DEBERTA_V3, _PROTO, appended=("[MASK]",)),
    "DistilBertTokenizer": _Rules("BertTokenizer", _WORD_PIECE, {"segments_on_request": True}),
    "ElectraTokenizer": _Rules("BertTokenizer", _WORD_PIECE),
    "FalconTokenizer": _Rules("GPT2Tokenizer", _BYTE_PAIR),  # its one checkpoint is RefinedWeb 1B
    "GemmaTokenizer": _Rules(plain.GEMMA, _PROTO),
    "GPT2Tokenizer": _Rules("GPT2Tokenizer", _BYTE_PAIR),
    "GPTNeoXTokenizer": _Rules(plain.GPT_NEOX, _BYTE_PAIR, has_markers=True),
    "Llama3Tokenizer": _Rules(
        plain.LLAMA3, _BYTE_PAIR, has_markers=True, told_by="<|begin_of_text|>"
    ),
    "LlamaTokenizer": _Rules(plain.LLAMA, _PROTO),
    "MistralTokenizer": _Rules(plain.LLAMA, _PROTO),
    "MixtralTokenizer": _Rules(plain.LLAMA, _PROTO),
    "OPTTokenizer": _Rules(plain.OPT, _BYTE_PAIR),
    "Phi3Tokenizer": _Rules(plain.PHI3, _PROTO),
    "Qwen3Tokenizer": _Rules(plain.QWEN3, _BYTE_PAIR, has_markers=True),
    "QwenMoeTokenizer": _Rules(plain.QWEN, _BYTE_PAIR, has_markers=True),
    "QwenTokenizer": _Rules(plain.QWEN, _BYTE_PAIR, has_markers=True),
    "RobertaTokenizer": _Rules("RobertaTokenizer", _BYTE_PAIR),
    "T5Tokenizer": _Rules("T5Tokenizer", _PROTO),
    "WhisperTokenizer": _Rules(plain.WHISPER, _BYTE_PAIR, has_markers=True),
    "XLMRobertaTokenizer": _Rules("XLMRobertaTokenizer", _PROTO),
}
# Options of keras-hub's that change the ids, with the only value that these families follow.
_FIXED_OPTIONS = {"split": True, "split_on_cjk": True, "suffix_indicator": "##"}


def is_keras_config(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("class_name"), str)


def read_keras_hub_folder(folder: Folder, document: Any, request: Request) -> Loaded:
    where = f"{folder.name}/tokenizer.json"
    with errors_in(where):
        rules, config = _rules_of(Node(document)), Node(document)["config"]
        family = family_of(rules.family) if isinstance(rules.family, str) else rules.family
        family = replace(family, **rules.changes)
        described, options = _family_options(family, config), _layer_options(config)
    files = [_asset(folder, name) for name in rules.files]
    spec = family.describe(*files, **described | family.take_options(request.options))
    with errors_in(where):
        if rules.told_by and rules.told_by not in spec.token_ids:
            raise UnsupportedTokenizerError(
                f"this {document['class_name']} has no {rules.told_by}, so it is not "
                f"{family.name}'s, and the folder does not say how it splits text. Load the "
                "model's own repository instead, as in from_preset('hf://owner/repo')."
            )
        spec = _with_stated_ids(spec, config)
        spec = with_added_tokens(spec, [n for n in rules.appended if n not in spec.token_ids])
        unknown = config["oov_token"].optional(str)
        spec = family.finish(spec, {"unknown": unknown} if unknown else {})
        spec = _with_listed_tokens(spec, config, rules.has_markers)
    return Loaded(replace(spec, max_length=_max_length(folder)), family.class_name, options)


def _rules_of(document: Node) -> _Rules:
    name = document["class_name"].of(str)
    package = document["registered_name"].of(str, "keras_hub").partition(">")[0]
    if name not in CLASSES or package not in ("keras_hub", "keras_nlp"):
        raise UnsupportedTokenizerError(
            f"the class {document['registered_name'].of(str, name)} is not supported, since its "
            "rules are not known. Load the model's own repository instead, as in "
            f"from_preset('hf://owner/repo'). These of keras-hub's load: {', '.join(CLASSES)}."
        )
    for key, followed in _FIXED_OPTIONS.items():
        if (value := document["config"][key].value) not in (None, followed):
            raise document["config"][key].unsupported(
                repr(value), "Pass the vocabulary in assets/tokenizer to WordPieceTokenizer."
            )
    return CLASSES[name]


def _family_options(family: Family, config: Node) -> dict[str, bool]:
    """Only what is switched on: keras-hub's `strip_accents=False` is its default, not a rule."""
    names = ("lowercase", "strip_accents")
    return {name: True for name in names if name in family.options and config[name].of(bool, False)}


def _layer_options(config: Node) -> dict[str, Any]:
    switches = ("add_prefix_space", "add_bos", "add_eos")
    options: dict[str, Any] = {name: True for name in switches if config[name].of(bool, False)}
    if length := config["sequence_length"].optional(int):
        options["sequence_length"] = length
    return options


def _asset(folder: Folder, name: str) -> Path:
    if path := folder.find(f"assets/tokenizer/{name}"):
        return path
    raise FileNotFoundError(
        f"{folder.name} was saved by keras-hub, but has no assets/tokenizer/{name}. "
        "Copy the whole folder."
    )


def _with_stated_ids(spec: Spec, config: Node) -> Spec:
    """Whisper keeps its special tokens out of the vocabulary, in dicts from token to id."""
    for node in (config["special_tokens"], config["language_tokens"]):
        if isinstance(node.value, dict):
            spec = with_added_tokens(spec, {name: node[name].count() for name in node.value})
    return spec


def _with_listed_tokens(spec: Spec, config: Node, has_markers: bool) -> Spec:
    tokens = {
        name: AddedToken(name, special=key == "special_tokens")
        for key in ("unsplittable_tokens", "special_tokens")
        if isinstance(config[key].value, list)
        for name in (item.of(str) for item in config[key].items())
        if name in spec.token_ids
    }
    if has_markers:
        tokens |= {name: AddedToken(name) for name in filter(_MARKER.fullmatch, spec.token_ids)}
    found = {added.token.content for added in spec.added if added.in_text}
    return with_added_tokens(spec, [token for name, token in tokens.items() if name not in found])


def _max_length(folder: Folder) -> int | None:
    if path := folder.optional("config.json"):
        backbone = Node(read_json(path))
        with errors_in(path):
            if isinstance(backbone["config"].value, dict):
                return backbone["config"]["max_sequence_length"].optional(int)
    return None
