"""The limits on a template, which comes from a download and may be endless or huge."""

import re
from collections.abc import Iterator, Mapping, MappingView
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from keras_tok.graph.chat.jinja.syntax import OverBudget, Unsupported
from keras_tok.graph.encode.input_checks import MAX_BATCH_BYTES

MAX_MACRO_DEPTH, MAX_JSON_RECURSION, MAX_LIST_ITEMS = 20, 8, 10_000
# A text's size is checked once it may be this many times as long as one that was checked.
MAX_UNCHECKED_COPIES = 8
TOO_MUCH_TEXT = f"it writes more than {MAX_BATCH_BYTES} bytes for this batch. Use smaller batches."
TOO_MANY_STEPS = "its loops take too many steps for a conversation of this length."

_MAX_STEPS, _MAX_OPS = 100_000, 30_000  # of compiling
_MAX_OPS_A_DEPTH = 4_000  # of a recursion, so that one which is too large is refused early
_MAX_SIZE, _MAX_TOTAL_SIZE = 4_000_000, 100_000_000  # of static values, in characters
_ITEM_SIZE = 30  # what an item of a list counts as
_BYTES_AT_ONCE = 1 << 28

# These can give far more than they take: about the product of their two largest arguments.
_GROWING = {
    *("mul", "replace", "join", "indent", "tojson", "translate", "wordwrap", "batch", "slice"),
    *("center", "ljust", "rjust", "zfill", "expandtabs", "to_bytes", "round", "fromkeys"),
}
_FORMATTING = {"mod", "format", "format_map", "strftime_now"}
_WIDE_FIELD = re.compile(r"%[^%a-zA-Z]*(\d{4}|\*)|\)[-+ #.\d]*(\d{4}|\*)|\{[^{}]*:[^{}]*(\d{4}|\{)")


class Budget:
    """What one compilation has spent. Large variables, such as many tools, allow more steps."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._steps_left, self._size = _MAX_STEPS + _size_of(variables), 0
        self._ops_left = [_MAX_OPS] + [_MAX_OPS_A_DEPTH] * MAX_JSON_RECURSION
        self._depth, self._op_counts = 0, dict[tf.Graph, int]()

    @contextmanager
    def at_depth(self, depth: int) -> Iterator[None]:
        before, self._depth = self._depth, depth
        try:
            yield
        finally:
            self._depth = before

    def step(self, count: int = 1) -> None:
        """Charges steps of the evaluator, and the ops that were made since the last call."""
        graph = tf.compat.v1.get_default_graph()
        self._steps_left -= count
        self._ops_left[self._depth] -= graph.version - self._op_counts.get(graph, graph.version)
        self._op_counts[graph] = graph.version
        if min(self._steps_left, *self._ops_left) < 0:
            raise OverBudget("a loop, a recursion or code that takes too many steps to compile")

    def charge(self, value: Any) -> Any:
        """Returns a static value, after charging for its size."""
        self._charge_size(_size_of(value))
        return value

    def charge_call(self, name: str, given: list[Any]) -> None:
        """Charges for the result of a static call beforehand, by an estimate."""
        sizes = [_size_of(value) for value in given]
        self._charge_size(max(sizes, default=0))
        numbers = [abs(value) for value in given if isinstance(value, int)]
        if name == "pow" and len(numbers) == 2:
            self._charge_size(numbers[0].bit_length() * numbers[1] * _ITEM_SIZE)
        if name in _GROWING and not (name == "mul" and len(numbers) == 2):
            second, first = sorted([1, 1, *sizes, *numbers])[-2:]
            self._charge_size(first * second // 10)
        if name in _FORMATTING and given and isinstance(given[0], str):
            if _WIDE_FIELD.search(given[0]):
                raise Unsupported("a format with a very wide or computed field")
            self._charge_size((given[0].count("%") + given[0].count("{")) * max(sizes) // 10)

    def _charge_size(self, size: int) -> None:
        self._size += size
        if size > _MAX_SIZE or self._size > _MAX_TOTAL_SIZE:
            raise OverBudget("a value that is too large")


def loop_steps(turns: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """The steps of loops that each conversation may take, given its turns and its bytes.

    They suffice to compare each turn with each other, and to visit each part of a split content.
    """
    return 10_000 + 4 * turns * turns + 4 * sizes


def steps_at_once(sizes: tf.Tensor) -> tf.Tensor:
    """How many steps of a loop may run side by side, if each copies its whole conversation."""
    return _BYTES_AT_ONCE // (tf.reduce_sum(sizes) + 1000) + 1


def total_size(texts: list[tf.Tensor], mask: tf.Tensor | None = None) -> tf.Tensor:
    """The bytes of all string tensors together, in the lanes of the mask."""
    sizes = [tf.strings.length(text) for text in texts]
    sizes = sizes if mask is None else [size * tf.cast(mask, tf.int32) for size in sizes]
    return tf.reduce_sum(tf.cast(tf.concat(sizes, 0), tf.int64))


def _size_of(value: Any) -> int:
    """About how long the value is in print. It stops counting soon after the limit."""
    size, pending = 0, [value]
    while pending and size <= _MAX_SIZE:
        item = pending.pop()
        if isinstance(item, str | bytes | range):
            size += len(item)
        elif isinstance(item, int):
            size += item.bit_length() ** 2 // 1000  # arithmetic on long numbers is quadratic
        elif isinstance(item, list | tuple | Mapping | MappingView):
            size += _ITEM_SIZE * len(item)
            pending += [*item, *item.values()] if isinstance(item, Mapping) else item  # type: ignore[arg-type]
    return size
