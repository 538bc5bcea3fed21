"""Groups a stream of texts into batches of a bounded size."""

from collections.abc import Iterable, Iterator

BATCH_TEXTS = 1024
BATCH_BYTES = 256 * 2**10


def batched(texts: Iterable[bytes], most_bytes: int = BATCH_BYTES) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= most_bytes or len(batch) == BATCH_TEXTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
