"""From rows of ids to what a causal language model is trained on."""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from keras_tok.layers.core.tracing import unconverted
from keras_tok.layers.core.types import Example, IdInput
from keras_tok.layers.rows.outputs import IN_TRANSFORMERS, OUTPUTS

_READ = ("token_ids", "padding_mask", "document_ids", "assistant_mask")


@unconverted
def next_token_targets(
    features: Mapping[str, IdInput], *, keep: Sequence[str] = (), mask: str | None = None
) -> Example:
    """Gives `(x, y, sample_weight)` for a causal language model, each one shorter than the row.

    Args:
        features: Padded rows, batched or not, from a preprocessor, `pack_examples` or
            `pack_documents`. It reads `token_ids` and, where they are present, `padding_mask`,
            `document_ids` and `assistant_mask`, also under transformers' names. Another key of
            booleans raises, since it may be a renamed mask.
        keep: More keys for `x`, such as `"position_ids"` and `"document_ids"`.
        mask: The key of the tokens to train on, in place of `assistant_mask`.

    Returns:
        `x` has `token_ids` and `padding_mask`, named as in `features`, and `y` is the token after
        each. `sample_weight` is False where that token is padding, begins a document, or is outside
        the mask.

    Examples:
        >>> row = {"token_ids": [5, 6, 7, 8], "document_ids": [0, 0, 1, 1]}
        >>> x, y, sample_weight = kt.next_token_targets(row)
        >>> y.numpy().tolist(), sample_weight.numpy().tolist()
        ([6, 7, 8], [True, False, True])
    """
    names = _names(features, keep, mask)
    per_row = [name for name in keep if name in OUTPUTS and OUTPUTS[name].per_row]
    columns = _columns(features, [n for n in (*names.values(), *keep) if n not in per_row])
    if mask is None:
        _refuse_other_masks(features, {*columns, *OUTPUTS}, columns[names["token_ids"]].shape.rank)
    read = {key: columns[name] for key, name in names.items()}
    ids = read["token_ids"]
    is_token = tf.cast(read.get("padding_mask", tf.ones_like(ids)), tf.bool)
    weights = is_token[..., 1:] & is_token[..., :-1]  # after padding on the left, a document begins
    if (documents := read.get("document_ids")) is not None:
        weights &= tf.equal(documents[..., 1:], documents[..., :-1])
    if "assistant_mask" in read:
        weights &= tf.cast(read["assistant_mask"][..., 1:], tf.bool)
    if names["token_ids"] == "token_ids":
        x = {"token_ids": ids, "padding_mask": is_token}
    else:
        x = {"input_ids": ids, "attention_mask": tf.cast(is_token, tf.int32)}
    x |= {name: columns[name] for name in keep if name not in per_row}
    x = {name: column[..., :-1] for name, column in x.items()}
    return x | {name: features[name] for name in per_row}, ids[..., 1:], weights


def _names(
    features: Mapping[str, IdInput], keep: Sequence[str], mask: str | None
) -> dict[str, str]:
    """What `features` calls each key that is read."""
    if not isinstance(features, Mapping) or not {"token_ids", "input_ids"} & set(features):
        found = list(features) if isinstance(features, Mapping) else type(features).__name__
        raise ValueError(
            f"`features` is a dict with `token_ids` or `input_ids`, but got {found}. Pass the "
            "result of a preprocessor with the usual names, or a row of `pack_examples`."
        )
    if not isinstance(keep, list | tuple):
        raise TypeError(f'`keep` is a list of keys such as ["position_ids"], not {keep!r}.')
    for option, name in [("keep", name) for name in keep] + [("mask", mask)] * (mask is not None):
        if not isinstance(name, str) or name not in features:
            raise ValueError(
                f"`{option}` names {name!r}, and the keys of `features` are {list(features)}. Ask "
                "the preprocessor for it with `outputs=`."
            )
    pairs = [(key, name) for key in _READ for name in (IN_TRANSFORMERS.get(key, key), key)]
    return {key: name for key, name in [*pairs, ("assistant_mask", mask)] if name in features}  # type: ignore[misc]


def _columns(features: Mapping[str, IdInput], names: Sequence[str]) -> dict[str, tf.Tensor]:
    """The first name is that of the ids."""
    if any(isinstance(features[name], tf.RaggedTensor) for name in names):
        raise TypeError(
            "`features` has ragged rows. Pack them with `pack_examples`, or give the preprocessor "
            'padding="longest".'
        )
    columns = {name: tf.convert_to_tensor(features[name]) for name in names}
    shape = columns[names[0]].shape
    for name, column in columns.items():
        if column.shape.rank == 0 or not column.shape.is_compatible_with(shape):
            raise ValueError(
                f"`{name}` has the shape {column.shape}, and `{names[0]}` has {shape}. Give each "
                "key a row with an entry for each token."
            )
    return columns


def _refuse_other_masks(features: Mapping[str, IdInput], known: set[str], rank: int) -> None:
    """A renamed `assistant_mask` must not be passed over."""
    for name in features.keys() - known:
        first = next(iter(tf.nest.flatten(features[name])), None)
        is_boolean = isinstance(first, bool) or "bool" in str(getattr(first, "dtype", ""))
        if is_boolean and tf.convert_to_tensor(features[name]).shape.rank == rank:
            raise ValueError(
                f"`next_token_targets` does not know the booleans under {name!r}. If they mark the "
                f"tokens to train on, pass `mask={name!r}`. If not, leave that key out."
            )
