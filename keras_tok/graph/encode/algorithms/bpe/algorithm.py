"""Byte-pair encoding.

Most words are one token, which a table has. The others are guessed, and the guess is checked. Only
the few words that fail the check are merged. A short text has so few others that all are merged.
"""

import warnings
from collections.abc import Mapping
from itertools import compress

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.algorithms.bpe.guess import Guess
from keras_tok.graph.encode.algorithms.bpe.merger import Merger
from keras_tok.graph.encode.algorithms.bpe.reachable import (
    merge_rules,
    reachable_tokens,
    symbol_table,
)
from keras_tok.graph.encode.algorithms.unknown import Unknown, byte_fallback
from keras_tok.graph.encode.algorithms.whole import each_byte, usable_ids
from keras_tok.graph.ops.matching import BYTE_CODES
from keras_tok.graph.ops.resources import string_table
from keras_tok.graph.tensors.indexing import constant, flags_at
from keras_tok.graph.tensors.light_ops import but_first, but_last, gather, has_any, literal
from keras_tok.graph.tensors.texts import joined
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.graph.tensors.utf8 import begins_character, decoded
from keras_tok.spec import BytePair
from keras_tok.unicode.byte_level import UTF8_BYTES, unspell_all

FEW_BYTES = 128  # the op merges as many in the time that a guess's many ops take on none


class BPE(tf.Module):
    """Without merges, tokens rank by id or by `ranks`. `unknown` overrides the model's rule."""

    def __init__(
        self,
        model: BytePair,
        banned: frozenset[int],
        *,
        by_byte: bool = False,
        ranks: NDArray | None = None,
        unknown: Unknown | None = None,
    ) -> None:
        ids = usable_ids(model.tokens, banned)
        table, rules = symbol_table(model, ids), merge_rules(model, ids)
        if ranks is not None:
            rules[:, 2] = ranks[rules[:, 2]]
        reachable = reachable_tokens(model, ids, table, rules)
        texts = _as_read(reachable.cores, by_byte)
        if model.ignore_merges:  # then every token is a word, reachable or not
            whole = texts if reachable.cores == list(ids) else _as_read(list(ids), by_byte)
            words = dict(zip(whole, ids.values(), strict=True))
        else:
            is_word = ~reachable.continues & (reachable.ends == bool(model.end_of_word_suffix))
            words = dict(compress(zip(texts, reachable.ids.tolist(), strict=True), is_word))
        words.pop(b"", None)
        self.words = string_table(words)
        read = table[:, :, BYTE_CODES] if by_byte else table
        missing = [b for b in UTF8_BYTES if (read[:, :, b] < 0).any()] if by_byte else None
        if unknown is None and missing != []:
            unknown = _unknown_rule(model, ids, rules, missing)

        stand_ins = [] if unknown is None else [unknown.unknown_id, *unknown.byte_ids]
        alphabet = np.unique(np.concatenate([table.ravel(), stand_ins, [0]]))
        alphabet = alphabet[alphabet >= 0].astype(np.int32)
        self.symbols = _Symbols(read, alphabet, unknown, by_byte)
        self.merger = Merger(reachable, alphabet)
        one_spelling_each = np.bincount(reachable.ids).max(initial=0) <= 1
        self.guess = (
            Guess(model, reachable, texts, unknown, by_byte=by_byte) if one_spelling_each else None
        )

    def __call__(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        """For words that the table `words` lacks."""
        return tf.cond(
            tf.strings.length(joined(words)) < literal(FEW_BYTES),
            lambda: self.merger.at_once(self.symbols(words, with_spans)),
            lambda: self._guessed(words, with_spans),
        )

    def sampled(self, words: tf.Tensor, with_spans: bool, dropout: float | None) -> Tokens:
        return self.merger.in_fragments(self.symbols(words, with_spans), dropout)

    def _guessed(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        if self.guess is None:
            return self.sampled(words, with_spans, None)
        tokens, wrong = self.guess(words, with_spans)

        def mended() -> Tokens:
            right = self.sampled(gather(words, wrong), with_spans, None)
            return tokens.with_groups(wrong, right)

        return tf.cond(has_any(wrong), mended, lambda: tokens)


def _as_read(tokens: list[str], by_byte: bool) -> list[bytes]:
    """The bytes that a word has where it holds each token. Empty if no word can."""
    return unspell_all(tokens) if by_byte else [token.encode() for token in tokens]


def _unknown_rule(
    model: BytePair, ids: Mapping[str, int], rules: NDArray, missing_bytes: list[int] | None
) -> Unknown:
    unknown = byte_fallback(ids, "BPE") if model.byte_fallback else None
    if unknown and (model.continuing_prefix or model.end_of_word_suffix):
        raise UnsupportedTokenizerError(
            "The BPE model has both byte_fallback and a prefix or suffix."
        )
    if unknown is None and model.unknown_token and model.unknown_token in ids:
        unknown = Unknown("fused" if model.fuse_unknown else "each", ids[model.unknown_token])
    if unknown is None:
        if model.unknown_token is not None or model.merges is None:
            return Unknown("error")
        # Falcon's and SmolLM2's lack only control characters and rare bytes, which nobody can mend.
        if missing_bytes is None or any(0x20 <= byte < 0x7F for byte in missing_bytes):
            warnings.warn(
                "The BPE vocabulary has no unknown token, and lacks some characters. As in "
                "`tokenizers`, they are left out of the ids. Add them, or name an unknown token.",
                stacklevel=2,
            )
        return Unknown("dropped")
    made = [index for index in unknown.byte_ids or [unknown.unknown_id] if index >= 0]
    if np.isin(rules[:, :2], made).any():
        raise UnsupportedTokenizerError(
            "The BPE model has a merge of its unknown token or a byte token."
        )
    return unknown


class _Symbols:
    """Turns words into the symbols that merging starts from, as places in `alphabet`."""

    def __init__(
        self, table: NDArray, alphabet: NDArray, unknown: Unknown | None, by_byte: bool
    ) -> None:
        self.by_byte, self.first_unknown = by_byte, len(alphabet)
        self.prefixes, self.suffixes, self.codes = table.shape
        self.table = constant(np.where(table < 0, -1, np.searchsorted(alphabet, table)).ravel())
        self.unknown = unknown and Unknown(
            unknown.rule,
            int(np.searchsorted(alphabet, unknown.unknown_id)),
            tuple(np.searchsorted(alphabet, unknown.byte_ids).tolist()),
        )

    def __call__(self, words: tf.Tensor, with_spans: bool) -> Tokens:
        raw = each_byte(words, with_spans)
        if self.by_byte:
            symbols = self._looked_up(raw.ids, raw.splits)
            tokens = raw._replace(ids=symbols)
            if self.unknown:
                tokens = raw._replace(ids=tf.where(symbols < 0, self.first_unknown, symbols))
        else:
            tokens = self._by_character(words, raw)
        return self.unknown.resolve(tokens, self.first_unknown) if self.unknown else tokens

    def _by_character(self, words: tf.Tensor, raw: Tokens) -> Tokens:
        """A known character keeps only its first byte, and an unknown one keeps them all."""
        splits, codes, _ = decoded(words)
        symbols = self._looked_up(tf.minimum(codes, self.codes - 1), splits)
        is_lead = begins_character(tf.cast(raw.ids, tf.uint8))
        symbols = gather(symbols, tf.cumsum(tf.cast(is_lead, tf.int32)) - 1)
        ids, spans = tf.where(symbols < 0, self.first_unknown + raw.ids, symbols), raw.spans
        if spans is not None:
            further = tf.reduce_sum(tf.cast(raw.ids[:, None] >= [0xC0, 0xE0, 0xF0], tf.int32), 1)
            spans += tf.where(symbols < 0, 0, further)[:, None] * [0, 1]
        return Tokens(ids, raw.splits, spans).where(is_lead | (symbols < 0))

    def _looked_up(self, codes: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        if self.prefixes * self.suffixes > 1:
            edges = flags_at(splits, tf.size(codes) + literal(1))
        if self.prefixes > 1:
            codes += tf.cast(~but_last(edges), tf.int32) * (self.suffixes * self.codes)
        if self.suffixes > 1:
            codes += tf.cast(but_first(edges), tf.int32) * self.codes
        return gather(self.table, codes)
