"""What a `ChatPreprocessor` makes of its options: the template, its variables, the encoder."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import tensorflow as tf

from keras_tok.formats.chat_templates import DEFAULT, with_chat_template
from keras_tok.graph.encode.pipeline import Encoder
from keras_tok.layers.tokenizer.engine import Engine
from keras_tok.spec import Added, IdMap, Spec
from keras_tok.spec.roles import ROLE_KEYS

JSON: TypeAlias = str | int | float | bool | None | Sequence["JSON"] | Mapping[str, "JSON"]

_OWN_VARIABLES = ("messages", "tools", "add_generation_prompt", "continue_final_message")
_TUPLE, _PAIRS = "keras_tok tuple", "keras_tok pairs"
# Building an encoder takes seconds, and the layers of one tokenizer mostly need the same one.
_ENCODERS: "WeakKeyDictionary[Engine, dict[object, Encoder]]" = WeakKeyDictionary()


def choose_template(spec: Spec, chat_template: str | None, *, has_tools: bool) -> str:
    """The source. As in transformers, tools prefer the template that is named "tool_use"."""
    if not isinstance(chat_template, str | None):
        raise TypeError(
            f"`chat_template` is Jinja source or a template's name, not {chat_template!r:.80}. "
            "For a file, pass its text."
        )
    if not (named := dict(with_chat_template(spec, chat_template).chat_templates)):
        raise ValueError(
            "This tokenizer has no chat template. Load that of an instruction-tuned model, or "
            "pass Jinja source as `chat_template=`."
        )
    name = "tool_use" if has_tools and "tool_use" in named else DEFAULT
    if name not in named:
        names = ", ".join(map(repr, named))
        raise ValueError(
            f"This tokenizer has no default template. Pass `chat_template=` one of {names}."
        )
    return named[name]


def as_json(tools: object, template_variables: object) -> dict[str, str]:
    """Both as JSON text, which Keras neither wraps nor reorders, and nobody can change later."""
    is_list = isinstance(tools, list | tuple)
    if tools is not None and not (is_list and all(isinstance(tool, Mapping) for tool in tools)):  # type: ignore[attr-defined]
        raise TypeError(
            f"`tools` is a list of JSON schemas, each a dict, not {tools!r:.80}. For a Python "
            "function, `transformers.utils.get_json_schema` makes one."
        )
    if not isinstance(template_variables, Mapping | None):
        raise TypeError(
            f'`template_variables` is a dict such as {{"enable_thinking": False}}, not '
            f"{template_variables!r:.80}."
        )
    for name in _OWN_VARIABLES:
        if name in (template_variables or {}):
            way = "the layer's input" if name == "messages" else f"`{name}=`"
            raise ValueError(f"`template_variables` has `{name}`. Pass that as {way}.")
    texts, tools = {}, list(tools) if is_list else None  # type: ignore[call-overload]
    for name, value in (("tools", tools), ("template_variables", template_variables)):
        try:
            texts[name] = json.dumps(_tagged(value))
        except (TypeError, ValueError, RecursionError) as error:
            raise TypeError(
                f"`{name}` is saved with the layer, so it must be JSON data: strings, numbers, "
                f"booleans, None, lists and dicts. {error}."
            ) from None
    return texts


def _tagged(value: Any) -> Any:
    """JSON has no tuples, and only strings for keys."""
    if isinstance(value, list | tuple):
        items = [_tagged(item) for item in value]
        return {_TUPLE: items} if isinstance(value, tuple) else items
    if not isinstance(value, Mapping):
        return value
    if all(isinstance(key, str) and key not in (_TUPLE, _PAIRS) for key in value):
        return {key: _tagged(item) for key, item in value.items()}
    return {_PAIRS: [_tagged([key, item]) for key, item in value.items()]}


def from_json(text: str) -> Any:
    """The value that `as_json` was given."""

    def untagged(fields: dict[str, Any]) -> Any:
        if _TUPLE in fields:
            return tuple(fields[_TUPLE])
        return dict(fields.get(_PAIRS, fields))

    return json.loads(text, object_hook=untagged)


def token_variables(spec: Spec) -> dict[str, str]:
    """Such as `bos_token`. Where a config names them, the roles that we guessed do not count."""
    of_roles = {
        key: token for role, key in ROLE_KEYS.items() if (token := getattr(spec.roles, role))
    }
    return of_roles if spec.chat_tokens is None else dict(spec.chat_tokens)


def encoder_for(engine: Engine, markers: Collection[str], *, guard: bool) -> Encoder:
    """Returns an encoder that finds every added token in text, and takes the markers as special.

    Some files do not flag their markers, and a template may spell a control symbol such as `<s>`.
    """
    spec, options = engine.spec, engine.options
    special = {*markers, *spec.chat_control_tokens}
    added = tuple(
        Added(a.id, replace(a.token, special=a.token.special or a.token.content in special))
        for a in spec.added
    )
    in_model = spec.id_map != IdMap() or any(
        entry.token.special and entry.id < len(spec.model.tokens) for entry in added
    )
    encoders = _ENCODERS.setdefault(engine, {})
    if (added, guard) not in encoders:
        is_same_model = options.special_tokens_in_strings and not (guard and in_model)
        with tf.init_scope():
            encoders[added, guard] = Encoder(
                replace(spec, added=added),
                errors=options.errors,
                max_text_bytes=options.max_text_bytes,
                guarded=guard,
                model=engine.encoder.model if is_same_model else None,
            )
    return encoders[added, guard]
