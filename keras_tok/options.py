"""Checks of the options that the layers take."""

import numbers
from collections.abc import Collection
from typing import Any, Literal

import numpy as np

LARGEST_INDEX = 2**31 - 1
MAX_TEXT_BYTES = 32 * 2**20  # the default limit on one text

OutOfRange = Literal["raise", "skip"]


def whole_number(name: str, value: Any, *, least: int, most: int | None = LARGEST_INDEX) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"`{name}` is a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"`{name}` is {value}, and must be at least {least}.")
    if most is not None and int(value) > most:
        raise ValueError(
            f"`{name}` is {value}, and can be at most {most}, since the graph counts in 32 bits."
        )
    return int(value)


def optional_number(name: str, value: Any, *, least: int) -> int | None:
    return None if value is None else whole_number(name, value, least=least)


def optional_seed(value: Any) -> int | None:
    return None if value is None else whole_number("seed", value, least=0, most=None)


def share(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"`{name}` is {value!r}. Pass a number from 0 to 1.")
    return float(value)


def positive_number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"`{name}` is {value!r}. Pass a number above 0.")
    return float(value)


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"`{name}` is True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> Any:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"`{name}` is {value!r}. Pass one of {', '.join(map(repr, choices))}.")
    return value


def out_of_range_rule(value: Any) -> OutOfRange:
    return one_of("out_of_range", value, ("raise", "skip"))


def offset_unit_of(value: Any) -> str:
    return one_of("offset_unit", value, ("byte", "char"))


def strings(name: str, value: Any, example: str = r'["\n\n", ". "]') -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise TypeError(f"`{name}` is a list of strings, such as {example}, not {value!r}.")
    if "" in value:
        raise ValueError(f"`{name}` has an empty string, which is in every text. Leave it out.")
    return tuple(map(str, value))


def stop_strings(value: Any) -> tuple[str, ...]:
    return () if value is None else strings("stop", value, '["User:"]')
