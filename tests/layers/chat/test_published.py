"""Ids and masks on real vocabularies. `benchmarks/chat_ids.py` compares more."""

import pytest
import transformers

import keras_tok as kt
from references.conversations import WITH_BLOCK, differing_ids
from references.data import shared_path
from references.pins import pinned_address, pinned_file


@pytest.mark.network
def test_smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    file = pinned_file(name, "tokenizer.json")
    reference = transformers.PreTrainedTokenizerFast(tokenizer_file=file)
    assert (
        differing_ids(kt.Tokenizer.from_preset(pinned_address(name)), reference, WITH_BLOCK, 100)
        == []
    )


def test_phi3():
    folder = shared_path("public/vocab/phi3")
    reference = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    assert differing_ids(kt.Tokenizer.from_preset(folder), reference, WITH_BLOCK, 100) == []
