"""Reads templates such as `[CLS] $A [SEP] $B:1 [SEP]:1`."""

import re
from collections.abc import Mapping, Sequence

from keras_tok.spec import Slot

_TEXT = re.compile(r"\$(?:([AaBb]?)(?::([0-9]{1,9}))?|([0-9]{1,9}))")
_TOKEN = re.compile(r"(.+):([0-9]{1,9})", re.DOTALL)

BARE_PAIR = (Slot("A"), Slot("B", 1))


def parse_template(
    name: str, template: str | Sequence[str], ids: Mapping[str, int]
) -> tuple[Slot, ...]:
    """A template is parts between spaces, or a list of parts. `ids` has the tokens."""
    parts = template.split() if isinstance(template, str) else template
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise TypeError(f'`{name}` is a string such as "[CLS] $A [SEP]", not {template!r}.')
    slots = tuple(_slot(name, part, ids) for part in parts)
    check_template(name, slots)
    return slots


def check_template(name: str, slots: Sequence[Slot]) -> None:
    texts = sorted(slot.content for slot in slots if isinstance(slot.content, str))
    pair = name == "pair_template"
    if texts != (["A", "B"] if pair else ["A"]):
        found = " and ".join(f"${text}" for text in texts) or "no text"
        wanted = "$A once and $B once" if pair else "$A once; $B belongs in `pair_template`"
        raise ValueError(f"`{name}` has {found}. Pass a `{name}` that has {wanted}.")


def _slot(name: str, part: str, ids: Mapping[str, int]) -> Slot:
    if text := _TEXT.fullmatch(part):
        return Slot("B" if text[1] in ("B", "b") else "A", int(text[2] or text[3] or 0))
    if part in ids:
        return Slot(ids[part])
    token = _TOKEN.fullmatch(part)
    if token and token[1] in ids:
        return Slot(ids[token[1]], int(token[2]))
    raise ValueError(
        f"`{name}` has {part!r}, which is neither $A, $B nor a token of the vocabulary. Put spaces "
        "between the parts, and add a new token with the tokenizer's `special_tokens` option."
    )
