"""Ids to text: a table gives each id its token, and the Spec's decoders rewrite each row."""

import threading
from collections.abc import Callable
from itertools import takewhile
from typing import Any, cast

import numpy as np
import tensorflow as tf

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.decode import steps
from keras_tok.graph.decode.steps import Rewrite, TokenTexts, row_edges
from keras_tok.graph.encode.normalizers import normalizer_steps, run_steps
from keras_tok.graph.encode.word_splitter import normalized_contents
from keras_tok.graph.tensors.indexing import count_below, positions, row_ids, splits_of
from keras_tok.graph.tensors.rows import checked, first_where, joined_rows
from keras_tok.graph.tensors.texts import Texts
from keras_tok.graph.tensors.utf8 import repair_utf8

_UNUSED, _SPECIAL, _ORDINARY = 0, 1, 2
_LARGEST_TEXT = 2**31 - 1

Spell = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # ids and row splits to a text for each row


class Decoder:
    """Makes its tables on first use, since most tokenizers never decode.

    They are constants and not resources, so an export needs to track nothing here.
    """

    def __init__(self, spec: s.Spec) -> None:
        self._spec = spec
        self._steps = _steps(spec)  # now, so that an unsupported one is refused at load
        self._lock = threading.Lock()
        self._compiled: tuple[tf.Tensor, Spell] | None = None

    def decode(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> tf.Tensor:
        """The text of each row of the int64 `ids`."""
        with self._lock, tf.init_scope():
            if self._compiled is None:
                self._compiled = _kinds(self._spec), _speller(self._spec, self._steps)
        kinds, spell = self._compiled
        size = len(self._spec.vocabulary)
        beyond = ids >= size
        ids = checked(
            ids,
            ~tf.reduce_any(beyond),
            "The id",
            first_where(beyond, ids),
            f"is out of range: ids run from 0 to {size - 1}. Is it from another tokenizer?",
        )
        ids = tf.cast(tf.maximum(ids, -1), tf.int32)
        least = _ORDINARY if skip_special_tokens else _SPECIAL
        kept = positions(tf.gather(kinds, ids + 1) >= least)
        return spell(tf.gather(ids, kept), count_below(kept, row_splits))


def denormalizer_of(spec: s.Spec) -> Any:
    """The rules that a SentencePiece model applies to decoded text, or None."""
    if not isinstance(spec.model, s.SentencePiece):
        return None
    rules = spec.model.message.denormalizer_spec
    return rules if rules.precompiled_charsmap else None


def _kinds(spec: s.Spec) -> tf.Tensor:
    """What each id is, at `id + 1`, so that a negative id finds `_UNUSED` at the front."""
    used = np.array([False] + [token is not None for token in spec.vocabulary])
    if isinstance(spec.model, s.Codepoints):
        used[1:] = True  # a surrogate decodes to U+FFFD
    kinds = np.where(used, _ORDINARY, _UNUSED).astype(np.int8)
    kinds[[index + 1 for index in spec.special_ids]] = _SPECIAL
    return tf.constant(kinds)


def _steps(spec: s.Spec) -> list[steps.Step]:
    if spec.decoders is None:
        return [steps.JOIN_WITH_SPACES]
    if spec.decoders == (s.DecodeSentencePiece(),):
        return _denormalizer_steps(denormalizer_of(spec))
    return [step for decoder in spec.decoders for step in steps.steps_of(decoder)]


def _denormalizer_steps(rules: Any) -> list[steps.Step]:
    if rules is None:
        return []
    if rules.add_dummy_prefix or rules.remove_extra_whitespaces or rules.escape_whitespaces:
        raise UnsupportedTokenizerError(
            "The model's denormalizer_spec also rewrites whitespace, which sentencepiece's trainer "
            "never sets. Turn those three switches off in it."
        )
    rewrite = normalizer_steps([s.Precompiled(rules.precompiled_charsmap)])
    return [steps.fuse, Rewrite(lambda text: run_steps(rewrite, Texts(text)).strings)]


def _speller(spec: s.Spec, all_steps: list[steps.Step]) -> Spell:
    if isinstance(spec.model, s.Codepoints):
        return _codepoint_speller(spec)
    tokens = [token or "" for token in spec.vocabulary]
    if isinstance(spec.model, s.Bytes):
        raw = [bytes([byte]) for byte in range(256)] + [token.encode() for token in tokens[256:]]
        table = _Table(tf.constant(raw))
        return lambda ids, splits: repair_utf8(joined_rows(table.at(ids), splits))
    if spec.decoders == (s.DecodeSentencePiece(),):
        return _sentencepiece_speller(spec, tokens, all_steps)
    for index, content in normalized_contents(spec).items():
        tokens[index] = content
    return _step_speller(tokens, all_steps)


class _Table:
    """Strings by index. A lookup refuses a batch whose text would overflow 32-bit positions."""

    def __init__(self, strings: tf.Tensor) -> None:
        self._strings = strings

    def at(self, indices: tf.Tensor) -> tf.Tensor:
        text = tf.gather(self._strings, indices)
        size = tf.reduce_sum(tf.cast(tf.strings.length(text), tf.int64))
        message = "These ids decode to more than 2 GiB of text. Decode fewer rows at a time."
        return checked(text, size <= _LARGEST_TEXT, message)


def _step_speller(tokens: list[str], all_steps: list[steps.Step]) -> Spell:
    """Runs the leading steps that look at one token once, on the vocabulary, for each position.

    The table has a part for usual tokens, and more where the first or last of a row differs.
    """
    rewrites = cast(list[Rewrite], list(takewhile(lambda x: isinstance(x, Rewrite), all_steps)))
    firsts = (False, True) if any(rewrite.first for rewrite in rewrites) else (False,)
    lasts = (False, True) if any(rewrite.last for rewrite in rewrites) else (False,)
    parts = []
    for last in lasts:
        for first in firsts:
            text = tf.constant(tokens, tf.string)
            for rewrite in rewrites:
                text = rewrite.at(text, first=first, last=last)
            parts.append(text)
    table = _Table(tf.concat(parts, 0))

    def spell(ids: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
        if len(parts) > 1:
            first, last = row_edges(row_splits)
            ids += tf.cast(first, tf.int32) * (len(firsts) - 1) * len(tokens)
            ids += tf.cast(last, tf.int32) * (len(lasts) - 1) * len(firsts) * len(tokens)
        rows = TokenTexts(table.at(ids), row_splits)
        for step in all_steps[len(rewrites) :]:
            rows = step(rows)
        return joined_rows(*rows)

    return spell


def _sentencepiece_speller(spec: s.Spec, tokens: list[str], later: list[steps.Step]) -> Spell:
    proto: Any = cast(s.SentencePiece, spec.model).message
    rules = proto.normalizer_spec
    values = np.full(len(tokens), steps.NO_BYTE, np.int32)
    usual, first = list(tokens), list(tokens)
    for index, piece in zip(spec.id_map.final_ids(len(proto.pieces)), proto.pieces, strict=True):
        if piece.piece != tokens[index] or piece.type in (piece.CONTROL, piece.UNKNOWN):
            continue
        if piece.type == piece.BYTE:
            values[index] = int(piece.piece[3:5], 16)
        usual[index] = first[index] = piece.piece.replace(s.SPACE_MARK, " ")
        if piece.piece[0] == s.SPACE_MARK and (
            rules.add_dummy_prefix or rules.remove_extra_whitespaces
        ):
            first[index] = usual[index][1:]
    table = _Table(tf.constant(usual + first, tf.string))
    byte_values = tf.constant(values) if (values != steps.NO_BYTE).any() else None
    bare_mark = spec.token_ids.get(s.SPACE_MARK)

    def spell(ids: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
        if rules.remove_extra_whitespaces and bare_mark is not None:
            at_start = _nothing_before(tf.not_equal(ids, bare_mark), row_splits)
        else:
            at_start = row_edges(row_splits)[0]
        rows = TokenTexts(table.at(ids + tf.cast(at_start, tf.int32) * len(tokens)), row_splits)
        if byte_values is not None:
            rows = steps.merge_bytes(rows, tf.gather(byte_values, ids))
        for step in later:
            rows = step(rows)
        return joined_rows(*rows)

    return spell


def _nothing_before(marked: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """Which values follow no marked one in their row: one row of `F T F T` gives `T T F F`."""
    before = splits_of(tf.cast(marked, tf.int32))
    return tf.equal(before[:-1], tf.gather(tf.gather(before, row_splits), row_ids(row_splits)))


def _codepoint_speller(spec: s.Spec) -> Spell:
    """Works out the bytes of each character, since a table would have a million entries."""
    added = _Table(tf.constant(["", *(token or "" for token in spec.vocabulary[0x110000:])]))

    def spell(ids: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
        ids = tf.where(tf.equal(ids // 0x800, 0xD800 // 0x800), 0xFFFD, ids)
        text = tf.where(ids < 0x110000, _utf8(ids), added.at(tf.maximum(ids - 0x10FFFF, 0)))
        return joined_rows(text, row_splits)

    return spell


def _utf8(codes: tf.Tensor) -> tf.Tensor:
    """`[0x61, 0xE9]` gives `["a", "é"]`: a lead byte, then six bits for each further byte.

    `tf.strings.unicode_encode` would replace noncharacters such as U+FFFF.
    """
    more = tf.add_n([tf.cast(codes >= limit, tf.int32) for limit in (0x80, 0x800, 0x10000)])
    spellings = tf.constant([bytes([byte]) for byte in range(256)] + [b""])
    lead = tf.gather([0, 0xC0, 0xE0, 0xF0], more) + tf.bitwise.right_shift(codes, 6 * more)
    rest = [tf.where(more > n, 0x80 + codes // 64**n % 64, 256) for n in (2, 1, 0)]
    return tf.strings.join([tf.gather(spellings, byte) for byte in (lead, *rest)])
