"""A new vocabulary under the rules of a Spec that has one.

It learns with the trainers of `tokenizers`, as transformers' `train_new_from_iterator` does.
"""

import re
from dataclasses import astuple, replace
from typing import Any

from keras_tok import spec as s
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.formats.tokenizer_json.lowering import proto_normalizers
from keras_tok.spec import sentencepiece_messages as pb
from keras_tok.spec.roles import unknown_token_of
from keras_tok.spec.sentencepiece_messages import Piece, TrainerSpec
from keras_tok.training import from_counts
from keras_tok.training.corpus import Job
from keras_tok.unicode.byte_level import BYTE_TOKENS

_ID_LISTS = ("leading_ids", "trailing_ids", "stop_ids")  # of the Spec


def retrained(spec: s.Spec, job: Job) -> s.Spec:
    """The tokens that the rules name come first, in their old order."""
    if spec.target:
        raise TypeError(
            "A Marian tokenizer has a model for each language, and `retrain` learns one. Train a "
            "SentencePieceTokenizer on both languages."
        )
    first = _kept_tokens(spec)
    new_ids: dict[Any, Any] = {spec.token_ids[token]: index for index, token in enumerate(first)}
    added = tuple(replace(each, id=new_ids[each.id]) for each in spec.added)
    blank = replace(spec, model=s.WordLevel(tuple(first)), added=added, id_map=s.IdMap())

    def moved(slots: tuple[s.Slot, ...]) -> tuple[s.Slot, ...]:
        return tuple(
            s.Slot(new_ids.get(slot.content, slot.content), slot.segment) for slot in slots
        )

    lists: Any = {name: tuple(new_ids[id_] for id_ in getattr(spec, name)) for name in _ID_LISTS}
    return replace(
        blank,
        model=_learned_model(spec.model, job, blank, first),
        template=moved(spec.template),
        pair_template=moved(spec.pair_template),
        decoder_start_id=new_ids.get(spec.decoder_start_id),
        **lists,
    )


def _kept_tokens(spec: s.Spec) -> list[str]:
    model = spec.model
    names = [*astuple(spec.roles), unknown_token_of(model)]
    if isinstance(model, s.SentencePiece):
        kinds = Piece.UNKNOWN, Piece.CONTROL, Piece.USER_DEFINED
        names += [piece.piece for piece in model.message.pieces if piece.type in kinds]
    ids = [
        *(spec.token_ids.get(name) for name in names if name is not None),
        *(each.id for each in spec.added),
        *(slot.content for slot in (*spec.template, *spec.pair_template)),
        *(id_ for name in _ID_LISTS for id_ in getattr(spec, name)),
        spec.decoder_start_id,
    ]
    return [str(spec.vocabulary[id_]) for id_ in sorted({i for i in ids if isinstance(i, int)})]


def _learned_model(model: s.Model, job: Job, blank: s.Spec, first: list[str]) -> s.Model:
    if isinstance(model, s.WordLevel):
        return replace(model, tokens=tuple(from_counts.words(job, blank)))
    if isinstance(model, s.Bytes | s.Codepoints):
        raise TypeError(f"A model of {type(model).__name__.lower()} has no vocabulary to learn.")
    from_counts.import_trainers()
    if isinstance(model, s.WordPiece):
        blank = replace(blank, model=replace(model, tokens=tuple(first)))
        return replace(model, tokens=tuple(from_counts.word_pieces(job, blank)))
    if isinstance(model, s.SentencePiece):
        return _sentencepiece(model, job, blank, first)
    is_for_ctc = any(isinstance(step, s.DecodeCTC) for step in blank.decoders or ())
    if isinstance(model, s.BytePair) and not (model.merges == () and is_for_ctc):
        tokens, merges = from_counts.byte_pairs(job, blank, model)
        ids = {token: index for index, token in enumerate(tokens)}
        return replace(model, tokens=tuple(tokens), merges=tuple(ids[p] for m in merges for p in m))
    counts = from_counts.short_words(job, blank)
    if isinstance(model, s.BytePair):
        job.check_room(characters := [*dict.fromkeys([*first, *sorted(set("".join(counts)))])])
        job.check_filled(len(characters))
        return replace(model, tokens=tuple(characters))
    scores = from_counts.scored_pieces(job, counts, first + BYTE_TOKENS * model.byte_fallback)
    unknown = model.unknown_id
    unknown = None if unknown is None else first.index(str(model.tokens[unknown]))
    return replace(model, tokens=tuple(scores), scores=tuple(scores.values()), unknown_id=unknown)


def _sentencepiece(model: s.SentencePiece, job: Job, blank: s.Spec, first: list[str]) -> s.Model:
    """The same proto with other pieces."""
    old, trainer = model.message, model.message.trainer_spec
    if trainer.model_type not in (TrainerSpec.UNIGRAM, TrainerSpec.BPE):
        raise UnsupportedTokenizerError(
            "Only a Unigram or BPE SentencePiece model can be retrained. For a word or character "
            "model, use `SentencePieceTokenizer.train` with `model_type=`."
        )
    types = {piece.piece: piece.type for piece in old.pieces}
    counts = from_counts.short_words(job, _as_the_trainer_splits(old, blank))
    start = first + BYTE_TOKENS * trainer.byte_fallback
    if trainer.model_type == TrainerSpec.UNIGRAM:
        scores = from_counts.scored_pieces(job, counts, start)
    else:
        tokens, _ = from_counts.merged(job, counts, start + sorted(set("".join(counts))))
        scores = {token: -float(rank) for rank, token in enumerate(tokens)}

    new = pb.ModelProto.FromString(model.proto)
    del new.pieces[:]
    for token, score in scores.items():
        kind = types.get(token, Piece.CONTROL) if len(new.pieces) < len(start) else Piece.NORMAL
        if kind == Piece.NORMAL and len(new.pieces) < len(start):
            score = min(scores.values())
        new.pieces.add(piece=token, score=score if kind == Piece.NORMAL else 0, type=kind)
    new.trainer_spec.unk_id = [piece.type for piece in new.pieces].index(Piece.UNKNOWN)
    return s.SentencePiece(new.SerializeToString())


def _as_the_trainer_splits(proto: Any, blank: s.Spec) -> s.Spec:
    """No piece is learned across a space or a user-defined symbol."""
    mark = s.SPACE_MARK if proto.normalizer_spec.escape_whitespaces else " "
    at_end = proto.trainer_spec.treat_whitespace_as_suffix
    steps = [s.Split(s.Pattern(mark), "merged_with_previous" if at_end else "merged_with_next")]
    symbols = [piece.piece for piece in proto.pieces if piece.type == Piece.USER_DEFINED]
    if single := "".join(re.escape(symbol) for symbol in symbols if len(symbol) == 1):
        steps.append(s.Split(s.Pattern(f"[{single}]", "oniguruma")))
    if any(isinstance(step, s.PythonFold) for step in blank.normalizers):
        steps.append(s.Split(s.Pattern(",")))  # ALBERT and XLNet take a comma off a number's piece
    normalizers = (*blank.normalizers, *proto_normalizers(proto))
    return replace(blank, normalizers=normalizers, splitters=(*blank.splitters, *steps))
