"""Decodes ids one at a time, as a model generates them."""

from collections.abc import Sequence

import numpy as np

from keras_tok.graph.decode.decoders import Decoding
from keras_tok.graph.decode.stream import Stopping, Withholding, new_stages
from keras_tok.layers.core.base import refuse_overrides
from keras_tok.layers.core.inputs import id_batch
from keras_tok.layers.core.types import IdInput
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.options import OutOfRange


class DecodeStream:
    """Gives the text that each new id adds. The pieces add up to `detokenize` of all the ids.

    A step costs the same however long the text is. A few decoders let any later id rewrite any
    earlier text: a regular expression over the joined tokens, or a SentencePiece denormalizer. With
    those, `step` gives `""` and `flush` gives the whole text.

    Args:
        tokenizer: The tokenizer whose ids these are.
        skip_special_tokens: Leave out special tokens.
        out_of_range: `"skip"` leaves out ids beyond the vocabulary, where `"raise"` raises.
        stop: Strings that end the text. The stream never gives one, or what follows it. One may
            hold a special token that is skipped.
        prompt: Ids that came before the first text. The stream does not give their text, but
            decodes what follows as their continuation, with the space that it begins with.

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
        prompt: IdInput | None = None,
    ) -> None:
        self._engine = engine_of(tokenizer, "DecodeStream")
        refuse_overrides(type(tokenizer), "DecodeStream", ("detokenize", "decode"))
        decoding = Decoding(skip_special_tokens, out_of_range, stop=stop)
        skip = decoding.skip_special_tokens
        self._is_kept = self._engine.decoder.kept_ids(skip)
        self._skips_beyond = out_of_range == "skip"
        self._stops = decoding.stop or ()
        self._specials = self._engine.decoder.specials_in(self._stops) if skip else {}
        self._edges = (self._engine.decoder.prompt_edges if skip else None) or ()
        self.stopped = False
        self._restart()
        if prompt is not None:
            self._follow(_one_row(prompt))

    def _restart(self) -> None:
        self._stages = new_stages(self._engine.decoder.table)
        self._latest = -1
        self._waiting: list[int] = []  # every id, where there are no stages
        self._stopping = Stopping(self._stops, [*self._specials.values()]) if self._stops else None
        self._withholding: Withholding | None = None
        self._seen_edges: set[int] = set()  # of Whisper's prompt, which is skipped

    def _follow(self, prompt: list[int]) -> None:
        """Decodes it twice: to its end, to learn what is held back, and then to go on from it."""
        for token_id in prompt:
            self._piece(token_id)
        held = self._rest()
        self._restart()
        for token_id in prompt:
            self._piece(token_id)
        self._withholding = Withholding(held) if held else None

    def step(self, id: IdInput) -> str:
        """The new text. It is "" while the next id may still change it, as within a character."""
        token_id = id if type(id) is int else _one_id(id)
        if self._stopping is None and self._withholding is None:
            return self._piece(token_id)
        if self._stopping is not None and self._stopping.is_over:
            return ""
        piece = self._given(self._piece(token_id), False)
        if self._stopping is not None and token_id in self._specials:
            piece += self._stopping.skipped(self._specials[token_id], self._rest)
            self.stopped = self._stopping.stopped
        return piece

    def flush(self) -> str:
        """The text that was held back. The next `step` begins a new text, without the prompt."""
        rest = self._given(self._rest(), True)
        self._restart()
        return rest

    def _piece(self, token_id: int) -> str:
        if token_id >= len(self._is_kept) and not self._skips_beyond:
            raise ValueError(
                f"The id {token_id} is out of range: ids run from 0 to {len(self._is_kept) - 1}. "
                'If the model can emit more, pass out_of_range="skip".'
            )
        is_repeat = token_id == self._latest and self._engine.decoder.groups_tokens
        self._latest = token_id
        if self._edges:
            self._seen_edges |= {token_id} & {*self._edges}
            if self._seen_edges == {self._edges[0]}:
                return ""
        if is_repeat or not (0 <= token_id < len(self._is_kept) and self._is_kept[token_id]):
            return ""
        if self._stages is None:
            self._waiting.append(token_id)
            return ""
        speller, edits = self._stages
        piece = speller.step(token_id)
        for edit in edits:
            piece = edit(piece, False)
        return piece

    def _rest(self) -> str:
        if self._stages is None:
            text = self._engine.detokenize(self._waiting, Decoding(group_tokens=False))
            return text.numpy().decode()
        speller, edits = self._stages
        rest = speller.flush()
        for edit in edits:
            rest = edit(rest, True)
        return rest

    def _given(self, piece: str, is_last: bool) -> str:
        if self._withholding is not None:
            piece = self._withholding(piece, is_last)
        if self._stopping is not None:
            piece = self._stopping(piece, is_last)
            self.stopped = self._stopping.stopped
        return piece


def _one_row(ids: IdInput) -> list[int]:
    batch = id_batch(ids)
    if batch.rank > 2 or (batch.rank == 2 and batch.tensor.shape[0] != 1):
        raise ValueError("`prompt` is a batch, and a stream follows one row. Make one for each.")
    return batch.flat().numpy().tolist()


def _one_id(id: IdInput) -> int:
    if isinstance(id, np.integer):
        return int(id)
    ids = id_batch(id).flat().numpy()
    if len(ids) != 1:
        raise ValueError(f"`step` takes one id, but got {len(ids)}. Call it for each.")
    return int(ids[0])
