"""Every output that a preprocessor can give, and the choice among them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from keras_tok.graph.rows.layout import Layout
from keras_tok.options import one_of
from keras_tok.spec import Slot

Names = str | Mapping[str, str]


class OutputKind(NamedTuple):
    values: Callable[[Layout], tf.Tensor]  # flat: one for each token of each row
    on_padding: int | None = 0  # None is the pad id. An output of booleans has one here.
    in_transformers: str | None = None  # its name there, if that differs
    per_row: bool = False  # it has one value for each row, and no padding


def _column(name: str, on_template: int) -> Callable[[Layout], tf.Tensor]:
    return lambda layout: layout.column(name, on_template)


def _of_slot(value: Callable[[Slot], int]) -> Callable[[Layout], tf.Tensor]:
    return lambda layout: layout.of_slots(value)


OUTPUTS = {
    "token_ids": OutputKind(Layout.token_ids, None, "input_ids"),
    "padding_mask": OutputKind(_of_slot(lambda slot: True), False, "attention_mask"),
    "segment_ids": OutputKind(_of_slot(lambda slot: slot.segment), 0, "token_type_ids"),
    "position_ids": OutputKind(Layout.positions),
    "special_tokens_mask": OutputKind(_of_slot(lambda slot: slot.content not in ("A", "B")), True),
    "offsets": OutputKind(
        lambda layout: tf.stack([layout.column(e, 0) for e in ("starts", "ends")], 1)
    ),
    "word_ids": OutputKind(_column("word_ids", -1), -1),
    "sequence_ids": OutputKind(_of_slot(lambda slot: "AB".find(str(slot.content))), -1),
    "sample_index": OutputKind(Layout.samples, per_row=True),
    "extents": OutputKind(Layout.samples, per_row=True),  # `Preprocessor` gives its values
    "assistant_mask": OutputKind(_column("assistant_mask", False), False, "assistant_masks"),
    "truncated": OutputKind(Layout.was_cut, False, per_row=True),
    "error": OutputKind(lambda layout: tf.zeros_like(layout.samples(), tf.string), per_row=True),
}
# Those that any text has. `names` may rename them in every layer, so one dict serves several.
TEXT_OUTPUTS = tuple(OUTPUTS)[: list(OUTPUTS).index("extents") + 1]
IN_TRANSFORMERS = {key: kind.in_transformers or key for key, kind in OUTPUTS.items()}


class Output(NamedTuple):
    key: str
    name: str
    dtype: str


def name_outputs(keys: Sequence[str], names: Names, id_dtype: str, side: str) -> dict[str, Output]:
    """What each key is called and holds. `side` is "encoder_" or "decoder_" where there are two."""
    in_transformers = names == "transformers"
    if not isinstance(names, Mapping):
        one_of("names", names, ("keras_hub", "transformers"))
        names = IN_TRANSFORMERS if in_transformers else {}
    prefix = "" if in_transformers and side == "encoder_" else side

    def output(key: str) -> Output:
        name = names.get(side + key, prefix + names.get(key, key))
        if key == "error":
            return Output(key, name, "string")
        if not isinstance(OUTPUTS[key].on_padding, bool):
            return Output(key, name, id_dtype if key == "token_ids" else "int32")
        counts = (in_transformers and not OUTPUTS[key].per_row) or name.removeprefix(
            side
        ) == "attention_mask"
        return Output(key, name, "int32" if counts else "bool")

    return {key: output(key) for key in keys}


def find_output(key: str, names: Collection[str]) -> str | None:
    """Which of `names` is that output's, by keras-hub's naming or by transformers'."""
    return next((name for name in (key, IN_TRANSFORMERS.get(key)) if name in names), None)


def check_names(names: Names, keys: Sequence[str]) -> None:
    for key, name in names.items() if isinstance(names, Mapping) else ():
        if key not in (*keys, *TEXT_OUTPUTS) or not isinstance(name, str):
            raise ValueError(
                f"`names` has {key!r}: {name!r}. It takes an output and its new name, as in "
                f'{{"token_ids": "ids"}}. The outputs are {", ".join(keys)}.'
            )


def choose_outputs(wanted: Sequence[str], named: Mapping[str, Output]) -> tuple[Output, ...]:
    """`wanted` may call each by its key or by its name."""
    if not isinstance(wanted, list | tuple) or not wanted:
        raise ValueError(f'`outputs` is a list such as ["token_ids", "offsets"], not {wanted!r}.')
    known = {output.name: output for output in named.values()} | dict(named)
    chosen: dict[str, Output] = {}
    for output in (known[one_of("outputs[...]", each, known)] for each in wanted):
        if (other := chosen.setdefault(output.name, output)) != output:
            raise ValueError(
                f"`names` calls both {other.key} and {output.key} {output.name!r}. Give each its "
                "own name."
            )
    return tuple(chosen.values())
