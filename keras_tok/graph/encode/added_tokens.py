"""Finds added tokens in texts, and puts them back between the tokens of what lies around them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.ops.internals import from_bytes
from keras_tok.graph.ops.resources import string_table
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    one_each_splits,
    pairs_at,
    positions,
    ranges,
    rows_of,
    selected,
    splits_of,
    updated,
)
from keras_tok.graph.tensors.light_ops import (
    any_of,
    but_first,
    gather,
    has_any,
    literal,
)
from keras_tok.graph.tensors.parts import Parts
from keras_tok.graph.tensors.texts import (
    Spans,
    Texts,
    aligned_spans,
    byte_splits,
    contains,
    joined,
    marked,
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

    With `specials_as_text`, a special token is matched and then left as text, as in `tokenizers`.
    `untrusted` flags bytes of the joined texts, and no special token takes such a byte.
    """

    def __init__(
        self, contents: Mapping[str, Added], *, specials_as_text: bool, trim_spans: bool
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
        self.ignored = _flags([specials_as_text and token.special for token in tokens])
        self.special = _flags([token.special for token in tokens])
        self.prefix_sizes = constant([_prefix_size(*pair) for pair in contents.items()])

    def around(
        self,
        texts: Texts,
        encode: Callable[[Texts, tf.Tensor], Tokens],
        untrusted: tf.Tensor | None = None,
    ) -> Tokens:
        """Each text's tokens, where `encode` makes those of the gaps, given with their splits."""
        found = self.find(texts, untrusted)
        tokens = encode(found.gaps, found.gap_splits)

        def put_back() -> Tokens:
            spans = None if tokens.spans is None else found.spans
            begins_word = None if tokens.begins_word is None else tf.ones_like(found.ids, tf.bool)
            added = Tokens(found.ids, one_each_splits(found.ids), spans, begins_word)
            return tokens.with_groups(found.places, added).regrouped(found.gap_splits)

        return tf.cond(has_any(found.places), put_back, lambda: tokens)

    def find(self, texts: Texts, untrusted: tf.Tensor | None = None) -> Found:
        def uncut() -> Found:
            spans = None if texts.alignments is None else tf.zeros([0, 2], tf.int32)
            return Found(texts, one_each_splits(texts.strings), literal(()), literal(()), spans)

        is_found = any_of(contains(texts.strings, self.expression))
        return tf.cond(is_found, lambda: self._cut(texts, untrusted), uncut)

    def _cut(self, texts: Texts, untrusted: tf.Tensor | None) -> Found:
        parts = self._parts(texts.strings, untrusted)
        contents, places = parts.matches(), parts.places
        entries = self.entries.lookup(contents)
        ids = gather(self.ids, entries)
        gap_splits = count_below(parts.rows, one_each_splits(texts.strings))

        whitespace = re2.character_class(named_set("White_Space")) + "+"
        # A token absorbs the whitespace that begins the gap after it, or ends the one before.
        gaps = begun = updated(parts.strings, places, tf.raw_ops.ZerosLike(x=contents))
        if self.rstrip is not None:
            after = selected(places, gather(self.rstrip, entries)) + literal(1)
            gaps = begun = _without(gaps, after, f"^{whitespace}")
        if self.lstrip is not None:
            before = selected(places, gather(self.lstrip, entries)) - literal(1)
            gaps = _without(gaps, before, f"{whitespace}$")
        if texts.alignments is None:
            return Found(Texts(gaps), gap_splits, places, ids, None)

        starts = but_first(byte_splits(parts.strings)) - tf.strings.length(begun)
        ends = starts + tf.strings.length(gaps)
        alignments = pairs_at(texts.alignments, ranges(starts, ends))
        with_whitespace = Spans(gather(ends, places - 1), gather(starts, places + 1))
        spans = aligned_spans(
            texts.alignments, parts.spans() if self.trim_spans else with_whitespace
        )
        return Found(Texts(gaps, alignments), gap_splits, places, ids, spans)

    def _parts(self, strings: tf.Tensor, untrusted: tf.Tensor | None) -> Parts:
        """The texts, cut at each match that counts as a token."""
        parts = Parts.matching(strings, self.expression)
        untrusted = None if self.special is None else untrusted
        is_choosy = self.single_word is not None or self.ignored is not None
        if untrusted is None and not is_choosy:
            return parts
        buffer, splits, spans = joined(strings), byte_splits(strings), parts.spans()
        if untrusted is not None:
            spans = self._unforged(spans, buffer, splits, untrusted)
        if is_choosy:
            spans = spans.at(positions(self._accepted(spans, buffer, splits)))
        return Parts.cut_at(strings, spans)

    def _unforged(
        self, spans: Spans, buffer: tf.Tensor, splits: tf.Tensor, untrusted: tf.Tensor
    ) -> Spans:
        """The matches, less the special tokens that have an untrusted byte.

        One that is only partly untrusted may overlap a true token and hide it, so those bytes
        are blanked and the texts are searched again.
        """
        before = splits_of(tf.cast(untrusted, tf.int32))

        def judged(buffer: tf.Tensor, spans: Spans) -> tuple[tf.Tensor, ...]:
            entries = self.entries.lookup(spans.of(buffer))
            starts = spans.starts + gather(self.prefix_sizes, entries)
            count = gather(before, spans.ends) - gather(before, starts)
            forged = (count > 0) & gather(self.special, entries)
            mixed = Spans(starts, spans.ends).at(positions(forged & (count < spans.ends - starts)))
            places = ranges(*mixed)
            blanked = tf.equal(tf.strings.substr(buffer, places, tf.ones_like(places)), chr(_BLANK))
            places = gather(places, positions(gather(untrusted, places) & ~blanked))
            return buffer, *spans.at(positions(~forged)), places

        def again(buffer: tf.Tensor, *rest: tf.Tensor) -> tuple[tf.Tensor, ...]:
            places = rest[-1]
            blanks = tf.fill(tf.shape(places), literal(_BLANK, tf.uint8))
            buffer = from_bytes(updated(to_bytes(buffer), places, blanks))
            return judged(buffer, matches(parted(buffer, splits), self.expression))

        _, starts, ends, _ = tf.while_loop(
            lambda *state: tf.size(state[-1]) > 0,
            again,
            judged(buffer, spans),
            shape_invariants=(tf.TensorShape(None), *[tf.TensorShape([None])] * 3),
        )
        return Spans(starts, ends)

    def _accepted(self, spans: Spans, buffer: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        entries = self.entries.lookup(spans.of(buffer))
        accepted = tf.ones_like(entries, tf.bool)
        if self.ignored is not None:
            accepted &= ~gather(self.ignored, entries)
        if self.single_word is not None:
            text = rows_of(splits, spans.starts)
            left = Spans(tf.maximum(spans.starts - 4, gather(splits, text)), spans.starts)
            right = Spans(spans.ends, tf.minimum(spans.ends + 4, gather(but_first(splits), text)))
            word = re2.character_class(named_set("rust_word"))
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
    return len(SPACE_MARK.encode()) if gained else 0


def _without(strings: tf.Tensor, places: tf.Tensor, expression: str) -> tf.Tensor:
    """Deletes the matches in the strings at those places."""
    shorter = tf.strings.regex_replace(gather(strings, places), expression, "")
    return updated(strings, places, shorter)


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
