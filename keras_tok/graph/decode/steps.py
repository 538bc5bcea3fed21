"""The steps of decoding. Each rewrites every row's list of tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, assert_never

import numpy as np
import tensorflow as tf

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.normalizers.compiler import normalizer_steps, replace_strings
from keras_tok.graph.tensors.indexing import count_below, flags_at, positions, row_ids
from keras_tok.graph.tensors.rows import joined_rows
from keras_tok.graph.tensors.texts import Texts, run_steps
from keras_tok.graph.tensors.utf8 import repair_utf8
from keras_tok.patterns.re2 import escaped
from keras_tok.unicode.byte_level import BYTE_CHARACTERS

NO_BYTE = -1

# What the WordPiece decoder tidies within each token, in this order.
_CLEANUP = (
    *((f" {mark}", mark) for mark in ".?!,"),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
)
_LONGEST_REPEAT = 1000  # in RE2


class TokenTexts(NamedTuple):
    text: tf.Tensor
    row_splits: tf.Tensor


@dataclass(frozen=True)
class Rewrite:
    """A step that looks at one token at a time, so that a table can hold its result for each id."""

    usual: Callable[[tf.Tensor], tf.Tensor]
    first: Callable[[tf.Tensor], tf.Tensor] | None = None  # for a row's first token, if it differs
    last: Callable[[tf.Tensor], tf.Tensor] | None = None
    is_layout: bool = False  # it parts or trims tokens, where the others undo the model's spelling

    def at(self, text: tf.Tensor, *, first: bool, last: bool) -> tf.Tensor:
        return ((first and self.first) or (last and self.last) or self.usual)(text)

    def __call__(self, tokens: TokenTexts) -> TokenTexts:
        text = self.usual(tokens.text)
        for rewrite, edge in zip(
            (self.first, self.last), row_edges(tokens.row_splits), strict=True
        ):
            if rewrite:
                text = tf.where(edge, rewrite(tokens.text), text)
        return TokenTexts(text, tokens.row_splits)


Step = Callable[[TokenTexts], TokenTexts]

JOIN_WITH_SPACES = Rewrite(lambda text: " " + text, first=lambda text: text, is_layout=True)
UNSPELL = Rewrite(lambda text: _unspelled(text))


def steps_of(decoder: s.Decoder | s.Precompiled) -> list[Step]:
    match decoder:
        case s.DecodeByteLevel():
            return [UNSPELL, fuse, repair]
        case s.DecodeWordPiece(prefix, cleanup):
            spaced = Rewrite(
                lambda text: _spaced(text, prefix), first=lambda text: text, is_layout=True
            )
            return [spaced, Rewrite(_cleaned_up, is_layout=True)] if cleanup else [spaced]
        case s.DecodeMetaspace(mark, strip_first):
            return [
                Rewrite(_replacing(mark, " "), first=_replacing(mark, "") if strip_first else None)
            ]
        case s.DecodeSuffix(suffix):
            return [Rewrite(_replacing(suffix, " "), last=_replacing(suffix, ""))]
        case s.DecodeCTC(blank, delimiter, cleanup):  # `Decoder` has merged the repeats
            tidied = [Rewrite(_cleaned_up), Rewrite(_replacing(delimiter, " "))]
            return [Rewrite(_replacing(blank, "")), *(tidied if cleanup else [])]
        case s.DecodeByteFallback():
            return [lambda tokens: merge_bytes(tokens, byte_values(tokens.text))]
        case s.DecodeFuse():
            return [fuse]
        case s.DecodeStrip(content, start, stop):
            if max(start, stop) > _LONGEST_REPEAT:
                raise UnsupportedTokenizerError(
                    f"The Strip decoder removes {max(start, stop)} characters, and RE2 counts only "
                    f"to {_LONGEST_REPEAT}. Lower its `start` and `stop`."
                )
            return [Rewrite(lambda text: _stripped(text, content, start, stop), is_layout=True)]
        case s.DecodeReplace(pattern, content):
            return [Rewrite(lambda text: replace_strings(text, pattern, content))]
        case s.Precompiled():
            rewrite = normalizer_steps([decoder])
            return [Rewrite(lambda text: run_steps(rewrite, Texts(text)).strings)]
        case s.DecodeSentencePiece():
            raise UnsupportedTokenizerError(f"{decoder} cannot be combined with other decoders.")
        case _:
            assert_never(decoder)


def row_edges(row_splits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Which values are first in their row, and which last: `[0, 2, 3]` gives `T F T`, `F T T`."""
    edges = flags_at(row_splits, row_splits[-1] + 1)
    return edges[:-1], edges[1:]


def fuse(tokens: TokenTexts) -> TokenTexts:
    return TokenTexts(joined_rows(*tokens), tf.range(tf.size(tokens.row_splits)))


def repair(tokens: TokenTexts) -> TokenTexts:
    return TokenTexts(repair_utf8(tokens.text), tokens.row_splits)


def merge_bytes(tokens: TokenTexts, values: tf.Tensor) -> TokenTexts:
    """Makes one token of each run of byte tokens that spell characters, and U+FFFD of each other.

    `values` has each token's byte, or `NO_BYTE`. `a <0xC3> <0xA9> <0xFF>` gives `a é �`.
    """
    valid = _within_characters(values, row_ids(tokens.row_splits))
    spellings = tf.constant([bytes([byte]) for byte in range(256)] + ["\ufffd".encode()])
    spelled = tf.gather(spellings, tf.where(valid, values, 256))
    text = tf.where(values >= 0, spelled, tokens.text)
    continues = valid & _shifted(valid, -1, False) & ~row_edges(tokens.row_splits)[0]
    starts = positions(~continues)
    merged = joined_rows(text, tf.concat([starts, [tf.size(text)]], 0))
    return TokenTexts(merged, count_below(starts, tokens.row_splits))


def _within_characters(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Which bytes are part of a well-formed character: `C3 A9 A9 E2` gives `T T F F`."""
    size, low, high = tf.unstack(tf.gather(_lead_byte_rules(), values + 1), 3, axis=1)
    whole = size > 0
    for ahead in (1, 2, 3):
        byte = _shifted(values, ahead, NO_BYTE)
        fits = (low <= byte) & (byte <= high) & tf.equal(_shifted(rows, ahead, -1), rows)
        whole &= fits | (size <= ahead)
        low, high = 0x80, 0xBF
    size = tf.where(whole, size, 0)
    for behind in (1, 2, 3):
        whole |= _shifted(size, -behind, 0) > behind
    return whole


def _lead_byte_rules() -> np.ndarray:
    """At `byte + 1`: the size of a character that starts so, and the range of its second byte."""
    rules = np.tile(np.array([0, 0x80, 0xBF], np.int32), (257, 1))
    of_byte = rules[1:]
    for first, last, size in ((0, 0x7F, 1), (0xC2, 0xDF, 2), (0xE0, 0xEF, 3), (0xF0, 0xF4, 4)):
        of_byte[first : last + 1, 0] = size
    of_byte[0xE0, 1], of_byte[0xF0, 1] = 0xA0, 0x90  # not a longer form of a shorter character
    of_byte[0xED, 2], of_byte[0xF4, 2] = 0x9F, 0x8F  # not a surrogate, not beyond U+10FFFF
    return rules


def _shifted(values: tf.Tensor, ahead: int, fill: int | bool) -> tf.Tensor:
    """`[1, 2, 3]` gives `[2, 3, fill]` for `ahead=1`, and `[fill, 1, 2]` for `ahead=-1`."""
    if ahead > 0:
        return tf.concat([values, [fill] * ahead], 0)[ahead:]
    return tf.concat([[fill] * -ahead, values], 0)[:ahead]


def byte_values(text: tf.Tensor) -> tf.Tensor:
    """`["<0x41>", "a"]` gives `[65, NO_BYTE]`. `tokenizers` also reads `<0x+A>` as a number."""
    is_byte = tf.strings.regex_full_match(text, "<0x[+0-9A-Fa-f][0-9A-Fa-f]>")
    characters = tf.io.decode_raw(text, tf.uint8, fixed_length=5)
    digits = [int(chr(c), 16) if chr(c) in "0123456789abcdefABCDEF" else 0 for c in range(256)]
    pairs = tf.gather(digits, tf.cast(characters[:, 3:], tf.int32))
    return tf.where(is_byte, pairs[:, 0] * 16 + pairs[:, 1], NO_BYTE)


def _unspelled(text: tf.Tensor) -> tf.Tensor:
    """`"Ġa"` gives `" a"`. A token with a character that stands for no byte stays as it is."""
    alphabet = escaped(BYTE_CHARACTERS)
    bytes_at = [b""] * (max(map(ord, BYTE_CHARACTERS)) + 1)
    for byte, character in enumerate(BYTE_CHARACTERS):
        bytes_at[ord(character)] = bytes([byte])
    splits, codes = tf.raw_ops.UnicodeDecode(input=text, input_encoding="UTF-8")
    raw = tf.gather(bytes_at, tf.minimum(codes, len(bytes_at) - 1))
    return tf.where(
        tf.strings.regex_full_match(text, f"[{alphabet}]*"), joined_rows(raw, splits), text
    )


def _spaced(text: tf.Tensor, prefix: str) -> tf.Tensor:
    """`["a", "##b"]` gives `[" a", "b"]`."""
    return tf.strings.regex_replace(" " + text, f"^ {escaped(prefix)}", "", replace_global=False)


def _cleaned_up(text: tf.Tensor) -> tf.Tensor:
    for old, new in _CLEANUP:
        text = tf.strings.regex_replace(text, escaped(old), new)
    return text


def _stripped(text: tf.Tensor, content: str, start: int, stop: int) -> tf.Tensor:
    """Takes up to `start` copies of `content` off the front, and up to `stop` off the back."""
    for count, around in ((start, "^{}"), (stop, r"{}\z")):
        if count:
            pattern = around.format(f"(?:{escaped(content)}){{1,{count}}}")
            text = tf.strings.regex_replace(text, pattern, "", replace_global=False)
    return text


def _replacing(old: str, new: str) -> Callable[[tf.Tensor], tf.Tensor]:
    return lambda text: tf.strings.regex_replace(text, escaped(old), new)
