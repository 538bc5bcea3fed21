"""What a model family states about itself, and what a loader is asked for and gives."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from keras_tok.options import switch
from keras_tok.spec import AddedToken, Roles, Spec, WordPiece
from keras_tok.spec.templates import parse_template
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.storage.paths import AnyPath


@dataclass(frozen=True, kw_only=True)
class Family:
    """A family as data. The loaders know nothing else about it.

    Args:
        name: For messages.
        describe: Takes the constructor's arguments, and gives the Spec without special tokens.
        roles: The special tokens, which text can spell.
        files: The usual names of the files that `describe` takes.
        class_name: Its public class, if it has one. Otherwise it loads as its `algorithm_class`.
        in_transformers: The model types and tokenizer classes there that follow these rules, in
            lower case and without punctuation or "Tokenizer".
        in_keras_hub: The classes there that follow them, without "Tokenizer".
        shown_by: The tokens that give the family away in a folder that names none. The family with
            the most of them wins, and None means that nothing does.
        settings: For each key of `tokenizer_config.json`, the option of `describe` that it sets.
        inferred: For an option that a folder may leave unsaid, how to read it from the first file.
        tokens: Flags for the special tokens; and more of them, for a vocabulary that has them.
        first_tokens: Those that a trained vocabulary begins with, if not `tokens`.
        templates: For one text and for a pair: the texts, and the roles or tokens around them, each
            with `:segment` unless that is 0.
        roles_from_proto: Its relatives name their ends otherwise, and a folder's proto says how.
        ends_from_config: `add_bos_token` and `add_eos_token` can change the templates.
        segments_on_request: The model has no input for the segments that the templates number.
        decoder_start: The role of the token that the family's seq2seq decoders are given first.
        appended: Special tokens that follow the file's own in a keras-hub folder, if it lacks them.
        has_markers: In such a folder, every token of the form `<|name|>` is special.
        named: keras-hub's attributes for more special tokens, each with its token.
        hub_roles: Roles that keras-hub gives to tokens which are not special for that.
        reads_folder: `describe` takes the folder and its config, and gives the whole Spec.
        told_by: keras-hub also puts models with other rules in the class. They lack this token.
    """

    name: str
    describe: Callable[..., Spec]
    roles: Roles = Roles()
    files: tuple[str, ...] = ()
    class_name: str | None = None
    in_transformers: tuple[str, ...] = ()
    in_keras_hub: tuple[str, ...] = ()
    shown_by: tuple[str, ...] | None = None
    settings: dict[str, str] = field(default_factory=dict)
    inferred: dict[str, Callable[[AnyPath], bool]] = field(default_factory=dict)
    tokens: tuple[AddedToken, ...] = ()
    first_tokens: tuple[str, ...] = ()
    templates: tuple[str, str] = ("$A", "$A $B:1")
    roles_from_proto: bool = False
    ends_from_config: bool = False
    segments_on_request: bool = False
    padding_side: Literal["left", "right"] = "right"
    decoder_start: str | None = None
    appended: tuple[str, ...] = ()
    has_markers: bool = False
    named: dict[str, str] = field(default_factory=dict)
    hub_roles: dict[str, str] = field(default_factory=dict)
    reads_folder: bool = False
    told_by: str | None = None

    def relative(self, name: str, **changes: Any) -> "Family":
        """Another family with these rules, but for `changes`, and none of this one's names."""
        unnamed: dict[str, Any] = {"in_transformers": (), "in_keras_hub": (), "shown_by": None}
        return replace(self, name=name, **unnamed | changes)

    @property
    def options(self) -> dict[str, Any]:
        """The options of `describe`, with their defaults."""
        parameters = inspect.signature(self.describe).parameters.values()
        return {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}

    @property
    def algorithm_class(self) -> str:
        by_suffix = {".txt": "WordPieceTokenizer", ".json": "BytePairTokenizer"}
        if self.reads_folder:
            return "Tokenizer"
        return by_suffix.get(Path(self.files[0]).suffix, "SentencePieceTokenizer")

    @property
    def layer_class(self) -> str:
        return self.class_name or self.algorithm_class

    @property
    def reads_proto(self) -> bool:
        return self.algorithm_class == "SentencePieceTokenizer"

    def take_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """Moves the family's own options out of `options`, and checks those that are switches."""
        taken = {name: options.pop(name) for name in self.options if name in options}
        for name, value in taken.items():
            if type(default := self.options[name]) is not int and value is not default:
                taken[name] = switch(name, value)
        return taken

    def spec(self, *files: Any, **options: Any) -> Spec:
        return self.finish(self.describe(*files, **self.take_options(options), **options))

    def finish(self, spec: Spec, roles: Mapping[str, str] | None = None) -> Spec:
        """Adds the special tokens and templates. `roles` replaces tokens of the family's own."""
        parts = {role: token for role, token in asdict(self.roles).items() if token}
        if spec.roles.unknown:  # a SentencePiece model names its own
            parts["unknown"] = spec.roles.unknown
        parts |= roles or {}
        spec = self._with_tokens(_with_unknown(spec, parts), list(dict.fromkeys(parts.values())))
        added = {entry.token.content: entry.id for entry in spec.added}
        ids = added | {role: added[token] for role, token in parts.items()}
        return replace(
            spec,
            roles=Roles(**parts),
            template=parse_template("template", self.templates[0], ids),
            pair_template=parse_template("pair_template", self.templates[1], ids),
            segments_on_request=self.segments_on_request,
            padding_side=self.padding_side,
        )

    def _with_tokens(self, spec: Spec, needed: list[str]) -> Spec:
        flags = {token.content: token for token in self.tokens}
        found = {added.token.content: added.in_text for added in spec.added}
        # Looking among the added tokens first saves indexing a large vocabulary.
        present = [name for name in (*needed, *flags) if name in found or name in spec.token_ids]
        if missing := [name for name in needed if name not in present]:
            _warn_of_new_ids(self.name, missing, len(spec.vocabulary))
        names = [name for name in dict.fromkeys([*needed, *present]) if not found.get(name)]
        return with_added_tokens(spec, [flags.get(name, name) for name in names])


def _with_unknown(spec: Spec, parts: dict[str, str]) -> Spec:
    """WordPiece itself gives the unknown token, so that one must be among the model's."""
    if not isinstance(model := spec.model, WordPiece):
        return spec
    unknown, tokens = parts["unknown"], model.tokens
    if unknown not in tokens:
        if unknown not in spec.token_ids:
            _warn_of_new_ids("WordPiece", [unknown], len(spec.vocabulary))
        place = spec.token_ids.get(unknown, len(spec.vocabulary))
        tokens += (None,) * (place - len(tokens))
        tokens = (*tokens[:place], unknown, *tokens[place + 1 :])
    if (unknown, tokens) == (model.unknown_token, model.tokens):
        return spec
    return replace(spec, model=replace(model, tokens=tokens, unknown_token=unknown))


def _warn_of_new_ids(owner: str, tokens: list[str], first_id: int) -> None:
    listed = ", ".join(f"{token} is {first_id + index}" for index, token in enumerate(tokens))
    warnings.warn(
        f"The vocabulary lacks special tokens that {owner} needs, so they get new ids: {listed}. "
        "An embedding table has to cover them: size it with `vocabulary_size()`.",
        stacklevel=6,
    )


@dataclass(frozen=True)
class Request:
    """A loader takes out of `options` those that it has built into the Spec."""

    options: dict[str, Any]
    family: Family | None = None  # of the class that loads, for files that name none
    wants_proto: bool = False  # that class is one for SentencePiece models
    pattern: str | None = None  # for a file that does not say how text is split


@dataclass(frozen=True)
class Loaded:
    """What a loader gives: data, from which the layer is made."""

    spec: Spec
    class_name: str = "Tokenizer"
    options: dict[str, Any] = field(default_factory=dict)
