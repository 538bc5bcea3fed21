"""Checks that the parts of a Spec read from a file agree with each other."""

import math
from dataclasses import astuple

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.sentencepiece_model import check_proto
from keras_tok.spec.templates import check_template
from keras_tok.spec.vocabulary import MAX_UNUSED_IDS
from keras_tok.unicode.charsmap import read_charsmap


def check_spec(spec: s.Spec) -> None:
    _check_model(spec.model)
    if spec.target:
        check_spec(spec.target_side)
    if any(isinstance(step, s.DecodeCTC) for step in (spec.decoders or ())[1:]):
        raise UnsupportedTokenizerError("The CTC decoder is supported only as the first decoder.")
    for normalizer in spec.normalizers:
        if isinstance(normalizer, s.Precompiled):
            read_charsmap(normalizer.charsmap)
    if s.DecodeSentencePiece() in (spec.decoders or ()) and not isinstance(
        spec.model, s.SentencePiece
    ):
        raise ValueError("it has a SentencePiece decoder without a SentencePiece model.")

    count, id_map = len(spec.model.tokens), spec.id_map
    limit = count + len(spec.added) + MAX_UNUSED_IDS
    _check_ids("the id map", [id_map.shift, *(target for _, target in id_map.moves)], limit)
    _check_ids("the id map", [source for source, _ in id_map.moves], count)
    for source, targets in id_map.expansions:
        _check_ids("the id map", [source, *targets], count)
    _check_ids("an added token", [added.id for added in spec.added], limit)
    if not all(added.token.content for added in spec.added):
        raise ValueError("an added token is empty.")

    for name, slots in (("template", spec.template), ("pair_template", spec.pair_template)):
        check_template(name, slots)
        ids = [slot.content for slot in slots if isinstance(slot.content, int)]
        _check_ids(f"the {name}", ids, len(spec.vocabulary))
    written = len(spec.target_side.vocabulary)
    _check_ids("the decoder's start", [spec.decoder_start_id or 0], written)
    _check_ids("the ends of a text", [*spec.leading_ids, *spec.trailing_ids], len(spec.vocabulary))
    _check_ids("a stop token", list(spec.stop_ids), written)
    for token in (*astuple(spec.roles), spec.target_language):
        if token is not None and token not in spec.token_ids:
            raise ValueError(f"the special token {token!r} is not in the vocabulary.")


def _check_model(model: s.Model) -> None:
    if isinstance(model, s.SentencePiece):
        check_proto(model)
    if not any(model.tokens):
        raise ValueError("the vocabulary is empty.")
    if isinstance(model, s.WordPiece | s.WordLevel) and model.unknown_token not in model.tokens:
        raise ValueError(
            f"the unknown token {model.unknown_token!r} is not in the model's vocabulary, so an "
            "unknown word would have no id."
        )
    if isinstance(model, s.BytePair) and model.merges:
        _check_ids("a merge", [min(model.merges), max(model.merges)], len(model.tokens))
        has_gap = None in model.tokens and any(model.tokens[part] is None for part in model.merges)
        if len(model.merges) % 2 or has_gap:
            raise ValueError("a merge lacks one of its parts.")
    if isinstance(model, s.Unigram):
        if len(model.scores) != len(model.tokens) or not all(map(math.isfinite, model.scores)):
            raise ValueError("the Unigram model lacks a finite score for a token.")
        if model.unknown_id is not None:
            _check_ids("the Unigram model's unk_id", [model.unknown_id], len(model.tokens))


def _check_ids(owner: str, ids: list[int], count: int) -> None:
    for number in ids:
        if not 0 <= number < count:
            raise ValueError(f"{owner} has the id {number}, outside 0 to {count - 1}.")
