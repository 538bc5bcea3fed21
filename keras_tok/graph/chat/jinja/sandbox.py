"""Computes with the values that are known when the layer is made, in jinja2's own sandbox.

A template comes from a download, so everything that it does here is paid for from a budget.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from datetime import datetime
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range

from keras_tok.graph.chat.jinja.syntax import OutOfSteps, Unsupported

_MAX_STEPS = 100_000  # visits to nodes of the tree; the longest published templates take a third
_MAX_SIZE = 4_000_000  # of one value, in characters
_MAX_TOTAL_SIZE = 100_000_000
_ITEM_SIZE = 30  # what an item of a list counts as

# These can give far more than they take: about the product of their two largest arguments.
_GROWING = {
    *("mul", "replace", "join", "indent", "tojson", "translate", "wordwrap", "batch", "slice"),
    *("center", "ljust", "rjust", "zfill", "expandtabs", "to_bytes", "round", "fromkeys"),
}
_FORMATTING = {"mod", "format", "format_map", "strftime_now"}
_WIDE_FIELD = re.compile(r"%[^%a-zA-Z]*(\d{4}|\*)|\)[-+ #.\d]*(\d{4}|\*)|\{[^{}]*:[^{}]*(\d{4}|\{)")
_REFUSED_FILTERS = {"random", "pprint", "urlize", "striptags"}


class Sandbox(ImmutableSandboxedEnvironment):
    """transformers' environment, with `now` as the time. Many tools allow more steps."""

    def __init__(self, now: datetime, variables: Mapping[str, Any], budgets: int = 1) -> None:
        super().__init__()
        self.filters["tojson"] = tojson
        self._steps_left, self._total_size = budgets * _MAX_STEPS + _size(variables), 0
        self._context = self.from_string("").new_context()

        def strftime_now(format: str) -> str:
            return now.strftime(format)

        self.functions = {"range": safe_range, "strftime_now": strftime_now}

    def step(self, count: int = 1) -> None:
        self._steps_left -= count
        if self._steps_left < 0:
            raise OutOfSteps("a loop, a recursion or code that takes too many steps to compile")

    def computed(self, name: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """`function(*args, **kwargs)`, unless that would be too large."""
        given = [*args, *kwargs.values()]
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        if isinstance(owner, str | bytes | int):
            given.insert(0, owner)
        self._check_growth(name, given)
        result = function(*args, **kwargs)
        if isinstance(result, Iterator):
            return iter(self.paid([self.paid(item) for item in result]))
        return self.paid(result)

    def paid(self, value: Any) -> Any:
        self._pay(_size(value))
        return value

    def _pay(self, size: int) -> None:
        self._total_size += size
        if size > _MAX_SIZE or self._total_size > _MAX_TOTAL_SIZE:
            raise OutOfSteps("a value that is too large")

    def _check_growth(self, name: str, given: list[Any]) -> None:
        sizes = [_size(value) for value in given]
        self._pay(max(sizes, default=0))
        numbers = [abs(value) for value in given if isinstance(value, int)]
        if name == "pow" and len(numbers) == 2:
            self._pay(numbers[0].bit_length() * numbers[1] * _ITEM_SIZE)
        if name in _GROWING and not (name == "mul" and len(numbers) == 2):
            second, first = sorted([1, 1, *sizes, *numbers])[-2:]
            self._pay(first * second // 10)
        if name in _FORMATTING and given and isinstance(given[0], str):
            if _WIDE_FIELD.search(given[0]):
                raise Unsupported("a format with a very wide or computed field")
            self._pay((given[0].count("%") + given[0].count("{")) * max(sizes) // 10)

    def call_filter(  # type: ignore[override]
        self, name: str, value: Any, args: Sequence[Any] = (), kwargs: Any = None, **_: Any
    ) -> Any:
        """`map` calls its filter through this method too."""
        if name in _REFUSED_FILTERS:
            raise Unsupported(f"the filter `{name}`")
        call = super().call_filter

        def filtered(value: Any, /, *args: Any, **kwargs: Any) -> Any:
            return call(name, value, args, kwargs, self._context)

        self.step()
        return self.computed(name, filtered, value, *args or (), **kwargs or {})

    def unsafe_undefined(self, obj: Any, attribute: str) -> jinja2.Undefined:
        if attribute.startswith("_"):
            raise Unsupported(f"`.{attribute}`, which reaches for Python's internals")
        return super().unsafe_undefined(obj, attribute)


def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """transformers' filter, which unlike jinja2's leaves HTML's characters alone."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _size(value: Any) -> int:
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
