"""The keys of `tokenizer_config.json` that are not followed: which warn, and which are carried."""

import json
import warnings
from collections.abc import Callable
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.transformers_config import TransformersConfig
from keras_tok.loading.families import BERT, GPT2
from keras_tok.spec.known_patterns import TEKKEN_PATTERN

_RULES = BERT.settings | GPT2.settings
# An export states these anew, or has them within its `tokenizer.json`.
_RESTATED = (
    "tokenizer_class slow_tokenizer_class backend added_tokens_decoder chat_template padding_side "
    "truncation_side model_max_length max_len split_special_tokens clean_up_tokenization_spaces "
    "model_specific_special_tokens extra_ids legacy keep_accents trim_offsets"
)
# These belong to the folder that they came from, or to its owner.
_OF_THE_FOLDER = "name_or_path is_local local_files_only cache_dir token use_auth_token"
# With these, a config states rules or files of its own.
_OWN_RULES = "auto_map fast_tokenizer_files init_inputs vocab merges post_processor"

Differs = Callable[[Any, s.Spec], bool]


def _has(spec: s.Spec, *kinds: type) -> bool:
    return any(isinstance(step, kinds) for step in (*spec.normalizers, *spec.splitters))


# For each key: whether transformers, given this value, does what the Spec does not.
_UNFOLLOWED: dict[str, Differs] = {
    **dict.fromkeys(
        (*_OWN_RULES.split(), "gguf_file", "special_tokens_pattern"), lambda value, _: bool(value)
    ),
    "src_lang": lambda value, spec: s.Slot(spec.token_ids.get(str(value), -1)) not in spec.template,
    "tgt_lang": lambda value, spec: value != spec.target_language,
    "keep_accents": lambda value, spec: value is True and _has(spec, s.StripAccents),
    "split_by_punct": lambda value, spec: value is True and not _has(spec, s.SplitCharacters),
    "fix_mistral_regex": lambda value, spec: (
        value is True
        and not any(getattr(x, "pattern", 0) == TEKKEN_PATTERN for x in spec.splitters)
    ),
}


def warn_of_unfollowed(spec: s.Spec, config: TransformersConfig, rules: dict[str, Any]) -> None:
    """`rules` are those of a `tokenizer.json`, which a key may contradict."""
    for key, value in config.settings.items():
        differs = _UNFOLLOWED.get(key)
        contradicts = isinstance(value, bool) and value != rules.get(_RULES.get(key, ""), value)
        if contradicts or (value is not None and differs and differs(value, spec)):
            warnings.warn(
                f"{config.settings_file} has {key}={value!r:.60}, but the tokenizer's own file "
                "decides here. If transformers' ids are the right ones for this model, load and "
                "save the folder with transformers.",
                stacklevel=2,
            )


def carried_settings(config: TransformersConfig) -> tuple[tuple[str, str], ...]:
    """What an export writes back unchanged."""
    left = {*f"{_RESTATED} {_OF_THE_FOLDER} {_OWN_RULES}".split(), *_RULES}
    left |= {*config.named_tokens, *config.unset, "add_bos_token", "add_eos_token"}
    return tuple(
        (key, json.dumps(value))
        for key, value in config.settings.items()
        if key not in left and not key.endswith("_file")
    )
