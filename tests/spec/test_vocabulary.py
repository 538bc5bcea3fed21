"""Tokens that are added to a tokenizer."""

import pytest

import keras_tok as kt
from tests.formats import samples
from tests.layers.small import plain, untraced

WORDS = samples.BERT_TOKENS


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: kt.models.BertTokenizer(WORDS, lowercase=True), "Cóvid"),
        (lambda: kt.models.BertTokenizer(WORDS, strip_accents=True), "cóvid"),
        (lambda: kt.WordTokenizer(["<unk>"], lowercase=True), "COVID"),
        (
            lambda: kt.SentencePieceTokenizer(samples.proto(normalization_rule_name="nmt_nfkc_cf")),
            "Covid",
        ),
    ],
)
def test_a_tokenizer_that_folds_text_finds_a_new_token_in_it(make, text):
    tokenizer = make()
    with untraced():
        larger, exact = (tokenizer.with_tokens(["covid"], **o) for o in ({}, {"normalized": False}))
        assert plain(larger(text)) == [tokenizer.vocabulary_size()] != plain(exact(text))
        assert plain(larger(samples.SENTENCES)) == plain(tokenizer(samples.SENTENCES))


def test_a_cased_tokenizer_keeps_the_cases_apart():
    assert plain(kt.models.BertTokenizer(WORDS).with_tokens(["covid"])("Covid")) == [1]


@pytest.mark.parametrize("ids", [{"<a>": 5}, {"<a>": 30, "<b>": 30}, {"cat": 30}, {"<a>": 1.5}])
def test_an_id_that_cannot_be_given_is_refused(ids):
    with pytest.raises(ValueError, match="is given the id"):
        kt.models.BertTokenizer(WORDS).with_tokens(ids)
