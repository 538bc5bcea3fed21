"""A tokenizer as a `keras_hub.tokenizers.Tokenizer`."""

from typing import Any

import keras
import keras_hub
import tensorflow as tf

from keras_tok.formats.chat_templates import with_chat_template
from keras_tok.keras_hub import patches  # noqa: F401 (installs them)
from keras_tok.keras_hub.wrapping import Adapter, Held, for_backend
from keras_tok.layers.chat import ChatPreprocessor
from keras_tok.layers.core.base import PACKAGE
from keras_tok.layers.core.types import IdInput, TextInput
from keras_tok.layers.tokenizer import Tokenizer
from keras_tok.layers.tokenizer.engine import engine_of
from keras_tok.layers.tokenizer.loading import export_spec
from keras_tok.loading.families import FAMILIES
from keras_tok.spec import SentencePiece
from keras_tok.storage.paths import PathLike

_NAMED = {name for family in FAMILIES for name in family.named}
_TURN_ENDS = ("<end_of_turn>", "<turn|>")  # Gemma's `generate` asks any tokenizer for these


@keras.saving.register_keras_serializable(PACKAGE)
class HubTokenizer(Adapter, keras_hub.tokenizers.Tokenizer):
    def __init__(
        self,
        layer: Tokenizer,
        sequence_length: int | None = None,
        chat: ChatPreprocessor | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"dtype": layer.output_dtype})
        self.file_assets: list[str] = []
        self._held = Held(layer)
        self._chat = Held(chat)  # whose tokenizer this is
        if sequence_length is not None:
            self.sequence_length = sequence_length

    @property
    def sequence_length(self) -> int | None:
        return self.wrapped.sequence_length

    @sequence_length.setter
    def sequence_length(self, length: int | None) -> None:
        layer = self.wrapped
        self._held = Held(layer.from_config(layer.get_config() | {"sequence_length": length}))

    @property
    def stop_token_ids(self) -> list[int]:
        """The end token first, and then the likeliest others."""
        layer, chat = self.wrapped, self._chat.layer
        ids = [layer.end_token_id, *(chat.compiled.reply_end_ids() if chat else ())]
        ids += [layer.token_to_id("<|eot_id|>")] if "<|eot_id|>" in layer.special_tokens else []
        return [id_ for id_ in dict.fromkeys(ids + layer.stop_token_ids) if id_ is not None]

    @property
    def end_token_id(self) -> int | None:
        return next(iter(self.stop_token_ids), None)

    @property
    def end_token2_id(self) -> int:
        """`generate` also stops at this, where it exists."""
        if len(ids := self.stop_token_ids) < 2:
            raise AttributeError("end_token2_id")
        return ids[1]

    @property
    def pad_token_id(self) -> int:
        """Never a stop id: keras-hub's sampler would take the padding for a finished row."""
        stops = self.stop_token_ids
        ids = (self.wrapped.pad_token_id, *range(len(stops) + 1))
        return next(id_ for id_ in ids if id_ not in (None, *stops))

    special_tokens = property(lambda self: self.wrapped.special_tokens)
    special_token_ids = property(lambda self: self.wrapped.special_token_ids)

    def __getattr__(self, name: str) -> Any:
        if name.removesuffix("_id") in _NAMED:
            return self._named(name)
        if name.endswith(("_token", "_token_id", "_token_ids")):
            return getattr(self.wrapped, name.replace("unk_", "unknown_"))
        find: Any = getattr(super(), "__getattr__", super().__getattribute__)
        return find(name)

    def _named(self, name: str) -> str | int:
        """The marks of images and audio, as the family that fits the vocabulary best has them."""
        spec, key = engine_of(self.wrapped).spec, name.removesuffix("_id")
        ids, added = spec.token_ids, {each.token.content for each in spec.added}

        def fit(named: dict[str, str]) -> list[float]:
            counts = [sum(token in known for token in named.values()) for known in (added, ids)]
            return [named[key] in ids, *(count / len(named) for count in counts), *counts]

        token = max((family.named for family in FAMILIES if key in family.named), key=fit)[key]
        if name.endswith("_id"):
            return ids.get(token, -1)  # keras-hub's own have -1 for none
        if token not in ids:
            raise AttributeError(f"This tokenizer's vocabulary has no token for `{name}`.")
        return token

    @property
    def padding_side(self) -> str:
        return engine_of(self.wrapped).spec.padding_side

    def call(self, inputs: TextInput, training: bool | None = None) -> Any:
        return self.tokenize(inputs)

    def tokenize(self, inputs: TextInput) -> Any:
        """Outside a graph, rows of unequal length are lists, as in keras-hub."""
        ids = self.wrapped(inputs)
        if tf.executing_eagerly() and isinstance(ids, tf.RaggedTensor):
            return ids.to_list()
        return for_backend(ids)

    def detokenize(self, inputs: IdInput) -> Any:
        layer = self.wrapped
        decode = layer.decode if tf.executing_eagerly() else layer.detokenize
        return decode(inputs, out_of_range="skip")

    def compute_output_spec(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        return self.wrapped.compute_output_spec(inputs)

    def get_vocabulary(self) -> list[str | None]:
        return self.wrapped.get_vocabulary()

    def vocabulary_size(self) -> int:
        return self.wrapped.vocabulary_size()

    def id_to_token(self, id: int) -> str:
        return self.wrapped.id_to_token(id)

    def token_to_id(self, token: str) -> int:
        layer = self.wrapped
        if isinstance(token, str) and token not in (spec := engine_of(layer).spec).token_ids:
            if token in _TURN_ENDS and self.stop_token_ids:
                return self.stop_token_ids[0]
            if isinstance(spec.model, SentencePiece):  # as keras-hub's own answer
                return layer.unknown_token_id
        return layer.token_to_id(token)

    def save_to_preset(self, preset_dir: PathLike) -> None:
        super().save_to_preset(preset_dir)
        self.wrapped.save_to_preset(preset_dir)  # so that keras_tok reads the folder too

    def export_to_transformers(self, path: PathLike) -> None:
        engine, chat = engine_of(self.wrapped), self._chat.layer
        if chat is None or chat.chat_template is None:
            return self.wrapped.export_to_transformers(path)
        spec = with_chat_template(engine.spec, chat.chat_template)
        export_spec(spec, path, engine.options.special_tokens_in_strings)

    def save_assets(self, dir_path: str) -> None:
        pass

    def load_preset_assets(self, preset: str) -> None:
        pass
