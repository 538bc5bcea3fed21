"""The mapping within NFKC_Casefold."""

from functools import cache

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
