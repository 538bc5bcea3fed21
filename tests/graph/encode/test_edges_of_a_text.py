"""What counts as a text's first word, and where its end is."""

import itertools

import pytest
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

import keras_tok as kt
from keras_tok.spec import sentencepiece_messages as pb
from tests.layers import small
from tests.random_text import first_difference


def precompiled():
    message = pb.ModelProto.FromString(small.proto())
    return normalizers.Precompiled(message.normalizer_spec.precompiled_charsmap)


NORMALIZERS = {
    "none": lambda: [],
    "map": lambda: [precompiled()],
    "map, strip": lambda: [precompiled(), normalizers.Strip()],
    "strip, map": lambda: [normalizers.Strip(), precompiled()],
    "pattern": lambda: [normalizers.Replace(Regex("[ﬁ…]"), "t")],
    "nmt": lambda: [normalizers.Nmt()],
}


@pytest.mark.parametrize("split_first", [False, True])
@pytest.mark.parametrize("name", NORMALIZERS)
def test_the_first_word_is_the_one_that_tokenizers_takes_for_it(name, split_first, tmp_path):
    letters = "?▁tfi."
    reference = Tokenizer(models.Unigram([(letter, -1.0) for letter in letters], 0))
    reference.normalizer = normalizers.Sequence(NORMALIZERS[name]())
    steps = [pre_tokenizers.BertPreTokenizer()] * split_first
    reference.pre_tokenizer = pre_tokenizers.Sequence(
        [*steps, pre_tokenizers.Metaspace(prepend_scheme="first")]
    )
    reference.add_special_tokens(["<s>"])
    reference.save(str(tmp_path / "tokenizer.json"))
    parts = ["", "\x0b", "\x01\x02", " ", "t", "ﬁ", "…", "<s>"]
    texts = ["".join(each) for each in itertools.product(parts, repeat=3)]
    # There, `tokenizers` misapplies the map: it takes the last dot for the deleted character.
    texts = [text for text in texts if "…\x0b" not in text and "…\x01" not in text]
    expected = [each.ids for each in reference.encode_batch(texts)]
    tokenizer = kt.Tokenizer.from_file(tmp_path / "tokenizer.json")
    assert first_difference(texts, tokenizer(texts).to_list(), expected) is None
    with small.untraced():
        assert tokenizer.tokenize_with_offsets(texts)[0].to_list() == expected


def test_the_end_token_of_invalid_text_is_at_its_end():
    texts = [b"a\x80\x80\xbf", b"\xe4\xb8 \xf0\x9f", b"\xed\xa0\x80", b"\xc0\xaf", b"\xc3\xa9", b""]
    tokenizer = small.of_kind("word")
    with small.untraced():
        _, starts, ends = tokenizer.tokenize_with_offsets(texts, unit="char")
    sizes = [len(text.decode(errors="replace")) for text in texts]
    assert [row[-1] for row in starts.to_list()] == [row[-1] for row in ends.to_list()] == sizes
