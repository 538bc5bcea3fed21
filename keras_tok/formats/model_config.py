"""What a model's own files say about its inputs: how long they are, and where generation stops."""

import warnings
from dataclasses import replace
from typing import Any

from keras_tok.formats.nodes import Node
from keras_tok.formats.transformers_config import TransformersConfig
from keras_tok.spec import Spec
from keras_tok.storage.files import errors_in, read_json
from keras_tok.storage.folder import Folder

GENERATION_FILE = "generation_config.json"
SENTENCE_FILE = "sentence_bert_config.json"

_LENGTH_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len")
# As in fairseq, these number their positions from the pad id plus one.
_AFTER_THE_PAD_ID = (
    "camembert data2vec-text esm ibert layoutlmv3 lilt longformer luke markuplm mpnet roberta "
    "roberta-prelayernorm xlm-roberta xlm-roberta-xl xmod"
)


def optional_settings(folder: Folder, name: str) -> dict[str, Any]:
    """A file that the tokenizer is whole without, so a damaged one only warns."""
    if (path := folder.optional(name)) is None:
        return {}
    try:
        document = Node(read_json(path))
        with errors_in(path):
            return document.of(dict)
    except ValueError as error:
        warnings.warn(f"{folder.name} is loaded without its {name}. {error}", stacklevel=2)
        return {}


def longest_input(
    where: str, config: TransformersConfig, of_sentences: dict[str, Any]
) -> int | None:
    """sentence-transformers cuts at its own length. The model's positions are the last resort."""

    def stated(settings: dict[str, Any], *keys: str) -> int | None:
        key = next((key for key in keys if settings.get(key) is not None), keys[0])
        if type(value := settings.get(key)) in (int, float):
            return _positive(value)
        if value is not None:
            warnings.warn(
                f"{where}: `{key}` is {value!r:.40}, which is not a number, so `max_length` does "
                "not follow it.",
                stacklevel=2,
            )
        return None

    length = stated(of_sentences, "max_seq_length")
    if length := length or stated(config.settings, "model_max_length", "max_len"):
        return length
    inner = config.model.get("text_config")
    model = inner if isinstance(inner, dict) else config.model
    length = stated(model, *_LENGTH_KEYS)
    if length and model.get("model_type") in _AFTER_THE_PAD_ID.split():
        pad_id = model.get("pad_token_id")
        return _positive(length - 1 - (pad_id if type(pad_id) is int else 1))
    return length


def with_generation_ids(spec: Spec, folder: Folder, config: TransformersConfig) -> Spec:
    generation = optional_settings(folder, GENERATION_FILE)

    def ids_under(key: str, value: Any) -> list[int]:
        listed = [] if value is None else value if isinstance(value, list) else [value]
        ids = [
            id_
            for id_ in listed
            if type(id_) is int and 0 <= id_ < len(spec.target_side.vocabulary)
        ]
        if strangers := [id_ for id_ in listed if id_ not in ids]:
            warnings.warn(
                f"{folder.name}: `{key}` has {strangers[0]!r:.40}, which is no id of this "
                "tokenizer, and is left out.",
                stacklevel=2,
            )
        return ids

    key = "decoder_start_token_id"
    stated = generation.get(key)
    starts = ids_under(key, config.model.get(key) if stated is None else stated)
    stops = ids_under("eos_token_id", generation.get("eos_token_id"))
    start = starts[0] if starts else spec.decoder_start_id
    return replace(spec, decoder_start_id=start, stop_ids=tuple(stops) or spec.stop_ids)


def _positive(value: Any) -> int | None:
    """transformers writes a huge number where there is no limit."""
    return int(value) if 1 <= value < 2**31 else None
