"""The text of each id, worked out once by the decoders that look at one token at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import tensorflow as tf

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.decode import steps
from keras_tok.graph.decode.steps import Rewrite
from keras_tok.graph.encode.word_splitter import normalized_contents

_ONE_AT_A_TIME = (
    s.DecodeWordPiece,
    s.DecodeMetaspace,
    s.DecodeSuffix,
    s.DecodeStrip,
    s.DecodeReplace,
    s.DecodeCTC,
)


@dataclass(frozen=True, eq=False)
class Spellings:
    """`texts[id + first_offset]` is a row's first token, and `+ last_offset` its last.

    WordPiece's `["a", "##b"]` has the texts `[" a", "b", "a", "##b"]` and a first offset of 2.
    A stream has lists in place of the tensors.
    """

    texts: tf.Tensor
    first_offset: int = 0
    last_offset: int = 0
    silent_id: int | None = None  # the token after it is still the first
    byte_values: tf.Tensor | None = None  # for byte fallback: each text's byte, or `NO_BYTE`
    are_bytes: bool = False  # the texts are parts of characters, to be joined and then repaired
    later: Sequence[s.Decoder | s.Precompiled] = ()  # the steps that are still to run


def later_steps(spec: s.Spec) -> Sequence[s.Decoder | s.Precompiled]:
    """The steps that no table can hold."""
    if spec.decoders == (s.DecodeSentencePiece(),):
        return _denormalizer(cast(s.SentencePiece, spec.model).message.denormalizer_spec)
    if isinstance(spec.model, s.Bytes | s.Codepoints):
        return ()
    rest = _split(spec.decoders or ())[1]
    return rest[1:] if rest[:1] in ((s.DecodeByteLevel(),), (s.DecodeByteFallback(),)) else rest


def spellings_of(spec: s.Spec) -> Spellings:
    tokens = [token or "" for token in spec.vocabulary]
    if isinstance(spec.model, s.Bytes):
        raw = [bytes([byte]) for byte in range(256)] + [token.encode() for token in tokens[256:]]
        return Spellings(tf.constant(raw), are_bytes=True)
    if spec.decoders == (s.DecodeSentencePiece(),):
        return _of_proto(spec, tokens)
    return _of_decoders(spec, tokens)


def _split(decoders: tuple[s.Decoder, ...]) -> tuple[tuple[s.Decoder, ...], tuple[s.Decoder, ...]]:
    """The leading decoders that look at one token, and the rest."""
    joins = (i for i, decoder in enumerate(decoders) if not isinstance(decoder, _ONE_AT_A_TIME))
    count = next(joins, len(decoders))
    return decoders[:count], decoders[count:]


def _of_decoders(spec: s.Spec, tokens: list[str]) -> Spellings:
    leading, rest = _split(spec.decoders or ())
    rewrites = [cast(Rewrite, step) for decoder in leading for step in steps.steps_of(decoder)]
    are_bytes = rest[:1] == (s.DecodeByteLevel(),)
    if are_bytes:
        rewrites.append(steps.UNSPELL)
    if spec.decoders is None:
        rewrites.append(steps.JOIN_WITH_SPACES)

    # An added token that the model lacks was never spelled as the model's are, so it stays as it
    # is. One that a normalizer gave a mark, as in `▁<x>`, still needs that undone.
    for index, content in normalized_contents(spec).items():
        tokens[index] = content
    is_unspelled, in_model = np.zeros(len(tokens), bool), set(spec.model.tokens)
    for added in spec.added:
        content = added.token.content
        is_unspelled[added.id] = content not in in_model and (
            are_bytes or tokens[added.id] == content
        )

    firsts = (False, True) if any(rewrite.first for rewrite in rewrites) else (False,)
    lasts = (False, True) if any(rewrite.last for rewrite in rewrites) else (False,)
    parts = []
    for last in lasts:
        for first in firsts:
            text = tf.constant(tokens, tf.string)
            for rewrite in rewrites:
                rewritten = rewrite.at(text, first=first, last=last)
                text = rewritten if rewrite.is_layout else tf.where(is_unspelled, text, rewritten)
            parts.append(text)
    texts, byte_values = tf.concat(parts, 0), None
    if rest[:1] == (s.DecodeByteFallback(),):
        is_unspelled = np.tile(is_unspelled, len(parts))
        byte_values = tf.where(is_unspelled, steps.NO_BYTE, steps.byte_values(texts))
    return Spellings(
        texts,
        first_offset=(len(firsts) - 1) * len(tokens),
        last_offset=(len(lasts) - 1) * len(firsts) * len(tokens),
        byte_values=byte_values,
        are_bytes=are_bytes,
        later=later_steps(spec),
    )


def _of_proto(spec: s.Spec, tokens: list[str]) -> Spellings:
    proto = cast(s.SentencePiece, spec.model).message
    rules = proto.normalizer_spec
    values = np.full(len(tokens), steps.NO_BYTE, np.int32)
    usual, first = list(tokens), list(tokens)
    for index, piece in zip(spec.id_map.final_ids(len(proto.pieces)), proto.pieces, strict=True):
        if piece.piece != tokens[index] or piece.type in (piece.CONTROL, piece.UNKNOWN):
            continue
        if piece.type == piece.BYTE:
            values[index] = int(piece.piece[3:5], 16)
        usual[index] = first[index] = piece.piece.replace(s.SPACE_MARK, " ")
        if piece.piece[0] == s.SPACE_MARK and (
            rules.add_dummy_prefix or rules.remove_extra_whitespaces
        ):
            first[index] = usual[index][1:]
    return Spellings(
        tf.constant(usual + first, tf.string),
        first_offset=len(tokens),
        silent_id=spec.token_ids.get(s.SPACE_MARK) if rules.remove_extra_whitespaces else None,
        byte_values=tf.constant(np.tile(values, 2)) if (values != steps.NO_BYTE).any() else None,
        later=later_steps(spec),
    )


def _denormalizer(rules: Any) -> Sequence[s.Decoder | s.Precompiled]:
    """The rules that a SentencePiece model applies to decoded text."""
    if not rules.precompiled_charsmap:
        return ()
    if rules.add_dummy_prefix or rules.remove_extra_whitespaces or rules.escape_whitespaces:
        raise UnsupportedTokenizerError(
            "The model's denormalizer_spec also rewrites whitespace, which sentencepiece's trainer "
            "never sets. Turn those three switches off in it."
        )
    return s.DecodeFuse(), s.Precompiled(rules.precompiled_charsmap)
