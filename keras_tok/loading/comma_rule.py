"""The rule of ALBERT and XLNet that takes the comma off a piece such as `▁2009,`."""

from keras_tok.formats.sentencepiece_model import processor
from keras_tok.spec import SPACE_MARK, IdMap, SentencePiece


def comma_rule(model: SentencePiece, *, always_starts_word: bool) -> IdMap:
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
        return IdMap()
    encoder = processor(model)
    expansions = []
    for index, piece in pieces.items():
        first, *rest = encoder.encode(piece[:-1].replace(SPACE_MARK, ""), out_type=str) or [""]
        if not always_starts_word and not piece.startswith(SPACE_MARK):
            first = first.removeprefix(SPACE_MARK)
        parts = [part for part in (first, *rest, ",") if part]
        expansions.append((index, tuple(map(encoder.piece_to_id, parts))))
    return IdMap(expansions=tuple(expansions))
