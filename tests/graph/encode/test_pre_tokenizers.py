import itertools
import random

import pytest
import tensorflow as tf
import tiktoken
from tokenizers import Regex, pre_tokenizers

from keras_tok import spec
from keras_tok.errors import UnsupportedTokenizerError
from keras_tok.graph.encode.pre_tokenizers.compiler import pre_tokenizer_steps
from keras_tok.graph.tensors.texts import Texts
from keras_tok.graph.tensors.words import Words
from keras_tok.patterns.classes import check_pattern
from keras_tok.spec.known_patterns import NAMED_PATTERNS
from references.data import HARD_TEXTS
from tests.random_text import every_character, first_difference, random_texts

TEXTS = random_texts(4, 3000) + HARD_TEXTS
PATTERNS = [
    *NAMED_PATTERNS.values(),
    r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+",
    r" ?[^(\s|[.,!?…。，、।۔،])]+",
    r"[\p{Han}]+|[\p{Lu}\p{Lo}&&[^\p{Han}]]+\p{Ll}*",
    r"[一-龥぀-ゟ゠-ヿ]+|\s?[!-/:-~]+",
    r"^\s+|\s+$",
    r"\w+?\d|[\w-]{2}|\W",
    r"a(?=[ b])|.(?=[ b])b",
]


def words_of(splitter, texts):
    words = Words.of(Texts(tf.constant(texts)), tf.range(len(texts) + 1))
    for step in pre_tokenizer_steps([splitter], stay_bytes=False):
        words = step(words)
    rows = tf.RaggedTensor.from_row_splits(words.texts.strings, words.splits).to_list()
    return [[word.decode() for word in row] for row in rows]


def assert_splits_alike(splitter, reference, texts):
    expected = [[word for word, _ in reference.pre_tokenize_str(text)] for text in texts]
    assert first_difference(texts, words_of(splitter, texts), expected) is None


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_splits_as_in_oniguruma(pattern):
    splitter = spec.Split(spec.Pattern(pattern, "oniguruma"))
    assert_splits_alike(splitter, pre_tokenizers.Split(Regex(pattern), "isolated"), TEXTS)


@pytest.mark.parametrize("name", ["gpt2", "qwen2", "llama3", "cl100k"])
def test_every_short_run_of_the_kinds_that_a_named_pattern_tells_apart(name):
    rng = random.Random(0)
    texts = ["".join(each) for n in range(6) for each in itertools.product("s'1 \t\n!", repeat=n)]
    parts = [*"aSſé1²'’_!\x01\x02\x03\x04\0\x7f\r\x0b\x1c\u3000", "'re", "'LL", *" \n" * 5]
    texts += ["".join(rng.choices(rng.sample(parts, 5), k=16)) for _ in range(5000)]
    reference = pre_tokenizers.Split(Regex(NAMED_PATTERNS[name]), "isolated")
    splitter = spec.Split(spec.Pattern(NAMED_PATTERNS[name], "oniguruma"))
    assert_splits_alike(splitter, reference, texts)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", spec.Behavior.__args__)
@pytest.mark.parametrize("text", [" ", "--", "中"])
def test_every_behavior(text, behavior, invert):
    splitter = spec.Split(spec.Pattern(text), behavior, invert)
    assert_splits_alike(splitter, pre_tokenizers.Split(text, behavior, invert), TEXTS[:600])


def test_every_character_is_classed_as_in_oniguruma():
    characters = every_character()
    texts = [
        "".join(f"a{c}A{c}1" for c in characters[at : at + 500 : 3])
        for at in range(0, 0x33000, 500)
    ]
    pattern = NAMED_PATTERNS["o200k"]
    splitter = spec.Split(spec.Pattern(pattern, "oniguruma"))
    assert_splits_alike(splitter, pre_tokenizers.Split(Regex(pattern), "isolated"), texts)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"(?<=a)b", r"syntax at `\(\?<="),
        (r"(a)\1", "syntax at"),
        (r"a(?!bc)", "lookahead of more than one"),
        (r"a*", "no text at all"),
        (r"a++a", "possessive"),
        (r"\p{Emoji}", "property"),
        (r"(?i:ss)", "ligature"),
        (r"(?i:é)", "outside ASCII"),
        (r"(a{50}){50}", "count over 1000"),
        ("(" * 100, "nested"),
        (r"[a", "unfinished"),
        (r"a)", "unmatched"),
    ],
)
def test_what_re2_cannot_run_exactly_is_refused(pattern, cause):
    with pytest.raises(UnsupportedTokenizerError, match=cause):
        check_pattern(spec.Pattern(pattern, "oniguruma"))


def tiktoken_pieces(pattern, texts):
    """With every short run of bytes as a token, tiktoken's ids spell its pattern's matches."""
    texts = [text for text in texts if len(text.encode()) <= 40]
    runs = {raw[a:b] for raw in map(str.encode, texts) for b in range(41) for a in range(b)}
    ranks = {run: rank for rank, run in enumerate(sorted(runs - {b""}))}
    encoding = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return texts, [[encoding.decode([i]) for i in encoding.encode_ordinary(t)] for t in texts]


@pytest.mark.parametrize("pattern", [*PATTERNS[:7], r"\d{1,2}+ |\w+|^.|\S$"])
def test_a_pattern_splits_as_in_tiktoken(pattern):
    texts, expected = tiktoken_pieces(pattern, TEXTS[:1000])
    splitter = spec.Split(spec.Pattern(pattern, "fancy_regex"), "removed", invert=True)
    assert first_difference(texts, words_of(splitter, texts), expected) is None
