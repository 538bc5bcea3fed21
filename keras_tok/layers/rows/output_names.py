"""Which outputs a preprocessor gives, under which names and with which types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from keras_tok.options import one_of

_KEYS = (
    "token_ids",
    "padding_mask",
    "segment_ids",
    "position_ids",
    "special_tokens_mask",
    "offsets",
    "word_ids",
    "sequence_ids",
    "sample_index",
)
_CONVENTIONS = {
    "keras_hub": {},
    "transformers": {
        "token_ids": "input_ids",
        "padding_mask": "attention_mask",
        "segment_ids": "token_type_ids",
    },
}


@dataclass(frozen=True)
class Output:
    key: str
    name: str
    dtype: str


def choose_outputs(
    outputs: Sequence[str] | None,
    names: str | Mapping[str, str],
    has_segments: bool,
    id_dtype: str,
    *,
    padded: bool = True,
) -> tuple[Output, ...]:
    """`outputs` may call each by its key or by the name that `names` gives it."""
    renamed = _renamed(names)
    if outputs is None:
        outputs = ["token_ids", *["padding_mask"] * padded, *["segment_ids"] * has_segments]
    if not isinstance(outputs, list | tuple) or not outputs:
        raise ValueError(f'`outputs` is a list such as ["token_ids", "offsets"], not {outputs!r}.')
    keys = {name: key for key, name in renamed.items()} | {key: key for key in _KEYS}
    wanted = dict.fromkeys(keys[one_of("outputs[...]", output, keys)] for output in outputs)
    if "padding_mask" in wanted and not padded:
        raise ValueError(
            'With padding="none" there is no `padding_mask`. Leave it out of `outputs`, or pass '
            'padding="longest".'
        )

    chosen: dict[str, Output] = {}
    for key in wanted:
        name = renamed.get(key, key)
        if name in chosen:
            raise ValueError(
                f"`names` calls both {chosen[name].key} and {key} {name!r}. Give each its own name."
            )
        is_bool = key.endswith("_mask") and name != "attention_mask" and names != "transformers"
        dtype = "bool" if is_bool else id_dtype if key == "token_ids" else "int32"
        chosen[name] = Output(key, name, dtype)
    return tuple(chosen.values())


def _renamed(names: str | Mapping[str, str]) -> Mapping[str, str]:
    if not isinstance(names, Mapping):
        return _CONVENTIONS[one_of("names", names, _CONVENTIONS)]
    for key, name in names.items():
        if key not in _KEYS or not isinstance(name, str):
            raise ValueError(
                f"`names` has {key!r}: {name!r}. It takes an output and its new name, as in "
                f'{{"token_ids": "ids"}}. The outputs are {", ".join(_KEYS)}.'
            )
    return names
