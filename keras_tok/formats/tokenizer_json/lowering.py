"""Restates the models that `tokenizer.json` lacks in terms of those that it has."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.spec import SPACE_MARK
from keras_tok.spec.sentencepiece_messages import Piece, TrainerSpec


def lowered(spec: s.Spec) -> tuple[s.Spec, list[str]]:
    """An equivalent Spec without an id map, and the differences that remain."""
    if spec.target:
        raise UnsupportedTokenizerError(
            "A tokenizer.json holds one model, and a Marian tokenizer has one for each language. "
            "Give transformers the folder that this was loaded from."
        )
    if s.FoldWords() in spec.splitters:
        splitters = tuple(step for step in spec.splitters if step != s.FoldWords())
        spec = replace(spec, normalizers=(*spec.normalizers, s.CaseFold()), splitters=splitters)
    model = spec.model
    if isinstance(model, s.WordPiece) and model.counts_bytes:
        return spec, ["`tokenizers` measures the longest word in characters, and not in bytes."]
    if isinstance(model, s.SentencePiece):
        return _from_sentencepiece(spec, model)
    if isinstance(model, s.Bytes | s.Codepoints):
        fallback = isinstance(model, s.Bytes)
        return replace(spec, model=s.BytePair(model.tokens, (), byte_fallback=fallback)), []
    if isinstance(model, s.BytePair) and model.merges is None:
        ids = {token: index for index, token in enumerate(model.tokens) if token is not None}
        return replace(spec, model=replace(model, merges=_last_merges(ids, ids))), []
    return spec, []


def _last_merges(ranks: Mapping[str, float], ids: Mapping[str, int]) -> tuple[int, ...]:
    """The merges for a model in which any two neighbours that spell a token merge, by its rank.

    Two neighbours spell a token only where nothing has merged across its ends, so they are the last
    two parts of that token's own encoding. One merge for each token is therefore exact.
    """
    merges: list[int] = []
    for token in sorted(ranks, key=lambda token: (ranks[token], -len(token))):
        parts = list(token)
        while len(parts) > 2:
            pairs = [ranks.get(a + b, float("inf")) for a, b in zip(parts, parts[1:], strict=False)]
            if (best := min(pairs)) == float("inf"):
                break
            place = pairs.index(best)
            parts[place : place + 2] = [parts[place] + parts[place + 1]]
        if len(parts) == 2 and parts[0] in ids and parts[1] in ids:
            merges += (ids[parts[0]], ids[parts[1]])
    return tuple(merges)


def _from_sentencepiece(spec: s.Spec, source: s.SentencePiece) -> tuple[s.Spec, list[str]]:
    message = source.message
    final_ids = spec.id_map.final_ids(len(message.pieces))
    pieces = dict(zip(final_ids, message.pieces, strict=True))
    tokens = spec.vocabulary[: max(final_ids) + 1]
    symbols = [piece.piece for piece in message.pieces if piece.type == Piece.USER_DEFINED]
    model = _model(tokens, pieces, message.trainer_spec, symbols)

    normalizers, splitters = proto_normalizers(message), _splitters(message, symbols)
    if any(added.token.normalized for added in spec.added) and s.Prepend(SPACE_MARK) in normalizers:
        # Such a token would be given the prefix too, and then match only at the start of a word.
        normalizers = normalizers[: normalizers.index(s.Prepend(SPACE_MARK))]
        splitters = [s.Metaspace(split=False), *splitters]
    decoders: list[s.Decoder] = [s.DecodeReplace(s.Pattern(SPACE_MARK), " ")]
    decoders += [s.DecodeByteFallback()] * message.trainer_spec.byte_fallback + [s.DecodeFuse()]
    if message.normalizer_spec.add_dummy_prefix:
        at_end = message.trainer_spec.treat_whitespace_as_suffix
        decoders.append(s.DecodeStrip(" ", int(not at_end), 0))
    result = replace(
        spec,
        model=model,
        normalizers=(*spec.normalizers, *normalizers),
        splitters=(*spec.splitters, *splitters),
        id_map=s.IdMap(),
        decoders=tuple(decoders),
    )
    return result, _differences(spec, message, symbols)


def _model(
    tokens: s.Vocabulary, pieces: dict[int, Any], trainer: Any, symbols: list[str]
) -> s.Model:
    unknown = next(id_ for id_, piece in pieces.items() if piece.type == Piece.UNKNOWN)
    normal = {piece.piece: piece.score for piece in pieces.values() if piece.type == Piece.NORMAL}
    if trainer.model_type == TrainerSpec.UNIGRAM:
        # Text must not spell the other kinds of piece, so they get the worst score there is.
        worst = min(normal.values(), default=0.0)
        scores = dict.fromkeys(symbols, 0.0) | normal
        column = tuple(scores.get(token or "", worst) for token in tokens)
        return s.Unigram(tokens, column, unknown, trainer.byte_fallback)
    if trainer.model_type == TrainerSpec.WORD:
        return s.WordLevel(tokens, str(tokens[unknown]))
    ids = {piece.piece: id_ for id_, piece in pieces.items() if piece.type == Piece.NORMAL}
    ranks = {token: -score for token, score in normal.items()}
    return s.BytePair(
        tokens,
        _last_merges(ranks, ids) if trainer.model_type == TrainerSpec.BPE else (),
        unknown_token=tokens[unknown],
        fuse_unknown=True,
        byte_fallback=trainer.byte_fallback,
        ignore_merges=any(len(symbol) > 1 for symbol in symbols),
    )


def proto_normalizers(message: Any) -> list[s.Normalizer]:
    rules = message.normalizer_spec
    steps: list[s.Normalizer] = []
    if rules.precompiled_charsmap:
        steps.append(s.Precompiled(rules.precompiled_charsmap))
    if rules.remove_extra_whitespaces:
        steps.append(s.Replace(s.Pattern(" {2,}", "oniguruma"), " "))
        steps.append(s.Replace(s.Pattern(rf"\A |[ {SPACE_MARK}]+\z", "oniguruma"), ""))
    space = SPACE_MARK if rules.escape_whitespaces else " "
    if rules.add_dummy_prefix and not message.trainer_spec.treat_whitespace_as_suffix:
        steps.append(s.Prepend(space))
    if rules.escape_whitespaces:
        steps.append(s.Replace(s.Pattern(" "), SPACE_MARK))
    return steps


def _splitters(message: Any, symbols: list[str]) -> list[s.Splitter]:
    """Words are cut only where no piece could span the cut, which gives `tokenizers` word ids."""
    kind = message.trainer_spec.model_type
    steps: list[s.Splitter] = []
    symbols = sorted(symbols, key=len, reverse=True)
    if kind in (TrainerSpec.BPE, TrainerSpec.CHAR) and any(len(symbol) > 1 for symbol in symbols):
        steps.append(s.Split(s.Pattern("|".join(map(re.escape, symbols)), "oniguruma")))
    spelled = [piece.piece for piece in message.pieces]
    if kind == TrainerSpec.WORD or (
        SPACE_MARK in spelled and not any(SPACE_MARK in token[1:] for token in spelled)
    ):
        steps.append(s.Metaspace(prepend="never"))
    return steps


def _differences(spec: s.Spec, message: Any, symbols: list[str]) -> list[str]:
    trainer, kinds = message.trainer_spec, {piece.type for piece in message.pieces}
    found = {added.token.content for added in spec.added if added.in_text}
    symbols = [name for name in symbols if len(name) > 1 and name not in found]
    scores = Counter(
        piece.score
        for piece in message.pieces
        if piece.type == Piece.NORMAL and len(piece.piece) > 1 and piece.piece.strip(SPACE_MARK)
    )
    example = spec.model.tokens[spec.id_map.expansions[0][0]] if spec.id_map.expansions else ""
    rules = {
        f"The comma rule is lost: {len(spec.id_map.expansions)} pieces that end in a digit and a "
        f"comma, such as {example!r}, will stay one token instead of being split.": (
            spec.id_map.expansions
        ),
        "Where two Unigram segmentations have the same score, as in a run like '-------', "
        "`tokenizers` rounds otherwise and can pick the other.": trainer.model_type
        == TrainerSpec.UNIGRAM,
        "A byte token typed in a text, such as '<0x41>', can be read as that token.": (
            trainer.model_type == TrainerSpec.UNIGRAM and trainer.byte_fallback
        ),
        "Some BPE pieces have equal scores. Where two overlap, `tokenizers` merges the longer "
        "first, not the one on the left.": (
            trainer.model_type == TrainerSpec.BPE and max(scores.values(), default=0) > 1
        ),
        "Unknown words in a row will give an unknown token each, not one in all.": (
            trainer.model_type == TrainerSpec.WORD
        ),
        f"The user-defined symbols ({', '.join(symbols[:5])}) will be normalised like other text, "
        "and are scored otherwise.": symbols,
        "An added token has normalized=True, so `tokenizers` treats spaces otherwise: those beside "
        "such a token, and those that begin a text.": any(a.token.normalized for a in spec.added),
        "Pieces that the model marks as unused will be treated otherwise.": Piece.UNUSED in kinds,
        f"This model ends each text with {SPACE_MARK}, which the export does not add, "
        "so its last word differs.": (
            trainer.treat_whitespace_as_suffix and message.normalizer_spec.add_dummy_prefix
        ),
    }
    return [sentence for sentence, applies in rules.items() if applies]
