"""What becomes of the text that a vocabulary cannot spell."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Literal

import tensorflow as tf

from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.tensors.checks import checked
from keras_tok.graph.tensors.indexing import (
    constant,
    count_below,
    flags_at,
    following,
    positions,
    previous,
)
from keras_tok.graph.tensors.light_ops import any_of, gather, literal
from keras_tok.graph.tensors.texts import Spans, aligned_spans
from keras_tok.graph.tensors.tokens import Tokens
from keras_tok.unicode.byte_level import BYTE_TOKENS, UTF8_BYTES


@dataclass(frozen=True)
class Unknown:
    """A model gives each such byte `b` the id `first + b`, and this puts real ids in their place.

    "bytes" gives each its byte token; "each" gives the unknown token for each character, and
    "fused" for each run; "dropped" gives nothing, and "error" raises.
    """

    rule: Literal["bytes", "each", "fused", "dropped", "error"]
    unknown_id: int = 0
    byte_ids: tuple[int, ...] = ()

    def resolve(self, tokens: Tokens, first: int) -> Tokens:
        is_unknown = tokens.ids >= first
        if self.rule == "error":
            message = "A text has a part that is not in the vocabulary, which has no unknown token."
            return tokens._replace(ids=checked(tokens.ids, ~any_of(is_unknown), message))
        return tf.cond(
            any_of(is_unknown),
            lambda: self._resolved(tokens, is_unknown, first),
            lambda: tokens,
        )

    def _resolved(self, tokens: Tokens, is_unknown: tf.Tensor, first: int) -> Tokens:
        if self.rule == "dropped":
            return tokens.where(~is_unknown)
        if self.rule == "bytes":
            byte_ids = gather(constant(self.byte_ids), tf.clip_by_value(tokens.ids - first, 0, 255))
            return tokens._replace(ids=tf.where(is_unknown, byte_ids, tokens.ids))
        if self.rule == "fused":
            begins_word = flags_at(tokens.splits, tf.size(is_unknown) + literal(1))[:-1]
            continues = is_unknown & previous(is_unknown, False) & ~begins_word
        else:
            continues = (tokens.ids >= first + 0x80) & (tokens.ids < first + 0xC0)
        index = positions(~continues)
        ids = gather(tokens.ids, index)
        spans = tokens.spans
        if spans is not None:
            spans = aligned_spans(spans, Spans(index, following(index, tf.size(is_unknown))))
        ids = tf.where(ids >= first, self.unknown_id, ids)
        return Tokens(ids, count_below(index, tokens.splits), spans)


def has_byte_tokens(tokens: Container[str | None]) -> bool:
    """Whether the vocabulary has byte tokens, of which `byte_fallback` then demands all.

    It need not have those of ASCII, so this asks for one that it must: 0xC4 begins "Ġ", which is
    how byte-level text spells a space. Any other byte of a wide character would do as well.
    """
    return "<0xC4>" in tokens


def byte_fallback(token_ids: Mapping[str, int], model_name: str) -> Unknown | None:
    """The "bytes" rule, or None if the vocabulary has no byte tokens at all."""
    ids = [token_ids.get(token, -1) for token in BYTE_TOKENS]
    if max(ids) < 0:
        return None
    needed = [byte for byte in UTF8_BYTES if byte >= 0x80 or chr(byte) not in token_ids]
    if missing := [byte for byte in needed if ids[byte] < 0]:
        raise UnsupportedTokenizerError(
            f"The {model_name} model has byte_fallback, but only some of the byte tokens: "
            f"{BYTE_TOKENS[missing[0]]} is missing."
        )
    return Unknown("bytes", byte_ids=tuple(ids))
