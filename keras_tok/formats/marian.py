"""Marian's folder: a SentencePiece model for each language, and ids from a `vocab.json`."""

from dataclasses import replace

from keras_tok import spec as s
from keras_tok.formats.sentencepiece_model import read_proto
from keras_tok.formats.transformers_config import TransformersConfig, with_config_tokens
from keras_tok.formats.vocabularies import read_vocabulary
from keras_tok.spec.recipes import TRIMMED
from keras_tok.spec.vocabulary import with_added_tokens
from keras_tok.storage.files import Folder, errors_in

MARIAN_ROLES = s.Roles(end="</s>", pad="<pad>", unknown="<unk>")

_TARGET_VOCABULARY = "target_vocab.json"


def read_marian(folder: Folder, config: TransformersConfig) -> s.Spec:
    roles = replace(MARIAN_ROLES, **config.roles)
    special = [str(name) for name in (roles.end, roles.unknown, roles.pad)]
    is_separate = config.setting("separate_vocabs", bool, _TARGET_VOCABULARY in folder.names)
    source = _side(folder, "source.spm", "vocab.json", special[1])
    target = _side(
        folder, "target.spm", _TARGET_VOCABULARY if is_separate else "vocab.json", special[1]
    )
    with errors_in(folder.name):
        spec = with_config_tokens(with_added_tokens(source, special), config)
    # One space follows each special token, and none is left at either end.
    names = [added.token.content for added in spec.added if added.token.special]
    spaces = {name: f"{name} " for name in names} | {f" {s.SPACE_MARK}": " ", s.SPACE_MARK: " "}
    spacing = (s.DecodeReplace(s.Pattern(old), new) for old, new in spaces.items())
    end = s.Slot(spec.token_ids[special[0]])
    return replace(
        spec,
        roles=roles,
        splitters=(s.Split(s.LANGUAGE_CODE),),
        decoders=(s.DecodeByteFallback(), s.DecodeFuse(), *spacing, TRIMMED),
        template=(s.Slot("A"), end),
        pair_template=(s.Slot("A"), s.Slot("B"), end),
        target=s.Target(target.model, target.id_map),
        decoder_start_id=spec.token_ids[special[2]],
        max_length=512,
    )


def _side(folder: Folder, proto_name: str, vocabulary_name: str, unknown: str) -> s.Spec:
    """A piece has its id in the vocabulary, or the unknown token's. Its own number is not used."""
    pieces = read_proto(folder.required(proto_name))
    tokens = read_vocabulary(folder.required(vocabulary_name))
    ids = {token: index for index, token in enumerate(tokens) if token is not None}
    if unknown not in ids:
        raise ValueError(
            f"{folder.name}/{vocabulary_name} lacks {unknown!r}, the token for unknown pieces. "
            "Is it this model's?"
        )
    known = set(pieces.tokens)
    model = replace(pieces, other_tokens=tuple(token for token in ids if token not in known))
    moves = tuple((n, ids.get(str(token), ids[unknown])) for n, token in enumerate(model.tokens))
    added = s.Added(ids[unknown], s.AddedToken(unknown))
    return s.Spec(model, id_map=s.IdMap(moves=moves), added=(added,))
