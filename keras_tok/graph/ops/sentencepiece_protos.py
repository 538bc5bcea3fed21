"""Writes the small SentencePiece protos that make its ops do a job of ours.

They are written byte by byte because a piece may be part of a character, and protobuf's Python
classes take only valid UTF-8. The schema is sentencepiece's src/sentencepiece_model.proto. A piece
is written as field 1 of the model, which holds its text as field 1 and its score as field 2:

    0A <size>  0A <size> "ab"  15 <float32>
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_tok.spec import sentencepiece_messages as pb
from keras_tok.unicode.double_array import code_point_trie
from keras_tok.unicode.tables import CODE_POINTS

_FIELD_1_BYTES, _FIELD_2_FLOAT = 0x0A, 0x15
_VARINT_SIZE = 4  # a varint may be longer than it needs to be, and so all pieces are alike
_BEFORE, _AFTER = 2 * (1 + _VARINT_SIZE), 1 + 4  # bytes around a piece's text


def _varints(numbers: NDArray) -> NDArray:
    """Seven bits in each byte, lowest first. The high bit says that another byte follows."""
    digits = numbers[:, None] >> 7 * np.arange(_VARINT_SIZE) & 0x7F
    return digits | [*[0x80] * (_VARINT_SIZE - 1), 0]


def _listed(pieces: Sequence[bytes], scores: ArrayLike) -> bytes:
    sizes = np.fromiter(map(len, pieces), int, len(pieces))
    around = np.zeros((len(sizes), _BEFORE + _AFTER), np.uint8)
    around[:, [0, _BEFORE // 2, _BEFORE]] = _FIELD_1_BYTES, _FIELD_1_BYTES, _FIELD_2_FLOAT
    around[:, 1 : _BEFORE // 2] = _varints(_BEFORE // 2 + sizes + _AFTER)
    around[:, _BEFORE // 2 + 1 : _BEFORE] = _varints(sizes)
    around[:, _BEFORE + 1 :] = np.array(scores, "<f4").view(np.uint8).reshape(-1, 4)
    runs = np.stack(np.broadcast_arrays(_BEFORE, sizes, _AFTER), 1).ravel()
    is_text = np.repeat(np.tile([False, True, False], len(sizes)), runs)
    listed = np.empty(len(is_text), np.uint8)
    listed[is_text], listed[~is_text] = np.frombuffer(b"".join(pieces), np.uint8), around.ravel()
    return listed.tobytes()


def bare_proto(
    pieces: Sequence[bytes],
    scores: ArrayLike,
    *,
    merging: bool = False,
    charsmap: bytes = b"",
) -> bytes:
    """A Unigram or BPE model of the pieces and an unknown one. It leaves whitespace alone."""
    rest = pb.ModelProto()
    rest.pieces.add(piece="\t<unknown>", type=pb.Piece.UNKNOWN)
    rest.trainer_spec.model_type = pb.TrainerSpec.BPE if merging else pb.TrainerSpec.UNIGRAM
    rest.trainer_spec.unk_id = len(pieces)
    leave_text_alone(rest, charsmap)
    return _listed(pieces, scores) + rest.SerializeToString()


def leave_text_alone(message: pb.ModelProto, charsmap: bytes = b"") -> None:
    spec = message.normalizer_spec
    # Without a map, the fast op reads out of bounds and the regular one logs a line.
    spec.precompiled_charsmap = charsmap or _empty_charsmap()
    spec.add_dummy_prefix = spec.remove_extra_whitespaces = spec.escape_whitespaces = False


@cache
def _empty_charsmap() -> bytes:
    trie = code_point_trie(np.zeros(CODE_POINTS, np.int32)).tobytes()
    return len(trie).to_bytes(4, "little") + trie + b"\0"
