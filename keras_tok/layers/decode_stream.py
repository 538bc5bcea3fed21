"""Decodes ids one at a time, as a model generates them."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from keras_tok import spec as s
from keras_tok.graph.decode.decoders import denormalizer_of
from keras_tok.layers.engine import engine_of
from keras_tok.layers.inputs import id_batch
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.options import switch

_REPLACEMENT = "\ufffd"
_RECENT = 8  # ids that cover an unfinished character, and a whole one before it


class DecodeStream:
    """Gives the text that each new id adds. The pieces add up to `detokenize` of all the ids.

    Each step runs the tokenizer's decoding graph on a few ids: the first ones, where decoders drop
    a space, and the latest. So a step costs the same however long the text is.

    Example:
        stream = DecodeStream(tokenizer)
        for token_id in generated:
            print(stream.step(token_id), end="")
        print(stream.flush())
    """

    def __init__(self, tokenizer: Tokenizer, *, skip_special_tokens: bool = False) -> None:
        engine_of(tokenizer, "DecodeStream")
        self._tokenizer = tokenizer
        skip = switch("skip_special_tokens", skip_special_tokens)
        self._skipped = frozenset(tokenizer.special_token_ids if skip else ())
        self._reach = _reach_of(engine_of(tokenizer).spec)
        self._restart()

    def _restart(self) -> None:
        self._ids: list[int] = []
        self._opening = 0  # how many of the ids it took to give the first text
        self._sent = 0  # how many characters of their text have been given out

    def step(self, id: Any) -> str:
        """The new text. It is "" while the next id may still change it, as within a character."""
        token_id = self._checked(id)
        if token_id is None:
            return ""
        self._ids.append(token_id)
        if self._reach is None:
            return ""
        text = self._decode(self._ids)
        settled = self._settled(text, self._reach)
        piece = text[self._sent : settled]
        self._sent += len(piece)
        if piece and not self._opening:
            self._opening = len(self._ids)
        self._forget_middle(text, _RECENT + len(self._reach.phrase.encode()) + self._reach.stripped)
        return piece

    def flush(self) -> str:
        """The text that was held back. The next `step` begins a new text."""
        rest = self._decode(self._ids)[self._sent :]
        self._restart()
        return rest

    def _checked(self, id: Any) -> int | None:
        """The id as an int, or None if decoding skips it."""
        if type(id) is not int:
            ids = id_batch(id).flat().numpy()
            if len(ids) != 1:
                raise ValueError(f"`step` takes one id, but got {len(ids)}. Call it for each.")
            id = int(ids[0])
        spec = engine_of(self._tokenizer).spec
        if id >= len(spec.vocabulary):
            raise ValueError(
                f"The id {id} is out of range: ids run from 0 to {len(spec.vocabulary) - 1}."
            )
        if id < 0 or id in self._skipped:
            return None
        return (
            None if spec.vocabulary[id] is None and not isinstance(spec.model, s.Codepoints) else id
        )

    def _decode(self, ids: list[int]) -> str:
        row = tf.constant(np.array(ids, np.int64)), tf.constant(np.array([0, len(ids)], np.int32))
        return (
            engine_of(self._tokenizer)
            .decode_rows(*row, skip_special_tokens=False)
            .numpy()[0]
            .decode()
        )

    def _settled(self, text: str, reach: "_Reach") -> int:
        """How many characters of `text` no later id can change."""
        if reach.last_differs:
            text = os.path.commonprefix([text, self._decode([*self._ids, self._ids[-1]])])
        # An unfinished character shows as up to three replacements.
        end = max(len(text.rstrip(_REPLACEMENT)), len(text) - 3)
        for size in range(len(reach.phrase) - 1, 0, -1):
            if text.endswith(reach.phrase[:size], 0, end):
                return max(end - size - reach.stripped, 0)
        return end

    def _forget_middle(self, text: str, recent: int) -> None:
        if len(self._ids) < self._opening + 3 * recent:
            return
        ids = self._ids[: self._opening] + self._ids[-recent:]
        shorter, held = self._decode(ids), text[self._sent :]
        if shorter.endswith(held) and (self._opening or shorter == held):
            self._ids, self._sent = ids, len(shorter) - len(held)


@dataclass(frozen=True)
class _Reach:
    """How a later id can change earlier text, other than by finishing a character."""

    last_differs: bool = False  # the last token decodes otherwise once another follows
    phrase: str = ""  # is replaced, even where several tokens spell it
    stripped: int = 0  # characters that may be cut off the end


def _reach_of(spec: s.Spec) -> _Reach | None:
    """None if there is no bound, as with a regular expression over the joined text."""
    if denormalizer_of(spec) is not None:
        return None
    merged = fused = last_differs = False
    phrase, stripped = "", 0
    for decoder in spec.decoders or ():
        match decoder:
            case s.DecodeFuse():
                merged = fused = True
            case s.DecodeByteLevel() | s.DecodeByteFallback() if not merged:
                merged, fused = True, isinstance(decoder, s.DecodeByteLevel)
            case _ if not merged:
                last_differs |= isinstance(decoder, s.DecodeSuffix)
            case s.DecodeStrip(stop=stop) if fused:
                stripped += stop
            case s.DecodeMetaspace() if not phrase:
                pass
            case s.DecodeReplace(s.Pattern(old, "literal")) | s.DecodeSuffix(old) if (
                fused and not phrase and not stripped and not _overlaps_itself(old)
            ):
                phrase = old if len(old) > 1 else ""
            case _:
                return None
    return _Reach(last_differs, phrase, stripped)


def _overlaps_itself(text: str) -> bool:
    """In a run of `aa`, where the matches fall depends on where the run began."""
    return any(text.endswith(text[:size]) for size in range(1, len(text)))
