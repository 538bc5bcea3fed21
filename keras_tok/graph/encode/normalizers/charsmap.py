"""A SentencePiece character map: at each place, the longest rule that matches applies."""

from collections.abc import Sequence

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.ops import text_ops
from keras_tok.graph.ops.character_table import CharacterMap
from keras_tok.graph.ops.internals import from_bytes
from keras_tok.graph.ops.sentencepiece_protos import bare_proto
from keras_tok.graph.tensors.indexing import positions, tally
from keras_tok.graph.tensors.light_ops import gather, literal
from keras_tok.graph.tensors.parts import Parts
from keras_tok.graph.tensors.texts import Step, Texts, byte_splits, non_empty, parted, where_found
from keras_tok.patterns import re2
from keras_tok.unicode.charsmap import read_charsmap
from keras_tok.unicode.tables import set_of


class ApplyCharsmap:
    """Maps each character alone, then mends the few clusters where a longer rule applies.

    The fast SentencePiece op normalises those: its pieces here are single bytes, so its ids spell
    the result. `protected` are user-defined symbols, which no rule touches.
    """

    def __init__(self, stored: bytes, protected: Sequence[str] = ()) -> None:
        rules = read_charsmap(stored)
        alone = "".join(symbol for symbol in protected if len(symbol) == 1)
        longer = [symbol for symbol in protected if len(symbol) > 1]
        self.singles = CharacterMap({c: t for c, t in rules.singles.items() if chr(c) not in alone})
        if not self.singles.fits():
            raise UnsupportedTokenizerError(
                "The character map turns one character into over 63 bytes."
            )
        if inside := [symbol for symbol in protected if rules.followers[ord(symbol[0])]]:
            raise UnsupportedTokenizerError(
                f"The user-defined symbol {inside[0]!r} begins with a character that the "
                "normaliser may join to the one before it."
            )
        leaders = re2.character_class(rules.leaders & ~set_of(alone))
        cluster = f"{leaders}{re2.character_class(rules.followers)}+"
        self.protected = re2.longest_of(longer)
        self.cluster = f"{self.protected}|{cluster}" if longer else cluster
        changed = re2.character_class(set_of(self.singles.table.sources.tolist()))
        self.anything = f"{changed}|{re2.character_class(rules.followers)}"
        every_byte = [bytes([byte]) for byte in range(1, 256)]
        proto = bare_proto(every_byte, [0] * 255, charsmap=stored)
        self.speller = text_ops.viterbi_model(proto, normalizes=True)

    def __call__(self, texts: Texts) -> Texts:
        return where_found(texts, self.anything, self._mapped, self.singles.size_checked)

    def _mapped(self, texts: Texts) -> Texts:
        if texts.alignments is not None:
            texts = self.singles.checked_ahead(texts)
        parts = Parts.matching(texts.strings, self.cluster)
        clusters = parts.matches()
        ids, splits = text_ops.viterbi(clusters, self.speller)
        results = parted(from_bytes(tf.cast(ids + literal(1), tf.uint8)), splits)
        if self.protected:
            is_protected = tf.strings.regex_full_match(clusters, self.protected)
            results = tf.where(is_protected, clusters, results)
        mapped = self.singles.unchecked(texts._replace(strings=parts.strings))
        return parts.rejoined(texts, mapped, results)


def keeping_beginnings(texts: Texts, step: Step) -> Texts:
    """Runs the step, and lets each string's first character begin where the string did.

    `Precompiled` in `tokenizers` does not record that it deleted the beginning of a text, so
    "the" in "\\x0bthe" still counts as the first word.
    """
    result = step(texts)
    kept = positions(non_empty(result.strings))
    old, new = (gather(byte_splits(each.strings), kept) for each in (texts, result))
    starts, ends = tf.unstack(result.alignments, 2, 1)
    # Every byte that came from that character, as both letters of "fi" do from "ﬁ".
    string = tf.cumsum(tally(new, tf.size(starts))) - 1
    is_first = tf.equal(starts, gather(gather(starts, new), string))
    moved = gather(gather(texts.alignments, old)[:, 0], string)
    return result._replace(alignments=tf.stack([tf.where(is_first, moved, starts), ends], 1))
