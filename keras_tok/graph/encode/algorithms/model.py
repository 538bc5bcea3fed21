"""Chooses the algorithm for a Spec's model, and says what it needs of the stages before it."""

from dataclasses import dataclass
from functools import partial
from typing import assert_never

import tensorflow as tf

from keras_tok import spec
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.algorithms.bpe.algorithm import BPE
from keras_tok.graph.encode.algorithms.sentencepiece import Pieces, sentencepiece_algorithm
from keras_tok.graph.encode.algorithms.unigram import UNKNOWN_PENALTY, Unigram
from keras_tok.graph.encode.algorithms.unknown import Unknown, byte_fallback, has_byte_tokens
from keras_tok.graph.encode.algorithms.whole import (
    WordLevel,
    each_byte,
    each_code_point,
    usable_ids,
)
from keras_tok.graph.encode.algorithms.wordpiece import WordPiece
from keras_tok.graph.encode.normalizers.sentencepiece import SentencePieceNormalizer
from keras_tok.graph.encode.offsets import SpaceMarks
from keras_tok.graph.encode.pre_tokenizers.characters import split_before
from keras_tok.graph.encode.pre_tokenizers.compiler import can_stay_bytes, rewriting
from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.tensors.tokens import Algorithm, Tokens, once_each, unless_known
from keras_tok.graph.tensors.words import WordStep
from keras_tok.spec import SPACE_MARK, Spec


@dataclass(frozen=True, eq=False)
class CompiledModel:
    algorithm: Algorithm
    steps: list[WordStep]  # to run after the pre-tokenizers
    by_byte: bool  # it reads bytes where the Spec has their printable spelling
    marks: SpaceMarks | None  # to leave out of spans
    words_at_marks: bool  # no pre-tokenizer says where words begin, so the marks do
    words_repeat: bool  # and finding the equal ones is quicker than encoding each

    def best_tokens(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        if isinstance(self.algorithm, BPE):
            return unless_known(
                self.algorithm.words.lookup(words), self.algorithm, words, with_spans
            )
        if self.words_repeat:
            return once_each(self.algorithm, words, with_spans)
        return self.algorithm(words, with_spans)


def compile_model(description: Spec, *, specials_as_text: bool) -> CompiledModel:
    model = description.model
    banned = _special_model_ids(description) if specials_as_text else frozenset()
    if isinstance(model, spec.SentencePiece):
        return _sentencepiece(model, banned)
    by_byte = isinstance(model, spec.BytePair) and can_stay_bytes(description.splitters)
    # A model that falls back to bytes would spell a missing printable character in its own bytes.
    by_byte &= not (getattr(model, "byte_fallback", False) and has_byte_tokens(model.tokens))
    mark = _space_mark(description)
    unsplit = bool(mark) and all(
        isinstance(step, spec.Metaspace) and not step.split for step in description.splitters
    )
    steps: list[WordStep] = []
    if unsplit and isinstance(model, spec.BytePair) and _merges_stop_before(mark, model, banned):
        steps.append(partial(split_before, mark=mark, whole_runs=True))
    marks = SpaceMarks(model.tokens, mark, len(mark.encode())) if mark else None
    if description.trim_offsets:
        marks = SpaceMarks(model.tokens, "Ġ", 1 if by_byte else 2)
    algorithm: Algorithm
    match model:
        case spec.WordPiece():
            algorithm = WordPiece(model, banned, bert_words=_has_bert_words(description, model))
        case spec.WordLevel():
            algorithm = WordLevel(model, banned)
        case spec.BytePair():
            algorithm = BPE(model, banned, by_byte=by_byte)
        case spec.Unigram():
            algorithm = _unigram(model, banned, description)
        case spec.Bytes():
            algorithm = each_byte
        case spec.Codepoints():
            algorithm = each_code_point
        case _:
            assert_never(model)
    has_words = bool(description.splitters) and not unsplit
    repeat = isinstance(model, spec.WordPiece) or (isinstance(model, spec.Unigram) and has_words)
    return CompiledModel(algorithm, steps, by_byte, marks, unsplit, repeat)


def _special_model_ids(description: Spec) -> frozenset[int]:
    """The model's ids for the special tokens, but for the unknown one."""
    model = description.model
    unknown = {description.roles.unknown, getattr(model, "unknown_token", None)}
    special = {
        a.id for a in description.added if a.token.special and a.token.content not in unknown
    }
    final_ids = description.id_map.final_ids(len(model.tokens))
    banned = frozenset(index for index, final_id in enumerate(final_ids) if final_id in special)
    if banned and isinstance(model, spec.Bytes | spec.Codepoints):
        raise UnsupportedTokenizerError(
            f"With special_tokens_in_strings=False, the token {model.tokens[min(banned)]!r} has "
            "no other id to take as text. Use a special token of more than one character."
        )
    return banned


def _space_mark(description: Spec) -> str:
    """The character that the Spec writes for a space, or "" if it keeps its spaces."""
    for step in (*description.splitters, *description.normalizers):
        match step:
            case spec.Metaspace(mark):
                return mark
            case spec.Replace(spec.Pattern(" "), "▁"):
                return SPACE_MARK
    return ""


def _has_bert_words(description: Spec, model: spec.WordPiece) -> bool:
    """Whether BERT's steps come last, which delete NUL and make each "#" a word."""
    match description.normalizers, description.splitters[-2:]:
        case (*_, spec.BertNormalize(clean_text=True)), (
            spec.SplitCharacters(),
            spec.SplitCharacters("punctuation", "isolated"),
        ):
            return model.continuing_prefix == "##" and len(description.splitters) == 2
    return False


def _merges_stop_before(mark: str, model: spec.BytePair, banned: frozenset[int]) -> bool:
    """Whether cutting before each run of marks leaves the ids as they are."""
    ids = usable_ids(model.tokens, banned)
    if model.continuing_prefix or model.end_of_word_suffix or model.ignore_merges:
        return False
    drops_text = model.unknown_token is None and not (model.byte_fallback and has_byte_tokens(ids))
    return mark in ids and not drops_text and not any(mark in token.lstrip(mark) for token in ids)


def _unigram(model: spec.Unigram, banned: frozenset[int], description: Spec) -> Unigram:
    ids = usable_ids(model.tokens, banned)
    pieces: list[bytes | None] = [None] * len(model.tokens)
    for token, index in ids.items():
        pieces[index] = token.encode()
    unknown, also_unknown = Unknown("error"), None
    if model.unknown_id is not None:
        fallback = byte_fallback(ids, "Unigram") if model.byte_fallback else None
        unknown = fallback or Unknown("fused", model.unknown_id)
        # Text that spells the unknown token fuses with unknown text beside it.
        also_unknown = None if fallback else model.unknown_id
        if fallback and all(added.id != model.unknown_id for added in description.added):
            raise UnsupportedTokenizerError(
                "The Unigram model has byte_fallback, but its unknown token is not an added token."
            )
    unknown_score = min(model.scores, default=0) - UNKNOWN_PENALTY
    return Unigram(pieces, model.scores, unknown_score, unknown, also_unknown)


def _sentencepiece(model: spec.SentencePiece, banned: frozenset[int]) -> CompiledModel:
    pieces = Pieces(model, banned)
    steps = [rewriting(SentencePieceNormalizer(model.message, pieces.user_defined))]
    if pieces.mark != " ":
        steps.append(rewriting(CharacterMap({ord(" "): pieces.mark})))
    if pieces.splits_before_spaces() and model.other_tokens is None:  # those need whole words
        steps.append(partial(split_before, mark=pieces.mark, whole_runs=True))
    marks = SpaceMarks(
        model.tokens,
        SPACE_MARK if pieces.escapes else " ",
        len(pieces.mark.encode()),
        ends_words=model.message.trainer_spec.treat_whitespace_as_suffix,
    )
    return CompiledModel(
        sentencepiece_algorithm(pieces), steps, False, marks, True, not pieces.is_unigram
    )
