"""Roles, added tokens, the Python-side members, and the arguments of other libraries."""

from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

import keras_tok as kt
from references.data import shared_path
from tests.formats import samples
from tests.layers import small
from tests.layers.small import bert, new_bert, plain, untraced


def test_a_role_takes_a_token_of_the_vocabulary_or_adds_one_and_leaves_the_template():
    tokenizer = new_bert(pad_token="<pad>", end_token="cat", start_token="<go>")
    assert (tokenizer.start_token_id, tokenizer.end_token_id, tokenizer.pad_token_id) == (20, 6, 21)
    with untraced():
        assert plain(kt.Preprocessor(tokenizer, 6)("cats<go>")["token_ids"]) == [
            2,
            6,
            10,
            20,
            3,
            21,
        ]
    assert tokenizer.decode([5, 6, 21], skip_special_tokens=True) == "the"
    with pytest.raises(TypeError, match="`pad_token` is a token's text"):
        new_bert(pad_token=0)


def test_a_named_end_token_is_the_one_that_is_added_and_packed(tmp_path):
    path = samples.file_with(tmp_path, "a.tiktoken", samples.tiktoken_file())
    ranks = kt.Tokenizer.from_file(path, pattern="gpt2", end_token="<e>", add_eos=True)
    assert plain(ranks("the")) == [257, 262]
    (row,) = kt.pack_documents(tf.data.Dataset.from_tensors("the"), ranks, 2)
    assert plain(row["token_ids"]) == [257, 262]
    pieces = kt.SentencePieceTokenizer(small.proto(), start_token="<go>", add_bos=True)
    assert pieces.id_to_token(pieces("")) == ["<go>"]


def test_a_word_tokenizer_pads_with_its_pad_token_and_still_appends_its_end_token():
    options = {"end_token": "<eos>", "pad_token": "<pad>", "sequence_length": 3}
    assert plain(kt.WordTokenizer(["<unk>", "<eos>", "a"], **options)("a")) == [2, 1, 3]


def test_bert_can_keep_its_accents_while_it_lowercases():
    tokenizer = kt.models.BertTokenizer(samples.BERT_TOKENS, lowercase=True, strip_accents=False)
    assert plain(tokenizer("É")) == [10]


def test_roberta_calls_its_ends_cls_and_sep():
    tokenizer = kt.models.RobertaTokenizer(*small.byte_pair_files())
    assert (tokenizer.cls_token, tokenizer.sep_token) == ("<s>", "</s>")
    assert small.gpt2().cls_token is None


def test_an_added_token_that_the_model_lacks_decodes_as_its_own_text(tmp_path):
    words = ["café", "čaj", "a▁b"]
    unigram = kt.Tokenizer.from_file(samples.file_with(tmp_path, "a.json", samples.unigram_json()))
    for tokenizer in (small.gpt2().with_tokens(words), unigram.with_tokens(words)):
        ids = tokenizer.token_to_id(words)
        assert tokenizer.decode([[id_] for id_ in ids]) == words
        assert list(map(kt.DecodeStream(tokenizer).step, ids)) == words


def test_a_dict_of_tokens_states_their_ids():
    assert bert().with_tokens({"<x>": 30, "<y>": np.int64(25)}).token_to_id(["<x>", "<y>"]) == [
        30,
        25,
    ]


def test_a_counter_adds_its_keys():
    assert bert().with_tokens(Counter(x=99, y=98)).token_to_id(["x", "y"]) == [20, 21]


def test_tokens_ids_and_texts_come_as_python_lists():
    assert bert().id_to_token(bert()(["cats", "a"])) == [["cat", "##s"], ["a"]]
    assert bert().id_to_token(np.array([6])) == ["cat"]
    assert bert().token_to_id([["cat"], ("a", b"b")]) == [[6], [17, 18]]
    assert (bert().decode([6, 10]), bert().decode([[6], []])) == ("cats", ["cat", ""])


def test_show_prints_and_renders_every_token_as_text():
    view = new_bert(sequence_length=1).show("cats <b>")
    assert str(view).splitlines()[4].split() == ["10", "3:4", "##s"]
    assert "&lt;" in view._repr_html_() and "<b>" not in view._repr_html_()


@pytest.mark.parametrize(
    ("name", "ours"), [("encode", "Call it"), ("vocab_size", "vocabulary_size"), ("adapt", "train")]
)
def test_another_librarys_member_is_absent_and_names_ours(name, ours):
    assert not hasattr(bert(), name)
    with pytest.raises(AttributeError, match=ours):
        getattr(bert(), name)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"padding": True}, 'padding="longest"'),
        ({"max_length": 8}, "sequence_length"),
        ({"return_tensors": "tf"}, "TensorFlow tensors"),
    ],
)
def test_another_librarys_argument_is_met_with_ours(theirs, ours):
    uses = [
        lambda: bert()("a", **theirs),
        lambda: bert().tokenize("a", **theirs),
        lambda: bert().tokenize_with_offsets("a", **theirs),
        lambda: bert().decode([5], **theirs),
        lambda: kt.Preprocessor(bert())("a", **theirs),
        lambda: kt.Preprocessor(bert(), **theirs),
        lambda: new_bert(**theirs),
    ]
    for use in uses:
        with pytest.raises((TypeError, ValueError), match=ours):
            use()


@untraced()
def test_added_strings_match_as_written_unless_they_are_normalized():
    assert plain(bert().with_tokens(["COVID"], normalized=False)(["COVID", "covid"])) == [[20], [1]]
    assert plain(bert().with_tokens(["COVID"])(["COVID", "covid"])) == [[20], [20]]


@untraced()
def test_a_normalized_token_takes_the_space_before_it_as_after_add_tokens():
    phi3 = kt.Tokenizer.from_preset(shared_path("public/vocab/phi3"))
    larger = phi3.with_tokens(["Zorblat"], normalized=True)
    assert plain(larger("met Zorblat today")) == [1539, 32011, 9826]
