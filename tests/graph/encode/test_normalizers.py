import random
import sys
import unicodedata

import pytest
import tensorflow as tf
from tokenizers import Regex, normalizers

from keras_tok import spec
from keras_tok.graph.encode.normalizers.compiler import normalizer_steps
from keras_tok.graph.tensors.texts import Texts, run_steps
from keras_tok.unicode.normal_forms import combining_classes, compositions
from tests.random_text import every_character, first_difference, random_texts

CASES = {
    "bert": (spec.BertNormalize(), normalizers.BertNormalizer(lowercase=False)),
    "bert uncased": (spec.BertNormalize(True, True, True, True), normalizers.BertNormalizer()),
    **{
        form: (spec.UnicodeNormalize(form), getattr(normalizers, form)())
        for form in ("NFC", "NFD", "NFKC", "NFKD")
    },
    "lowercase": (spec.Lowercase(), normalizers.Lowercase()),
    "strip accents": (spec.StripAccents(), normalizers.StripAccents()),
    "nmt": (spec.Nmt(), normalizers.Nmt()),
    "strip": (spec.Strip(), normalizers.Strip()),
    "prepend": (spec.Prepend("▁"), normalizers.Prepend("▁")),
    "literal": (spec.Replace(spec.Pattern("''"), "\\1"), normalizers.Replace("''", "\\1")),
    "regex": (
        spec.Replace(spec.Pattern(r"\s+", "oniguruma"), " "),
        normalizers.Replace(Regex(r"\s+"), " "),
    ),
}


def normalized(step, texts, *, tracked=False):
    start = Texts.tracked(tf.constant(texts)) if tracked else Texts(tf.constant(texts))
    result = run_steps(normalizer_steps([step]), start)
    if tracked:
        assert len(result.alignments) == sum(map(len, result.strings.numpy()))
    return [text.decode() for text in result.strings.numpy()]


def all_characters():
    characters = every_character()
    return ["a".join(characters[at : at + 2000]) for at in range(0, len(characters), 2000)]


def combining_sequences():
    rng = random.Random(0)
    pairs, marks = list(compositions(17).items()), list(map(chr, combining_classes(17)))
    pairs = pairs[::300] + pairs[11172:]  # a few Hangul syllables, and everything else
    texts = []
    for code, (first, second) in pairs * 3:
        other = rng.choice(pairs)[1]
        parts = [chr(code), first, second, second, *other, *rng.sample(marks, 2)]
        texts += [first + second, first + "".join(rng.choices(parts, k=rng.randint(1, 5)))]
    return texts


@pytest.mark.parametrize("name", CASES)
def test_a_normalizer_equals_its_namesake(name):
    step, reference = CASES[name]
    tricky = random_texts(1, 1500) + combining_sequences()
    texts = tricky + all_characters()
    expected = [reference.normalize_str(text) for text in texts]
    assert first_difference(texts, normalized(step, texts), expected) is None
    assert normalized(step, tricky, tracked=True) == expected[: len(tricky)]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="only Python 3.11 has Unicode 14")
def test_python_fold_equals_python():
    sigmas = random_texts(2, 3000, extra=["Σ", "ΣΣ", "𝚺", "ʰ", ".", "A"] * 20, most_parts=7)
    texts = sigmas + all_characters()
    decomposed = (unicodedata.normalize("NFKD", text) for text in texts)
    expected = ["".join(c for c in t if not unicodedata.combining(c)).lower() for t in decomposed]
    assert first_difference(texts, normalized(spec.PythonFold(), texts), expected) is None


def test_collapse_whitespace_equals_str_split():
    texts = random_texts(3, 1000)
    expected = [" ".join(text.split()) for text in texts]
    assert normalized(spec.CollapseWhitespace(), texts) == expected


def test_unicode_17_composes_what_unicode_9_did_not_know():
    dives_akuru = "\U00011935\U00011930"
    assert normalized(spec.UnicodeNormalize("NFC", 17), [dives_akuru]) == ["\U00011938"]
    assert normalized(spec.UnicodeNormalize("NFC", 9), [dives_akuru]) == [dives_akuru]


def test_a_long_run_of_marks_is_normalised():
    text = "a" + "\u0301\u0323" * 20_000
    expected = "\u1ea1" + "\u0323" * 19_999 + "\u0301" * 20_000
    assert normalized(spec.UnicodeNormalize("NFC"), [text]) == [expected]


def test_an_endless_chain_of_compositions_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="32 combining characters in a row"):
        normalized(spec.UnicodeNormalize("NFC", 17), ["\U00016d67" * 1000])
