"""Bytes as tokens: GPT-2's printable characters, and SentencePiece's `<0x41>`."""

import codecs
from itertools import accumulate, pairwise

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
UTF8_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]  # those that a text can hold

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]

# A printable Latin-1 byte stands for itself. The other 68 take U+0100 onwards, so a space is "Ġ".
BYTE_CHARACTERS = "".join(
    chr(0x100 + _OTHERS.index(byte)) if byte in _OTHERS else chr(byte) for byte in range(256)
)
_ENCODING = codecs.charmap_build(BYTE_CHARACTERS)


def spell_all(raws: list[bytes]) -> list[str]:
    """`[b" a"]` gives `["Ġa"]`, in one pass for a whole vocabulary."""
    joined = codecs.charmap_decode(b"".join(raws), "strict", BYTE_CHARACTERS)[0]
    return [joined[a:b] for a, b in pairwise(accumulate(map(len, raws), initial=0))]


def unspell_all(tokens: list[str]) -> list[bytes]:
    """`unspell` for a whole vocabulary, with b"" for None."""
    try:
        joined = codecs.charmap_encode("".join(tokens), "strict", _ENCODING)[0]
    except UnicodeEncodeError:
        return [unspell(token) or b"" for token in tokens]
    return [joined[a:b] for a, b in pairwise(accumulate(map(len, tokens), initial=0))]


def unspell(token: str) -> bytes | None:
    """`"Ġa"` gives `b" a"`. None if a character of the token stands for no byte."""
    try:
        return codecs.charmap_encode(token, "strict", _ENCODING)[0]
    except UnicodeEncodeError:
        return None
