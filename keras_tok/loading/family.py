"""What a model family states about itself, and how that becomes a Spec."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from keras_tok.spec import AddedToken, Roles, Slot, Spec, WordPiece
from keras_tok.spec.vocabulary import with_added_tokens


@dataclass(frozen=True, kw_only=True)
class Family:
    """A family as data.

    Args:
        name: For messages.
        describe: Takes the constructor's arguments, and gives the Spec without special tokens.
        files: The usual names of the files that `describe` takes.
        known_as: The model types and tokenizer classes of transformers that follow these rules.
        settings: For each key of `tokenizer_config.json`, the option of `describe` that it sets.
        roles: The special tokens, which text can spell.
        tokens: Flags for those; and more special tokens, for a vocabulary that has them.
        template: The texts and the roles around them, each with `:segment` unless that is 0.
    """

    name: str
    describe: Callable[..., Spec]
    files: tuple[str, ...]
    known_as: tuple[str, ...]
    roles: Roles
    settings: dict[str, str] = field(default_factory=dict)
    tokens: tuple[AddedToken, ...] = ()
    template: str = "$A"
    pair_template: str = "$A $B"

    def spec(self, *files: Any, **options: Any) -> Spec:
        return self.finish(self.describe(*files, **options))

    def finish(self, spec: Spec, roles: dict[str, str] | None = None) -> Spec:
        """Adds the special tokens and templates. `roles` replaces tokens of the family's own."""
        parts = {role: token for role, token in asdict(self.roles).items() if token}
        if spec.roles.unknown:  # a SentencePiece model names its own
            parts["unknown"] = spec.roles.unknown
        parts |= roles or {}
        spec = self._with_tokens(_with_unknown(spec, parts), list(dict.fromkeys(parts.values())))
        added = {entry.token.content: entry.id for entry in spec.added}
        ids = {role: added[token] for role, token in parts.items()}
        return replace(
            spec,
            roles=Roles(**parts),
            template=_slots(self.template, ids),
            pair_template=_slots(self.pair_template, ids),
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


def _slots(template: str, ids: dict[str, int]) -> tuple[Slot, ...]:
    contents: dict[str, Any] = {"$A": "A", "$B": "B", **ids}
    parts = (part.partition(":") for part in template.split())
    return tuple(Slot(contents[name], int(segment or 0)) for name, _, segment in parts)
