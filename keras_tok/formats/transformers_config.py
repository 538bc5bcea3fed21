"""The files that transformers keeps beside a tokenizer's own.

They are `tokenizer_config.json`, `special_tokens_map.json`, `added_tokens.json` and, for the name
of the family, the model's `config.json`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from keras_tok.formats.files import errors_in, read_json
from keras_tok.formats.nodes import Node
from keras_tok.formats.roles import ROLE_KEYS
from keras_tok.spec import Added, AddedToken, Spec
from keras_tok.spec.vocabulary import with_added_tokens

T = TypeVar("T")


@dataclass
class TransformersConfig:
    family: str | None = None  # in lower case, without punctuation: "xlmroberta"
    settings: dict[str, Any] = field(default_factory=dict)
    settings_file: Path | None = None
    roles: dict[str, str] = field(default_factory=dict)
    special: list[str] = field(default_factory=list)
    flags: dict[str, AddedToken] = field(default_factory=dict)  # of tokens given as objects
    ids: dict[str, int] = field(default_factory=dict)

    def setting(self, key: str, kind: type[T], default: T) -> T:
        with errors_in(self.settings_file):
            return Node(self.settings)[key].of(kind, default)

    def with_default_flags(self, tokens: tuple[AddedToken, ...]) -> "TransformersConfig":
        """A token that the files give as a bare string keeps its family's flags."""
        return replace(self, flags={token.content: token for token in tokens} | self.flags)

    def token(self, content: str) -> AddedToken:
        special = content in self.special
        return self.flags.get(content) or AddedToken(
            content, normalized=not special, special=special
        )


def read_transformers_config(find: Callable[[str], Path | None]) -> TransformersConfig:
    config = TransformersConfig()

    def read(name: str, reader: Callable[[Node, TransformersConfig], None]) -> Path | None:
        if path := find(name):
            document = Node(read_json(path))
            with errors_in(path):
                reader(document, config)
        return path

    read("added_tokens.json", _read_ids)
    config.settings_file = read("tokenizer_config.json", _read_settings)
    roles, flags = dict(config.roles), dict(config.flags)
    read("special_tokens_map.json", _read_special)
    if "added_tokens_decoder" in config.settings:  # as in transformers, the newer layout wins
        config.roles |= roles
        config.flags |= flags
    if not config.family:
        read("config.json", _read_model_type)
    return config


def with_config_tokens(spec: Spec, config: TransformersConfig) -> Spec:
    """For original files, which list no added tokens: the config gives them all."""
    spec = with_added_tokens(spec, {config.token(name): id_ for name, id_ in config.ids.items()})
    return with_added_tokens(spec, [config.token(name) for name in config.special])


def with_missing_config_tokens(spec: Spec, config: TransformersConfig) -> Spec:
    """For a `tokenizer.json`, which has the last word on every token that it has."""
    added = {entry.token.content for entry in spec.added}
    marked = tuple(
        Added(spec.token_ids[name], AddedToken(name), in_text=False)
        for name in dict.fromkeys(config.special)
        if name in spec.token_ids and name not in added
    )
    missing = replace(
        config,
        special=[name for name in config.special if name not in spec.token_ids],
        ids={name: id_ for name, id_ in config.ids.items() if name not in spec.token_ids},
    )
    return with_config_tokens(replace(spec, added=spec.added + marked) if marked else spec, missing)


def _family(name: str | None) -> str | None:
    """`"XLMRobertaTokenizerFast"` and `"xlm-roberta"` both give `"xlmroberta"`."""
    family = "".join(filter(str.isalnum, (name or "").lower()))
    family = family.removesuffix("fast").removesuffix("tokenizer")
    return None if family in ("", "pretrained", "tokenizersbackend") else family


def _read_model_type(document: Node, config: TransformersConfig) -> None:
    config.family = _family(document["tokenizer_class"].optional(str)) or _family(
        document["model_type"].optional(str)
    )


def _read_ids(document: Node, config: TransformersConfig) -> None:
    config.ids |= {name: document[name].count() for name in document.of(dict) if name}


def _read_settings(document: Node, config: TransformersConfig) -> None:
    config.settings = document.of(dict)
    config.family = _family(document["tokenizer_class"].optional(str))
    document["padding_side"].choice({"left": None, "right": None}, "right")
    _read_special(document, config)
    decoder = document["added_tokens_decoder"]
    for key in decoder.of(dict, {}):
        if not (key.isascii() and key.isdigit() and len(key) < 10):
            raise Node(key, f"a key of {decoder.place}").damaged("an id")
        token = _token(decoder[key], special=decoder[key]["special"].of(bool, False))
        if token.content:
            config.ids[token.content] = int(key)
            config.flags[token.content] = token


def _read_special(document: Node, config: TransformersConfig) -> None:
    entries: list[tuple[str | None, Node]] = [
        (role, document[key]) for role, key in ROLE_KEYS.items() if not document[key].is_null
    ]
    for key in ("additional_special_tokens", "extra_special_tokens"):
        more = document[key]
        if isinstance(more.value, dict):
            entries += [(None, more[name]) for name in more.value]
        elif not more.is_null:
            entries += [(None, item) for item in more.items()]
    for role, node in entries:
        is_object = isinstance(node.value, dict)
        if not (content := node["content"].of(str) if is_object else node.of(str)):
            continue
        config.special.append(content)
        if role:
            config.roles[role] = content
        if is_object:
            config.flags[content] = _token(node, special=True)


def _token(node: Node, *, special: bool) -> AddedToken:
    return AddedToken(
        node["content"].of(str),
        lstrip=node["lstrip"].of(bool, False),
        rstrip=node["rstrip"].of(bool, False),
        single_word=node["single_word"].of(bool, False),
        normalized=node["normalized"].of(bool, not special),
        special=special,
    )
