import pickle

import pytest

import keras_tok as kt
from tests.layers import small
from tests.layers.small import plain, untraced
from tests.training.test_training import TEXTS

OLD = {
    "wordpiece": lambda: small.new_bert(special_tokens=["<x>"]),
    "byte_pair": lambda: kt.models.RobertaTokenizer(*small.byte_pair_files()),
    "unigram": lambda: small.of_kind("unigram"),
    "moved_ids": lambda: kt.models.XLMRobertaTokenizer(small.proto()),
    "sentencepiece_bpe": lambda: small.of_kind("sentencepiece_bpe"),
    "word": lambda: small.of_kind("word"),
}


def check_retrained(old, size):
    new = pickle.loads(pickle.dumps(old.retrain(TEXTS, vocabulary_size=size)))
    assert type(new) is type(old) and new.vocabulary_size() == size
    assert new.special_tokens == old.special_tokens and new.end_token == old.end_token
    assert new.special_token_ids == list(range(len(old.special_tokens)))
    rows = [each.id_to_token(kt.Preprocessor(each)("", "")["token_ids"]) for each in (old, new)]
    assert rows[0] == rows[1]
    ids = plain(new(TEXTS[:20]))
    assert sum(map(len, ids)) < 20 * 16
    return new, ids


@untraced()
@pytest.mark.parametrize("kind", OLD)
def test_a_new_vocabulary_keeps_the_rules_and_the_special_tokens(kind):
    size = {"unigram": 150, "moved_ids": 150, "wordpiece": 300, "word": 250}.get(kind, 500)
    new, ids = check_retrained(OLD[kind](), size)
    if kind in ("byte_pair", "moved_ids", "sentencepiece_bpe"):
        assert new.decode(ids) == TEXTS[:20]
    if kind in ("wordpiece", "unigram"):
        assert plain(new("TÉ")) == plain(new("te"))


@untraced()
@pytest.mark.parametrize(("kind", "size"), [("moved_ids", 150), ("sentencepiece_bpe", 500)])
def test_a_tokenizer_json_of_those_models_is_retrained_too(kind, size, tmp_path, recwarn):
    OLD[kind]().export_to_transformers(tmp_path)
    new, ids = check_retrained(kt.Tokenizer.from_preset(tmp_path), size)
    assert new.decode(ids) == TEXTS[:20]
    assert (new.decode(new("🦜")) == "🦜") == (kind == "sentencepiece_bpe")


def test_a_size_that_cannot_be_reached_or_a_model_without_a_vocabulary_is_refused():
    with pytest.raises(ValueError, match="too small"):
        OLD["moved_ids"]().retrain(TEXTS, vocabulary_size=10)
    with pytest.raises(ValueError, match="too large"):
        OLD["moved_ids"]().retrain(TEXTS, vocabulary_size=9000)
    with pytest.raises(TypeError, match="no vocabulary to learn"):
        kt.ByteTokenizer().retrain(TEXTS, vocabulary_size=300)
