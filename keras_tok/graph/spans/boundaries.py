"""The places where a chunk may end, in levels from the best to the worst."""

from collections.abc import Sequence

import tensorflow as tf

from keras_tok.graph.spans.characters import SPACES, Characters
from keras_tok.graph.tensors.indexing import flags_at, positions, selected
from keras_tok.graph.tensors.light_ops import but_first, concat, gather
from keras_tok.patterns.re2 import escaped

_SPACES = escaped("".join(map(chr, SPACES)))
_CLOSERS = r"""[\p{Pe}\p{Pf}"'“‘«*_]*"""
# These need no space after them: Chinese and Japanese, Indic, Arabic, Ethiopic, Burmese, Khmer.
_FULL_STOPS = "。！？｡।॥؟۔።፧။។"  # noqa: RUF001
_UNSPACED_CLOSERS = r"[\p{Pe}\p{Pf}]*"
_CLAUSE = f"[{_FULL_STOPS}，、；：]+{_UNSPACED_CLOSERS}"  # noqa: RUF001
_NATURAL = (
    rf"\n[{_SPACES}]*\n|\r[ \t]*\r|[\f\x{{2029}}]",  # a paragraph
    r"[\n\r\v\x{85}\x{2028}]",  # a line
    # A sentence. A period counts after three small letters or what is no letter: not in "Dr. No".
    rf"(?:[!?։]|(?:[\p{{Ll}}\p{{Lo}}\pM]{{3}}|[^\pL{_SPACES}])\.){_CLOSERS}[{_SPACES}]"  # noqa: RUF001
    rf"|[{_FULL_STOPS}]+{_UNSPACED_CLOSERS}",
    rf"[.…．]{_CLOSERS}[{_SPACES}]",  # a sentence, or else an abbreviation  # noqa: RUF001
)


class Boundaries:
    """Each place is just after a character that is not white space."""

    def __init__(
        self, text: Characters, token_ends: tf.Tensor, separators: Sequence[str] | None
    ) -> None:
        self._text, self._clauses = text, text.ends_of(_CLAUSE)
        self._follows_solid = concat([False], text.is_solid)
        self._ends_word = self._follows_solid & ~concat(text.is_solid, [False])
        self.text_ends = text.before_space(but_first(text.splits))
        expressions = _NATURAL if separators is None else map(escaped, separators)
        self.natural = [
            self.text_ends,
            *map(text.ends_of, expressions),
            positions(self._ends_word),
            self._clauses,
        ]
        self.tokens = selected(token_ends, gather(self._follows_solid, token_ends))

    def words(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Where words begin and end, and last the end of all. Without spaces, a clause is one."""
        text = self._text
        others = flags_at(concat(self._clauses, self.text_ends), text.size + 1)
        ends = concat(positions(self._ends_word | others), [text.size])
        return text.after_space(ends), ends
