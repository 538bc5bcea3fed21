"""The base of the layers that are built around a tokenizer."""

from dataclasses import dataclass
from typing import ClassVar

from keras_tok.layers.core.base import refuse_overrides
from keras_tok.layers.core.record import RecordLayer
from keras_tok.layers.tokenizer.engine import Engine, engine_of
from keras_tok.layers.tokenizer.tokenizer import Tokenizer


@dataclass(eq=False, repr=False)
class TokenizerHolder(RecordLayer):
    tokenizer: Tokenizer

    _inner_layer = "tokenizer"
    _encodes: ClassVar[bool] = True  # through the tokenizer's graph, and not through its `call`

    def _compile(self) -> None:
        engine_of(self.tokenizer, type(self).__name__)
        if self._encodes and "_is_restored" not in vars(self):  # a stored one gives what it gave
            refuse_overrides(type(self.tokenizer), type(self).__name__)

    @property
    def engine(self) -> Engine:
        return engine_of(self.tokenizer)
