"""A batch of ids, as every kind of shard is written from it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MASK = "assistant_mask"
ROWS_AT_ONCE = 1024  # when shards are read


class IdBatch(NamedTuple):
    """Text `i` has the ids `ids[splits[i]:splits[i + 1]]`, and the kept values `kept[i]`."""

    ids: NDArray[np.int32]
    splits: NDArray[np.int64]
    kept: Sequence[tuple[Any, ...]] = ()
    mask: NDArray[np.bool_] | None = None  # for conversations, beside each id
    errors: NDArray[np.object_] | None = None  # if asked for: why each has no ids, or b""

    @classmethod
    def of(cls, ids: Any, splits: Any, *of_chats: Any) -> "IdBatch":
        return cls(ids.numpy(), splits.numpy(), (), *(each.numpy() for each in of_chats))
