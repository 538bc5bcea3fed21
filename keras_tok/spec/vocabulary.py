"""Adds tokens to a Spec."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from keras_tok import spec as s
from keras_tok.spec import Added, AddedToken, Spec
from keras_tok.spec.sentencepiece_messages import Piece
from keras_tok.unicode.charsmap import read_charsmap

# Every id up to the highest takes memory, so one wild id in a small file must not be believed.
MAX_UNUSED_IDS = 2**20
_MIXED_UP = "Do both belong to the same tokenizer?"


def with_added_tokens(
    spec: Spec, tokens: Iterable[str | AddedToken], *, special: bool = True, aliases: bool = False
) -> Spec:
    """A Spec that also finds `tokens` in the text and never splits them.

    A token keeps its id if the vocabulary has it, and takes the next free one otherwise. `special`
    applies to plain strings; an `AddedToken` carries its own flags. A dict states each id, and with
    `aliases` it may give one id to several tokens, as tiktoken allows.
    """
    wanted = as_added_tokens(tokens, special=special)
    if not wanted:
        return spec
    if isinstance(tokens, Mapping):
        return _with_stated_ids(spec, wanted, list(tokens.values()), aliases)
    added = {entry.token.content: entry for entry in spec.added}
    new = 0
    for token in wanted:
        if token.content in added:
            token_id = added[token.content].id
        elif token.content in spec.token_ids:
            token_id = spec.token_ids[token.content]
        else:
            token_id, new = len(spec.vocabulary) + new, new + 1
        added[token.content] = Added(token_id, token)
    return replace(spec, added=tuple(added.values()))


def with_ordinary_tokens(
    spec: Spec, tokens: Iterable[str | AddedToken], normalized: bool | None = None
) -> Spec:
    """Strings become ordinary tokens, but one that is already added keeps its flags.

    By default they are matched in the normalised text if the tokenizer folds case or accents.
    """
    if normalized is not False and (late := _late_folding(spec)) and late not in spec.normalizers:
        spec = replace(spec, normalizers=(*spec.normalizers, late))
    normalized = any(map(_folds, spec.normalizers)) if normalized is None else normalized
    known = {added.token.content: added.token for added in spec.added}
    wanted = as_added_tokens(tokens, known, special=False, normalized=normalized)
    if isinstance(tokens, Mapping) and not isinstance(tokens, Counter):  # whose values are no ids
        return _with_stated_ids(spec, wanted, list(tokens.values()), aliases=False)
    return with_added_tokens(spec, wanted)


def _folds(step: s.Normalizer) -> bool:
    match step:
        case s.BertNormalize() | s.PythonFold():
            return step.lowercase or step.strip_accents
        case s.Precompiled(charsmap):
            return ord("A") in read_charsmap(charsmap).singles
        case s.Replace(pattern, ""):
            return pattern.text == r"\p{Mn}"
    return isinstance(step, s.Lowercase | s.CaseFold | s.StripAccents)


def _late_folding(spec: Spec) -> s.Normalizer | None:
    """Where case is folded only after tokens are matched, a step that does it before as well."""
    if isinstance(spec.model, s.SentencePiece):
        step = s.Precompiled(spec.model.message.normalizer_spec.precompiled_charsmap)
        has_symbols = any(piece.type == Piece.USER_DEFINED for piece in spec.model.message.pieces)
        return step if _folds(step) and not has_symbols else None  # it would change such a symbol
    return s.Lowercase() if s.FoldWords() in spec.splitters else None


def _with_stated_ids(spec: Spec, tokens: list[AddedToken], ids: list[Any], aliases: bool) -> Spec:
    added = {entry.token.content: entry for entry in spec.added}
    owners: dict[Any, str | None] = dict(enumerate(spec.vocabulary))
    limit = len(spec.model.tokens) + len(added | {t.content: t for t in tokens}) + MAX_UNUSED_IDS
    for token, token_id in zip(tokens, ids, strict=True):
        name = token.content
        given = f"The token {name!r} is given the id {token_id!r}"
        is_number = isinstance(token_id, Integral) and not isinstance(token_id, bool)
        if not is_number or not 0 <= token_id < limit:
            raise ValueError(f"{given}. Pass a list, or a dict of ids from 0 to {limit - 1}.")
        if (own := spec.token_ids.get(name, token_id)) != token_id:
            raise ValueError(f"{given}, but the vocabulary has it at {own}. {_MIXED_UP}")
        if owners.get(token_id) not in (None, name):
            raise ValueError(f"{given}, which belongs to {owners[token_id]!r}. {_MIXED_UP}")
        if not aliases:
            owners[token_id] = name
        added[name] = Added(int(token_id), token)
    return replace(spec, added=tuple(added.values()))


def as_added_tokens(
    tokens: Iterable[str | AddedToken], known: Mapping[str, AddedToken] = {}, **flags: bool
) -> list[AddedToken]:
    """A string becomes the `known` token of that name, or else a new one with these flags."""
    if isinstance(tokens, str | bytes | AddedToken) or not isinstance(tokens, Iterable):
        raise TypeError(f"Tokens to add come as a list. Pass [{tokens!r}].")
    found = [
        known.get(t) or AddedToken(str(t), **flags) if isinstance(t, str) else t for t in tokens
    ]
    for token in found:
        if not isinstance(token, AddedToken) or not isinstance(token.content, str):
            raise TypeError(f"A token to add is a str or an AddedToken of one, not {token!r}.")
        if not token.content:
            raise ValueError("A token to add is empty, so it would match everywhere. Leave it out.")
        check_encodable(token.content, f"The token {token.content!r}")
    return found


def check_encodable(text: str, owner: object) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{owner} holds the lone surrogate {text[error.start]!a}, which no UTF-8 text "
            "contains. Leave it out, or decode it from its source again."
        ) from None
