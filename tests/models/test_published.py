"""Published tokenizers against their references. `python -m benchmarks.parity` takes every text."""

import pytest
import tensorflow as tf

import keras_tok as kt
from references import parity
from references.data import CORPORA, HARD_TEXTS, SHARED, corpus, llama_cpp_cases, shared_path

pytestmark = [
    pytest.mark.wide,
    pytest.mark.filterwarnings("error::UserWarning"),
]

# BERT's two cased files differ from the uncased one only in their words and one switch.
REPOSITORIES = (
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "albert/albert-base-v2",
    "google-t5/t5-small",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "answerdotai/ModernBERT-base",
)
LLAMA_CPP_NAMES = {"falcon": "falcon", "phi3": "phi-3", "qwen2": "qwen2"}


def assert_parity(tokenizer, reference):
    texts = [*HARD_TEXTS, *(f"a {token} b{token}c" for token in tokenizer.special_tokens[:4])]
    if SHARED.exists():
        texts += [text for name in CORPORA for text in corpus(name)[::100]]
    outcome = parity.compare(tokenizer, reference, texts)
    assert (outcome.ids, outcome.template, outcome.decoded) == ([], [], [])


@pytest.mark.network
@pytest.mark.parametrize("name", REPOSITORIES)
def test_a_hub_repository_equals_tokenizers(name):
    assert_parity(*parity.load_repository(name))


@pytest.mark.network
def test_the_t5_preset_equals_sentencepiece():
    assert_parity(*parity.load_t5_preset())


@pytest.mark.parametrize("name", parity.FILES)
def test_a_published_file_equals_its_reference_and_llama_cpp(name):
    tokenizer, reference = parity.load_file(shared_path(f"public/vocab/{name}"))
    assert_parity(tokenizer, reference)
    if vocabulary := LLAMA_CPP_NAMES.get(name.partition("/")[0]):
        texts, ids = llama_cpp_cases(vocabulary)
        assert len(texts) == 46
        assert tokenizer(texts).to_list() == ids


def test_a_published_file_has_offsets_and_serves_from_a_saved_model(tmp_path):
    tokenizer = kt.Tokenizer.from_preset(shared_path("public/vocab/phi3"))
    ids, starts, ends = tokenizer.tokenize_with_offsets("Hello world<|end|>")
    assert ids.numpy().tolist() == [15043, 3186, 32007]
    assert (starts.numpy().tolist(), ends.numpy().tolist()) == ([0, 6, 11], [5, 11, 18])
    kt.export_saved_model(tokenizer, tmp_path)
    served = tf.saved_model.load(str(tmp_path)).serve(tf.constant(["Hello world<|end|>"]))
    assert served["token_ids"].numpy().tolist() == [[15043, 3186, 32007]]
