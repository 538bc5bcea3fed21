"""Protos of every kind give `sentencepiece`'s ids."""

import io
import random

import pytest
import sentencepiece
import tensorflow as tf

import keras_tok as kt
from tests.random_text import SEED_FACTOR, first_difference, random_texts

MODEL_TYPES = ("unigram", "bpe", "word", "char")


def trained(seed, **options):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(random_texts(seed, 300)),
        model_writer=written,
        vocab_size=600,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return written.getvalue()


def random_options(seed):
    rng = random.Random(seed)
    usually_on = ("add_dummy_prefix", "remove_extra_whitespaces", "split_by_whitespace")
    usually_off = ("byte_fallback", "treat_whitespace_as_suffix", "allow_whitespace_only_pieces")
    return {
        "model_type": MODEL_TYPES[seed % 4],
        "normalization_rule_name": rng.choice(["nmt_nfkc", "nfkc_cf", "identity"]),
        "character_coverage": rng.choice([1.0, 0.98]),
        "user_defined_symbols": rng.sample(
            ["<sep>", "-", "ﬁ", "cat", "É…", "\n", "▁x"], rng.choice([0, 3])
        ),
        **{name: rng.random() < 0.6 for name in usually_on},
        **{name: rng.random() < 0.4 for name in usually_off},
    }


@pytest.mark.parametrize("seed", range(16 * SEED_FACTOR))
def test_random_trainer_options(seed):
    proto = trained(seed, **random_options(seed))
    texts = random_texts(seed + 1, 600, extra=["<sep>", "É…", "<s>", "<unk>"])
    expected = sentencepiece.SentencePieceProcessor(model_proto=proto).encode(texts)
    tokenizer = kt.SentencePieceTokenizer(proto)
    assert first_difference(texts, tokenizer(texts).to_list(), expected) is None

    ids, starts, ends = tokenizer.tokenize_with_offsets(texts)
    assert ids.to_list() == expected
    assert tf.reduce_all(
        (starts >= 0) & (starts <= ends) & (ends <= tf.strings.length(texts)[:, None])
    )
    assert all(row == sorted(row) for row in starts.to_list())
