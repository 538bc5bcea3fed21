import json
import warnings

import pytest
import tokenizers
import transformers

import keras_tok as kt
from tests.formats import samples
from tests.formats.samples import SENTENCES, TEXTS, file_with


def byte_pairs():
    model = samples.byte_level_json()["model"]
    return model["vocab"], model["merges"]


def export(tokenizer, folder):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tokenizer.export_to_transformers(folder)
    loaded = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return loaded, " ".join(str(warning.message) for warning in caught)


def ids_of(reference, texts):
    return [encoding.ids for encoding in reference.encode_batch(texts, add_special_tokens=False)]


EXACT = {
    "bert": lambda _: kt.models.BertTokenizer(
        samples.BERT_TOKENS, lowercase=True, special_tokens=[kt.AddedToken("<x>", rstrip=True)]
    ),
    "roberta": lambda _: kt.models.RobertaTokenizer(*byte_pairs(), add_prefix_space=True),
    "falcon": lambda _: kt.models.FalconTokenizer(*byte_pairs()),
    "pattern": lambda _: kt.BytePairTokenizer(
        *byte_pairs(), pattern="o200k", add_prefix_space=True
    ),
    "tiktoken": lambda folder: kt.Tokenizer.from_file(
        file_with(folder, "a.tiktoken", samples.tiktoken_file()),
        pattern="cl100k",
        special_tokens={"<x>": 270},
    ),
    "words": lambda _: kt.WordTokenizer(["<unk>", "the", "cat", ",", "。", "a", "b"]),
    "bytes": lambda _: kt.ByteTokenizer(special_tokens=["<x>"]),
}


@pytest.mark.filterwarnings("ignore:The vocabulary lacks")
@pytest.mark.parametrize("kind", EXACT)
def test_an_export_gives_the_same_ids_in_tokenizers_and_transformers(kind, tmp_path):
    tokenizer, texts = EXACT[kind](tmp_path), [*TEXTS, "a <x> b <mask>"]
    reference, warned = export(tokenizer, tmp_path)
    assert warned == ""
    ids = tokenizer(texts).to_list()
    assert ids == ids_of(reference, texts)
    loaded = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert ids == loaded(texts, add_special_tokens=False)["input_ids"]
    assert (tokenizer.pad_token_id, tokenizer.end_token_id) == (
        loaded.pad_token_id,
        loaded.eos_token_id,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"},
        {"model_type": "bpe", "remove_extra_whitespaces": False, "user_defined_symbols": "<sep>"},
        {"model_type": "char", "add_dummy_prefix": False},
    ],
    ids=str,
)
def test_a_sentencepiece_model_is_restated_as_bpe(options, tmp_path):
    tokenizer = kt.SentencePieceTokenizer(samples.proto(**options))
    reference, warned = export(tokenizer, tmp_path)
    texts = [*SENTENCES, "  the   cat  ", "", " ", "the<sep>cat ☃☃ x\n"]
    assert tokenizer(texts).to_list() == ids_of(reference, texts)
    assert "<unk>, <s>, </s> will be found as special tokens" in warned


def test_a_normalized_added_token_in_a_sentencepiece_model_is_warned_of(tmp_path):
    token = kt.AddedToken("<x>", normalized=True)
    tokenizer = kt.SentencePieceTokenizer(samples.proto(), special_tokens=[token])
    reference, warned = export(tokenizer, tmp_path)
    assert "treats spaces otherwise" in warned
    assert tokenizer(["the<x>cat"]).to_list() == ids_of(reference, ["the<x>cat"])


def test_xlm_r_keeps_its_moved_ids_and_template_and_loads_here_again(tmp_path):
    tokenizer = kt.models.XLMRobertaTokenizer(samples.proto())
    _, warned = export(tokenizer, tmp_path)
    assert "combining sequences" in warned
    assert "same score" in warned
    pair = "the cat <mask> ☃ ", " sat on  the mat"
    ids = kt.Preprocessor(tokenizer)(*pair)["token_ids"].numpy().tolist()
    assert ids == transformers.AutoTokenizer.from_pretrained(tmp_path)(*pair)["input_ids"]
    again = kt.Preprocessor(kt.Tokenizer.from_preset(tmp_path))
    assert ids == again(*pair)["token_ids"].numpy().tolist()


@pytest.mark.network
def test_albert_warns_of_the_comma_rule_and_differs_only_there(tmp_path):
    tokenizer = kt.models.AlbertTokenizer.from_preset("albert_base_en_uncased")
    reference, warned = export(tokenizer, tmp_path)
    assert "The comma rule is lost: 141 pieces" in warned
    texts = ["A\n naïve ``Café'' [MASK] क्षि\x1c½", "in 2009,"]
    ours, theirs = tokenizer(texts).to_list(), ids_of(reference, texts)
    assert ours[0] == theirs[0]
    assert ours[1] != theirs[1]


def test_plain_special_tokens_reach_transformers_and_come_back(tmp_path):
    tokenizer = kt.models.BertTokenizer(samples.BERT_TOKENS, special_tokens_in_strings=False)
    assert "encode_special_tokens" in export(tokenizer, tmp_path)[1]
    loaded = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert loaded("[SEP]", add_special_tokens=False)["input_ids"] == [1, 1, 1]
    assert kt.Tokenizer.from_preset(tmp_path)("[SEP]").numpy().tolist() == [1, 1, 1]


def test_an_export_keeps_the_other_keys_of_a_models_config(tmp_path):
    theirs = {"chat_template": "{{ 1 }}", "model_max_length": 77, "mine": [1], "pad_token": "[PAD]"}
    stale = {"eos_token": "<old>", "added_tokens_decoder": {"11": {"content": "<old>"}}}
    samples.write(tmp_path, {"tokenizer_config.json": theirs | stale, "model.bin": "weights"})
    tokenizer = kt.models.BertTokenizer(samples.BERT_TOKENS).with_tokens(["<new>"])
    tokenizer.export_to_transformers(tmp_path)
    config = json.loads((tmp_path / "tokenizer_config.json").read_text())
    assert {key: config[key] for key in theirs} == theirs
    reference = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert reference("<new><old>", add_special_tokens=False)["input_ids"] == [11, 1, 1, 1]
    assert (tmp_path / "model.bin").read_text() == "weights"


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({"keras_tok.json": "{}"}, "keras_tok.json, which from_preset reads, not"),
        ({"tokenizer_config.json": {"image_token": "<img>"}}, "keeps image_token"),
        ({"tokenizer_config.json": {"truncation_side": "left"}}, "keeps truncation_side"),
        ({"tokenizer_config.json": {"auto_map": {}}}, "keeps auto_map"),
    ],
)
def test_an_export_warns_of_what_stays_and_would_change_the_ids(files, warning, tmp_path):
    with pytest.warns(UserWarning, match=warning):
        kt.models.BertTokenizer(samples.BERT_TOKENS).export_to_transformers(
            samples.write(tmp_path, files)
        )


def test_an_export_loads_back_beside_the_older_files_of_another_tokenizer(tmp_path):
    older = {"special_tokens_map.json": {"bos_token": "<s>"}, "added_tokens.json": {"<old>": 11}}
    tokenizer = kt.models.BertTokenizer(samples.BERT_TOKENS).with_tokens(["<new>"])
    tokenizer.export_to_transformers(samples.write(tmp_path, older))
    assert kt.Tokenizer.from_preset(tmp_path).get_vocabulary() == tokenizer.get_vocabulary()


def test_an_export_writes_nothing_beside_a_config_that_it_cannot_read(tmp_path):
    samples.write(tmp_path, {"tokenizer_config.json": '{"chat_template": "cut'})
    with pytest.raises(ValueError, match="tokenizer_config.json.*cut off"):
        kt.ByteTokenizer().export_to_transformers(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tokenizer_config.json"]
