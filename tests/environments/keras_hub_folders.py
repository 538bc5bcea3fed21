"""Folders that keras-hub's own tokenizers save. `scripts/test-keras-hub` runs these."""

import json

import keras_hub
import pytest
import sentencepiece
import tokenizers

import keras_tok as kt
from benchmarks.pins import pinned_file
from keras_tok.loading.families import IN_KERAS_HUB
from keras_tok.spec.known_patterns import NAMED_PATTERNS
from tests.data import HARD_TEXTS
from tests.layers import small
from tests.layers.small import plain, untraced

models = keras_hub.models
TEXTS = [*small.SENTENCES, *HARD_TEXTS, "12345 it'S\n\n   cafe\u0301"]


def saved(tokenizer, folder):
    tokenizer.save_to_preset(folder)
    return kt.Tokenizer.from_preset(folder)


def ids(tokenizer, texts=TEXTS):
    with untraced():
        return plain(tokenizer(texts))


def row(tokenizer):
    with untraced():
        return tokenizer.id_to_token(kt.Preprocessor(tokenizer)("")["token_ids"])


def bare(reference):
    return [encoding.ids for encoding in reference.encode_batch(TEXTS, add_special_tokens=False)]


def files_of(repository):
    reference = small.reference(repository)
    model = json.loads(reference.to_str())["model"]
    merges = [" ".join(merge) for merge in model.get("merges", [])]
    return reference, model["vocab"], merges


@pytest.mark.parametrize("name", ["Bert", "DistilBert", "Electra"])
@pytest.mark.parametrize("lowercase", [True, False])
def test_word_piece_keeps_its_case(name, lowercase, tmp_path):
    repository = f"google-bert/bert-base-{'uncased' if lowercase else 'cased'}"
    theirs = getattr(models, f"{name}Tokenizer")(pinned_file(repository, "vocab.txt"), lowercase)
    ours = saved(theirs, tmp_path)
    assert type(ours) is kt.models.BertTokenizer and ids(ours) == bare(small.reference(repository))
    assert ("segment_ids" in kt.Preprocessor(ours).compute_output_shape(())) == (
        name != "DistilBert"
    )


@pytest.mark.parametrize(
    ("name", "repository", "template"),
    [
        ("GPT2", "openai-community/gpt2", []),
        ("Falcon", "openai-community/gpt2", []),
        ("Roberta", "FacebookAI/roberta-base", ["<s>", "</s>"]),
        ("Bart", "FacebookAI/roberta-base", ["<s>", "</s>"]),
        ("GPTNeoX", "EleutherAI/pythia-70m", []),
    ],
)
def test_byte_level_bpe_follows_the_published_tokenizer(name, repository, template, tmp_path):
    reference, vocabulary, merges = files_of(repository)
    ours = saved(getattr(models, f"{name}Tokenizer")(vocabulary, merges), tmp_path)
    assert ids(ours) == bare(reference) and row(ours) == template


def test_whisper_takes_its_special_tokens_from_the_config(tmp_path):
    reference, vocabulary, merges = files_of("openai/whisper-tiny")
    added = {token.content: id_ for id_, token in reference.get_added_tokens_decoder().items()}
    languages = {"<|en|>": added.pop("<|en|>")}
    special = {name: id_ for name, id_ in added.items() if name[2].isalpha()}
    ours = saved(models.WhisperTokenizer(vocabulary, merges, special, languages), tmp_path)
    assert ids(ours) == bare(reference)
    with untraced():
        assert (
            plain(kt.Preprocessor(ours)("<|en|>Hi")["token_ids"])
            == reference.encode("<|en|>Hi").ids
        )


LLAMA3 = [
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|eot_id|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
]


@pytest.mark.parametrize(
    ("name", "pattern", "template"),
    [
        ("OPT", "gpt2", ["</s>"]),
        ("Llama3", "llama3", LLAMA3[:1]),
        ("Qwen", "qwen2", []),
        ("QwenMoe", "qwen2", []),
        ("Qwen3", "qwen2", []),
    ],
)
def test_byte_level_bpe_splits_as_its_model_was_trained(name, pattern, template, tmp_path):
    _, vocabulary, merges = files_of("openai-community/gpt2")
    special = ["</s>", "<pad>"] if name == "OPT" else ["<|endoftext|>", "<|im_end|>", *LLAMA3]
    for token in special:
        vocabulary.setdefault(token, len(vocabulary))
    pairs = [tuple(merge.split(" ")) for merge in merges]
    reference = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocabulary, pairs, ignore_merges=name == "Llama3")
    )
    steps = tokenizers.pre_tokenizers
    reference.pre_tokenizer = steps.Sequence(
        [
            steps.Split(tokenizers.Regex(NAMED_PATTERNS[pattern]), "isolated"),
            steps.ByteLevel(False, use_regex=False),
        ]
    )
    if pattern == "qwen2":
        reference.normalizer = tokenizers.normalizers.NFC()
    reference.add_special_tokens(special)
    ours = saved(getattr(models, f"{name}Tokenizer")(vocabulary, merges), tmp_path)
    assert ids(ours) == bare(reference) and row(ours) == template
    assert ids(ours, "".join(special)) == [vocabulary[token] for token in special]


@pytest.mark.parametrize(
    ("name", "preset", "repository", "file"),
    [
        ("Albert", "albert_base_en_uncased", "albert/albert-base-v2", "spiece.model"),
        ("T5", "t5_small_multi", "google-t5/t5-small", "spiece.model"),
        (
            "XLMRoberta",
            "xlm_roberta_base_multi",
            "FacebookAI/xlm-roberta-base",
            "sentencepiece.bpe.model",
        ),
    ],
)
def test_a_sentencepiece_family_equals_its_preset(name, preset, repository, file, tmp_path):
    ours = saved(getattr(models, f"{name}Tokenizer")(pinned_file(repository, file)), tmp_path)
    assert ids(ours) == ids(small.preset(preset)) and row(ours) == row(small.preset(preset))


@pytest.mark.parametrize(
    ("name", "options", "template"),
    [
        ("Llama", {}, ["<s>"]),
        ("Mistral", {}, ["<s>"]),
        ("Mixtral", {}, ["<s>"]),
        ("Gemma", {"bos_piece": "<bos>", "eos_piece": "<eos>", "pad_id": 3}, ["<bos>"]),
        ("Phi3", {"user_defined_symbols": "<|endoftext|>,<|end|>"}, ["<s>"]),
        (
            "DebertaV3",
            {"bos_piece": "[CLS]", "eos_piece": "[SEP]", "pad_piece": "[PAD]", "pad_id": 3},
            ["[CLS]", "[SEP]"],
        ),
    ],
)
def test_a_plain_proto_gives_sentencepieces_ids(name, options, template, tmp_path):
    proto = small.proto(model_type="bpe", byte_fallback=True, **options)
    theirs = getattr(models, f"{name}Tokenizer")(proto)
    ours = saved(theirs, tmp_path)
    reference = sentencepiece.SentencePieceProcessor(model_proto=proto)
    assert ids(ours, small.SENTENCES) == reference.encode(small.SENTENCES) and row(ours) == template
    assert (ours.end_token_id, ours.vocabulary_size()) == (
        theirs.end_token_id,
        theirs.vocabulary_size(),
    )


def test_every_class_of_the_table_exists_in_keras_hub():
    assert [name for name in IN_KERAS_HUB if not hasattr(models, name)] == []


def test_a_class_whose_rules_are_not_known_is_refused_by_name(tmp_path):
    with pytest.raises(kt.UnsupportedTokenizerError, match="BloomTokenizer is not supported"):
        saved(models.BloomTokenizer(*small.byte_pair_files()), tmp_path)


def test_another_model_in_llama_3s_class_is_refused(tmp_path):
    theirs = models.Tokenizer.from_preset("hf://HuggingFaceTB/SmolLM2-135M-Instruct")
    with pytest.raises(kt.UnsupportedTokenizerError, match="not Llama 3's"):
        saved(theirs, tmp_path)
