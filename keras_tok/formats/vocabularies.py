"""A vocabulary from `vocab.txt`, `vocab.json`, a list or a dict."""

import re
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from keras_tok.formats.fields import Field
from keras_tok.spec import Vocabulary
from keras_tok.spec.vocabulary import MAX_UNUSED_IDS, check_encodable
from keras_tok.storage.files import decode, errors_in, parse_json, read_bytes, split_lines
from keras_tok.storage.paths import PathLike, as_path

VocabularySource = PathLike | Iterable[str] | Mapping[str, int]

_JSON_OBJECT = re.compile(r'\s*\{\s*"(?:[^"\\\n]|\\.)*"\s*:')


def read_vocabulary(source: VocabularySource) -> Vocabulary:
    if isinstance(source, PathLike):
        return _read_file(source)
    if isinstance(source, bytes) or not isinstance(source, Iterable) or isinstance(source, set):
        raise TypeError(
            "A vocabulary is a path, a list of tokens or a dict from token to id, "
            f"not {type(source).__name__}."
        )
    with errors_in("The vocabulary"):
        return vocabulary_from_ids(source) if isinstance(source, Mapping) else _from_list(source)


def vocabulary_from_ids(ids: Mapping[Any, Any]) -> Vocabulary:
    tokens = _from_list(ids)
    numbers = list(ids.values())
    if set(map(type, numbers)) == {int} and numbers == list(range(len(numbers))):
        return tokens
    by_id: dict[int, str | None] = {}
    limit = len(tokens) + MAX_UNUSED_IDS
    for token, number in zip(tokens, numbers, strict=True):
        if (
            isinstance(number, bool)
            or not isinstance(number, Integral)
            or not 0 <= int(number) < limit
        ):
            raise ValueError(
                f"the id of {token!r} is {number!r:.40}, and an id is a whole number from 0. "
                f"At most {MAX_UNUSED_IDS:,} ids can be unused. Is this a vocabulary?"
            )
        if int(number) in by_id:
            raise ValueError(
                f"{by_id[int(number)]!r} and {token!r} both have the id {number}. "
                "Give each token an id of its own."
            )
        by_id[int(number)] = token
    return tuple(map(by_id.get, range(max(by_id) + 1)))


def _from_list(source: Iterable[Any]) -> Vocabulary:
    tokens = tuple(source)
    if not tokens:
        raise ValueError("there are no tokens in it.")
    if set(map(type, tokens)) != {str}:
        for index, token in enumerate(tokens):
            if not isinstance(token, str | bytes):
                raise ValueError(f"entry {index} is {str(token)[:40]}, and a token is a string.")
        tokens = tuple(t.decode() if isinstance(t, bytes) else str(t) for t in tokens)
    check_encodable("".join(tokens), "a token")
    return tokens


def _read_file(path: PathLike) -> Vocabulary:
    raw = read_bytes(path)
    if as_path(path).suffix == ".model":
        raise ValueError(f"{path} is a SentencePiece model. Load it with SentencePieceTokenizer.")
    text = decode(raw, path)
    if as_path(path).suffix.lower() != ".json" and not _JSON_OBJECT.match(text):
        return _from_lines(split_lines(text), path)
    document = parse_json(raw, path)
    with errors_in(path):
        if isinstance(document, list):
            return _from_list(document)
        if isinstance(Field(document)["model"].value, dict):
            raise ValueError("this is a whole tokenizer.json. Load it with Tokenizer.from_file.")
        return vocabulary_from_ids(document)


def _from_lines(lines: list[str], path: PathLike) -> Vocabulary:
    """A token's id is its line number from 0, so no line before the last token is dropped."""
    tokens = [line.rstrip(" \t\r") or line.rstrip("\r") for line in lines]
    while tokens and not tokens[-1].strip(" \t") and len(tokens[-1]) != 1:  # " " can be a token
        tokens.pop()
    if not any(token.strip() for token in tokens):
        raise ValueError(f"{path} is empty but for blank lines. Download or copy it again.")
    several = [token for token in tokens if " " in token or "\t" in token or "\0" in token]
    if tokens[0].startswith("#version:") or len(several) > max(1, len(tokens) / 2):
        example = several[0] if several else tokens[0]
        raise ValueError(
            f"{path}, line {tokens.index(example) + 1}: {example[:40]!r} is not one token, and a "
            "vocabulary file has one on each line. Is this a merges file, a table or plain text?"
        )
    if "" in tokens:
        warnings.warn(
            f"{path}, line {tokens.index('') + 1} is blank. It keeps its id, as in other "
            "libraries; if it is there by mistake, delete it.",
            stacklevel=2,
        )
    return tuple(tokens)


def source_name(source: object) -> str:
    return str(source) if isinstance(source, PathLike) else "The vocabulary"
