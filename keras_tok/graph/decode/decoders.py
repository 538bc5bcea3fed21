"""Ids to text: a table gives each id its text, and the remaining decoders rewrite each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok import spec as s
from keras_tok.graph.decode import steps, whisper
from keras_tok.graph.decode.spellings import Spellings, later_steps, spellings_of
from keras_tok.graph.decode.steps import TokenTexts, row_edges
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    first_from,
    flags_at,
    looked_up,
    one_each_splits,
    positions,
    previous,
    ranges,
)
from keras_tok.graph.tensors.light_ops import all_of, but_first, but_last, concat, gather
from keras_tok.graph.tensors.rows import joined_rows
from keras_tok.graph.tensors.utf8 import encoded, is_valid, repair_utf8
from keras_tok.options import OutOfRange, check_fields
from keras_tok.patterns.re2 import escaped
from keras_tok.unicode.tables import CODE_POINTS

_UNUSED, _SPECIAL, _ORDINARY = 0, 1, 2


@dataclass(frozen=True)
class Decoding:
    """The options of every way to decode. `detokenize` and `Detokenizer` explain them."""

    skip_special_tokens: bool = False
    out_of_range: OutOfRange = "raise"
    group_tokens: bool | None = None
    stop: Sequence[str] | None = None
    shown: tuple[int, ...] = ()  # special ids that are not skipped

    def __post_init__(self) -> None:
        check_fields(self)


class Decoder:
    """Makes its tables on first use, since most tokenizers never decode.

    They are constants and not resources, so an export needs to track nothing here.
    """

    def __init__(self, spec: s.Spec) -> None:
        self._spec, self.prompt_edges = spec, whisper.prompt_edges(spec)
        self._blanks = [step.blank for step in spec.decoders or () if isinstance(step, s.DecodeCTC)]
        self.groups_tokens = bool(self._blanks)
        if spec.decoders != (s.DecodeSentencePiece(),):
            for decoder in spec.decoders or ():
                steps.steps_of(decoder)  # now, so that an unsupported one is refused at load
        self._later = [step for decoder in later_steps(spec) for step in steps.steps_of(decoder)]
        self._needs_tokens = self._later[:1] not in ([], [steps.fuse])

    def decode(self, ids: tf.Tensor, row_splits: tf.Tensor, decoding: Decoding) -> tf.Tensor:
        """The text of each row of the `ids`, up to its first stop string."""
        text, stops = self._text(ids, row_splits, decoding), decoding.stop or ()
        named = self.specials_in(stops) if decoding.skip_special_tokens else {}
        if not named:
            return before_stop(text, stops)
        # A stop string holds a skipped token. Find it in the text that has such tokens, and take
        # what follows it there, less those tokens, off the end of the text without them.
        shown = self._text(ids, row_splits, replace(decoding, shown=tuple(named)))
        tail = tf.strings.substr(
            shown, tf.strings.length(before_stop(shown, stops)), tf.strings.length(shown)
        )
        spellings = [text for spelling in named.values() for text in (spelling, spelling.strip())]
        tail = tf.strings.regex_replace(tail, "|".join(map(escaped, spellings)), "")
        sizes = tf.maximum(tf.strings.length(text) - tf.strings.length(tail), 0)
        sizes = tf.minimum(sizes, tf.strings.length(before_stop(text, stops)))
        return tf.strings.substr(text, sizes * 0, sizes)

    def _text(self, ids: tf.Tensor, row_splits: tf.Tensor, decoding: Decoding) -> tf.Tensor:
        size, skip_special_tokens = len(self._spec.vocabulary), decoding.skip_special_tokens
        if decoding.out_of_range == "skip":
            ids = tf.where(ids >= size, tf.constant(-1, ids.dtype), ids)
        else:
            most = tf.reduce_max(ids, 0)
            ids = checked(
                ids,
                most < size,
                *("The id", most),
                f"is out of range: ids run from 0 to {size - 1}. Is it from another tokenizer? If "
                'the model can emit more, pass out_of_range="skip".',
            )
        ids = tf.cast(tf.maximum(ids, -1), tf.int32)
        is_kept = looked_up(self._kinds, ids + 1) >= _least_kind(skip_special_tokens)
        if decoding.shown:
            is_kept |= is_among(ids, decoding.shown)
        if self.groups_tokens if decoding.group_tokens is None else decoding.group_tokens:
            is_kept &= tf.not_equal(ids, previous(ids, -1)) | row_edges(row_splits)[0]
        if skip_special_tokens and self.prompt_edges:
            is_kept &= ~whisper.in_prompt(ids, row_splits, self.prompt_edges)
        kept = positions(is_kept)
        ids, row_splits = looked_up(ids, kept), count_below(kept, row_splits)
        if isinstance(self._spec.model, s.Codepoints):
            return joined_rows(self._characters(ids), row_splits)
        rows = self._spelled(ids, row_splits)
        for step in self._later:
            rows = step(rows)
        return joined_rows(*rows) if self._later else rows.text

    def spelled_sizes(self, ids: tf.Tensor) -> tf.Tensor:
        """The bytes that each id adds within a row, before the steps that work on whole rows."""
        is_known = (ids >= 0) & (ids < len(self._spec.vocabulary))
        ids = tf.cast(tf.where(is_known, ids, 0), tf.int32)
        by_table = not isinstance(self._spec.model, s.Codepoints)
        texts = gather(self._raw_texts, ids) if by_table else self._characters(ids)
        return tf.where(is_known, tf.strings.length(texts), 0)

    def kept_ids(self, skip_special_tokens: bool) -> bytes:
        """For a stream: a flag for each id, set if decoding keeps it."""
        return (self._kinds.numpy()[1:] >= _least_kind(skip_special_tokens)).tobytes()

    def specials_in(self, stops: Sequence[str]) -> dict[int, str]:
        """The skipped tokens that stop strings hold: for each id, its text within a row."""
        ids = [*self._spec.special_ids, *whisper.timestamp_ids(self._spec)] if stops else []
        names = {id_: self._spec.vocabulary[id_] or "" for id_ in ids}
        held = {id_: name for id_, name in names.items() if any(name in stop for stop in stops)}
        with tf.init_scope():
            return {id_: self.table.texts[id_].decode() or name for id_, name in held.items()}

    @cached_property
    def table(self) -> Spellings:
        """For a stream: the spellings as Python values."""
        if isinstance(self._spec.model, s.Codepoints):
            spellings = Spellings(self._characters(tf.range(len(self._spec.vocabulary))))
        else:
            spellings = self._spellings
        tensors = {key: value for key, value in vars(spellings).items() if tf.is_tensor(value)}
        return replace(spellings, **{key: value.numpy().tolist() for key, value in tensors.items()})

    @cached_property
    def _kinds(self) -> tf.Tensor:
        """What each id is, at `id + 1`, so that a negative id finds `_UNUSED` at the front."""
        spec = self._spec
        used = np.array([False] + [token is not None for token in spec.vocabulary])
        if isinstance(spec.model, s.Codepoints):
            used[1:] = True  # a surrogate decodes to U+FFFD
        kinds = np.where(used, _ORDINARY, _UNUSED).astype(np.int8)
        kinds[[index + 1 for index in (*spec.special_ids, *whisper.timestamp_ids(spec))]] = _SPECIAL
        kinds[[spec.token_ids[name] + 1 for name in self._blanks if name in spec.token_ids]] = (
            _UNUSED
        )
        return constant(kinds, tf.int8)

    @cached_property
    def _spellings(self) -> Spellings:
        with tf.init_scope():
            return spellings_of(self._spec)

    def _spelled(self, ids: tf.Tensor, row_splits: tf.Tensor) -> TokenTexts:
        """One text for each row, unless a later step works on single tokens."""
        table, entries = self._spellings, ids
        is_first, is_last = row_edges(row_splits)
        if table.silent_id is not None:
            is_first = _nothing_before(tf.not_equal(ids, table.silent_id), row_splits)
        for offset, applies in ((table.first_offset, is_first), (table.last_offset, is_last)):
            if offset:
                entries += tf.cast(applies, tf.int32) * offset

        def by_token() -> TokenTexts:
            rows = TokenTexts(_gathered(table.texts, entries), row_splits)
            if table.byte_values is None:
                return rows
            return steps.merge_bytes(rows, tf.gather(table.byte_values, entries))

        if self._needs_tokens and not table.are_bytes:
            return by_token()
        texts = joined_rows(_gathered(self._raw_texts, entries), row_splits)
        if table.are_bytes:
            texts = repair_utf8(texts)
        elif table.byte_values is not None:  # each invalid byte gets a U+FFFD of its own
            whole = texts
            texts = tf.cond(
                all_of(is_valid(whole)), lambda: whole, lambda: joined_rows(*by_token())
            )
        return TokenTexts(texts, one_each_splits(texts))

    @cached_property
    def _raw_texts(self) -> tf.Tensor:
        """The spellings, with each byte token as its byte."""
        texts, values = self._spellings.texts, self._spellings.byte_values
        if values is None:
            return texts
        with tf.init_scope():
            raw = tf.gather([bytes([byte]) for byte in range(256)], tf.maximum(values, 0))
            return tf.where(values >= 0, raw, texts)

    def _characters(self, ids: tf.Tensor) -> tf.Tensor:
        """Works out the bytes of each code point, since a table would have a million entries."""
        added = [token or "" for token in self._spec.vocabulary[CODE_POINTS:]]
        ids = tf.where(tf.equal(ids // 0x800, 0xD800 // 0x800), 0xFFFD, ids)
        beyond = _gathered(constant(["", *added], tf.string), tf.maximum(ids - CODE_POINTS + 1, 0))
        return tf.where(ids < CODE_POINTS, encoded(tf.minimum(ids, CODE_POINTS - 1)), beyond)


def before_stop(texts: Any, stops: Sequence[str]) -> Any:
    """Each text up to its leftmost stop string: `"a.b!"` and `["!", "."]` give `"a"`."""
    if not stops:
        return texts
    return tf.strings.regex_replace(texts, rf"(?:{'|'.join(map(escaped, stops))})\C*", "", False)


def is_among(ids: tf.Tensor, wanted: Sequence[int]) -> tf.Tensor:
    return tf.reduce_any(tf.equal(ids[:, None], tf.constant(wanted, ids.dtype)), 1)


def _least_kind(skip_special_tokens: bool) -> int:
    return _ORDINARY if skip_special_tokens else _SPECIAL


def _gathered(texts: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Refuses a batch whose text would overflow 32-bit positions."""
    text = gather(texts, indices)
    size = tf.reduce_sum(tf.cast(tf.strings.length(text), tf.int64))
    message = "These ids decode to more than 2 GiB of text. Decode fewer rows at a time."
    return checked(text, size < 2**31, message)


def _nothing_before(marked: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """Which values follow no marked one in their row: one row of `F T F T` gives `T T F F`."""
    places, starts = concat(positions(marked), [tf.size(marked)]), but_last(row_splits)
    ends = tf.minimum(first_from(places, starts) + 1, but_first(row_splits))
    return flags_at(ranges(starts, ends), tf.size(marked))
