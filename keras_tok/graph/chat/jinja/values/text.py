"""Strings that depend on the messages. Whatever moves a byte moves its author too."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.values import base, case_and_order
from keras_tok.graph.chat.jinja.values import operations as ops
from keras_tok.graph.chat.jinja.values.base import Flag, Flow, Keywords, Lift, Value, is_static
from keras_tok.graph.chat.jinja.values.lists import Series
from keras_tok.graph.chat.jinja.values.numbers import Number, slice_bounds
from keras_tok.graph.ops.functions import traced_once
from keras_tok.graph.ops.internals import from_bytes
from keras_tok.graph.tensors.indexing import count_below, lengths_of, positions, row_ids, updated
from keras_tok.graph.tensors.light_ops import gather, literal, vector
from keras_tok.graph.tensors.texts import Spans, Texts, byte_splits, joined, matches, spliced
from keras_tok.patterns import re2
from keras_tok.unicode.tables import set_of

# Who wrote a byte. The contents of the assistant and of the system may hold markers of reasoning.
AUTHORS = BY_TEMPLATE, BY_MESSAGE, BY_ASSISTANT = b"t", b"m", b"a"
_LINE_BREAK = r"\r\n|[\r\v\f\x1c-\x1e\x85\x{2028}\x{2029}]"
# Python's, of which `tf.strings.strip` knows only 6 of 29.
WHITESPACE = re2.character_class(set_of("".join(filter(str.isspace, map(chr, range(0x3001))))))


@dataclass(eq=False)
class Text(base.Tensors):
    authors: tf.Tensor  # as long as the text, and says who wrote each of its bytes
    sources: tf.Tensor  # the bytes of an int32 for each content or JSON node that it was made from
    copies: float = 1  # at most this many times as long as a text whose size was checked
    example, description, dtypes = "", "a message's text", [tf.string] * 3

    @classmethod
    def by_template(cls, strings: tf.Tensor) -> "Text":
        return cls(strings, authors_for(strings, 0), tf.zeros_like(strings))

    @classmethod
    def table(cls, strings: tf.Tensor, is_assistants: tf.Tensor) -> "Text":
        """Makes the texts that messages bring. The source of each is its index."""
        indices = tf.range(tf.size(strings))
        raw = from_bytes(tf.reshape(tf.bitcast(indices, tf.uint8), [-1]))
        sources = Spans(4 * indices, 4 * indices + 4).of(raw)
        return cls(strings, authors_for(strings, 1 + tf.cast(is_assistants, tf.int32)), sources)

    @classmethod
    def of(cls, value: Value) -> "Text":
        """Makes one from a string, a text, or one of several."""
        sizes = [len(x) / 2**16 if is_static(x) else x.copies for x in base.options_of(value)]
        return cls(*base.columns_of(value), copies=max(sizes))  # type: ignore[misc]

    @classmethod
    def constants(cls, static: str) -> list[Any]:
        return [static.encode(), BY_TEMPLATE * len(static.encode()), b""]

    @classmethod
    def merge(cls, mask: tf.Tensor, first: Value, second: Value) -> "Text":
        first, second = cls.of(first), cls.of(second)
        return replace(super().merge(mask, first, second), copies=max(first.copies, second.copies))

    def columns(self) -> list[tf.Tensor]:
        return [self.tensor, self.authors, self.sources]

    def word(self, flow: Flow) -> "Text":
        return self

    printed = word

    def truth(self, flow: Flow) -> Flag:
        return Flag(tf.not_equal(self.tensor, literal(b"", tf.string)))

    def length(self, flow: Flow) -> Number:
        return Number(tf.cast(tf.strings.length(self.tensor, unit="UTF8_CHAR"), tf.int64))

    def items(self, flow: Flow) -> Series:
        size = self.length(flow).tensor

        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Text:
            start = tf.clip_by_value(index, 0, lift(size))
            return self.map(lift).between(start, start + 1)

        return Series(size, at)

    def item(self, flow: Flow, key: Value) -> Value:
        return NotImplemented if isinstance(key, str) else self.items(flow).item(flow, key)

    def slice(self, flow: Flow, start: Value, stop: Value, step: int) -> Value:
        bounds = slice_bounds(self.length(flow).tensor, start, stop, 1)
        return self.between(*map(flow.lanes.broadcast, bounds)) if step == 1 else NotImplemented

    def binary(self, flow: Flow, symbol: str, *sides: Value) -> Value:
        is_sum = symbol == "+" and base.common_kind(*sides) is Text
        return flow.concatenate(sides) if is_sum else NotImplemented

    def equals(self, flow: Flow, other: Value) -> Value:
        is_text = base.common_kind(other) is Text
        return Flag(tf.equal(self.tensor, Text.of(other).tensor)) if is_text else NotImplemented

    def contains(self, flow: Flow, part: Value) -> Value:
        if isinstance(part := ops.coerce(flow, part, ""), Text):
            return Flag(has_parts(self.tensor, flow.active_text(part).tensor))
        if not isinstance(part, str):
            return NotImplemented
        pattern = rf"\C*{re2.escaped(part)}\C*"
        return part == "" or Flag(tf.strings.regex_full_match(self.tensor, pattern))

    def filter(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        if name != "indent" or kwargs or len(args) > 1 or not is_static(*args):
            return NotImplemented
        indent = flow.sandbox.call_filter("indent", "\n.", args)[1:-1]
        text = flow.active_text(self, growth=1 + len(indent))
        lines = tf.strings.regex_replace(text.tensor + "\n", _LINE_BREAK, "\n")
        lines = tf.strings.regex_replace(lines, r"\n$", "", replace_global=False)
        rewrite = "\n" + indent.replace("\\", "\\\\") + r"\1"
        return text.rewritten(tf.strings.regex_replace(lines, r"\n([^\n])", rewrite))

    def method(self, flow: Flow, name: str, args: list[Value], kwargs: Keywords) -> Value:
        if name in ("split", "rsplit") and kwargs:
            given = dict(zip(("sep", "maxsplit"), args, strict=False)) | kwargs
            args, kwargs = [given.pop("sep", None), given.pop("maxsplit", -1)], given
        if name in ("startswith", "endswith") and len(args) == 1:
            affixes = args[0] if isinstance(args[0], tuple) else [ops.coerce(flow, args[0], "")]
            if all(base.common_kind(affix) is Text for affix in affixes):
                return ops.any_true(self._has_affix(a, at_end=name[0] == "e") for a in affixes)
        if not is_static(*args) or kwargs or name in ("index", "rindex"):
            return NotImplemented
        flow.static(lambda: flow.sandbox.run(name, getattr("", name), *args))  # for wrong arguments
        active = partial(flow.active_text, self)
        match name, args:
            case "lower" | "upper", []:
                return active(growth=3)._with_case(name)
            case "strip" | "lstrip" | "rstrip", _:
                return self.strip([*args, None][0], name != "rstrip", name != "lstrip")
            case "split" | "rsplit", [] | [None] | [None, -1]:
                text = active().strip()
                parts = text._split(matches(text.tensor, WHITESPACE + "+"))
                return replace(parts, size=parts.size * tf.cast(text.truth(flow).tensor, tf.int64))
            case "split" | "rsplit", [str(sep), *most] if name == "split" or not _overlaps(sep):
                text = active()
                return text._split(text._find(sep, *most, from_end=name == "rsplit"))
            case "replace", [str(old), str(new), *most] if old:
                text = active(growth=max(1, len(new.encode()) / len(old.encode())))
                spans = text._find(old, *most)
                new_text = Text.of(new).map(partial(tf.fill, tf.shape(spans.starts)))
                return text._splice(spans, new_text)
            case "count", [str(part)] if part:
                return Number(self.method(flow, "split", args, {}).size - 1)
            case "find" | "rfind", [str(part)] if part and (name == "find" or not _overlaps(part)):
                parts = self.method(flow, name.replace("find", "split"), [part, 1], {})
                before = parts.at(flow, tf.zeros_like(parts.size)).length(flow)
                return base.either(parts.size > 1, before, -1)
            case "removeprefix" | "removesuffix", [str(affix)] if affix:
                at_end = name == "removesuffix"
                start, stop = (None, -len(affix)) if at_end else (len(affix), None)
                rest = self.slice(flow, start, stop, 1)
                return base.either(self._has_affix(affix, at_end=at_end).tensor, rest, self)
        return NotImplemented

    def rewritten(self, strings: tf.Tensor) -> "Text":
        """Returns a text made from this one, of which no byte counts as the template's."""
        return replace(self, tensor=vector(strings), authors=authors_for(strings, 1))

    def between(self, start: tf.Tensor, stop: tf.Tensor) -> "Text":
        """Returns `text[start:stop]`, for indices from 0 to its length in characters."""
        head = partial(tf.strings.substr, self.tensor, tf.zeros_like(start), unit="UTF8_CHAR")
        start, stop = tf.strings.length(head(start)), tf.strings.length(head(stop))
        return self._bytes(start, tf.maximum(stop - start, 0))

    def strip(self, characters: str | None = None, left: bool = True, right: bool = True) -> "Text":
        run = (WHITESPACE if characters is None else re2.character_class(set_of(characters))) + "+"
        rest = tf.strings.regex_replace(self.tensor, f"^{run}", "", False) if left else self.tensor
        start = tf.strings.length(self.tensor) - tf.strings.length(rest)
        rest = tf.strings.regex_replace(rest, f"{run}$", "", False) if right else rest
        authors = vector(tf.strings.substr(self.authors, start, tf.strings.length(rest)))
        return replace(self, tensor=rest, authors=authors)

    def escape(self, flow: Flow, pattern: str, spell: Callable[[str], str]) -> "Text":
        """Respells the ASCII characters that match, each in at most six bytes."""
        text = flow.active_text(self, growth=6)
        spans = matches(text.tensor, pattern)
        codes = gather(tf.io.decode_raw(joined(text.tensor), tf.uint8), spans.starts)
        escapes = gather([str(spell(chr(code))) for code in range(128)], tf.cast(codes, tf.int32))
        return text._splice(spans, Text.by_template(escapes).rewritten(escapes))

    def _with_case(self, name: str) -> "Text":
        """Beyond ASCII, bytes may move, and so none stays the template's."""
        text = self.rewritten(getattr(case_and_order, name)(self.tensor))
        is_in_place = tf.equal(text.tensor, getattr(tf.strings, name)(self.tensor))
        return replace(text, authors=tf.where(is_in_place, self.authors, text.authors))

    def _has_affix(self, affix: Value, *, at_end: bool) -> Flag:
        sizes, affix = tf.strings.length(self.tensor), Text.of(affix).tensor
        size = tf.minimum(tf.strings.length(affix), sizes)
        start = sizes - size if at_end else tf.zeros_like(size)
        return Flag(tf.equal(vector(tf.strings.substr(self.tensor, start, size)), affix))

    def _bytes(self, start: tf.Tensor, size: tf.Tensor) -> "Text":
        strings, authors = (tf.strings.substr(x, start, size) for x in (self.tensor, self.authors))
        return replace(self, tensor=vector(strings), authors=vector(authors))

    def _find(self, part: str, most: int = -1, *, from_end: bool = False) -> Spans:
        """Returns the first or last `most` matches in each text, or all if it is negative."""
        spans = matches(self.tensor, re2.escaped(part))
        if most < 0:
            return spans
        splits = count_below(spans.starts, byte_splits(self.tensor))
        edges = gather(splits[1:] - 1 if from_end else splits, row_ids(splits))
        return spans.at(positions(tf.abs(tf.range(tf.size(edges)) - edges) < min(most, 2**31 - 1)))

    def _split(self, separators: Spans) -> Series:
        """Returns what lies around the separators, which are spans of the joined texts."""
        edges = byte_splits(self.tensor)
        splits = count_below(separators.starts, edges)
        counts = lengths_of(splits)
        # One more at each end, for the first and the last part to read and not use.
        ends_before = tf.concat([[0], separators.ends], 0)
        starts_after = tf.concat([separators.starts, [0]], 0)

        def at(flow: Flow, index: tf.Tensor, lift: Lift) -> Text:
            count, first, begin, end = map(lift, (counts, splits[:-1], edges[:-1], edges[1:]))
            index = tf.clip_by_value(tf.cast(index, tf.int32), 0, count)
            start = tf.where(index > 0, gather(ends_before, first + index), begin)
            end = tf.where(index < count, gather(starts_after, first + index), end)
            return self.map(lift)._bytes(start - begin, end - start)

        return Series(tf.cast(counts + 1, tf.int64), at)

    def _splice(self, spans: Spans, new: "Text") -> "Text":
        pairs = (self.tensor, new.tensor), (self.authors, new.authors)
        strings, authors = (spliced(Texts(old), spans, parts, None).strings for old, parts in pairs)
        return replace(self, tensor=strings, authors=authors)


base.HOLDERS[str] = Text


@traced_once
def authors_for(strings: tf.Tensor, authors: tf.Tensor) -> tf.Tensor:
    """["ab", "c"] and the indices [1, 0] into `AUTHORS` give ["mm", "t"]."""
    sizes = tf.strings.length(strings)
    blocks = tf.maximum(tf.reduce_max(sizes), 0) // 256 + 1
    runs = tf.strings.reduce_join(tf.tile([[author * 256] for author in AUTHORS], [1, blocks]))
    return vector(tf.strings.substr(runs, 0 * sizes + authors * blocks * 256, sizes))


@traced_once
def has_parts(texts: tf.Tensor, parts: tf.Tensor) -> tf.Tensor:
    """["abc", "abc"] and ["b", "x"] give [True, False]."""

    def has_part(row: tf.Tensor) -> tf.Tensor:
        pieces = tf.raw_ops.StringSplitV2(input=texts[row][None], sep=parts[row], maxsplit=1)
        return tf.size(pieces.values) > 1

    rows = positions(tf.not_equal(parts, ""))
    found = tf.map_fn(has_part, rows, fn_output_signature=tf.bool)
    return vector(updated(tf.ones_like(parts, tf.bool), rows, found))


def _overlaps(part: str) -> bool:
    """Whether two matches can overlap, as "aa" in "aaa". A search from the end then differs."""
    return any(part.startswith(part[start:]) for start in range(1, len(part)))
