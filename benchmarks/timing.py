"""Times functions side by side in one process."""

import statistics
import time


def seconds(functions, rounds):
    """The median time of each, taking turns so that a busy machine slows all alike."""
    times = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, own in zip(functions, times, strict=True):
            start = time.perf_counter()
            function()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]
