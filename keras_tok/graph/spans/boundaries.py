"""The cuts at which a chunk may end, in levels from the best to the worst."""

from collections.abc import Sequence

import tensorflow as tf

from keras_tok.graph.spans.characters import SPACES, Characters
from keras_tok.graph.tensors.indexing import count_below, flags_at, in_order, positions, selected
from keras_tok.graph.tensors.light_ops import but_first, concat, gather
from keras_tok.graph.tensors.texts import Spans
from keras_tok.patterns.re2 import escaped

_SPACES = escaped("".join(map(chr, SPACES)))
_CLOSERS = r"""[\p{Pe}\p{Pf}"'“‘«*_]*"""
# These need no space after them: Chinese and Japanese, Indic, Arabic, Ethiopic, Burmese, Khmer.
_FULL_STOPS = "。！？｡।॥؟۔።፧။។"  # noqa: RUF001
_UNSPACED_CLOSERS = r"[\p{Pe}\p{Pf}]*"
_CLAUSE = f"[{_FULL_STOPS}，、；：]+{_UNSPACED_CLOSERS}"  # noqa: RUF001
_PARAGRAPH = rf"\n[{_SPACES}]*\n|\r[ \t]*\r|[\f\x{{2029}}]"
_LINE = r"[\n\r\v\x{85}\x{2028}]"
_SENTENCES = (
    # A period counts after three small letters or what is no letter: not in "Dr. No".
    rf"(?:[!?։]|(?:[\p{{Ll}}\p{{Lo}}\pM]{{3}}|[^\pL{_SPACES}])\.){_CLOSERS}[{_SPACES}]"  # noqa: RUF001
    rf"|[{_FULL_STOPS}]+{_UNSPACED_CLOSERS}",
    rf"[.…．]{_CLOSERS}[{_SPACES}]",  # a sentence, or else an abbreviation  # noqa: RUF001
)
HEADING_LEVELS = 6
_LONGEST_HEADING = 300  # characters. A longer line that looks like one is cut as any text is.

# A fence is closed by one that is at least as long, or else by the text's end.
_FENCED = "(?m)" + "|".join(
    rf"^[ \t]*{mark}{{{count}}}[^`\n]*\n(?s:.*?)(?:^[ \t]*{mark}{{{count},}}[ \t\r]*$|\z)"
    for mark in "`~"
    for count in (6, 5, 4, 3)
)
_HEADING = r"(?m)^ {0,3}#{1,6}[ \t][^\n]*|^[^\s#][^\n]*\n(?:===+|---+)[ \t\r]*$"


class Boundaries:
    """Each cut is just after a character that is not white space.

    `natural` cuts have to leave a chunk half full. The others are tried only if none does:
    `fallbacks` has each of their levels, and whether it has to leave the chunk half full too.
    """

    def __init__(
        self,
        text: Characters,
        token_ends: tf.Tensor,
        separators: Sequence[str] | None,
        budget: int,
    ) -> None:
        self._text, self.markdown = text, (markdown := Markdown(text))
        blocks = Spans(markdown.blocks.starts, text.before_space(markdown.blocks.ends))
        sizes = count_below(token_ends, blocks.ends + 1) - count_below(
            token_ends, blocks.starts + 1
        )
        self._whole_blocks = blocks.at(positions(sizes <= budget))

        follows_solid = concat([False], text.is_solid)
        words = positions(follows_solid & ~concat(text.is_solid, [False]))
        tokens = selected(token_ends, gather(follows_solid, token_ends))
        clauses, lines = self._ends_of(_CLAUSE), self._ends_of(_LINE)
        headings, blocks = map(
            text.before_space, (markdown.headings.starts, self._whole_blocks.starts)
        )
        if separators is None:
            levels = [selected(headings, markdown.levels <= n + 1) for n in range(HEADING_LEVELS)]
            levels += [self._ends_of(_PARAGRAPH), lines, *map(self._ends_of, _SENTENCES)]
        else:
            levels = list(map(self._at_separator, separators))
        self.text_ends = text.before_space(but_first(text.splits))
        self.natural = [self.text_ends, *map(self._allowed, (*levels, words, clauses))]
        self.fallbacks = [
            # The limit lies in a heading or a block, so the chunk ends early, before that.
            (self._allowed(in_order(concat(headings, blocks))), False),
            (self._allowed(tokens), True),
            (blocks, False),
            *((cuts, True) for cuts in (lines, words, tokens)),
        ]

    def _ends_of(self, expression: str) -> tf.Tensor:
        return self._text.before_space(self._text.spans_of(expression).ends)

    def _at_separator(self, separator: str) -> tf.Tensor:
        """One that begins with a line break, as "\\n## " does, begins the next chunk."""
        starts, ends = self._text.spans_of(escaped(separator))
        return self._text.before_space(starts if separator[0] in "\r\n" else ends)

    def _allowed(self, cuts: tf.Tensor) -> tf.Tensor:
        """Leaves out those that end a heading, and those inside one or inside a block that fits."""
        starts, ends = self.markdown.headings
        is_barred = _is_inside(Spans(starts, ends + 1), cuts) | _is_inside(self._whole_blocks, cuts)
        return selected(cuts, ~is_barred)

    def words(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Where words begin and end, and last the end of all. Without spaces, a clause is one."""
        text = self._text
        ends = positions(flags_at(concat(self.text_ends, *self.natural[-2:]), text.size + 1))
        return text.after_space(ends := concat(ends, [text.size])), ends


class Markdown:
    """Where the headings, fenced blocks of code and indented lines lie."""

    def __init__(self, text: Characters) -> None:
        self.blocks = text.spans_of(_FENCED)
        lines = text.spans_of(_HEADING)
        is_short = lines.ends - lines.starts <= _LONGEST_HEADING
        self.headings = lines.at(positions(is_short & ~_is_inside(self.blocks, lines.starts)))
        # "## a" and "a\n---" are both of level 2.
        marks = tf.strings.regex_replace(text.between(*self.headings), r"(?s)^[^# ].*-\s*$", "##")
        marks = tf.strings.regex_replace(marks, r"(?s)^ *(#*).*", r"\1")
        self.levels = tf.maximum(tf.strings.length(marks), 1)

        # Code is what a fence holds, and any line that a tab or four spaces begin.
        line_starts, ends = text.spans_of(r"(?m)^[ \t]+\S")
        indents = Spans(line_starts, ends - 1)
        is_deep = tf.strings.regex_full_match(text.between(*indents), r"(    | *\t).*")
        indents = indents.at(positions(is_deep | _is_inside(self.blocks, indents.ends)))
        self._indents = Spans(*(concat(edges, [-1]) for edges in indents))

    def with_indentation(self, starts: tf.Tensor) -> tf.Tensor:
        """Moves each index that begins the text of a line of code back to that line's start."""
        indents = self._indents.at(count_below(self._indents.ends[:-1], starts))
        return tf.where(tf.equal(indents.ends, starts), indents.starts, starts)


def _is_inside(spans: Spans, indices: tf.Tensor) -> tf.Tensor:
    """Strictly: the span [2, 4] and the indices [2, 3, 4] give [False, True, False]."""
    return count_below(spans.starts, indices) > count_below(spans.ends, indices + 1)
