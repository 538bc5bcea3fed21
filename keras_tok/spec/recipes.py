"""The Specs that the constructors and the model families have in common."""

from dataclasses import replace

from keras_tok import spec as s
from keras_tok.spec.known_patterns import GPT2_PATTERN


def word_piece_spec(model: s.WordPiece, normalizer: s.BertNormalize) -> s.Spec:
    return s.Spec(
        model,
        normalizers=(normalizer,),
        splitters=(
            s.SplitCharacters("whitespace", "removed"),
            s.SplitCharacters("punctuation", "isolated"),
        ),
        decoders=(s.DecodeWordPiece(model.continuing_prefix),),
    )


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

    def ids(wanted: bool, option: str, role: str) -> tuple[int, ...]:
        if not wanted:
            return ()
        if (token := getattr(spec.roles, role)) is None:
            raise ValueError(
                f"`{option}` is True, but this model has no {role} token. Leave it out."
            )
        return (spec.token_ids[token],)

    if add_bos is not None and bool(spec.leading_ids) != add_bos:
        spec = replace(spec, leading_ids=ids(add_bos, "add_bos", "start"))
    if add_eos is not None and bool(spec.trailing_ids) != add_eos:
        spec = replace(spec, trailing_ids=ids(add_eos, "add_eos", "end"))
    return spec
