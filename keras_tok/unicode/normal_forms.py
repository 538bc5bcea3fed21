"""The data behind the Unicode normal forms, as of version 9, 14 or 17, and case folding."""

from functools import cache

from keras_tok.unicode.tables import named_map, named_set

_FIRST_SYLLABLE, _LEADS, _VOWELS, _TAILS = 0xAC00, 19, 21, 28


def _hangul_pairs() -> dict[int, str]:
    """Each syllable as two characters: a lead and a vowel, or a shorter syllable and a tail."""
    pairs = {}
    for index in range(_LEADS * _VOWELS * _TAILS):
        head, tail = divmod(index, _TAILS)
        lead, vowel = divmod(head, _VOWELS)
        code = _FIRST_SYLLABLE + index
        pairs[code] = (
            chr(code - tail) + chr(0x11A7 + tail)
            if tail
            else chr(0x1100 + lead) + chr(0x1161 + vowel)
        )
    return pairs


def _known_in(version: int, table_name: str) -> dict:
    known = named_set(f"normalized_by_{version}")
    return {code: value for code, value in named_map(table_name).items() if known[code]}


@cache
def decompositions(version: int, *, compatibility: bool) -> dict[int, str]:
    """The full decomposition of each character that has one."""
    hangul = _hangul_pairs()
    table = {code: pair.translate(hangul) for code, pair in hangul.items()}
    table |= _known_in(version, "canonical")
    return table | _known_in(version, "compatible") if compatibility else table


@cache
def compositions(version: int) -> dict[int, tuple[str, str]]:
    """Each character that NFC composes, with the two that it is composed of."""
    pairs = _hangul_pairs() | _known_in(version, "composed_of")
    return {code: (pair[0], pair[1]) for code, pair in pairs.items()}


@cache
def combining_classes(version: int) -> dict[int, int]:
    """The class of each character whose class is not zero."""
    return _known_in(version, "combining_class")


# Unicode's Default_Ignorable_Code_Point.
_INVISIBLE = (
    "AD 34F 61C 115F-1160 17B4-17B5 180B-180F 200B-200F 202A-202E 2060-206F 3164 FE00-FE0F FEFF "
    "FFA0 FFF0-FFF8 1BCA0-1BCA3 1D173-1D17A E0000-E0FFF"
)
_LAST_CASED = 0x1E943


@cache
def folding() -> dict[int, str]:
    """Every Python that this package runs on folds alike: Unicode 15 added no pairs of cases."""
    characters = map(chr, range(_LAST_CASED + 1))
    mapping = {ord(old): new for old in characters if (new := old.casefold()) != old}
    for span in _INVISIBLE.split():
        edges = [int(edge, 16) for edge in span.split("-")]
        mapping |= dict.fromkeys(range(edges[0], edges[-1] + 1), "")
    return mapping
