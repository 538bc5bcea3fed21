import json
import sys

import pytest
import sentencepiece
import tokenizers
import transformers

import keras_tok as kt
from keras_tok.loading.families import FAMILIES
from tests.formats import samples
from tests.formats.samples import write
from tests.layers.small import plain, untraced

VOCAB_TXT = "\n".join(samples.BERT_TOKENS)


def ids(tokenizer, text):
    return tokenizer(text).numpy().tolist()


def gpt2_files():
    return dict(zip(("vocab.json", "merges.txt"), samples.vocabulary_and_merges(), strict=True))


def test_a_tokenizer_json_has_one_answer_whichever_class_loads_it(tmp_path):
    document, text = samples.byte_level_json(), "In 2009, they're"
    expected = tokenizers.Tokenizer.from_str(json.dumps(document)).encode(text).ids
    for cls in (kt.Tokenizer, kt.models.FalconTokenizer, kt.models.GPT2Tokenizer):
        tokenizer = cls.from_preset(write(tmp_path, {"tokenizer.json": document}))
        assert isinstance(tokenizer, cls) and ids(tokenizer, text) == expected


def test_a_class_for_another_algorithm_gives_the_fitting_one(tmp_path):
    path = samples.file_with(tmp_path, "tokenizer.json", samples.word_piece_json())
    assert type(kt.ByteTokenizer.from_file(path)) is kt.WordPieceTokenizer
    write(tmp_path, {"config.json": {"model_type": "bert"}})
    assert type(kt.models.GPT2Tokenizer.from_preset(tmp_path)) is kt.models.BertTokenizer
    write(tmp_path, {"config.json": {"model_type": "roberta"}})
    assert type(kt.Tokenizer.from_preset(tmp_path)) is kt.Tokenizer


def test_a_subfolder_is_read_and_suggested(tmp_path):
    files = {"tokenizer.json": samples.word_piece_json(), "tokenizer_config.json": {}}
    write(tmp_path / "tokenizer_2", files)
    with pytest.raises(FileNotFoundError, match="pass subfolder="):
        kt.Tokenizer.from_preset(tmp_path)
    assert ids(kt.Tokenizer.from_preset(tmp_path, subfolder="tokenizer_2"), "cats") == [6, 7]
    with pytest.raises(FileNotFoundError, match="no subfolder 'other'"):
        kt.Tokenizer.from_preset(tmp_path, subfolder="other")


def test_tokenizer_json_wins_over_original_files_and_its_config(tmp_path):
    config = {
        "tokenizer_class": "DistilBertTokenizerFast",
        "do_lower_case": False,
        "pad_token": ".",
        "padding_side": "left",
        "added_tokens_decoder": {"11": {"content": "<new>", "special": True}},
    }
    files = {"vocab.txt": "[UNK]", "tokenizer.json": samples.word_piece_json()}
    with pytest.warns(UserWarning, match="do_lower_case=False"):
        tokenizer = kt.Tokenizer.from_preset(
            write(tmp_path, files | {"tokenizer_config.json": config})
        )
    assert type(tokenizer) is kt.models.BertTokenizer
    assert kt.Preprocessor(tokenizer, 5)("The<new>")["token_ids"].numpy().tolist() == [
        9,
        2,
        5,
        11,
        3,
    ]
    with pytest.raises(TypeError, match="`lowercase` cannot be set here"):
        kt.Tokenizer.from_preset(tmp_path, lowercase=False)


def test_a_tokenizer_json_that_cannot_be_followed_is_never_passed_over(tmp_path):
    document = samples.byte_level_json() | {"pre_tokenizer": {"type": "UnicodeScripts"}}
    with pytest.raises(kt.UnsupportedTokenizerError, match="UnicodeScripts"):
        kt.models.GPT2Tokenizer.from_preset(
            write(tmp_path, gpt2_files() | {"tokenizer.json": document})
        )


def test_original_files_take_their_options_and_tokens_from_the_config_files(tmp_path):
    files = {
        "vocab.txt": VOCAB_TXT,
        "config.json": {"model_type": "distilbert"},
        "tokenizer_config.json": {"do_lower_case": True, "strip_accents": False},
        "special_tokens_map.json": {
            "sep_token": {"content": "<end>", "single_word": True},
            "additional_special_tokens": ["<x>"],
        },
        "added_tokens.json": {"<end>": 12, "dog": 11},
    }
    tokenizer = kt.models.GPT2Tokenizer.from_preset(write(tmp_path, files))
    inputs = kt.Preprocessor(tokenizer)("É DOG<x>")
    assert inputs["token_ids"].numpy().tolist() == [2, 10, 11, 13, 12]
    assert "dog" not in tokenizer.special_tokens


def test_without_a_config_the_vocabulary_shows_whether_to_lowercase(tmp_path):
    uncased = write(tmp_path / "uncased", {"vocab.txt": VOCAB_TXT})
    cased = write(tmp_path / "cased", {"vocab.txt": VOCAB_TXT + "\nThe"})
    assert ids(kt.Tokenizer.from_preset(uncased), "The") == [5]
    assert ids(kt.Tokenizer.from_preset(cased), "The") == [11]


def test_a_llama_folder_with_only_its_model_starts_each_input_with_bos(tmp_path):
    proto = samples.proto(model_type="bpe")
    files = {
        "tokenizer.model": proto,
        "tokenizer_config.json": {"tokenizer_class": "LlamaTokenizer"},
    }
    inputs = kt.Preprocessor(kt.Tokenizer.from_preset(write(tmp_path, files)))("the cat</s>")
    reference = sentencepiece.SentencePieceProcessor(model_proto=proto)
    assert inputs["token_ids"].numpy().tolist() == [1, *reference.encode("the cat"), 2]


@pytest.mark.parametrize(
    ("files", "error", "cause"),
    [
        (lambda: {}, FileNotFoundError, "has no tokenizer"),
        (lambda: {"vocab.json": gpt2_files()["vocab.json"]}, FileNotFoundError, "no merges.txt"),
        (lambda: {"spiece.model": samples.proto()}, ValueError, "Load it with its class"),
        (
            lambda: {
                "tokenizer.model": samples.tiktoken_file(),
                "config.json": {"model_type": "llama"},
            },
            ValueError,
            r"tokenizer.model: .*file itself.* with `pattern=`",
        ),
        (
            lambda: {"vocab.json": {"A": 0}, "config.json": {"model_type": "vits"}},
            kt.UnsupportedTokenizerError,
            "If transformers has a fast tokenizer",
        ),
        (lambda: {"a.tiktoken": samples.tiktoken_file()}, ValueError, "pattern="),
        (
            lambda: gpt2_files() | {"config.json": {"model_type": "bloom"}},
            kt.UnsupportedTokenizerError,
            "its family, 'bloom'",
        ),
        (
            lambda: {"vocab.txt": VOCAB_TXT, "tokenizer_config.json": {"never_split": ["a.b"]}},
            kt.UnsupportedTokenizerError,
            "never_split",
        ),
        (
            lambda: {"vocab.txt": VOCAB_TXT, "added_tokens.json": {"dog": 6}},
            ValueError,
            "'dog' is given the id 6, which belongs to 'cat'",
        ),
    ],
)
def test_a_folder_whose_ids_would_be_a_guess_is_refused(files, error, cause, tmp_path):
    with pytest.raises(error, match=cause):
        kt.Tokenizer.from_preset(write(tmp_path, files()))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("bert-base-uncased", "Did you mean 'bert_base_en_uncased'"),
        ("openai-community/gpt2", "write 'hf://openai-community/gpt2'"),
        ("bert-base-cased", "Did you mean 'bert_base_en'"),
        ("distilbert_base_en_uncased", "Did you mean 'distil_bert_base_en_uncased'"),
        ("llama3_8b_en", "exists. The presets"),
        ("gpt2_base_en", "is for GPT2Tokenizer, not BertTokenizer"),
        (__file__, "Tokenizer.from_file"),
    ],
)
def test_a_wrong_name_is_met_with_the_right_one(name, advice):
    with pytest.raises(ValueError, match=advice):
        kt.models.BertTokenizer.from_preset(name)


def test_each_class_lists_its_own_presets():
    assert list(kt.models.GPT2Tokenizer.presets) == ["gpt2_base_en"]
    assert list(kt.BytePairTokenizer.presets) == ["gpt2_base_en", "roberta_base_en"]
    assert len(kt.Tokenizer.presets) == 8
    assert "30,522 tokens" in kt.Tokenizer.presets["bert_base_en_uncased"]["description"]


@pytest.mark.network
def test_keras_hubs_names_for_our_vocabularies_suit_their_models():
    distil = kt.Tokenizer.from_preset("distil_bert_base_en_uncased")
    assert plain(kt.Preprocessor(distil)("Hi", "Hi")) == {
        "token_ids": [101, 7632, 102, 7632, 102],
        "padding_mask": [True] * 5,
    }
    opt = kt.Tokenizer.from_preset("opt_125m_en")
    assert plain(kt.Preprocessor(opt)("Hello world")["token_ids"]) == [2, 31414, 232]
    assert (distil.max_length, opt.max_length) == (512, 2048)


def test_a_qwen2_folder_of_original_files_has_transformers_ids(tmp_path):
    config = {"tokenizer_class": "Qwen2Tokenizer", "additional_special_tokens": ["<|im_end|>"]}
    write(tmp_path, gpt2_files() | {"tokenizer_config.json": config})
    text = "In 2009, THEY'RE e\u0301\n\n the<|im_end|><|endoftext|>"
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path)(text)["input_ids"]
    assert ids(kt.Tokenizer.from_preset(tmp_path), text) == expected


def test_the_table_of_families_has_each_class_and_each_name_once():
    assert {family.class_name for family in FAMILIES} - {*kt.__all__, None} == {*kt.models.__all__}
    assert all(getattr(kt.models, name)._family.class_name == name for name in kt.models.__all__)
    for library in ("in_transformers", "in_keras_hub"):
        names = [name for family in FAMILIES for name in getattr(family, library)]
        assert len(names) == len(set(names))


@pytest.mark.network
def test_a_preset_becomes_a_spec_in_twelve_files_or_fewer():
    load, files = kt.Tokenizer.from_preset, set()

    def note(frame, event, _):
        if frame.f_code.co_filename.startswith(kt.__path__[0]):
            files.add(frame.f_code.co_filename)
        if (event, frame.f_code.co_name) == ("return", "load"):
            sys.setprofile(None)

    sys.setprofile(note)
    try:
        load("bert_base_en_uncased")
    finally:
        sys.setprofile(None)
    assert 5 < len(files) <= 12, files


class Uncased(kt.models.BertTokenizer):
    def __init__(self, vocabulary, **options):
        super().__init__(vocabulary, lowercase=True, **options)


class HandsItOn(kt.WordPieceTokenizer):
    def __init__(self, vocabulary, lowercase=False, **options):
        super().__init__(vocabulary, lowercase=lowercase, **options)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_rules_of_a_subclass_must_agree_with_the_files(tmp_path):
    cased = write(tmp_path / "cased", {"vocab.txt": VOCAB_TXT + "\nThe"})
    uncased = write(tmp_path / "uncased", {"vocab.txt": VOCAB_TXT})
    with untraced():
        assert ids(Uncased.from_preset(uncased), "The") == [5]
        assert ids(HandsItOn.from_preset(uncased), "The") == [5]
    with pytest.raises(TypeError, match="Uncased got lowercase=True"):
        Uncased.from_preset(cased)
