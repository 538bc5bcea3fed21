"""Writes the small SentencePiece protos that make its ops do a job of ours.

They are written byte by byte because a piece may be part of a character, and protobuf's Python
classes take only valid UTF-8. The schema is sentencepiece's src/sentencepiece_model.proto. A piece
is written as field 1 of the model, which holds its text as field 1 and its score as field 2:

    0A 09  0A 02 "ab"  15 <float32>
"""

import struct
from collections.abc import Iterable
from functools import cache

import numpy as np

from keras_tok.spec import sentencepiece_messages as pb
from keras_tok.unicode.double_array import code_point_trie
from keras_tok.unicode.tables import CODE_POINTS

_SCORE = struct.Struct("<f")
_FIELD_1_BYTES, _FIELD_2_FLOAT = b"\x0a", b"\x15"


def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


@cache
def _head(size: int) -> bytes:
    """What comes before the text of a piece that has `size` bytes."""
    inner = _FIELD_1_BYTES + _varint(size)
    return _FIELD_1_BYTES + _varint(len(inner) + size + len(_FIELD_2_FLOAT) + _SCORE.size) + inner


def plain_proto(
    pieces: Iterable[bytes],
    scores: Iterable[float],
    *,
    merging: bool = False,
    charsmap: bytes = b"",
) -> bytes:
    """A Unigram or BPE model of the pieces and an unknown one. It leaves whitespace alone."""
    listed = [
        _head(len(piece)) + piece + _FIELD_2_FLOAT + _SCORE.pack(score)
        for piece, score in zip(pieces, scores, strict=True)
    ]
    rest = pb.ModelProto()
    rest.pieces.add(piece="\t<unknown>", type=pb.ModelProto.SentencePiece.UNKNOWN)
    rest.trainer_spec.model_type = pb.TrainerSpec.BPE if merging else pb.TrainerSpec.UNIGRAM
    rest.trainer_spec.unk_id = len(listed)
    leave_text_alone(rest, charsmap)
    return b"".join(listed) + rest.SerializeToString()


def leave_text_alone(message: pb.ModelProto, charsmap: bytes = b"") -> None:
    spec = message.normalizer_spec
    # Without a map, the fast op reads out of bounds and the regular one logs a line.
    spec.precompiled_charsmap = charsmap or _empty_charsmap()
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False


@cache
def _empty_charsmap() -> bytes:
    trie = code_point_trie(np.zeros(CODE_POINTS, np.int32)).tobytes()
    return len(trie).to_bytes(4, "little") + trie + b"\0"
