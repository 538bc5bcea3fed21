"""What would exhaust memory is refused with the option to change."""

import pytest
import tensorflow as tf
from tokenizers import Regex, Tokenizer, models, normalizers

import keras_tok as kt
from keras_tok.graph.tensors import texts
from tests.layers import small


def with_normalizer(normalizer, folder):
    reference = Tokenizer(models.WordLevel({"?": 0}, "?"))
    reference.normalizer = normalizer
    reference.save(str(folder / "tokenizer.json"))
    return kt.Tokenizer.from_file(folder / "tokenizer.json")


@pytest.mark.parametrize("with_offsets", [False, True])
@pytest.mark.parametrize("kind", ["unigram", "sentencepiece_bpe", "nfkc", "literal", "pattern"])
def test_text_that_normalising_makes_too_long_is_refused(kind, with_offsets, monkeypatch, tmp_path):
    monkeypatch.setattr(texts, "MAX_NORMALIZED_TEXT", 330)
    monkeypatch.setattr(texts, "MAX_NORMALIZED_BATCH", 660)
    normalizer = {
        "nfkc": normalizers.NFKC(),
        "literal": normalizers.Replace("ﷺﷺ", "x" * 66),
        "pattern": normalizers.Replace(Regex("."), "x" * 33),
    }.get(kind)
    tokenizer = with_normalizer(normalizer, tmp_path) if normalizer else small.of_kind(kind)
    encode = tokenizer.tokenize_with_offsets if with_offsets else tokenizer
    with small.untraced():
        encode(["ﷺ" * 10] * 2)  # each becomes 33 bytes
        with pytest.raises(ValueError, match="longest text 396 bytes.*Cut the text"):
            encode(["ﷺ" * 12])
        with pytest.raises(ValueError, match="the batch 990 bytes.*smaller batches"):
            encode(["ﷺ" * 10] * 3)


@pytest.mark.parametrize("with_offsets", [False, True])
def test_a_character_map_counts_whole_texts_and_those_it_leaves(with_offsets, monkeypatch):
    monkeypatch.setattr(texts, "MAX_NORMALIZED_TEXT", 330)
    monkeypatch.setattr(texts, "MAX_NORMALIZED_BATCH", 660)
    tokenizer = small.of_kind("sentencepiece_bpe")
    encode = tokenizer.tokenize_with_offsets if with_offsets else tokenizer
    with small.untraced():
        with pytest.raises(ValueError, match="longest text 79[68] bytes"):  # as "é" is composed
            encode([("ﷺ" * 12 + "e\u0301") * 2])
        with pytest.raises(ValueError, match="the batch 661 bytes"):
            encode(["ﷺ" * 10, "ﷺ" * 10, "a"])


def test_a_replacement_is_refused_before_it_is_made(tmp_path):
    tokenizer = with_normalizer(normalizers.Replace("a", "x" * 1000), tmp_path)
    with pytest.raises(ValueError, match="longest text 200000000 bytes"):
        tokenizer("a" * 200_000)


@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_many_rows_to_one_long_one_is_refused(side):
    batch = ["a"] * 10_000 + ["a " * 300_000]
    with small.untraced():
        for outputs in (["token_ids"], ["segment_ids"], ["padding_mask"]):
            with pytest.raises(ValueError, match="10001 rows to 300002 .*Set `sequence_length`"):
                kt.Preprocessor(small.bert(), None, padding_side=side, outputs=outputs)(batch)
        cut = kt.Preprocessor(small.bert(), 8, padding_side=side)(batch)
    assert cut["token_ids"].shape == (10_001, 8)


def test_a_sequence_length_too_large_for_the_batch_is_refused():
    with pytest.raises(ValueError, match="3000 rows to 1000000 .*Lower `sequence_length`"):
        kt.ByteTokenizer(sequence_length=1_000_000)(tf.fill([3000], "a"))
    with pytest.raises(ValueError, match="3000 rows to 1000000 .*Lower `sequence_length`"):
        kt.Preprocessor(small.bert(), 1_000_000, outputs=["segment_ids"])(tf.fill([3000], "a"))


def test_too_many_windows_are_refused():
    text = ["a " * 60_000]
    with small.untraced():
        with pytest.raises(ValueError, match="`stride` is 29999.* 30001 windows.*Lower `stride`"):
            kt.Preprocessor(small.bert(), 30_002, stride=29_999)(text)
        rows = kt.Preprocessor(small.bert(), 30_002, stride=15_000)(text)
    assert rows["token_ids"].shape == (3, 30_002)
