"""The configs that transformers keeps beside a tokenizer's own files, each read once."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from keras_tok.formats.chat_templates import read_chat_templates
from keras_tok.formats.fields import Field, opened_config
from keras_tok.spec import AddedToken, Spec
from keras_tok.spec.roles import ROLE_KEYS
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.storage.files import Folder, errors_in

T = TypeVar("T")

GENERATION_FILE = "generation_config.json"
TOKEN_LISTS = ("additional_special_tokens", "extra_special_tokens", "model_specific_special_tokens")


@dataclass
class TransformersConfig:
    family: str | None = None  # in lower case, without punctuation: "xlmroberta"
    is_generic: bool = False  # it names the class that has no rules or tokens of its own
    settings: dict[str, Any] = field(default_factory=dict)
    settings_file: str = ""
    roles: dict[str, str] = field(default_factory=dict)
    special: list[str] = field(default_factory=list)
    flags: dict[str, AddedToken] = field(default_factory=dict)  # of tokens given as objects
    ids: dict[str, int] = field(default_factory=dict)
    named_tokens: dict[str, str] = field(default_factory=dict)  # by key: "bos_token", "image_token"
    unset: set[str] = field(default_factory=set)  # the keys of the roles that are stated as null
    model: dict[str, Any] = field(default_factory=dict)  # `config.json`
    generation: dict[str, Any] = field(default_factory=dict)  # `generation_config.json`
    sentences: dict[str, Any] = field(default_factory=dict)  # `sentence_bert_config.json`
    chat_templates: dict[str, str] = field(default_factory=dict)

    def setting(self, key: str, kind: type[T], default: T) -> T:
        with errors_in(self.settings_file):
            return Field(self.settings)[key].of(kind, default)

    def token(self, content: str) -> AddedToken:
        special = content in self.special
        return self.flags.get(content) or AddedToken(
            content, normalized=not special, special=special
        )


def read_transformers_config(folder: Folder) -> TransformersConfig:
    config = TransformersConfig(
        settings_file=f"{folder.name}/tokenizer_config.json",
        generation=folder.config(GENERATION_FILE),
        sentences=folder.config("sentence_bert_config.json"),
    )
    with opened_config(folder, "tokenizer_config.json") as document:
        _read_settings(document, config)
    if is_older := "added_tokens_decoder" not in config.settings:
        with opened_config(folder, "added_tokens.json") as document:
            config.ids |= {name: document[name].count() for name in document.value if name}
    with opened_config(folder, "special_tokens_map.json") as document:
        (_read_special if is_older else _read_stale_special)(document, config)
    with opened_config(folder, "config.json") as document:
        config.model = document.value
        for key in ("tokenizer_class", "model_type"):
            config.family = config.family or _family(document[key].optional(str))
    config.chat_templates = read_chat_templates(folder, config.settings)
    return config


def with_config_tokens(spec: Spec, config: TransformersConfig, *, overrule: bool = True) -> Spec:
    """As in transformers, a token that the config names is never split.

    A `tokenizer.json` has the last word on its own tokens, so the config may not `overrule` it.
    """
    kept = set() if overrule else {entry.token.content for entry in spec.added}
    ids = {
        config.token(name): id_ if overrule else spec.token_ids.get(name, id_)
        for name, id_ in config.ids.items()
        if name not in kept
    }
    special = [config.token(name) for name in config.special if name not in kept]
    return with_added_tokens(with_added_tokens(spec, ids), special)


def _family(name: str | None) -> str | None:
    """`"XLMRobertaTokenizerFast"` and `"xlm-roberta"` both give `"xlmroberta"`."""
    family = "".join(filter(str.isalnum, (name or "").lower()))
    family = family.removesuffix("fast").removesuffix("tokenizer")
    return None if family in ("", "pretrained", "tokenizersbackend") else family


def _read_settings(document: Field, config: TransformersConfig) -> None:
    config.settings = document.of(dict)
    config.family = _family(name := document["tokenizer_class"].optional(str))
    config.is_generic = bool(name) and not config.family
    for key in ("padding_side", "truncation_side"):
        document[key].choice(("left", "right"), "right")
    _read_special(document, config)
    decoder = document["added_tokens_decoder"]
    for key in decoder.of(dict, {}):
        if not (key.isascii() and key.isdigit() and len(key) < 10):
            raise Field(key, f"a key of {decoder.path}").damaged("an id")
        token = read_token(decoder[key], special=decoder[key]["special"].of(bool, False))
        if token.content:
            config.ids[token.content] = int(key)
            config.flags[token.content] = token


def _read_special(document: Field, config: TransformersConfig) -> None:
    roles = {key: role for role, key in ROLE_KEYS.items()}
    entries: list[tuple[str | None, Field]] = [
        (key, document[key]) for key in roles if not document[key].is_null
    ]
    config.unset |= {key for key in roles if key in document.value and document[key].is_null}
    # A model's own, such as `image_token`. `add_bos_token` is a switch.
    for key, value in document.of(dict).items():
        is_token = isinstance(value, str) or (isinstance(value, dict) and "content" in value)
        if is_token and key.endswith("_token") and key not in (*roles, "use_auth_token"):
            entries.append((key, document[key]))
    for more in (document[key] for key in TOKEN_LISTS):
        if isinstance(more.value, dict):
            entries += [(name, more[name]) for name in more.value]
        elif not more.is_null:
            entries += [(None, item) for item in more.items()]
    for key, node in entries:
        is_object = isinstance(node.value, dict)
        if not (content := node["content"].of(str) if is_object else node.of(str)):
            continue
        config.special.append(content)
        if key:
            config.named_tokens[key] = content
            config.unset.discard(key)
        if key in roles:
            config.roles[roles[key]] = content
        if is_object:
            config.flags[content] = read_token(node, special=True)


def _read_stale_special(document: Field, config: TransformersConfig) -> None:
    """The newer layout wins, as in transformers. This file can still give its tokens a role."""
    older = TransformersConfig()
    _read_special(document, older)
    config.special += [name for name in older.special if name in config.ids]
    for key, name in older.named_tokens.items():
        if name in config.ids and key not in config.unset:
            config.named_tokens.setdefault(key, name)
    config.roles = {
        r: config.named_tokens[k] for r, k in ROLE_KEYS.items() if k in config.named_tokens
    }


def read_token(node: Field, *, special: bool) -> AddedToken:
    return AddedToken(
        node["content"].of(str),
        lstrip=node["lstrip"].of(bool, False),
        rstrip=node["rstrip"].of(bool, False),
        single_word=node["single_word"].of(bool, False),
        normalized=node["normalized"].of(bool, not special),
        special=special,
    )
