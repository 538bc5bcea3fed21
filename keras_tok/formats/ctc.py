"""The folder of wav2vec2 and its relatives: a `vocab.json` of characters, for CTC."""

import sys
from dataclasses import astuple, replace

from keras_tok import spec as s
from keras_tok.formats.fields import Field
from keras_tok.formats.transformers_config import TransformersConfig, with_config_tokens
from keras_tok.formats.vocabularies import vocabulary_from_ids
from keras_tok.spec.recipes import TRIMMED
from keras_tok.spec.roles import ROLE_KEYS
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.storage.files import Folder, errors_in, read_json

CTC_ROLES = s.Roles(start="<s>", end="</s>", pad="<pad>", unknown="<unk>")


def read_ctc(folder: Folder, config: TransformersConfig) -> s.Spec:
    tokens = _characters(folder, config)
    unset = {role: None for role in ("start", "end") if ROLE_KEYS[role] in config.unset}
    roles = replace(CTC_ROLES, **unset | config.roles)
    delimiter = config.named_tokens.get("word_delimiter_token", "|")
    spec = s.Spec(s.BytePair(tokens, (), unknown_token=roles.unknown), roles=roles)
    with errors_in(folder.name):
        spec = with_config_tokens(spec, config)
    special = [name for name in astuple(roles) if name and name not in config.special]
    spec = with_added_tokens(spec, special)
    # transformers finds every token of several characters whole, with the spaces around it.
    flags = {added.token.content: added.token.special for added in spec.added}
    longer = [
        s.AddedToken(name, lstrip=True, rstrip=True, special=flags.get(name, False))
        for name in tokens
        if name and len(name) > 1
    ]
    spec = with_added_tokens(spec, longer)
    spec = replace(spec, added=tuple(a for a in spec.added if a.token.content != delimiter))

    # The vocabulary has capitals: labels are raised to them, and decoded text is lowered.
    has_case = config.setting("do_lower_case", bool, False)
    lowered = [t for t in tokens if has_case and t and t != t.lower()]
    space = config.setting("replace_word_delimiter_char", str, " ")
    return replace(
        spec,
        normalizers=(*(_raising(tokens) if has_case else ()), s.Replace(s.Pattern(" "), delimiter)),
        splitters=(s.Split(s.Pattern(delimiter), "merged_with_previous"),),
        decoders=(
            s.DecodeCTC(str(roles.pad), delimiter, cleanup=False),
            s.DecodeReplace(s.Pattern(delimiter), space),
            *(s.DecodeReplace(s.Pattern(t), t.lower()) for t in sorted(lowered, key=len)[::-1]),
            s.DecodeFuse(),
            TRIMMED,
        ),
    )


def _characters(folder: Folder, config: TransformersConfig) -> s.Vocabulary:
    """MMS has a vocabulary for each language in one file."""
    node = Field(read_json(path := folder.required("vocab.json")))
    language = config.setting("target_lang", str, "")
    with errors_in(path):
        if (language or any(isinstance(ids, dict) for ids in node.of(dict).values())) and (
            node[language].is_null
        ):
            raise ValueError(
                f"it has no vocabulary for the language {language!r}. Set `target_lang` in "
                f"tokenizer_config.json to one of its keys, such as {next(iter(node.value), '')!r}."
            )
        return vocabulary_from_ids((node[language] if language else node).of(dict))


def _raising(tokens: s.Vocabulary) -> list[s.Normalizer]:
    """Python's `upper`, for each character where it changes the ids."""
    known, characters = set(tokens), map(chr, range(sys.maxunicode + 1))
    return [
        s.Replace(s.Pattern(old), new)
        for old in characters
        if (new := old.upper()) != old and (len(new) > 1 or old in known or new in known)
    ]
