"""Where the headings, fenced blocks of code and indented lines of Markdown lie."""

import tensorflow as tf

from keras_tok.graph.spans.characters import Characters
from keras_tok.graph.tensors.indexing import count_below, positions
from keras_tok.graph.tensors.light_ops import concat
from keras_tok.graph.tensors.texts import Spans

HEADING_LEVELS = 6
_LONGEST_HEADING = 300  # characters. A longer line that looks like one is cut as any text is.

# A fence is closed by one that is at least as long, or else by the text's end.
_FENCED = "(?m)" + "|".join(
    rf"^[ \t]*{mark}{{{count}}}[^`\n]*\n(?s:.*?)(?:^[ \t]*{mark}{{{count},}}[ \t\r]*$|\z)"
    for mark in "`~"
    for count in (6, 5, 4, 3)
)
_HEADING = r"(?m)^ {0,3}#{1,6}[ \t][^\n]*|^[^\s#][^\n]*\n(?:===+|---+)[ \t\r]*$"


class Markdown:
    def __init__(self, text: Characters) -> None:
        self.blocks = text.spans_of(_FENCED)
        lines = text.spans_of(_HEADING)
        is_short = lines.ends - lines.starts <= _LONGEST_HEADING
        self.headings = lines.at(positions(is_short & ~is_inside(self.blocks, lines.starts)))
        # "## a" and "a\n---" are both of level 2.
        marks = tf.strings.regex_replace(text.between(*self.headings), r"(?s)^[^# ].*-\s*$", "##")
        marks = tf.strings.regex_replace(marks, r"(?s)^ *(#*).*", r"\1")
        self.levels = tf.maximum(tf.strings.length(marks), 1)

        # Code is what a fence holds, and any line that a tab or four spaces begin.
        line_starts, ends = text.spans_of(r"(?m)^[ \t]+\S")
        indents = Spans(line_starts, ends - 1)
        is_deep = tf.strings.regex_full_match(text.between(*indents), r"(    | *\t).*")
        indents = indents.at(positions(is_deep | is_inside(self.blocks, indents.ends)))
        self._indents = Spans(*(concat(edges, [-1]) for edges in indents))

    def with_indentation(self, starts: tf.Tensor) -> tf.Tensor:
        """Moves each index that begins the text of a line of code back to that line's start."""
        indents = self._indents.at(count_below(self._indents.ends[:-1], starts))
        return tf.where(tf.equal(indents.ends, starts), indents.starts, starts)


def is_inside(spans: Spans, indices: tf.Tensor) -> tf.Tensor:
    """Strictly: the span [2, 4] and the indices [2, 3, 4] give [False, True, False]."""
    return count_below(spans.starts, indices) > count_below(spans.ends, indices + 1)
