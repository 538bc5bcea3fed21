"""The keys of `tokenizer_config.json` that are not followed: which warn, and which are carried."""

import json
import warnings
from collections.abc import Callable
from typing import Any

from keras_tok import spec as s
from keras_tok.formats.transformers_config import TransformersConfig
from keras_tok.loading.families import BERT, GPT2, IN_TRANSFORMERS
from keras_tok.loading.request import rules_in
from keras_tok.spec.known_patterns import TEKKEN_PATTERN
from keras_tok.spec.sampling import sampling_option

_RULES = BERT.settings | GPT2.settings
# An export states these anew, or has them within its `tokenizer.json`.
_RESTATED = (
    "tokenizer_class slow_tokenizer_class backend added_tokens_decoder chat_template padding_side "
    "truncation_side model_max_length max_len split_special_tokens clean_up_tokenization_spaces "
    "model_specific_special_tokens extra_ids legacy keep_accents trim_offsets"
)
# These belong to the folder that they came from, or to its owner.
_OF_THE_FOLDER = (
    "auto_map fast_tokenizer_files name_or_path is_local local_files_only cache_dir token "
    "init_inputs vocab merges post_processor"
)

Differs = Callable[[Any, s.Spec, TransformersConfig], bool]


def _has(spec: s.Spec, *kinds: type) -> bool:
    return any(isinstance(step, kinds) for step in (*spec.normalizers, *spec.splitters))


def _if_set(value: Any, *_: Any) -> bool:
    return bool(value)


def _cleans_up(value: Any, spec: s.Spec, config: TransformersConfig) -> bool:
    """transformers leaves BPE alone, and it restates Llama's proto as that."""
    family = IN_TRANSFORMERS.get(config.family or "")
    is_bpe = sampling_option(spec.model) == "dropout" and not (family and family.reads_folder)
    return value is True and not is_bpe


def _is_other_language(value: Any, spec: s.Spec, _: TransformersConfig) -> bool:
    return s.Slot(spec.token_ids.get(str(value), -1)) not in spec.template


def _is_newer_llama(value: Any, spec: s.Spec, config: TransformersConfig) -> bool:
    is_llama = config.family == "llama" and config.model.get("model_type", "llama") == "llama"
    return value is False and is_llama and not config.is_generic and _has(spec, s.Prepend)


# For each key: whether transformers, given this value, does what the Spec does not.
_UNFOLLOWED: dict[str, Differs] = {
    **dict.fromkeys(("auto_map", "fast_tokenizer_files", "gguf_file", "init_inputs"), _if_set),
    **dict.fromkeys(("vocab", "merges", "post_processor", "special_tokens_pattern"), _if_set),
    "clean_up_tokenization_spaces": _cleans_up,
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": _if_set,
    "src_lang": _is_other_language,
    "tgt_lang": lambda value, spec, _: value != spec.target_language,
    "legacy": _is_newer_llama,
    "keep_accents": lambda value, spec, _: value is True and _has(spec, s.StripAccents),
    "split_by_punct": lambda value, spec, _: value is True and not _has(spec, s.SplitCharacters),
    "trim_offsets": lambda value, spec, config: (
        config.family in ("roberta", "bart") and value != spec.trim_offsets
    ),
    "fix_mistral_regex": lambda value, spec, _: (
        value is True
        and not any(getattr(x, "pattern", 0) == TEKKEN_PATTERN for x in spec.splitters)
    ),
}


def warn_of_unfollowed(where: str, spec: s.Spec, config: TransformersConfig) -> None:
    for key, differs in _UNFOLLOWED.items():
        if (value := config.settings.get(key)) is not None and differs(value, spec, config):
            result = "other text when it decodes" if key.startswith("clean_up") else "other results"
            warnings.warn(
                f"{where}: tokenizer_config.json has {key}={value!r:.60}, which is not followed "
                f"here. The tokenizer's own file decides, and transformers may give {result}.",
                stacklevel=2,
            )


def warn_of_contradictions(
    where: str, spec: s.Spec, config: TransformersConfig, chosen: set[str]
) -> None:
    """For a `tokenizer.json`. `chosen` are the rules that the caller has overruled."""
    rules = rules_in(spec)
    for key, rule in _RULES.items():
        stated = config.settings.get(key)
        if isinstance(stated, bool) and stated != rules.get(rule, stated) and rule not in chosen:
            warnings.warn(
                f"{where}: tokenizer_config.json has {key}={stated}, and tokenizer.json says "
                "otherwise. That file decides here, and transformers may give other ids. To follow "
                "the config, load and save the folder with transformers.",
                stacklevel=2,
            )


def carried_settings(config: TransformersConfig) -> tuple[tuple[str, str], ...]:
    """What an export writes back unchanged."""
    left = {
        *_RULES,
        *_RESTATED.split(),
        *_OF_THE_FOLDER.split(),
        *config.named_tokens,
        *config.unset,
    }
    left |= {"add_bos_token", "add_eos_token", "use_auth_token"}
    return tuple(
        (key, json.dumps(value))
        for key, value in config.settings.items()
        if key not in left and not key.endswith("_file")
    )
