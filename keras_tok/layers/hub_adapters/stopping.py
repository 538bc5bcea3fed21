"""keras-hub's `generate` asks a tokenizer for two stop ids. This ends a reply at the others."""

from collections import deque
from collections.abc import Sequence

import numpy as np


class LateStops:
    """`generate` makes all its prompts, and then hands each result over, perhaps stripped.

    A prompt may hold stop ids too, so the prompts are kept until then.
    """

    def __init__(self) -> None:
        self._prompts: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=4096)

    def note(self, ids: np.ndarray, mask: np.ndarray) -> None:
        self._prompts.append((ids, mask))

    def kept(self, ids: np.ndarray, stop_ids: Sequence[int]) -> np.ndarray:
        """With the prompt `[9, 1]` and the stop id 9, `[9, 1, 2, 9, 3]` gives `[T, T, T, T, F]`."""
        is_stop = np.isin(ids, stop_ids) & bool(self._prompts)
        for place, (prompt, mask) in enumerate(self._prompts):
            if prompt.shape == ids.shape and (prompt == ids)[mask].all():
                is_stop &= ~mask
                del self._prompts[place]
                break
        else:
            if self._prompts:
                self._prompts.popleft()
        return np.cumsum(is_stop, -1) == is_stop
