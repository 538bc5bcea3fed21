"""Small tokenizers built from random components either match `tokenizers` or are refused."""

import json
import random
import warnings

import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre

import keras_tok as kt
from keras_tok.spec import Behavior
from keras_tok.spec.known_patterns import NAMED_PATTERNS
from tests.random_text import SEED_FACTOR, first_difference, random_texts

ADDED = ["<s>", "[X]", "cat", " the", "  ", "É", "--", "a b", "中文", "23"]
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def random_normalizer(rng):
    def coin():
        return rng.random() < 0.5

    return rng.choice(
        [
            normalizers.BertNormalizer(coin(), coin(), rng.choice([None, True, False]), coin()),
            *(getattr(normalizers, name)() for name in ("NFC", "NFD", "NFKC", "NFKD", "Nmt")),
            normalizers.Lowercase(),
            normalizers.StripAccents(),
            normalizers.Strip(coin(), coin()),
            normalizers.Prepend(rng.choice(["▁", "ab"])),
            normalizers.Replace(" ", "▁"),
            normalizers.Replace(rng.choice(["``", "a", "the"]), rng.choice(['"', "", "a a"])),
            normalizers.Replace(
                Regex(rng.choice([" {2,}", r"\s+", r"\d"])), rng.choice([" ", "▁"])
            ),
        ]
    )


def random_pre_tokenizer(rng):
    def coin():
        return rng.random() < 0.5

    behavior = rng.choice(Behavior.__args__)
    pattern = rng.choice([*NAMED_PATTERNS.values(), r"\d{2}", r"\s", r"[a-c]+"])
    return rng.choice(
        [
            pre.BertPreTokenizer(),
            *[pre.ByteLevel(add_prefix_space=coin(), use_regex=coin())] * 2,
            *[pre.Metaspace(rng.choice("▁▁_"), rng.choice(["always", "first", "never"]), coin())]
            * 2,
            pre.Whitespace(),
            pre.WhitespaceSplit(),
            pre.Punctuation(behavior),
            pre.Digits(coin()),
            pre.CharDelimiterSplit(rng.choice(" a-")),
            pre.Split(rng.choice([" ", "--", Regex(pattern), Regex(pattern)]), behavior, coin()),
        ]
    )


def random_model(rng):
    """An untrained model, its trainer, and the fields to set in the file afterwards."""
    options = {"vocab_size": rng.choice([150, 500]), "show_progress": False}
    options["special_tokens"] = ["<unk>"]
    kind = rng.choice(["BPE", "BPE", "BPE", "WordPiece", "WordLevel", "Unigram"])
    if kind == "WordLevel":
        return models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(**options), {}
    if kind == "WordPiece":
        prefix = {"continuing_subword_prefix": rng.choice(["##", "##", "", "a"])}
        fields = {"max_input_chars_per_word": rng.choice([100, 5]), **prefix}
        trainer = trainers.WordPieceTrainer(**options, **prefix)
        return models.WordPiece(unk_token="<unk>"), trainer, fields
    fields = {"byte_fallback": rng.random() < 0.3}
    if kind == "Unigram":
        options["vocab_size"] = 400
        return models.Unigram(), trainers.UnigramTrainer(unk_token="<unk>", **options), fields
    if rng.random() < 0.3:
        options["continuing_subword_prefix"] = "##"
    if rng.random() < 0.3:
        options["end_of_word_suffix"] = "</w>"
    if rng.random() < 0.5:
        options["initial_alphabet"] = pre.ByteLevel.alphabet()
        options["vocab_size"] += 500
    fields |= {"fuse_unk": rng.random() < 0.5, "ignore_merges": rng.random() < 0.3}
    fields["unk_token"] = rng.choice(["<unk>", "<unk>", None])
    return models.BPE(), trainers.BpeTrainer(**options), fields


def random_tokenizer(seed):
    rng = random.Random(seed)
    model, trainer, fields = random_model(rng)
    tokenizer = Tokenizer(model)
    if steps := [random_normalizer(rng) for _ in range(rng.randint(0, 3))]:
        tokenizer.normalizer = normalizers.Sequence(steps)
    if steps := [random_pre_tokenizer(rng) for _ in range(rng.randint(0, 3))]:
        tokenizer.pre_tokenizer = pre.Sequence(steps)
    tokenizer.decoder = rng.choice(
        [None, decoders.WordPiece(), decoders.Metaspace(), decoders.Fuse()]
    )
    tokenizer.train_from_iterator(random_texts(seed, 40), trainer)

    file = json.loads(tokenizer.to_str())
    file["model"] |= fields
    vocabulary = file["model"]["vocab"]
    if isinstance(vocabulary, list):
        # Multiples of 1/64 add up exactly, so float32 and float64 break ties alike.
        vocabulary[:] = [[token, round(score * 64) / 64] for token, score in vocabulary]
        vocabulary += [[token, -5.0] for token in BYTE_TOKENS if fields["byte_fallback"]]
    elif fields.get("byte_fallback"):
        vocabulary |= {token: len(vocabulary) + index for index, token in enumerate(BYTE_TOKENS)}
    tokenizer = Tokenizer.from_str(json.dumps(file))
    flags = ("lstrip", "rstrip", "single_word", "normalized", "special")
    for content in rng.sample(ADDED, rng.randint(0, 3)):
        tokenizer.add_tokens([AddedToken(content, **{flag: rng.random() < 0.3 for flag in flags})])
    return tokenizer


def check_seed(seed, path):
    """Whether the tokenizer loaded. If it did, it has matched."""
    random_tokenizer(seed).save(str(path))
    reference = Tokenizer.from_file(str(path))
    try:
        with warnings.catch_warnings(action="ignore"):
            tokenizer = kt.Tokenizer.from_file(path)
    except kt.UnsupportedTokenizerError:
        return False
    texts = random_texts(seed, 40) + random_texts(-seed - 1, 200, extra=[*ADDED, "<unk>"])
    expected = [each.ids for each in reference.encode_batch(texts, add_special_tokens=False)]
    assert first_difference(texts, tokenizer(texts).to_list(), expected) is None, seed

    ids, starts, ends = (
        part.to_list() for part in tokenizer.tokenize_with_offsets(texts, unit="char")
    )
    assert first_difference(texts, ids, expected) is None, seed
    for text, row_starts, row_ends in zip(texts, starts, ends, strict=True):
        spans = zip(row_starts, row_ends, strict=True)
        assert all(0 <= start <= end <= len(text) for start, end in spans), (seed, ascii(text))
    return True


def test_each_part_of_a_first_character_counts_as_first(tmp_path):
    reference = Tokenizer(models.WordLevel({"?": 0, "▁ï¿": 1, "▁½": 2}, "?"))
    steps = [
        pre.ByteLevel(add_prefix_space=False, use_regex=False),
        pre.Digits(),
        pre.Metaspace("▁", "first"),
    ]
    reference.pre_tokenizer = pre.Sequence(steps)
    reference.save(str(tmp_path / "tokenizer.json"))
    ids = kt.Tokenizer.from_file(tmp_path / "tokenizer.json")("\ufffd").numpy().tolist()
    assert ids == reference.encode("\ufffd").ids == [1, 2]


@pytest.mark.parametrize("group", range(2 * SEED_FACTOR))
@pytest.mark.wide
def test_random_components_match_or_are_refused(group, tmp_path):
    loaded = [check_seed(10 * group + seed, tmp_path / "tokenizer.json") for seed in range(10)]
    assert sum(loaded) >= 7, "too many were refused for the comparison to mean much"
