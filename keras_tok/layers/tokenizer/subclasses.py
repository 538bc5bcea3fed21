"""Makes a tokenizer of any class around a finished Spec, as loading and copying have to.

A user's `__init__` is run, so that it sets its attributes. Whatever it then passes to our
constructor, that takes the finished Spec instead of describing a new one.
"""

import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from keras_tok import registry
from keras_tok.layers.core.base import is_ours
from keras_tok.spec import BytePair, SentencePiece, Spec
from keras_tok.spec.roles import ROLE_OPTIONS

T = TypeVar("T")
Init = TypeVar("Init", bound=Callable[..., None])

SETTLED = {"special_tokens": (), **dict.fromkeys(ROLE_OPTIONS)}  # a saved Spec has these already


@dataclass
class _Finished:
    spec: Spec
    options: dict[str, Any]
    received: list[Any] = field(default_factory=list)  # what the user's `__init__` passed on


def common_options() -> set[str]:
    """The options that every tokenizer takes."""
    return keywords(registry.find("Tokenizer")) | {"name", "trainable", "dtype"}


def keywords(cls: Any) -> set[str]:
    parameters = inspect.signature(cls.__init__).parameters.values()
    return {parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY}


def takes_finished_spec(init: Init) -> Init:
    """Wraps each constructor of ours."""

    @functools.wraps(init)
    def constructor(self: Any, *args: Any, **kwargs: Any) -> None:
        if (finished := vars(self).pop("_finished", None)) is None:
            return init(self, *args, **kwargs)
        finished.received = [*args, *kwargs.values()]
        rules = self._fixed_names - common_options()  # the Spec has settled these
        options = {name: value for name, value in kwargs.items() if name not in rules}
        registry.find("Tokenizer").__init__(self, finished.spec, **options | finished.options)

    constructor.__signature__ = inspect.signature(init)  # type: ignore[attr-defined]
    return constructor  # type: ignore[return-value]


def rebuilt(
    cls: type[T], spec: Spec, options: dict[str, Any], own: dict[str, Any], *, strict: bool
) -> T:
    """`own` are the arguments for a user's `__init__`. With `strict`, a failure of it is raised."""
    has_own_init = not cls.__init__.__module__.startswith(f"{registry.PACKAGE}.")
    if is_ours(cls) or not (own or has_own_init):
        return _without_init(cls, spec, options | own)
    try:
        return _through_init(cls, _Finished(spec, options), own)
    except Exception as error:  # a user's code may raise anything, as when a file of its is gone
        if strict:
            raise
        tokenizer = _without_init(cls, spec, options)
        warnings.warn(
            f"{cls.__name__} was loaded without running its __init__ ({error}), so it lacks the "
            "attributes that that sets. Give those arguments defaults, or return them from "
            "`get_config` and pass them to `from_preset`.",
            stacklevel=4,
        )
        return tokenizer


def _without_init(cls: Any, spec: Spec, options: dict[str, Any]) -> Any:
    tokenizer = cls.__new__(cls)
    registry.find("Tokenizer").__init__(tokenizer, spec, **options)
    return tokenizer


def _through_init(cls: Any, finished: _Finished, own: dict[str, Any]) -> Any:
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    arguments = {
        p.name: finished.options[p.name]
        for p in parameters
        if p.name in finished.options and p.name not in SETTLED
    } | own
    files = _files_of(finished.spec)
    # A config holds the vocabulary only within the Spec. A parameter of another name that stands
    # where the vocabulary does may be it, which shows when it is passed on.
    guessed = {}
    for parameter, file in zip(parameters, files.values(), strict=False):
        if _is_required(parameter) and parameter.name not in arguments | files:
            guessed[parameter.name] = file
    named = {p.name: files[p.name] for p in parameters if p.name in files and _is_required(p)}

    tokenizer = cls.__new__(cls)
    vars(tokenizer)["_finished"] = finished
    tokenizer.__init__(**named | guessed | arguments)
    for name, file in guessed.items():
        if not any(file is passed for passed in finished.received):
            raise TypeError(f"it needs the argument {name!r}")
    return tokenizer


def _is_required(parameter: inspect.Parameter) -> bool:
    is_many = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_many


def _files_of(spec: Spec) -> dict[str, Any]:
    """The leading arguments of the constructor for the Spec's kind of model."""
    model = spec.model
    if isinstance(model, SentencePiece):
        return {"proto": model.proto}
    vocabulary: Any = list(model.tokens)
    if None in model.tokens:
        vocabulary = {token: id_ for id_, token in enumerate(model.tokens) if token is not None}
    if not isinstance(model, BytePair):
        return {"vocabulary": vocabulary}
    parts = [model.tokens[part] for part in model.merges or ()]
    return {"vocabulary": vocabulary, "merges": list(map("{} {}".format, parts[::2], parts[1::2]))}
