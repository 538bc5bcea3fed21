"""Subword sampling as part of a Spec."""

from dataclasses import replace
from typing import Any

from keras_tok.options import positive_number, share
from keras_tok.spec import BytePair, Model, SentencePiece, Spec, Unigram
from keras_tok.spec.sentencepiece_messages import TrainerSpec


def sampling_option(model: Model) -> str | None:
    """The name of the number that this model samples by, if it can."""
    if isinstance(model, SentencePiece):
        kind = model.message.trainer_spec.model_type
        return {TrainerSpec.BPE: "dropout", TrainerSpec.UNIGRAM: "alpha"}.get(kind)
    return {BytePair: "dropout", Unigram: "alpha"}.get(type(model))


def with_sampling(spec: Spec, dropout: Any, alpha: Any) -> Spec:
    option = sampling_option(spec.model)
    if option is None:
        raise ValueError(
            f"This {type(spec.model).__name__} model has one way to split a word, so it cannot "
            "sample. Only BPE and Unigram models can."
        )
    if (alpha if option == "dropout" else dropout) is not None:
        kind = "BPE" if option == "dropout" else "Unigram"
        raise ValueError(f"This is a {kind} model. Pass only `{option}`, as in `{option}=0.1`.")
    if alpha is not None:
        return replace(spec, sampling=positive_number("alpha", alpha))
    if dropout is not None:
        return replace(spec, sampling=share("dropout", dropout) or None)
    if spec.sampling is None:
        raise ValueError(f"`with_sampling` needs a rate here, as in `{option}=0.1`.")
    return replace(spec, sampling=None)
