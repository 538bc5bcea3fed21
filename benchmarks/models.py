"""The tokenizers in the benchmark: the files that each side loads, and the reference."""

import base64
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download

from keras_tok.spec.known_patterns import NAMED_PATTERNS, TIKTOKEN_GPT2
from keras_tok.unicode.byte_level import unspell
from references import libraries as references
from references.presets import REPOSITORIES, preset_reference

HEADLINE = ("BERT", "GPT-2", "XLM-R", "ALBERT")
FROM_HUB = {"SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct", "T5": "google-t5/t5-small"}
FROM_FILES = ("Falcon", "Qwen2", "Phi-3")
_ALL_PEERS = ("tokenizers 0.23", "tokenizers 1.0", "keras-hub")


@dataclass
class Model:
    files: dict
    reference: references.Reference
    peers: tuple = ("tokenizers 0.23",)


def prepare(name, folder, scratch):
    """`folder` holds the files that the hub may not serve, and `scratch` takes converted ones."""
    if name in FROM_HUB:
        path = hf_hub_download(FROM_HUB[name], "tokenizer.json")
        return Model(
            {"preset": f"hf://{FROM_HUB[name]}", "json": path}, references.JsonReference(path)
        )
    if name == "Qwen2":
        return _qwen(folder / "qwen2" / "qwen.tiktoken", scratch)
    if name in FROM_FILES:
        path = folder / name.lower().replace("-", "") / "tokenizer.json"
        return Model(
            {"preset": str(path.parent), "json": str(path)}, references.JsonReference(path)
        )
    return _preset(name, scratch)


def _preset(name, scratch):
    preset, family = {
        "BERT": ("bert_base_en_uncased", "BertTokenizer"),
        "GPT-2": ("gpt2_base_en", "GPT2Tokenizer"),
        "XLM-R": ("xlm_roberta_base_multi", "XLMRobertaTokenizer"),
        "ALBERT": ("albert_base_en_uncased", "AlbertTokenizer"),
    }[name]
    fetch = partial(hf_hub_download, REPOSITORIES[preset])
    files = {"preset": preset, "keras_hub": family, "json": fetch("tokenizer.json")}
    peers = _ALL_PEERS
    if name == "BERT":
        files["vocabulary"] = fetch("vocab.txt")
    elif name == "GPT-2":
        files |= {"vocabulary": fetch("vocab.json"), "merges": fetch("merges.txt")}
        tokens = json.loads(Path(files["vocabulary"]).read_bytes())
        lines = [b"%s %d\n" % (base64.b64encode(unspell(t)), id_) for t, id_ in tokens.items()]
        (scratch / "gpt2.tiktoken").write_bytes(b"".join(lines))
        files |= {"tiktoken": str(scratch / "gpt2.tiktoken"), "pattern": TIKTOKEN_GPT2}
        peers += ("tiktoken", "gigatoken")
    else:
        files["proto"] = fetch("spiece.model" if name == "ALBERT" else "sentencepiece.bpe.model")
        peers += ("sentencepiece",) * (name == "XLM-R")
    return Model(files, preset_reference(preset), peers)


def _qwen(path, scratch):
    from transformers.convert_slow_tokenizer import TikTokenConverter

    pattern = NAMED_PATTERNS["qwen2"]
    converter = TikTokenConverter(str(path), pattern=pattern, extra_special_tokens=[])
    converter.converted().save(str(scratch / "qwen2.json"))
    files = {"tiktoken": str(path), "pattern": pattern, "pattern_name": "qwen2"}
    reference = references.TiktokenReference(path, references.QWEN_PATTERN)
    return Model(
        files | {"json": str(scratch / "qwen2.json")}, reference, ("tokenizers 0.23", "tiktoken")
    )
