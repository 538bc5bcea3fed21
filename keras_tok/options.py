"""Checks of the options that the layers take."""

import dataclasses
import numbers
from collections.abc import Callable, Collection
from functools import partial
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


def strings(name: str, value: Any, example: str = r'["\n\n", ". "]') -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise TypeError(f"`{name}` is a list of strings, such as {example}, not {value!r}.")
    if "" in value:
        raise ValueError(f"`{name}` has an empty string, which is in every text. Leave it out.")
    return tuple(map(str, value))


def _padding(name: str, value: Any) -> str:
    if isinstance(value, bool):
        ours = "longest" if value else "none"
        raise ValueError(f'`padding` is {value}. Here that is spelled padding="{ours}".')
    return one_of(name, value, ("max_length", "longest", "none"))


def _truncation(name: str, value: Any) -> str:
    if value is True:
        raise ValueError(
            "`truncation` is True. Leave it out: with a `sequence_length`, rows are cut."
        )
    return one_of(name, value, ("longest_first", "only_first", "only_second"))


_count = partial(whole_number, least=1)
# An option's name means the same in every layer, so it has one check.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "add_start_token": switch,
    "decoder_sequence_length": _count,
    "errors": partial(one_of, choices=("replace", "strict")),
    "group": partial(one_of, choices=("word", "token")),
    "group_tokens": switch,
    "mask_selection_length": _count,
    "mask_selection_rate": share,
    "max_answer_tokens": _count,
    "max_ngram": partial(whole_number, least=1, most=2**16),
    "max_text_bytes": _count,
    "max_tokens": _count,
    "mean_span_length": positive_number,
    "noise_density": lambda name, value: positive_number(name, share(name, value)),
    "offset_unit": partial(one_of, choices=("byte", "char")),
    "out_of_range": partial(one_of, choices=("raise", "skip")),
    "output_dtype": partial(one_of, choices=("int32", "int64")),
    "overflow": partial(one_of, choices=("cut", "drop_turns", "raise")),
    "overlap": partial(whole_number, least=0),
    "pad_to_multiple_of": _count,
    "padding": _padding,
    "padding_side": partial(one_of, choices=("left", "right")),
    "seed": partial(whole_number, least=0, most=None),
    "separators": strings,
    "sequence_length": _count,
    "stop": partial(strings, example='["User:"]'),
    "stride": partial(whole_number, least=0),
    "top_k": _count,
    "train_on": partial(one_of, choices=("assistant", "last", "all")),
    "truncation": _truncation,
    "truncation_side": partial(one_of, choices=("left", "right")),
}


def check_option(name: str, value: Any, default: Any) -> Any:
    """The value as plain Python. A default of None allows None, and a boolean one only booleans."""
    if value is None and default is None:
        return None
    check = switch if isinstance(default, bool) else _CHECKS.get(name)
    return check(name, value) if check else value


def check_fields(record: Any) -> None:
    """Checks each field of a dataclass, frozen or not, and stores it as plain Python."""
    for field in dataclasses.fields(record):
        value = check_option(field.name, getattr(record, field.name), field.default)
        vars(record)[field.name] = value
