"""Progress on standard error, shown only where that is a terminal."""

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
