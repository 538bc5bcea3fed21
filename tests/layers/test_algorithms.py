import keras
import pytest
import tensorflow as tf
import tokenizers

import keras_tok as kt
from tests.formats import samples

WORDS = ["<eos>", "<unk>", "the", "cat", ",", "।", "。", "cat,", "ὁδός", "猫"]


def test_word_piece_options_equal_those_of_tokenizers():
    vocabulary = {"?": 0, "cafe": 1, "Cafe": 2, "@@s": 3, "中": 4, "@@文": 5, "[PAD]": 6}
    tokenizer = kt.WordPieceTokenizer(
        vocabulary,
        strip_accents=True,
        split_on_cjk=False,
        suffix_indicator="@@",
        oov_token="?",
        max_chars_per_word=5,
    )
    model = tokenizers.models.WordPiece(
        vocabulary, unk_token="?", continuing_subword_prefix="@@", max_input_chars_per_word=5
    )
    reference = tokenizers.Tokenizer(model)
    reference.normalizer = tokenizers.normalizers.BertNormalizer(True, False, True, False)
    reference.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    text = "Cafés cafess 中文 [PAD]"
    assert tokenizer(text).numpy().tolist() == reference.encode(text).ids
    assert (tokenizer.unknown_token_id, tokenizer.pad_token_id) == (0, 6)


def test_word_piece_needs_its_unknown_token():
    with pytest.raises(ValueError, match=r"lacks '\[UNK\]'.*oov_token"):
        kt.WordPieceTokenizer(["a", "<unk>"])


def test_byte_pairs_with_a_prefix_space_equal_tokenizers():
    model = samples.byte_level_json()["model"]
    merges = list(map(tuple, model["merges"]))
    reference = tokenizers.ByteLevelBPETokenizer(model["vocab"], merges, add_prefix_space=True)
    tokenizer = kt.BytePairTokenizer(model["vocab"], merges, add_prefix_space=True)
    expected = [encoding.ids for encoding in reference.encode_batch(samples.TEXTS)]
    assert tokenizer(samples.TEXTS).to_list() == expected


def test_words_keep_the_punctuation_of_any_script_as_tokens():
    tokenizer = kt.WordTokenizer(WORDS, lowercase=True)
    ids, starts, ends = tokenizer.tokenize_with_offsets("The cat,ὉΔΌΣ।猫。<unk>", unit="char")
    assert ids.numpy().tolist() == [2, 3, 4, 8, 5, 9, 6, 1]
    assert starts.numpy().tolist() == [0, 4, 7, 8, 12, 13, 14, 15]
    assert ends.numpy().tolist() == [3, 7, 8, 12, 13, 14, 15, 20]
    assert tokenizer.detokenize([2, 3, 4, 1]) == "the cat , <unk>"


def test_words_split_at_whitespace_end_each_text_as_transformer_xl_does():
    tokenizer = kt.WordTokenizer(WORDS, split="whitespace", end_token="<eos>")
    texts = [" the\tcat, The\n", "", "<unk> the<eos> <eos>"]
    assert tokenizer(texts).to_list() == [[2, 7, 1, 0], [0], [1, 1, 0, 0]]


def test_words_give_a_missing_unknown_token_the_next_id():
    with pytest.warns(UserWarning, match="lacks '<unk>', so it gets the id 2"):
        assert kt.WordTokenizer(["a", "b"]).unknown_token_id == 2


@pytest.mark.parametrize(
    ("make", "ids", "ends", "decoded"),
    [
        (kt.ByteTokenizer, [97, 32, 195, 169], [1, 2, 4, 4], "a é"),
        (kt.UnicodeCodepointTokenizer, [97, 32, 233], [1, 2, 4], "a é"),
        (lambda: kt.WordTokenizer(["<unk>", "é", "a"]), [2, 1], [1, 4], "a é"),
    ],
    ids=["bytes", "code points", "words"],
)
def test_simple_tokenizers_agree_in_all_three_uses(make, ids, ends, decoded):
    tokenizer, text = make(), tf.constant(["a é"])
    model = keras.Sequential([keras.Input((), dtype="string"), tokenizer])
    mapped = next(iter(tf.data.Dataset.from_tensors(text).map(tokenizer)))
    assert tokenizer(text).to_list() == mapped.to_list() == model(text).to_list() == [ids]
    assert tokenizer.tokenize_with_offsets(text)[2].to_list() == [ends]
    assert tokenizer.detokenize(ids) == decoded
