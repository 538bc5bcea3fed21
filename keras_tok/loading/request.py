"""What a loader is asked for, and what it gives: data, from which the layer is made."""

from dataclasses import dataclass, field
from typing import Any

from keras_tok import spec as s
from keras_tok.loading.family import Family
from keras_tok.spec.known_patterns import NAMED_PATTERNS


@dataclass(frozen=True)
class Request:
    """A loader takes out of `options` those that it has built into the Spec."""

    options: dict[str, Any]
    family: Family | None = None  # of the class that loads, for files that name none
    wants_proto: bool = False  # that class is one for SentencePiece models
    pattern: str | None = None  # for a file that does not say how text is split


@dataclass(frozen=True)
class Loaded:
    spec: s.Spec
    class_name: str = "Tokenizer"
    options: dict[str, Any] = field(default_factory=dict)


def rules_in(spec: s.Spec) -> dict[str, Any]:
    """The options of a constructor that would give these steps."""
    rules: dict[str, Any] = {"lowercase": False, "add_prefix_space": False}
    for step in (*spec.normalizers, *spec.splitters):
        if isinstance(step, s.BertNormalize):
            rules |= {"strip_accents": step.strip_accents, "split_on_cjk": step.split_on_cjk}
        elif isinstance(step, s.Split):
            names = {text: name for name, text in NAMED_PATTERNS.items()}
            rules["pattern"] = names.get(step.pattern.text, step.pattern.text)
        rules["lowercase"] |= isinstance(step, s.Lowercase | s.CaseFold | s.FoldWords)
        rules["lowercase"] |= getattr(step, "lowercase", False)
        rules["add_prefix_space"] |= isinstance(step, s.PrefixSpace | s.Prepend) or (
            isinstance(step, s.Metaspace) and step.prepend != "never"
        )
    if isinstance(model := spec.model, s.WordPiece | s.WordLevel):
        del rules["add_prefix_space"]  # whitespace only parts their words
        rules["oov_token"] = model.unknown_token
    if isinstance(model, s.WordPiece):
        rules["suffix_indicator"] = model.continuing_prefix
        rules["max_chars_per_word"] = model.max_chars_per_word
    rules["extra_ids"] = sum(added.token.content.startswith("<extra_id_") for added in spec.added)
    return rules | {"add_bos": bool(spec.leading_ids), "add_eos": bool(spec.trailing_ids)}
