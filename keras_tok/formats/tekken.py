"""Mistral's `tekken.json`: tiktoken's ranks, after a block of control tokens."""

from binascii import a2b_base64
from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.checks import check_spec
from keras_tok.formats.fields import Field
from keras_tok.formats.tiktoken_ranks import ranks_spec
from keras_tok.spec.vocabulary import MAX_UNUSED_IDS
from keras_tok.storage.files import errors_in
from keras_tok.unicode.byte_level import spell_all

# Files up to version 7 do not list theirs, which mistral-common has in its code.
_FIRST_CONTROL_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_ROLES = {"start": "<s>", "end": "</s>", "pad": "<pad>", "unknown": "<unk>"}


def spec_from_tekken(document: Any, where: object) -> s.Spec:
    """As in mistral-common, no text spells a control token."""
    with errors_in(where):
        root = Field(document)
        controls = _control_tokens(root)
        ranks = _ranks(root["vocab"], root["config"]["default_vocab_size"].count() - len(controls))
        tokens = (None,) * len(controls) + tuple(spell_all(ranks))
        start = [s.Slot(controls.index("<s>"))] if "<s>" in controls else []
        spec = replace(
            ranks_spec(tokens, root["config"]["pattern"].of(str)),
            added=tuple(s.Added(n, s.AddedToken(name), False) for n, name in enumerate(controls)),
            roles=s.Roles(**{role: name for role, name in _ROLES.items() if name in controls}),
            template=(*start, s.Slot("A")),
            pair_template=(*start, s.Slot("A"), *start, s.Slot("B")),
        )
        check_spec(spec)
        return spec


def _control_tokens(root: Field) -> list[str]:
    size, listed = root["config"]["default_num_special_tokens"], root["special_tokens"]
    if listed.is_null and root["config"]["version"].value not in ("v1", "v2", "v3", "v7"):
        raise listed.damaged("a list in any version after 7")
    names = _FIRST_CONTROL_TOKENS.split()
    if not listed.is_null:
        entries = sorted(listed.items(), key=lambda entry: entry["rank"].count())
        names = [entry["token_str"].of(str) for entry in entries]
        if [entry["rank"].value for entry in entries] != list(range(len(set(names)))):
            raise listed.damaged("distinct tokens with the ranks 0, 1, 2 and so on")
    if not len(names) <= size.count() <= MAX_UNUSED_IDS:
        raise size.damaged(f"a number from {len(names)} to {MAX_UNUSED_IDS}")
    return names + [f"<SPECIAL_{id_}>" for id_ in range(len(names), size.count())]


def _ranks(node: Field, count: int) -> list[bytes]:
    """The file lists more tokens than the model has."""
    if not 256 <= count <= len(node.of(list)):
        raise node.damaged(f"a list of at least {max(count, 256)} tokens")
    ranks: dict[bytes, int] = {}
    for rank, entry in enumerate(node.value[:count]):
        try:
            raw = a2b_base64(entry["token_bytes"], strict_mode=True)
            is_right = raw and ranks.setdefault(raw, rank) == rank == entry["rank"]
        except (ValueError, TypeError, KeyError):
            is_right = False
        if not is_right or (rank < 256 and raw != bytes([rank])):
            wanted = f"the token of rank {rank}, in base64, and neither empty nor repeated"
            raise Field(entry, f"vocab[{rank}]").damaged(wanted)
    return list(ranks)
