"""Gives tokens their parts: start, end, pad and the others."""

from collections.abc import Mapping
from dataclasses import replace

from keras_tok.spec import Added, AddedToken, Model, Roles, Spec, Unigram
from keras_tok.spec.vocabulary import as_added_tokens, with_added_tokens

# What transformers calls each field of `Roles`.
ROLE_KEYS = {
    "start": "bos_token",
    "end": "eos_token",
    "unknown": "unk_token",
    "sep": "sep_token",
    "pad": "pad_token",
    "cls": "cls_token",
    "mask": "mask_token",
}
ROLE_OPTIONS = ("start_token", "end_token", "pad_token", "mask_token")


def named_tokens(options: Mapping[str, object]) -> dict[str, AddedToken]:
    """The token of each role that `options` names, as in `{"pad_token": "<pad>"}`."""
    tokens = {}
    for option in ROLE_OPTIONS:
        if (token := options.get(option)) is None:
            continue
        if not isinstance(token, str | AddedToken) or token == "":
            raise TypeError(f'`{option}` is a token\'s text, such as "<pad>", not {token!r}.')
        tokens[option.removesuffix("_token")] = as_added_tokens([token], special=True)[0]
    return tokens


def with_roles(spec: Spec, tokens: Mapping[str, AddedToken]) -> Spec:
    """A token that the vocabulary lacks is added. One that it has is only marked as special."""
    for role, token in tokens.items():
        name = token.content
        if name not in spec.token_ids:
            spec = with_added_tokens(spec, [token])
        added = {entry.token.content: entry for entry in spec.added}
        entry = added.get(name, Added(spec.token_ids[name], AddedToken(name), in_text=False))
        added[name] = replace(entry, token=replace(entry.token, special=True))
        spec = replace(spec, added=tuple(added.values()), roles=replace(spec.roles, **{role: name}))
        if spec.chat_tokens is not None:
            for_templates = dict(spec.chat_tokens) | {ROLE_KEYS[role]: name}
            spec = replace(spec, chat_tokens=tuple(for_templates.items()))
    return spec


def with_fairseq_roles(spec: Spec) -> Spec:
    """In `<s> $A </s> </s> $B </s>`, transformers also calls the two ends `cls` and `sep`."""
    ids = {added.token.content: added.id for added in spec.added}
    start, end = ids.get("<s>"), ids.get("</s>")
    contents = [slot.content for slot in spec.pair_template]
    if contents != [start, "A", end, end, "B", end]:
        return spec
    roles = replace(spec.roles, cls=spec.roles.cls or "<s>", sep=spec.roles.sep or "</s>")
    return spec if roles == spec.roles else replace(spec, roles=roles)


# In order of preference. GPT-2's one special token both starts and ends a document.
_USUAL_NAMES = {
    "start": ("<s>", "[CLS]", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<|endoftext|>"),
    "end": ("</s>", "[SEP]", "<eos>", "<|end_of_text|>", "<|endoftext|>"),
    "pad": ("<pad>", "[PAD]", "<|padding|>"),
    "mask": ("<mask>", "[MASK]"),
    "unknown": ("<unk>", "[UNK]"),
    "cls": ("[CLS]", "<cls>"),
    "sep": ("[SEP]", "<sep>"),
}


def conventional_roles(spec: Spec) -> Roles:
    """The roles that the usual names of the added tokens suggest. They never change an id."""
    added = {entry.token.content for entry in spec.added}
    in_template = {
        spec.vocabulary[slot.content]
        for slot in spec.template
        if isinstance(slot.content, int) and slot.content < len(spec.vocabulary)
    }
    roles: dict[str, str | None] = {}
    for role, names in _USUAL_NAMES.items():
        found = [name for pool in (in_template, added) for name in names if name in pool]
        roles[role] = found[0] if found else None
    if (unknown := unknown_token_of(spec.model)) in spec.token_ids:
        roles["unknown"] = unknown
    return Roles(**roles)


def unknown_token_of(model: Model) -> str | None:
    if isinstance(model, Unigram) and model.unknown_id in range(len(model.tokens)):
        return model.tokens[model.unknown_id or 0]
    return getattr(model, "unknown_token", None)
