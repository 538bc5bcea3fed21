"""SentencePiece `.model` files."""

import math
import re
from typing import Any

from google.protobuf.message import DecodeError

from keras_tok import spec as s
from keras_tok.spec.sentencepiece_messages import ModelProto, Piece
from keras_tok.storage.files import errors_in, read_bytes
from keras_tok.storage.paths import PathLike
from keras_tok.unicode.charsmap import read_charsmap

ProtoSource = PathLike | bytes | s.SentencePiece

_FIRST_PIECE_TAG = b"\n"  # field 1 of the model, with a length after it
_AGAIN = "Download or copy it again."


def read_proto(source: ProtoSource) -> s.SentencePiece:
    if isinstance(source, s.SentencePiece):
        return source
    if not isinstance(source, PathLike | bytes | bytearray):
        raise TypeError(f"A proto is a .model file's path or bytes, not {type(source).__name__}.")
    model = s.SentencePiece(read_bytes(source) if isinstance(source, PathLike) else bytes(source))
    with errors_in(source if isinstance(source, PathLike) else "The proto"):
        check_proto(model)
    return model


def sentencepiece_spec(model: s.SentencePiece) -> s.Spec:
    """The model as `sentencepiece` runs it, where no text spells a control symbol."""
    symbols = {
        piece.piece: (index, piece.type)
        for index, piece in enumerate(model.message.pieces)
        if piece.type in (Piece.UNKNOWN, Piece.CONTROL)
    }
    trainer = model.message.trainer_spec
    start, end, pad = (
        name if name in symbols else None
        for name in (trainer.bos_piece, trainer.eos_piece, trainer.pad_piece)
    )
    unknown = next(name for name, (_, kind) in symbols.items() if kind == Piece.UNKNOWN)
    return s.Spec(
        model,
        added=tuple(
            s.Added(index, s.AddedToken(name), in_text=False)
            for name, (index, _) in symbols.items()
        ),
        decoders=(s.DecodeSentencePiece(),),
        roles=s.Roles(start=start, end=end, pad=pad, unknown=unknown),
    )


def processor(model: s.SentencePiece) -> Any:
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_proto=model.proto)


def check_proto(model: s.SentencePiece) -> None:
    """Refuses a damaged model here, because the ops trust theirs and would crash the process."""
    try:
        message = model.message
    except DecodeError:
        message = ModelProto()
    # The pieces come first, so a file that is cut between two of them still parses.
    if not message.pieces or not message.HasField("normalizer_spec"):
        if model.proto[:1] in (b"", _FIRST_PIECE_TAG):
            raise ValueError(f"this SentencePiece model is cut off or damaged. {_AGAIN}")
        raise ValueError("this is not a SentencePiece model. Pass the trainer's .model file.")
    for index, piece in enumerate(message.pieces):
        if not isinstance(piece.piece, str) or not math.isfinite(piece.score):
            raise ValueError(f"piece {index} of this SentencePiece model is damaged. {_AGAIN}")
    read_charsmap(message.normalizer_spec.precompiled_charsmap)
    read_charsmap(message.denormalizer_spec.precompiled_charsmap)
    try:
        processor(model)
    except (RuntimeError, OSError, ValueError, IndexError) as error:
        cause = re.sub(r"^.*\.cc\(\d+\) ", "", str(error)).strip()
        raise ValueError(f"sentencepiece refuses this model ({cause[:200]}). {_AGAIN}") from None


def without_dummy_prefix(model: s.SentencePiece) -> s.SentencePiece:
    """The model without the space that it puts before a text."""
    message = ModelProto.FromString(model.proto)
    message.normalizer_spec.add_dummy_prefix = False
    return s.SentencePiece(message.SerializeToString())


def comma_rule(model: s.SentencePiece, *, always_starts_word: bool) -> s.IdMap:
    """A piece that ends in a digit and a comma is encoded again without it, and "," follows.

    Encoding on its own puts `▁` before the rest. XLNet takes that off again unless the piece began
    a word. ALBERT's code meant to, but compares text with bytes there, so it `always_starts_word`.
    """
    pieces = {
        index: token
        for index, token in enumerate(model.tokens)
        if token and token.endswith(",") and token[-2:-1].isdigit()
    }
    if not pieces:
        return s.IdMap()
    encoder = processor(model)
    expansions = []
    for index, piece in pieces.items():
        first, *rest = encoder.encode(piece[:-1].replace(s.SPACE_MARK, ""), out_type=str) or [""]
        if not always_starts_word and not piece.startswith(s.SPACE_MARK):
            first = first.removeprefix(s.SPACE_MARK)
        parts = [part for part in (first, *rest, ",") if part]
        expansions.append((index, tuple(map(encoder.piece_to_id, parts))))
    return s.IdMap(expansions=tuple(expansions))
