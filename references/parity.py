"""Published tokenizers, their references, and the comparison of the two."""

from dataclasses import dataclass, field

import keras_tok as kt
from references import libraries
from references.corpora import batches
from references.pins import pinned_address, pinned_file

REPOSITORIES = (
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "albert/albert-base-v2",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "answerdotai/ModernBERT-base",
    "sentence-transformers/all-mpnet-base-v2",
    "openai/whisper-tiny",
)
FILES = (
    "clip/tokenizer.json",
    "falcon/tokenizer.json",
    "phi3/tokenizer.json",
    "mistral/tokenizer.model",
    "qwen2/qwen.tiktoken",
    "xlnet/spiece.model",
)


def load_repository(name):
    reference = libraries.JsonReference(pinned_file(name, "tokenizer.json"))
    return kt.Tokenizer.from_preset(pinned_address(name)), reference


def load_t5_preset():
    reference = libraries.T5Reference(pinned_file("google-t5/t5-small", "spiece.model"))
    return kt.Tokenizer.from_preset("t5_small_multi"), reference


def load_file(path):
    if path.suffix == ".tiktoken":
        reference = libraries.TiktokenReference(path, libraries.QWEN_PATTERN)
        return kt.Tokenizer.from_file(path, pattern="qwen2"), reference
    if path.suffix == ".json":
        return kt.Tokenizer.from_preset(path.parent), libraries.JsonReference(path)
    if path.parent.name == "xlnet":
        return kt.models.XLNetTokenizer(path), libraries.XLNetReference(path)
    return kt.Tokenizer.from_file(path), libraries.ProtoReference(path)


@dataclass
class Outcome:
    """The texts that differ, by what differs. A tie is another segmentation of equal score."""

    ties: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    template: list[str] = field(default_factory=list)
    decoded: list[str] = field(default_factory=list)


def compare(tokenizer, reference, texts):
    outcome = Outcome()
    preprocess = kt.Preprocessor(tokenizer)
    for batch in batches(texts):
        ragged, inputs = tokenizer(batch), preprocess(batch)
        decoded = tokenizer.detokenize(ragged).numpy()
        padded, masks = inputs["token_ids"].numpy(), inputs["padding_mask"].numpy()
        for row, (text, ids) in enumerate(zip(batch, ragged.to_list(), strict=True)):
            if ids != (expected := reference.encode(text)):
                (outcome.ties if reference.is_tie(ids, expected) else outcome.ids).append(text)
            if padded[row][masks[row]].tolist() != reference.with_template(ids):
                outcome.template.append(text)
            if decoded[row].decode() != reference.decode(ids):
                outcome.decoded.append(text)
    return outcome
