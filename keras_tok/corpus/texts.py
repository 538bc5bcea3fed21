"""The texts of a corpus file."""

from collections.abc import Iterator

from keras_tok.corpus.batches import Location, Records
from keras_tok.corpus.rows import ReadOptions, read_rows
from keras_tok.options import MAX_TEXT_BYTES


def text_batches(path: str, options: ReadOptions) -> Iterator[Records]:
    """Yields each row's `field`, or the row itself if that is a string, as valid UTF-8."""
    field = options.field or "text"
    for block in read_rows(path, options):
        values = block.rows
        if dict in (types := set(map(type, values))):
            objects = (row if isinstance(row, dict) else {field: row} for row in values)
            rows = values if len(types) == 1 else list(objects)
            values = block._replace(rows=rows).column(field, "--field")
        try:
            texts = list(map(str.encode, values))
        except (TypeError, UnicodeError):
            texts = []
        if not texts or max(map(len, texts)) > MAX_TEXT_BYTES:
            texts = [as_utf8(value, block.location(n), field) for n, value in enumerate(values)]
        locations = list(map(block.location, range(len(texts)))) if options.documents else []
        yield Records(texts, block.kept, locations)


def as_utf8(text: object, location: Location | str, field: str = "text") -> bytes:
    if not isinstance(text, str):
        found = "null" if text is None else repr(text)[:60]
        raise ValueError(f"{location}: {field!r} is {found}, and a text is a string.")
    try:
        raw = text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{location}: this row holds {text[error.start]!a}, half of a surrogate pair, which is "
            "not a character. Was it cut in the middle of an emoji?"
        ) from None
    if len(raw) > MAX_TEXT_BYTES:
        raise ValueError(f"{location}: this is over {MAX_TEXT_BYTES >> 20} MiB. Split it up.")
    return raw
