"""The model of a `tokenizer.json`."""

from collections.abc import Callable
from typing import Any

from keras_tok.formats.fields import Field
from keras_tok.formats.merges import merge_ids
from keras_tok.formats.tokenizer_json.read_steps import reader_of
from keras_tok.formats.vocabularies import vocabulary_from_ids
from keras_tok.spec import BytePair, Model, Unigram, Vocabulary, WordLevel, WordPiece
from keras_tok.storage.files import errors_in

# The field of a model's class that each key sets.
MODEL_KEYS = {
    "unk_token": "unknown_token",
    "unk_id": "unknown_id",
    "continuing_subword_prefix": "continuing_prefix",
    "fuse_unk": "fuse_unknown",
    **{name: name for name in ("end_of_word_suffix", "byte_fallback", "ignore_merges")},
}


def read_model(node: Field) -> Model:
    # Old files do not name their model, so its fields tell.
    by_words = "WordLevel" if node["max_input_chars_per_word"].is_null else "WordPiece"
    by_vocabulary = "Unigram" if isinstance(node["vocab"].value, list) else by_words
    kind = node["type"].optional(str) or (by_vocabulary if node["merges"].is_null else "BPE")
    return reader_of(node, "model", kind, _MODELS)(node)


def _tokens(node: Field) -> Vocabulary:
    ids = node["vocab"].of(dict)
    with errors_in(node["vocab"].path):
        return vocabulary_from_ids(ids)


def _byte_pair(node: Field) -> BytePair:
    tokens, merges = _tokens(node), node["merges"]
    rules: dict[str, Any] = {
        name: node[key].of(type(usual), usual)
        for key, name in MODEL_KEYS.items()
        if (usual := getattr(BytePair, name, None)) is not None
    }
    prefix = rules["continuing_prefix"]
    ids = merge_ids(merges.of(list), tokens, lambda index: f"{merges.path}[{index}]", prefix)
    return BytePair(tokens, ids, unknown_token=node["unk_token"].optional(str), **rules)


def _word_piece(node: Field) -> WordPiece:
    limit = node["max_input_chars_per_word"]
    return WordPiece(
        _tokens(node),
        node["unk_token"].of(str),
        node["continuing_subword_prefix"].of(str),
        None if limit.is_null or limit.of(int) >= 2**31 else limit.count(),
    )


def _unigram(node: Field) -> Unigram:
    tokens, scores = [], []
    for index, entry in enumerate(node["vocab"].of(list)):
        match entry:
            case [str(token), float(score) | int(score)] if abs(score) < 1e300:
                tokens.append(token)
                scores.append(float(score))
            case _:
                raise Field(entry, f"{node.path}.vocab[{index}]").damaged("a token and its score")
    unknown, falls_back = node["unk_id"].optional(int), node["byte_fallback"].of(bool, False)
    return Unigram(tuple(tokens), tuple(scores), unknown, falls_back)


_MODELS: dict[str, Callable[[Field], Model]] = {
    "BPE": _byte_pair,
    "WordPiece": _word_piece,
    "WordLevel": lambda node: WordLevel(_tokens(node), node["unk_token"].of(str)),
    "Unigram": _unigram,
}
