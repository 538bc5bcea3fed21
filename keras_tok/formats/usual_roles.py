"""Which token plays which part, where a file does not say."""

from keras_tok.spec import Roles, Spec, Unigram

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
    if (unknown := _unknown_token(spec)) in spec.token_ids:
        roles["unknown"] = unknown
    return Roles(**roles)


def _unknown_token(spec: Spec) -> str | None:
    model = spec.model
    if isinstance(model, Unigram) and model.unknown_id in range(len(model.tokens)):
        return model.tokens[model.unknown_id or 0]
    return getattr(model, "unknown_token", None)
