"""Progress on standard error, shown only where that is a terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total_bytes: int | None = None, *, shown: bool = True) -> Any:
    """Its `update` takes a number of bytes, and it shows megabytes and MB/s."""
    done = "{percentage:3.0f}%|{bar}| {n:.1f}/{total:.1f} MB [{elapsed}<{remaining}"
    return tqdm(
        desc=label,
        total=total_bytes or None,
        unit=" MB",
        unit_scale=1e-6,
        bar_format="{desc}: "
        + (done if total_bytes else "{n:.1f} MB [{elapsed}")
        + ", {rate_noinv_fmt}]",
        disable=None if shown else True,
    )


@contextmanager
def clock(label: str) -> Iterator[None]:
    """The time so far, for a library call that reports no progress."""
    finished = threading.Event()
    with tqdm(desc=label, bar_format="{desc} [{elapsed}]", disable=None) as bar:

        def tick() -> None:
            while not finished.wait(1):
                bar.refresh()

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            finished.set()
            ticker.join()
