"""The routes that only large inputs take, and the limits on them."""

import random

import pytest
import tensorflow as tf
from tokenizers import Tokenizer, models

import keras_tok as kt
from keras_tok.graph.encode.algorithms.bpe.merger import WINDOW
from references.presets import preset_reference


@pytest.mark.network
def test_words_longer_than_a_window_equal_the_reference():
    word = "".join(random.Random(0).choices("etaoins", k=3 * WINDOW))
    texts = [word, " " + "-" * (2 * WINDOW + 5), "a" * WINDOW + " " + "a" * (WINDOW + 1), "short"]
    expected = list(map(preset_reference("gpt2_base_en").encode, texts))
    assert kt.Tokenizer.from_preset("gpt2_base_en")(texts).to_list() == expected


def test_a_word_whose_end_decides_its_beginning_equals_the_reference(tmp_path):
    # Later pairs merge first, so no window can tell where the first tokens end.
    letters = [chr(0x4E00 + index) for index in range(WINDOW + 1001)]
    merges = list(zip(letters, letters[1:], strict=False))[::-1]
    tokens = [*letters, *map("".join, merges), "<unk>"]
    model = models.BPE(
        {token: index for index, token in enumerate(tokens)}, merges, unk_token="<unk>"
    )
    reference = Tokenizer(model)
    reference.save(str(tmp_path / "tokenizer.json"))
    texts = ["".join(letters), "".join(letters[:-1])]
    expected = [each.ids for each in reference.encode_batch(texts)]
    assert kt.Tokenizer.from_file(tmp_path / "tokenizer.json")(texts).to_list() == expected


def test_thousands_of_added_tokens_are_found():
    rng = random.Random(1)
    added = sorted({"".join(rng.choices("abcdefgh<>_", k=9)) for _ in range(8000)})
    tokenizer = kt.WordPieceTokenizer(["[UNK]", "x"], special_tokens=added)
    assert tokenizer("x".join(added)).numpy()[::2].tolist() == list(range(2, len(added) + 2))


def test_a_batch_too_large_for_the_indices_is_refused():
    tokenizer = kt.ByteTokenizer()
    with pytest.raises(tf.errors.InvalidArgumentError, match="Use smaller batches"):
        tokenizer(tf.fill([129], "a" * (1 << 20)))


def test_advice_in_an_error_can_be_pasted():
    with pytest.raises(ValueError, match="row 1 is not valid UTF-8.* errors='replace'"):
        kt.ByteTokenizer(errors="strict")([b"a", b"\xff"])


def test_a_text_over_the_limit_is_named_by_row_and_size():
    tokenizer = kt.ByteTokenizer(max_text_bytes=4)
    assert tokenizer(["abcd", "efgh"]).to_list() == [list(b"abcd"), list(b"efgh")]
    with pytest.raises(
        tf.errors.InvalidArgumentError, match="row 1 has 5 bytes.*max_text_bytes is 4"
    ):
        tokenizer(["abcd", "abcde"])
