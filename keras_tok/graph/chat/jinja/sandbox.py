"""Computes with static values, in jinja2's own sandbox."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from keras_tok.graph.chat.jinja.budget import Budget
from keras_tok.graph.chat.jinja.syntax import Unsupported

_REFUSED_FILTERS = {"random", "pprint", "urlize", "striptags"}


class JsonStyle(NamedTuple):
    """The arguments of transformers' `tojson`, which unlike jinja2's does not escape HTML."""

    ensure_ascii: bool = False
    indent: int | str | None = None
    separators: tuple[str, str] | None = None
    sort_keys: bool = False


class Sandbox(ImmutableSandboxedEnvironment):
    """transformers' environment, in which each call is charged to a budget."""

    def __init__(self, budget: Budget) -> None:
        super().__init__()
        self.filters["tojson"] = lambda x, *a, **k: json.dumps(x, **JsonStyle(*a, **k)._asdict())
        self._budget, self._context = budget, self.from_string("").new_context()

    def run(self, name: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Returns `function(*args, **kwargs)`, unless that would be too large."""
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        given = [owner] * isinstance(owner, str | bytes | int) + [*args, *kwargs.values()]
        self._budget.charge_call(name, given)
        result, charge = function(*args, **kwargs), self._budget.charge
        if isinstance(result, Iterator):
            return iter(charge([charge(item) for item in result]))
        return charge(result)

    def call_filter(  # type: ignore[override]
        self, name: str, value: Any, args: Sequence[Any] = (), kwargs: Any = None, **_: Any
    ) -> Any:
        """`map` calls its filter through this method too."""
        if name in _REFUSED_FILTERS:
            raise Unsupported(f"the filter `{name}`")
        call = super().call_filter

        def apply(value: Any, /, *args: Any, **kwargs: Any) -> Any:
            return call(name, value, args, kwargs, self._context)

        self._budget.step()
        return self.run(name, apply, value, *args or (), **kwargs or {})

    def unsafe_undefined(self, obj: Any, attribute: str) -> jinja2.Undefined:
        if attribute.startswith("_"):
            raise Unsupported(f"`.{attribute}`, which reaches for Python's internals")
        return super().unsafe_undefined(obj, attribute)
