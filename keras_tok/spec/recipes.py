"""The Specs that constructors and families have in common, and the options that change one."""

from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.options import positive_number, share
from keras_tok.spec.known_patterns import GPT2_PATTERN, NAMED_PATTERNS
from keras_tok.spec.roles import ROLE_OPTIONS, named_tokens, with_roles
from keras_tok.spec.sentencepiece_messages import TrainerSpec
from keras_tok.spec.vocabulary import with_added_tokens

TRIMMED = s.DecodeStrip(" ", 1000, 1000)  # as many spaces as RE2 can count
BERT_SPLITTERS = (
    s.SplitCharacters("whitespace", "removed"),
    s.SplitCharacters("punctuation", "isolated"),
)


def bert_spec(model: s.WordPiece, cleaning: s.BertNormalize) -> s.Spec:
    return s.Spec(model, (cleaning,), BERT_SPLITTERS, decoders=(s.DecodeWordPiece(),))


def byte_level_spec(model: s.BytePair, split: s.Split | None = None) -> s.Spec:
    splitters = (split or s.Split(GPT2_PATTERN), s.ByteLevel())
    return s.Spec(model, splitters=splitters, decoders=(s.DecodeByteLevel(),))


def with_prefix_space(spec: s.Spec, wanted: bool) -> s.Spec:
    """Whether the first word gets the space that every later word has."""
    if (s.PrefixSpace() in spec.splitters) == wanted:
        return spec
    if not wanted:
        kept = tuple(step for step in spec.splitters if step != s.PrefixSpace())
        return replace(spec, splitters=kept)
    if s.ByteLevel() not in spec.splitters:
        raise ValueError("`add_prefix_space` is for byte-level BPE, and this tokenizer is not one.")
    return replace(spec, splitters=(s.PrefixSpace(), *spec.splitters))


def with_ends(spec: s.Spec, add_bos: bool | None, add_eos: bool | None) -> s.Spec:
    """Whether a direct call puts the start and end tokens around a text. None changes nothing."""
    for option, wanted, role in (("add_bos", add_bos, "start"), ("add_eos", add_eos, "end")):
        field = "leading_ids" if role == "start" else "trailing_ids"
        if wanted is None or wanted == bool(getattr(spec, field)):
            continue
        if (token := getattr(spec.roles, role)) is None and wanted:
            raise ValueError(
                f"`{option}` is True, but this model has no {role} token. Leave it out, or "
                f"pass `{role}_token`."
            )
        ids: Any = {field: (spec.token_ids[token],) if wanted else ()}
        spec = replace(spec, **ids)
    return spec


def take_tokens(spec: s.Spec, options: dict[str, Any]) -> s.Spec:
    """Moves `special_tokens`, and `pad_token` and its like, out of `options` and into the Spec."""
    spec = with_added_tokens(spec, options.pop("special_tokens", ()), aliases=True)
    return with_roles(spec, named_tokens({name: options.pop(name, None) for name in ROLE_OPTIONS}))


def with_sampling(spec: s.Spec, dropout: Any, alpha: Any) -> s.Spec:
    # The name of the number that this model samples by, if it can.
    option = {s.BytePair: "dropout", s.Unigram: "alpha"}.get(type(spec.model))
    if isinstance(spec.model, s.SentencePiece):
        by_type = {TrainerSpec.BPE: "dropout", TrainerSpec.UNIGRAM: "alpha"}
        option = by_type.get(spec.model.message.trainer_spec.model_type)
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
