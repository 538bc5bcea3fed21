"""`.tiktoken` files: on each line, a token's bytes in base64 and its rank."""

from binascii import a2b_base64

from keras_tok.formats.vocabularies import vocabulary_from_ids
from keras_tok.patterns.classes import check_pattern
from keras_tok.spec import ByteLevel, BytePair, DecodeByteLevel, Pattern, Spec, Split, Vocabulary
from keras_tok.spec.known_patterns import NAMED_PATTERNS
from keras_tok.storage.files import decode, errors_in, read_bytes, split_lines
from keras_tok.storage.paths import PathLike
from keras_tok.unicode.byte_level import BYTE_CHARACTERS, spell_all

_NAMES = ", ".join(f'"{name}"' for name in NAMED_PATTERNS)


def read_tiktoken(path: PathLike, pattern: str | None) -> Spec:
    ranks = _read_ranks(path)
    with errors_in(path):
        tokens = vocabulary_from_ids(ranks)
        if missing := [byte for byte, token in enumerate(BYTE_CHARACTERS) if token not in ranks]:
            raise ValueError(
                f"the byte 0x{missing[0]:02X} has no rank, so some texts could not be encoded. "
                "Is the file cut off?"
            )
        if pattern is None:
            raise ValueError(
                "tiktoken's ranks do not say how text is split into words. Pass this file "
                f"itself, and not its folder, with `pattern=`: {_NAMES} "
                "or the regular expression in the model's own code."
            )
    return ranks_spec(tokens, pattern)


def ranks_spec(tokens: Vocabulary, pattern: str) -> Spec:
    """tiktoken's rules, which drop the text between the matches of the pattern."""
    return Spec(
        BytePair(tokens, None, ignore_merges=True),
        splitters=(Split(read_pattern(pattern), "removed", invert=True), ByteLevel()),
        decoders=(DecodeByteLevel(),),
    )


def _read_ranks(path: PathLike) -> dict[str, int]:
    raws: list[bytes] = []
    ranks: dict[int, None] = {}
    for number, line in enumerate(split_lines(decode(read_bytes(path), path)), 1):
        if not (fields := line.split()):
            continue
        try:
            encoded, rank = fields
            # Whisper's last token is empty, and is written as padding alone.
            raws.append(b"" if encoded == "=" else a2b_base64(encoded, strict_mode=True))
            ranks[int(rank)] = None
            if len(ranks) < len(raws):  # as when the last rank has lost a digit
                raise ValueError
        except ValueError:
            raise ValueError(
                f"{path}, line {number}: {line[:60]!r} is not a token in base64 and a new rank. "
                "Is the file cut off, or not a .tiktoken file?"
            ) from None
    return dict(zip(spell_all(raws), ranks, strict=True))


def read_pattern(pattern: str) -> Pattern:
    """The `pattern=` option: a well-known name, or a regular expression as tiktoken reads it."""
    if not isinstance(pattern, str):
        raise TypeError(f"pattern is {_NAMES} or a regular expression, not {pattern!r}.")
    if pattern not in NAMED_PATTERNS and pattern.replace("_", "").replace("-", "").isalnum():
        # As an expression it would match only itself, and every other text would vanish.
        raise ValueError(f"{pattern!r} is no known pattern. Pass {_NAMES} or a regular expression.")
    result = Pattern(NAMED_PATTERNS.get(pattern, pattern), "fancy_regex")
    with errors_in("pattern"):
        check_pattern(result)
    return result
