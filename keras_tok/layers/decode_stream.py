"""Decodes ids one at a time, as a model generates them."""

from collections.abc import Sequence

import numpy as np

from keras_tok.graph.decode.stream import Stopping, new_stages
from keras_tok.layers.core.inputs import id_batch
from keras_tok.layers.core.types import IdInput
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.wrapper import warn_if_bypassed
from keras_tok.options import OutOfRange, out_of_range_rule, stop_strings, switch


class DecodeStream:
    """Gives the text that each new id adds. The pieces add up to `detokenize` of all the ids.

    A step costs the same however long the text is. A few decoders let any later id rewrite any
    earlier text: a regular expression over the joined tokens, or a SentencePiece denormalizer. With
    those, `step` gives `""` and `flush` gives the whole text.

    Args:
        tokenizer: The tokenizer whose ids these are.
        skip_special_tokens: Leave out special tokens.
        out_of_range: `"skip"` leaves out ids beyond the vocabulary, where `"raise"` raises.
        stop: Strings that end the text. The stream never gives one, or what follows it.

    Attributes:
        stopped: Whether the latest text has met a stop string.

    Examples:
        >>> stream = kt.DecodeStream(kt.ByteTokenizer(), stop=["!?"])
        >>> [stream.step(token_id) for token_id in "é!?x".encode()], stream.stopped
        (['', 'é', '', '', ''], True)
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        skip_special_tokens: bool = False,
        out_of_range: OutOfRange = "raise",
        stop: Sequence[str] | None = None,
    ) -> None:
        self._engine = engine_of(tokenizer, "DecodeStream")
        warn_if_bypassed(tokenizer, "DecodeStream", ("detokenize", "decode"))
        skip = switch("skip_special_tokens", skip_special_tokens)
        self._is_kept = self._engine.decoder.kept_ids(skip)
        self._skips_beyond = out_of_range_rule(out_of_range) == "skip"
        self._stops = stop_strings(stop)
        self.stopped = False
        self._restart()

    def _restart(self) -> None:
        self._stages = new_stages(self._engine.decoder.table)
        self._latest = -1
        self._waiting: list[int] = []  # every id, where there are no stages
        self._stopping = Stopping(self._stops) if self._stops else None

    def step(self, id: IdInput) -> str:
        """The new text. It is "" while the next id may still change it, as within a character."""
        token_id = id if type(id) is int else _one_id(id)
        if token_id >= len(self._is_kept) and not self._skips_beyond:
            raise ValueError(
                f"The id {token_id} is out of range: ids run from 0 to {len(self._is_kept) - 1}. "
                'If the model can emit more, pass out_of_range="skip".'
            )
        piece, is_repeat = "", token_id == self._latest and self._engine.decoder.groups_tokens
        self._latest = token_id
        if not is_repeat and 0 <= token_id < len(self._is_kept) and self._is_kept[token_id]:
            if self._stages is None:
                self._waiting.append(token_id)
            else:
                speller, edits = self._stages
                piece = speller.step(token_id)
                for edit in edits:
                    piece = edit(piece, False)
        return piece if self._stopping is None else self._until_stop(self._stopping, piece, False)

    def flush(self) -> str:
        """The text that was held back. The next `step` begins a new text."""
        if self._stages is None:
            rest = (
                self._engine.detokenize(
                    self._waiting, skip_special_tokens=False, group_tokens=False
                )
                .numpy()
                .decode()
            )
        else:
            speller, edits = self._stages
            rest = speller.flush()
            for edit in edits:
                rest = edit(rest, True)
        if self._stopping is not None:
            rest = self._until_stop(self._stopping, rest, True)
        self._restart()
        return rest

    def _until_stop(self, stopping: Stopping, piece: str, is_last: bool) -> str:
        piece = stopping(piece, is_last)
        self.stopped = stopping.stopped
        return piece


def _one_id(id: IdInput) -> int:
    if isinstance(id, np.integer):
        return int(id)
    ids = id_batch(id).flat().numpy()
    if len(ids) != 1:
        raise ValueError(f"`step` takes one id, but got {len(ids)}. Call it for each.")
    return int(ids[0])
