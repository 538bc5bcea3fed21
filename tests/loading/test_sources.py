import pytest
import sentencepiece

import keras_tok as kt
from tests.data import shared_path
from tests.formats import samples
from tests.formats.samples import write

VOCAB_TXT = "\n".join(samples.BERT_TOKENS)


def ids(tokenizer, text):
    return tokenizer(text).numpy().tolist()


def gpt2_files():
    return dict(zip(("vocab.json", "merges.txt"), samples.vocabulary_and_merges(), strict=True))


def test_a_falcon_folder_has_one_answer_whichever_class_loads_it():
    for cls in (kt.Tokenizer, kt.models.FalconTokenizer, kt.models.GPT2Tokenizer):
        tokenizer = cls.from_preset(shared_path("public/vocab/falcon"))
        assert isinstance(tokenizer, cls)
        assert (ids(tokenizer, "1000"), tokenizer.end_token_id) == ([1425, 27], 11)


def test_tokenizer_json_wins_over_original_files_and_its_config(tmp_path):
    config = {
        "tokenizer_class": "DistilBertTokenizerFast",
        "do_lower_case": False,
        "pad_token": ".",
        "padding_side": "left",
        "added_tokens_decoder": {"11": {"content": "<new>", "special": True}},
    }
    files = {"vocab.txt": "[UNK]", "tokenizer.json": samples.word_piece_json()}
    tokenizer = kt.Tokenizer.from_preset(write(tmp_path, files | {"tokenizer_config.json": config}))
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
        (lambda: {"a.tiktoken": samples.tiktoken_file()}, ValueError, "pattern="),
        (
            lambda: gpt2_files() | {"config.json": {"model_type": "qwen2"}},
            kt.UnsupportedTokenizerError,
            "its family, 'qwen2'",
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
