"""The base of the layers that are built around a tokenizer."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import keras

from keras_tok.layers.core.base import refuse_overrides
from keras_tok.layers.core.record import RecordLayer
from keras_tok.layers.tokenizer.engine import Engine, engine_of
from keras_tok.layers.tokenizer.tokenizer import Tokenizer


@dataclass(eq=False, repr=False)
class TokenizerHolder(RecordLayer):
    tokenizer: Tokenizer

    _encodes: ClassVar[bool] = True  # through the tokenizer's graph, and not through its `call`

    def _compile(self) -> None:
        engine_of(self.tokenizer, type(self).__name__)
        if self._encodes and "_is_restored" not in vars(self):  # a stored one gives what it gave
            refuse_overrides(type(self.tokenizer), type(self).__name__)
        keras.layers.Layer.__setattr__(
            self, "tokenizer", self.__dict__.pop("tokenizer")
        )  # tracks it

    @property
    def engine(self) -> Engine:
        return engine_of(self.tokenizer)

    @classmethod
    def _arguments_from(cls, config: dict[str, Any], version: int) -> dict[str, Any]:
        if isinstance(config["tokenizer"], dict):
            config["tokenizer"] = keras.saving.deserialize_keras_object(config["tokenizer"])
        return config

    @classmethod
    def _construct(cls, **arguments: Any) -> Self:
        return cls(arguments.pop("tokenizer"), **arguments)
