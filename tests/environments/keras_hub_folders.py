"""Folders that keras-hub's own tokenizers save. `scripts/test-keras-hub` runs these."""

import json
import pickle
from dataclasses import astuple

import keras_hub
import numpy as np
import pytest
import sentencepiece
import tokenizers
import transformers

import keras_tok as kt
from keras_tok.loading.families import IN_KERAS_HUB
from keras_tok.spec.known_patterns import NAMED_PATTERNS, TEKKEN_PATTERN
from references.data import HARD_TEXTS, shared_path
from references.pins import pinned_file
from tests.layers import small
from tests.layers.small import plain, untraced

models = keras_hub.models
TEXTS = [*small.SENTENCES, *HARD_TEXTS, "12345 it'S\n\n   cafe\u0301"]


def saved(tokenizer, folder):
    if not hasattr(tokenizer, "save_assets"):  # keras-hub fails on those that have no vocabulary
        tokenizer.save_assets = lambda _: None
    tokenizer.save_to_preset(folder)
    return kt.Tokenizer.from_preset(folder)


def ids(tokenizer, texts=TEXTS):
    with untraced():
        return plain(tokenizer(texts))


def row(tokenizer):
    with untraced():
        return tokenizer.id_to_token(kt.Preprocessor(tokenizer, padding="none")("")["token_ids"])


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
        ("GptOss", "o200k", []),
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


CLASSES = {
    cls.__name__: cls
    for cls in vars(keras_hub.tokenizers).values()
    if isinstance(cls, type) and cls.__base__.__name__.endswith("Tokenizer")
}
# On these, keras-hub follows the rules of every model.
USUAL = ["the cat sat on the mat", "hello world", "the", ""]
FAMILY_TOKENS = [
    token
    for family in IN_KERAS_HUB.values()
    for token in (*astuple(family.roles), *family.named.values(), *LLAMA3)
    if token
]
MARKS = [name for name in dict.fromkeys(FAMILY_TOKENS) if name not in ("<unk>", "<s>", "</s>")]


def rwkv_lines():
    tokens = [
        *(bytes([n]) for n in range(256)),
        "the",
        " cat",
        " ca",
        "\n\n",
        "é",
        b"\xe4\xbd",
        " " * 9,
    ]
    raws = [token if isinstance(token, bytes) else token.encode() for token in tokens]
    return [f"{n + 1} {token!r} {len(raws[n])}\n" for n, token in enumerate(tokens)]


def example_of(cls):
    """Any class of keras-hub's, around a small vocabulary with every family's special tokens."""
    kinds, name = keras_hub.tokenizers, cls.__name__
    if issubclass(cls, kinds.SentencePieceTokenizer):
        own = name.startswith(("XLMRoberta", "MetaCLIP"))
        return cls(small.proto() if own else small.proto(user_defined_symbols=",".join(MARKS)))
    if issubclass(cls, kinds.WordPieceTokenizer):
        return cls([*MARKS, "<unk>", "the", "cat", "sat", "on", "m", "##at"])
    if not issubclass(cls, kinds.BytePairTokenizer):
        return cls(rwkv_lines()) if name == "RWKVTokenizer" else cls()
    tokens = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "th", "the", "Ġthe", "at"]
    tokens += [f"{token}</w>" for token in tokens] * name.startswith(("CLIP", "SAM3"))
    vocabulary = {token: n for n, token in enumerate([*tokens, *MARKS, "<s>", "</s>", "<unk>"])}
    options = {
        "CLIPTokenizer": {"pad_with_end_token": True},
        "MistralTekkenTokenizer": {"split_pattern": TEKKEN_PATTERN.text},
        "WhisperTokenizer": {
            "special_tokens": {
                **{name: vocabulary[name] for name in ("<|startoftranscript|>", "<|endoftext|>")},
                **{
                    f"<|{name}|>": len(vocabulary) + n
                    for n, name in enumerate(["notimestamps", "translate", "transcribe"])
                },
            }
        },
    }
    merges = ["t h", "th e", "Ġ the", "a t", *["a t</w>"] * ("at</w>" in vocabulary)]
    return cls(vocabulary, merges, **options.get(name, {}))


def theirs_on(tokenizer, texts):
    return [np.asarray(tokenizer(text)).tolist() for text in texts]


def test_the_table_has_exactly_keras_hubs_classes():
    assert sorted(IN_KERAS_HUB) == sorted(CLASSES)


@pytest.mark.parametrize("name", sorted(CLASSES))
def test_every_class_loads_with_its_ids_and_special_tokens(name, tmp_path):
    theirs = example_of(CLASSES[name])
    ours = saved(theirs, tmp_path)
    assert ids(ours, USUAL) == theirs_on(theirs, USUAL)
    for role in ("start", "end", "pad", "mask", "cls", "sep"):
        if (id_ := getattr(theirs, f"{role}_token_id", None)) is not None:
            assert getattr(ours, f"{role}_token_id") == id_, role
    assert set(theirs.special_tokens) - {"Ċ"} <= set(ours.special_tokens)
    assert ids(pickle.loads(pickle.dumps(ours)), USUAL) == ids(ours, USUAL)


WORDS = ["[PAD]", "[UNK]", "[X]", "the", "ss", ".", "##.", "e", "é", "##e", "я", "##я", "好", " "]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Byte", {}),
        ("Byte", {"lowercase": False, "normalization_form": "NFD"}),
        ("UnicodeCodepoint", {"normalization_form": "NFD"}),
        ("UnicodeCodepoint", {"lowercase": False, "vocabulary_size": 1000}),
        ("WordPiece", {"vocabulary": WORDS[:-1]}),
        ("WordPiece", {"vocabulary": WORDS[:-1], "lowercase": True, "strip_accents": True}),
        (
            "WordPiece",
            {
                "vocabulary": WORDS[:-1],
                "special_tokens": ["[X]"],
                "special_tokens_in_strings": True,
            },
        ),
        ("RWKV", {"vocabulary": rwkv_lines()}),
        ("PARSeq", {}),
        ("PARSeq", {"vocabulary": list("abcehst1")}),
    ],
)
def test_a_class_with_rules_of_its_own_is_followed_on_any_text(name, options, tmp_path):
    theirs = CLASSES[f"{name}Tokenizer"](**options)
    texts = [*TEXTS, "THE ß… É e\u00ade [X]", "я" * 50, "я" * 51, "the cat\n\n" + " " * 20]
    ours = saved(theirs, tmp_path)
    assert ids(ours, texts) == theirs_on(theirs, texts)
    with untraced():
        assert plain(ours.tokenize_with_offsets(texts)[0]) == ids(ours, texts)


def test_clip_follows_the_published_tokenizer(tmp_path):
    reference = tokenizers.Tokenizer.from_file(str(shared_path("public/vocab/clip/tokenizer.json")))
    model = json.loads(reference.to_str())["model"]
    theirs = models.CLIPTokenizer(model["vocab"], list(map(" ".join, model["merges"])), True)
    ours = saved(theirs, tmp_path)
    assert ids(ours) == bare(reference) and ours.pad_token == "<|endoftext|>"
    assert ours.decode(ids(ours, "Hello world")) == "hello world"


def test_a_protein_needs_no_spaces(tmp_path):
    vocabulary = ["<cls>", "<pad>", "<eos>", "<unk>", *"LAGMK.", "<mask>"]
    ours = saved(models.ESMTokenizer(vocabulary), tmp_path / "ours")
    (tmp_path / "vocab.txt").write_text("\n".join(vocabulary))
    texts = ["MKLA", "M K<mask>L", "MJJK ZA."]
    expected = transformers.EsmTokenizer(tmp_path / "vocab.txt")(texts, add_special_tokens=False)
    assert ids(ours, texts) == expected["input_ids"]


def test_siglip_cleans_text_where_its_preprocessor_does(tmp_path):
    theirs = models.SigLIPTokenizer(small.proto())
    for cleans, text in ((True, "the cat"), (False, "The cat.")):
        models.SigLIPPreprocessor(theirs, canonicalize_text=cleans).save_to_preset(tmp_path)
        assert [ids(kt.Tokenizer.from_preset(tmp_path), "The cat.")] == theirs_on(theirs, [text])


def test_a_class_whose_rules_are_not_known_is_refused_by_name(tmp_path):
    class OwnTokenizer(keras_hub.tokenizers.ByteTokenizer):
        pass

    with pytest.raises(kt.UnsupportedTokenizerError, match="OwnTokenizer is not supported"):
        saved(OwnTokenizer(), tmp_path)


def test_another_model_in_llama_3s_class_is_refused(tmp_path):
    theirs = models.Tokenizer.from_preset("hf://HuggingFaceTB/SmolLM2-135M-Instruct")
    with pytest.raises(kt.UnsupportedTokenizerError, match="not Llama 3's"):
        saved(theirs, tmp_path)
