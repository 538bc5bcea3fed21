"""Compares the ids and masks of conversations with transformers', on three real vocabularies.

python -m benchmarks.chat_ids [--conversations 500]
"""

import argparse
import tempfile
from pathlib import Path

import tokenizers
import transformers

import keras_tok as kt
from benchmarks.models import prepare
from references.conversations import WITH_BLOCK, differing_ids
from references.data import SHARED

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def from_qwens_ranks(folder, scratch):
    """With the normalizer and the added tokens of the model's own `tokenizer.json`."""
    built = tokenizers.Tokenizer.from_file(prepare("Qwen2", folder, scratch).files["json"])
    built.normalizer = tokenizers.normalizers.NFC()
    built.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    built.add_tokens([tokenizers.AddedToken(t, normalized=False) for t in ("<think>", "</think>")])
    transformers.PreTrainedTokenizerFast(tokenizer_object=built).save_pretrained(scratch / "qwen2")
    return scratch / "qwen2"


def main(public, count, scratch):
    qwen3 = (public / "chat_templates" / "Qwen-Qwen3-0.6B.jinja").read_text(encoding="utf-8")
    models = {
        "SmolLM2": (SMOLLM2, None),
        "Phi-3": (public / "vocab" / "phi3", None),
        "Qwen2": (from_qwens_ranks(public / "vocab", scratch), qwen3),
    }
    print("| Vocabulary | Differing: its template | With a generation block |\n|---|--:|--:|")
    total = 0
    for name, (place, source) in models.items():
        ours = kt.Tokenizer.from_preset(place if isinstance(place, Path) else f"hf://{place}")
        theirs = transformers.PreTrainedTokenizerFast.from_pretrained(place)
        own = differing_ids(ours, theirs, source or ours.chat_template, count, guard=True)
        with_block = differing_ids(ours, theirs, WITH_BLOCK, count)
        print(
            f"| {name} | {len(own)} of {count + 1} | {len(with_block)} of {count + 1} |", flush=True
        )
        total += len(own) + len(with_block)
    raise SystemExit(total > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=Path, default=SHARED / "public")
    parser.add_argument("--conversations", type=int, default=500)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.files, arguments.conversations, Path(scratch))
