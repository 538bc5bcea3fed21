"""Compatibility code, for the subclasses that users wrote against a release. Add nothing here.

Loading and copying run a user's `__init__`, so that it sets its attributes. Our constructor then
takes the finished Spec instead of describing a new one.
"""

import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from keras_tok import registry
from keras_tok.layers.core.base import is_ours
from keras_tok.spec import BytePair, SentencePiece, Spec
from keras_tok.spec.roles import ROLE_OPTIONS

WithRules = Callable[[dict[str, Any]], Spec]  # the Spec for the rules that an `__init__` passes on
Init = TypeVar("Init", bound=Callable[..., None])

# A saved Spec has these already.
SETTLED = {"special_tokens": (), **dict.fromkeys((*ROLE_OPTIONS, "chat_template"))}


@dataclass
class _Finished:
    spec: Spec
    options: dict[str, Any]
    with_rules: WithRules | None
    received: tuple[Any, ...] = ()  # what the user's `__init__` passed on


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
        finished.received = (*args, *kwargs.values())
        fixed = self._fixed_names - common_options()
        rules = {name: kwargs.pop(name) for name in fixed & set(kwargs)}
        for name in inspect.signature(type(self).__init__).parameters.keys() & rules.keys():
            if rules[name] is (init.__kwdefaults__ or {}).get(name):  # it only hands a default on
                del rules[name]
        spec = finished.with_rules(rules) if finished.with_rules else finished.spec
        registry.find("Tokenizer").__init__(self, spec, **kwargs | finished.options)

    constructor.__signature__ = inspect.signature(init)  # type: ignore[attr-defined]
    return constructor  # type: ignore[return-value]


def rebuilt(
    cls: Any,
    spec: Spec,
    options: dict[str, Any],
    own: dict[str, Any],
    *,
    strict: bool,
    with_rules: WithRules | None = None,
) -> Any:
    """`own` are the arguments for a user's `__init__`. With `strict`, a failure of it is raised."""
    if is_ours(cls) or (not own and is_ours(cls.__init__)):
        return _without_init(cls, spec, options | own)
    try:
        return _through_init(cls, _Finished(spec, options, with_rules), own)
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
        if p.name in finished.options and finished.options[p.name] is not SETTLED.get(p.name, p)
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
    if isinstance(model := spec.model, SentencePiece):
        return {"proto": model.proto}
    ids = {token: id_ for id_, token in enumerate(model.tokens) if token is not None}
    vocabulary = ids if None in model.tokens else list(model.tokens)
    if not isinstance(model, BytePair):
        return {"vocabulary": vocabulary}
    parts = [model.tokens[part] for part in model.merges or ()]
    return {"vocabulary": vocabulary, "merges": list(map("{} {}".format, parts[::2], parts[1::2]))}
