import pickle
import random

import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.layers import small
from tests.layers.small import bert, plain


@pytest.mark.parametrize("kind", ["byte_pair", "sentencepiece_bpe", "byte", "codepoint"])
def test_a_character_comes_out_whole_as_soon_as_its_last_byte_is_in(kind):
    tokenizer = small.of_kind(kind)
    text = "the 🦜 cat ☃ " * 8 + "🦜"
    stream = kt.DecodeStream(tokenizer)
    pieces = [stream.step(index) for index in plain(tokenizer(text))]
    assert "".join(pieces) == text and stream.flush() == ""


def test_flush_gives_an_unfinished_character_and_starts_a_new_text():
    stream = kt.DecodeStream(kt.ByteTokenizer())
    assert [stream.step(0xF0), stream.step(0x9F), stream.flush()] == ["", "", "\ufffd"]
    assert [stream.step(0x41), stream.flush()] == ["A", ""]


def test_spaces_survive_skipped_tokens():
    stream = kt.DecodeStream(bert(), skip_special_tokens=True)
    ids = [2, np.int64(6), tf.constant(10), -100, 3, tf.constant([7]), 15]
    assert [stream.step(index) for index in ids] == ["", "cat", "s", "", "", " sat", "."]


def state_size(stream):
    return len(pickle.dumps({key: v for key, v in vars(stream).items() if key != "_engine"}))


@pytest.mark.parametrize(
    ("kind", "token"), [("wordpiece", "cat"), ("unigram", "▁"), ("sentencepiece_bpe", "<0xFF>")]
)
def test_nothing_piles_up_in_a_long_text(kind, token):
    tokenizer = small.of_kind(kind)
    stream, index = kt.DecodeStream(tokenizer), tokenizer.token_to_id(token)
    pieces = [stream.step(index) for _ in range(10)]
    early = state_size(stream)
    pieces += [stream.step(index) for _ in range(290)]
    assert state_size(stream) == early
    assert stream.flush() == ""
    assert "".join(pieces) == plain(tokenizer.detokenize([index] * 300))


def test_a_bad_id_raises_and_leaves_the_stream_usable():
    stream = kt.DecodeStream(bert())
    stream.step(6)
    with pytest.raises(ValueError, match="id 20 is out of range"):
        stream.step(20)
    with pytest.raises(ValueError, match="one id"):
        stream.step([6, 7])
    assert stream.step(10) == "s"


@pytest.mark.parametrize("stop", [["ab"], ["abc", "b"], ["aab", "é"], ["c", "bca"], [".*"]])
def test_a_stream_and_the_graph_stop_at_the_leftmost_stop_string(stop):
    rng, tokenizer = random.Random(0), kt.ByteTokenizer().with_tokens(["<>", "ca", "aa"])
    letters = [[97], [98], [99], [195, 169], [46], [42], [257], [258]]
    rows = [sum(rng.choices(letters, k=rng.randrange(12)), []) for _ in range(200)]
    texts = tokenizer.decode(rows)
    expected = [
        text[: min((text + s).index(s) if s in text else len(text) for s in stop)] for text in texts
    ]
    assert plain(kt.Detokenizer(tokenizer, stop=stop)(rows)) == expected
    stream = kt.DecodeStream(tokenizer, stop=stop)
    for row, text, kept in zip(rows, texts, expected, strict=True):
        assert "".join(map(stream.step, row)) + stream.flush() == kept
        assert stream.stopped == (text != kept)


def test_text_that_cannot_become_a_stop_string_is_given_at_once():
    stream = kt.DecodeStream(kt.ByteTokenizer(), stop=["ab"])
    assert list(map(stream.step, b"xaac")) == ["x", "", "a", "ac"]


@pytest.mark.parametrize(("stop", "error"), [("User:", TypeError), ([""], ValueError)])
def test_stop_is_a_list_of_strings_that_are_not_empty(stop, error):
    for cls in (kt.DecodeStream, kt.Detokenizer):
        with pytest.raises(error, match="`stop`"):
            cls(bert(), stop=stop)


def test_ids_beyond_the_vocabulary_can_be_skipped_everywhere():
    ids = [20, 6, 2**40, 10]
    stream = kt.DecodeStream(bert(), out_of_range="skip")
    assert list(map(stream.step, ids)) == ["", "cat", "", "s"]
    assert bert().decode(ids, out_of_range="skip") == "cats"
    layer = pickle.loads(pickle.dumps(kt.Detokenizer(bert(), out_of_range="skip", stop=["t"])))
    assert plain(layer(ids)) == "ca"


def test_a_stop_string_may_be_a_special_token_that_is_skipped():
    tokenizer = kt.ByteTokenizer(special_tokens=["<|im_start|>", "<|im_end|>"])
    rows = tokenizer(["Hi<|im_end|>\n<|im_start|>user\nmore", "<|im_start|>So"])
    layer = kt.Detokenizer(tokenizer, stop=["<|im_end|>"])
    assert plain(layer(rows)) == plain(tf.function(layer)(rows.to_tensor(-1))) == ["Hi", "So"]
    stream = kt.DecodeStream(tokenizer, skip_special_tokens=True, stop=["<|im_end|>"])
    assert "".join(map(stream.step, plain(rows)[0])) + stream.flush() == "Hi" and stream.stopped


@pytest.mark.parametrize("kind", ["wordpiece", "unigram", "sentencepiece_bpe", "byte_pair"])
def test_a_stream_goes_on_from_a_prompt_whose_text_it_does_not_give(kind):
    tokenizer = small.of_kind(kind)
    prompt, whole = (plain(tokenizer(text)) for text in ("the cat", "the cat sat"))
    stream = kt.DecodeStream(tokenizer, prompt=prompt, stop=["cat"])
    assert "".join(map(stream.step, whole[len(prompt) :])) + stream.flush() == " sat"


def test_a_character_that_a_prompt_begins_is_given_when_it_ends():
    stream = kt.DecodeStream(kt.ByteTokenizer(), prompt=np.array([[0x41, 0xC3]]))
    assert [stream.step(0xA9), stream.flush()] == ["é", ""]
