"""Where each public name lives, and how Keras finds the layers before they are imported.

Importing a layer imports TensorFlow, which takes seconds, so `import keras_tok` imports none. Yet
that import must be enough for `keras.models.load_model`. So Keras gets a stand-in for each layer,
at once or as soon as Keras itself is imported, and the real class replaces it when it is defined.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

PACKAGE = "keras_tok"

# Each family's class, and its module in `models`. The command line calls it by that module's name.
FAMILIES = {
    "AlbertTokenizer": "albert",
    "BertTokenizer": "bert",
    "FalconTokenizer": "falcon",
    "GPT2Tokenizer": "gpt2",
    "RobertaTokenizer": "roberta",
    "T5Tokenizer": "t5",
    "XLMRobertaTokenizer": "xlm_roberta",
    "XLNetTokenizer": "xlnet",
}
KINDS = tuple(
    f"{kind}Tokenizer"
    for kind in ("Byte", "BytePair", "SentencePiece", "UnicodeCodepoint", "Word", "WordPiece")
)
TOKENIZERS = {
    "Tokenizer": "layers.tokenizer",
    **dict.fromkeys(KINDS, "layers.algorithms"),
    **{name: f"models.{module}" for name, module in FAMILIES.items()},
}
_LAYERS = {
    **TOKENIZERS,
    "Seq2SeqPreprocessor": "layers.seq2seq",
    "SpanCorruptionPreprocessor": "layers.span_corruption",
    "TokenEmbedding": "layers.embedding",
    "HubPreprocessor": "keras_hub.preprocessor",
    "HubTokenizer": "keras_hub.tokenizer",
    "Preprocessor": "layers.preprocessor",
    "MaskedLMPreprocessor": "layers.masked_lm",
    "CausalLMPreprocessor": "layers.causal_lm",
    "ChatPreprocessor": "layers.chat",
    "Detokenizer": "layers.detokenizer",
    "Chunker": "layers.chunker",
    "EntitySpans": "layers.spans",
    "AnswerSpans": "layers.spans",
}
_MODULES = _LAYERS | {
    "DecodeStream": "layers.decode_stream",
    "align_labels": "datasets.labels",
    "align_answers": "datasets.span_labels",
    "align_spans": "datasets.span_labels",
    "export_saved_model": "export.saved_model",
    "for_keras_hub": "keras_hub",
    "pack_documents": "datasets.documents",
    "read_conversations": "datasets.conversations",
    "read_shards": "shards.reading",
    "pack_examples": "datasets.packed_examples",
    "next_token_targets": "datasets.targets",
}


def find(name: str) -> Any:
    return getattr(importlib.import_module(f"{PACKAGE}.{_MODULES[name]}"), name)


def announce_to_keras() -> None:
    if "keras" in sys.modules:
        _add_stand_ins(sys.modules["keras"])
    else:
        sys.meta_path.insert(0, _KerasWatcher())


class _StandIn:
    """All that Keras asks of a class in order to load it."""

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        return find(cls.__name__).from_config(config)


def _add_stand_ins(keras: Any) -> None:
    registered = keras.saving.get_custom_objects()
    for name in _LAYERS:
        registered.setdefault(f"{PACKAGE}>{name}", type(name, (_StandIn,), {}))


class _KerasWatcher:
    """Lets the usual finders import Keras, adds the stand-ins, and then removes itself."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if name == "keras" else []
        specs = (finder.find_spec(name, None) for finder in later if hasattr(finder, "find_spec"))
        if (spec := next(filter(None, specs), None)) and spec.loader:
            self._watch(spec.loader)
        return spec

    def _watch(self, loader: Any) -> None:
        execute = loader.exec_module

        def execute_and_announce(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == "keras" and self in sys.meta_path:
                sys.meta_path.remove(self)
                _add_stand_ins(module)

        loader.exec_module = execute_and_announce
