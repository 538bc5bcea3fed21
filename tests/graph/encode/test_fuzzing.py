"""Any bytes give the ids of their repaired text, with spans inside them, in any batch."""

import random

import pytest
import tensorflow as tf

import keras_tok as kt
from references.pins import pinned_address
from tests.random_text import SEED_FACTOR, first_difference, random_texts

TOKENIZERS = [
    "bert_base_multi",
    "roberta_base_en",
    "albert_base_en_uncased",
    pinned_address("google-t5/t5-small"),
    pinned_address("answerdotai/ModernBERT-base"),
]


def damaged_texts(count):
    rng = random.Random(6)
    texts = []
    for text in random_texts(6, count, extra=["[MASK]", "<mask>", "</s>"]):
        raw = bytearray(text.encode())
        for _ in range(rng.randint(0, 3)):
            place = rng.randint(0, len(raw))
            raw[place : place + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        texts.append(bytes(raw))
    return texts


@pytest.mark.network
@pytest.mark.parametrize("name", TOKENIZERS)
@pytest.mark.wide
def test_damaged_text(name):
    tokenizer, texts = kt.Tokenizer.from_preset(name), damaged_texts(1500 * SEED_FACTOR)
    expected = tokenizer([text.decode(errors="replace") for text in texts]).to_list()
    ids, starts, ends = tokenizer.tokenize_with_offsets(texts)
    assert first_difference(texts, ids.to_list(), expected) is None
    assert tf.reduce_all(
        (starts >= 0) & (starts <= ends) & (ends <= tf.strings.length(texts)[:, None])
    )

    # A rare route is chosen for the whole batch, so a text alone may take another.
    spans = list(zip(expected, starts.to_list(), ends.to_list(), strict=True))
    alone = [
        tuple(part.numpy().tolist() for part in tokenizer.tokenize_with_offsets(text))
        for text in texts[:300]
    ]
    assert first_difference(texts[:300], alone, spans[:300]) is None
    assert [tokenizer(text).numpy().tolist() for text in texts[:300]] == expected[:300]
    for empty in ([], ["", ""]):
        parts = tokenizer.tokenize_with_offsets(tf.constant(empty, tf.string))
        assert [part.to_list() for part in parts] == [[[]] * len(empty)] * 3
