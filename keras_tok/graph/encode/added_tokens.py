"""Finds added tokens in texts, and puts them back between the tokens of what lies around them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.ops.serialized import from_bytes
from keras_tok.graph.ops.string_table import string_table
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    lengths_of,
    positions,
    ranges,
    row_ids,
    splits_of,
    updated,
)
from keras_tok.graph.tensors.texts import (
    Spans,
    Texts,
    aligned_spans,
    byte_splits,
    joined,
    marked,
    marked_spans,
    matches,
    parted,
    to_bytes,
)
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.patterns import re2
from keras_tok.spec import SPACE_MARK, Added
from keras_tok.unicode.tables import named_set

_SURELY_COMPILES = 50_000  # bytes of expression; RE2's limit is about ten times that
_BLANK = 0  # the byte that hides part of a forged token from a second search


class Found(NamedTuple):
    """The texts cut at their added tokens: a text with two of them has three gaps."""

    gaps: Texts
    gap_splits: tf.Tensor
    ids: tf.Tensor
    spans: tf.Tensor | None


class AddedTokens(tf.Module):
    """One pass of matching. `contents` gives each token by the text that it is matched as.

    With `plain_specials`, a special token is matched and then left as text, as in `tokenizers`.
    `foreign` has a flag for each byte of the joined texts, and no special token takes such a byte.
    """

    def __init__(
        self, contents: Mapping[str, Added], *, plain_specials: bool, trim_spans: bool
    ) -> None:
        tokens = [added.token for added in contents.values()]
        self.expression = re2.longest_of(contents)
        _check(self.expression, contents)
        self.trim_spans = trim_spans
        self.entries = string_table({content: index for index, content in enumerate(contents)})
        self.ids = constant([added.id for added in contents.values()])
        self.lstrip = _flags([token.lstrip for token in tokens])
        self.rstrip = _flags([token.rstrip for token in tokens])
        self.single_word = _flags([token.single_word for token in tokens])
        self.ignored = _flags([plain_specials and token.special for token in tokens])
        self.special = _flags([token.special for token in tokens])
        self.prefix_sizes = constant([_prefix_size(*pair) for pair in contents.items()])

    def around(
        self,
        texts: Texts,
        encode: Callable[[Texts, tf.Tensor], Tokens],
        foreign: tf.Tensor | None = None,
    ) -> Tokens:
        """Each text's tokens, where `encode` makes those of the gaps, given with their splits."""
        found = self.find(texts, foreign)
        tokens = encode(found.gaps, found.gap_splits)
        if tokens.spans is None:
            found = found._replace(spans=None)
        return tf.cond(tf.size(found.ids) > 0, lambda: _woven(tokens, found), lambda: tokens)

    def find(self, texts: Texts, foreign: tf.Tensor | None = None) -> Found:
        marks = marked(texts.strings, self.expression)
        spans = None if texts.alignments is None else tf.zeros([0, 2], tf.int32)
        one_each = tf.range(tf.size(texts.strings) + 1)
        return tf.cond(
            tf.reduce_all(tf.equal(marks, texts.strings)),
            lambda: Found(texts, one_each, tf.zeros([0], tf.int32), spans),
            lambda: self._cut(texts, marked_spans(marks), foreign),
        )

    def _cut(self, texts: Texts, spans: Spans, foreign: tf.Tensor | None) -> Found:
        buffer, splits = joined(texts.strings), byte_splits(texts.strings)
        if foreign is not None and self.special is not None:
            spans = self._unforged(spans, buffer, splits, foreign)
        entries = self.entries.lookup(spans.of(buffer))
        if self.single_word is not None or self.ignored is not None:
            kept = positions(self._accepted(entries, spans, buffer, splits))
            spans, entries = spans.at(kept), tf.gather(entries, kept)

        match_splits = count_below(spans.starts, splits)
        gap_splits = match_splits + tf.range(tf.size(splits))
        text_of_gap = row_ids(gap_splits)
        before = tf.range(tf.size(entries)) + row_ids(match_splits)  # the gap before each match
        starts = updated(tf.gather(splits, text_of_gap), before + 1, spans.ends)
        ends = updated(tf.gather(splits[1:], text_of_gap), before, spans.starts)
        space = re2.one_of(named_set("White_Space")) + "+"
        if self.rstrip is not None:
            chosen = tf.gather(before + 1, positions(tf.gather(self.rstrip, entries)))
            absorbed = _length_of(Spans(starts, ends).at(chosen).of(buffer), f"^{space}")
            starts = tf.tensor_scatter_nd_add(starts, chosen[:, None], absorbed)
        if self.lstrip is not None:
            chosen = tf.gather(before, positions(tf.gather(self.lstrip, entries)))
            absorbed = _length_of(Spans(starts, ends).at(chosen).of(buffer), f"{space}$")
            ends = tf.tensor_scatter_nd_sub(ends, chosen[:, None], absorbed)

        strings, ids = Spans(starts, ends).of(buffer), tf.gather(self.ids, entries)
        if texts.alignments is None:
            return Found(Texts(strings), gap_splits, ids, None)
        if not self.trim_spans:
            spans = Spans(tf.gather(ends, before), tf.gather(starts, before + 1))
        gaps = Texts(strings, tf.gather(texts.alignments, ranges(starts, ends)))
        return Found(gaps, gap_splits, ids, aligned_spans(texts.alignments, spans))

    def _unforged(
        self, spans: Spans, buffer: tf.Tensor, splits: tf.Tensor, foreign: tf.Tensor
    ) -> Spans:
        """The matches, less the special tokens that have a foreign byte.

        One that is only partly foreign may overlap a true token and hide it, so its foreign bytes
        are blanked and the texts are searched again.
        """
        before = splits_of(tf.cast(foreign, tf.int32))

        def judged(buffer: tf.Tensor, spans: Spans) -> tuple[tf.Tensor, ...]:
            entries = self.entries.lookup(spans.of(buffer))
            starts = spans.starts + tf.gather(self.prefix_sizes, entries)
            count = tf.gather(before, spans.ends) - tf.gather(before, starts)
            forged = (count > 0) & tf.gather(self.special, entries)
            mixed = Spans(starts, spans.ends).at(positions(forged & (count < spans.ends - starts)))
            places = ranges(*mixed)
            blanked = tf.equal(tf.strings.substr(buffer, places, tf.ones_like(places)), chr(_BLANK))
            places = tf.gather(places, positions(tf.gather(foreign, places) & ~blanked))
            return buffer, *spans.at(positions(~forged)), places

        def again(buffer: tf.Tensor, *rest: tf.Tensor) -> tuple[tf.Tensor, ...]:
            places = rest[-1]
            values = updated(tf.cast(to_bytes(buffer), tf.int32), places, _BLANK)
            buffer = from_bytes(tf.cast(values, tf.uint8))
            return judged(buffer, matches(parted(buffer, splits), self.expression))

        _, starts, ends, _ = tf.while_loop(
            lambda *state: tf.size(state[-1]) > 0,
            again,
            judged(buffer, spans),
            shape_invariants=(tf.TensorShape(None), *[tf.TensorShape([None])] * 3),
        )
        return Spans(starts, ends)

    def _accepted(
        self, entries: tf.Tensor, spans: Spans, buffer: tf.Tensor, splits: tf.Tensor
    ) -> tf.Tensor:
        accepted = tf.ones_like(entries, tf.bool)
        if self.ignored is not None:
            accepted &= ~tf.gather(self.ignored, entries)
        if self.single_word is not None:
            text = row_ids(count_below(spans.starts, splits))
            left = Spans(tf.maximum(spans.starts - 4, tf.gather(splits, text)), spans.starts)
            right = Spans(spans.ends, tf.minimum(spans.ends + 4, tf.gather(splits[1:], text)))
            word = re2.one_of(named_set("rust_word"))
            touches = tf.strings.regex_full_match(left.of(buffer), rf"\C*{word}")
            touches |= tf.strings.regex_full_match(right.of(buffer), rf"{word}\C*")
            accepted &= ~(touches & tf.gather(self.single_word, entries))
        return accepted


def _flags(values: Sequence[bool]) -> tf.Tensor | None:
    return constant(values, tf.bool) if any(values) else None


def _prefix_size(content: str, added: Added) -> int:
    """The bytes of the space mark that a normalizer puts before a token, which are not its own."""
    gained = content.startswith(SPACE_MARK) and not added.token.content.startswith(
        (SPACE_MARK, " ")
    )
    return len(SPACE_MARK.encode()) * gained


def _length_of(strings: tf.Tensor, expression: str) -> tf.Tensor:
    """How many bytes of each string match."""
    return tf.strings.length(strings) - tf.strings.length(
        tf.strings.regex_replace(strings, expression, "")
    )


def _woven(tokens: Tokens, found: Found) -> Tokens:
    """Gap, added token, gap, ... for each text."""
    gap_count, count = found.gap_splits[-1], tf.size(found.ids)
    begins_word = None if tokens.begins_word is None else tf.ones([count], tf.bool)
    both = tokens.followed_by(Tokens(found.ids, tf.range(count + 1), found.spans, begins_word))
    part_splits = 2 * found.gap_splits - tf.range(tf.size(found.gap_splits))
    text, place = row_ids(part_splits), ranges(0, lengths_of(part_splits))
    gap = tf.gather(found.gap_splits, text) + place // 2
    return both.groups(tf.where(tf.equal(place % 2, 0), gap, gap_count + gap - text)).regrouped(
        part_splits
    )


def _check(expression: str, contents: Mapping[str, Added]) -> None:
    blank = [
        content for content, added in contents.items() if added.token.lstrip and content.isspace()
    ]
    if blank and any(added.token.rstrip for added in contents.values()):
        raise UnsupportedTokenizerError(
            f"The added token {blank[0]!r} is whitespace with lstrip, and another token's rstrip "
            "would absorb it too."
        )
    if len(expression) > _SURELY_COMPILES:
        try:
            with tf.init_scope():
                marked(tf.constant([""]), expression)
        except tf.errors.InvalidArgumentError:
            raise UnsupportedTokenizerError(
                f"The {len(contents)} added tokens are too much text for one regular expression. "
                "Put most of them in the vocabulary instead."
            ) from None
