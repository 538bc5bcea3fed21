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
    count_to,
    one_each_splits,
    positions,
    ranges,
    row_ids,
    splits_of,
    updated,
)
from keras_tok.graph.tensors.lean import (
    all_of,
    but_first,
    but_last,
    gather,
    has_any,
    literal,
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
    """The texts cut into gaps and added tokens. Each token's own gap is left empty."""

    gaps: Texts
    gap_splits: tf.Tensor
    places: tf.Tensor  # of the tokens among the gaps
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

        def with_added() -> Tokens:
            spans = None if tokens.spans is None else found.spans
            begins_word = None if tokens.begins_word is None else tf.ones_like(found.ids, tf.bool)
            added = Tokens(found.ids, one_each_splits(found.ids), spans, begins_word)
            return tokens.with_groups(found.places, added).regrouped(found.gap_splits)

        return tf.cond(has_any(found.ids), with_added, lambda: tokens)

    def find(self, texts: Texts, foreign: tf.Tensor | None = None) -> Found:
        marks = marked(texts.strings, self.expression)
        spans = None if texts.alignments is None else tf.zeros([0, 2], tf.int32)
        return tf.cond(
            all_of(tf.equal(marks, texts.strings)),
            lambda: Found(texts, one_each_splits(marks), literal(()), literal(()), spans),
            lambda: self._cut(texts, marks, foreign),
        )

    def _cut(self, texts: Texts, marks: tf.Tensor, foreign: tf.Tensor | None) -> Found:
        buffer, splits = joined(texts.strings), byte_splits(texts.strings)
        spans = marked_spans(marks)
        if foreign is not None and self.special is not None:
            spans = self._unforged(spans, buffer, splits, foreign)
        entries = self.entries.lookup(spans.of(buffer))
        if self.single_word is not None or self.ignored is not None:
            kept = positions(self._accepted(entries, spans, buffer, splits))
            spans, entries = spans.at(kept), gather(entries, kept)

        # "a<s>" and "b" give the gaps "a", "", "" and "b". The second is the token's.
        two = literal(2)
        gap_splits = count_to(tf.size(splits)) + two * count_below(spans.starts, splits)
        places = two * count_to(tf.size(entries)) + count_below(splits, spans.ends)
        edges = tf.dynamic_stitch([gap_splits, places, places + literal(1)], [splits, *spans])
        gaps = Spans(but_last(edges), updated(but_first(edges), places, spans.starts))
        gaps = self._stripped(gaps, places, entries, buffer)

        ids = gather(self.ids, entries)
        if texts.alignments is None:
            return Found(Texts(gaps.of(buffer)), gap_splits, places, ids, None)
        if not self.trim_spans:
            spans = Spans(gather(gaps.ends, places - 1), gather(gaps.starts, places + 1))
        tracked = Texts(gaps.of(buffer), gather(texts.alignments, ranges(*gaps)))
        return Found(tracked, gap_splits, places, ids, aligned_spans(texts.alignments, spans))

    def _stripped(
        self, gaps: Spans, places: tf.Tensor, entries: tf.Tensor, buffer: tf.Tensor
    ) -> Spans:
        """The gaps, less the whitespace that the tokens beside them absorb."""
        space = re2.one_of(named_set("White_Space")) + "+"
        if self.rstrip is not None:
            chosen = gather(places, positions(gather(self.rstrip, entries))) + literal(1)
            after = gaps.at(chosen)
            starts = after.ends - _length_without(after.of(buffer), f"^{space}")
            gaps = gaps._replace(starts=updated(gaps.starts, chosen, starts))
        if self.lstrip is not None:
            chosen = gather(places, positions(gather(self.lstrip, entries))) - literal(1)
            before = gaps.at(chosen)
            ends = before.starts + _length_without(before.of(buffer), f"{space}$")
            gaps = gaps._replace(ends=updated(gaps.ends, chosen, ends))
        return gaps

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
            starts = spans.starts + gather(self.prefix_sizes, entries)
            count = gather(before, spans.ends) - gather(before, starts)
            forged = (count > 0) & gather(self.special, entries)
            mixed = Spans(starts, spans.ends).at(positions(forged & (count < spans.ends - starts)))
            places = ranges(*mixed)
            blanked = tf.equal(tf.strings.substr(buffer, places, tf.ones_like(places)), chr(_BLANK))
            places = gather(places, positions(gather(foreign, places) & ~blanked))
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
            accepted &= ~gather(self.ignored, entries)
        if self.single_word is not None:
            text = row_ids(count_below(spans.starts, splits))
            left = Spans(tf.maximum(spans.starts - 4, gather(splits, text)), spans.starts)
            right = Spans(spans.ends, tf.minimum(spans.ends + 4, gather(but_first(splits), text)))
            word = re2.one_of(named_set("rust_word"))
            touches = tf.strings.regex_full_match(left.of(buffer), rf"\C*{word}")
            touches |= tf.strings.regex_full_match(right.of(buffer), rf"{word}\C*")
            accepted &= ~(touches & gather(self.single_word, entries))
        return accepted


def _flags(values: Sequence[bool]) -> tf.Tensor | None:
    return constant(values, tf.bool) if any(values) else None


def _prefix_size(content: str, added: Added) -> int:
    """The bytes of the space mark that a normalizer puts before a token, which are not its own."""
    gained = content.startswith(SPACE_MARK) and not added.token.content.startswith(
        (SPACE_MARK, " ")
    )
    return len(SPACE_MARK.encode()) * gained


def _length_without(strings: tf.Tensor, expression: str) -> tf.Tensor:
    return tf.strings.length(tf.strings.regex_replace(strings, expression, ""))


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
