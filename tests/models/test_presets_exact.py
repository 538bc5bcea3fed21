"""Every built-in preset gives its reference's ids, and offsets into the caller's text."""

import hashlib
import json
import unicodedata
from functools import cache

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_tok as kt
from keras_tok.unicode.tables import named_set
from references.data import CORPORA, HARD_CASES, HARD_TEXTS, corpus, llama_cpp_cases, shared_path
from references.presets import REPOSITORIES, preset_reference
from tests.random_text import SEED_FACTOR, every_character, first_difference, random_texts

pytestmark = pytest.mark.network

PRESETS = list(REPOSITORIES)
FROM_PROTOS = ["xlm_roberta_base_multi", "albert_base_en_uncased"]
WITH_STORED_IDS = ["bert_base_en_uncased", "gpt2_base_en", *FROM_PROTOS]
SPECIAL = [
    "[CLS]",
    "[MASK]",
    "[mask]",
    "<s>",
    "<mask>",
    "<unk>",
    "<pad>",
    "<|endoftext|>",
    "x" * 101,
]

tokenizer_of = cache(kt.Tokenizer.from_preset)
reference_of = cache(preset_reference)


def tricky_texts():
    return HARD_TEXTS + random_texts(5, 2000 * SEED_FACTOR, extra=SPECIAL)


def assert_exact(preset, texts):
    expected = list(map(reference_of(preset).encode, texts))
    assert first_difference(texts, tokenizer_of(preset)(texts).to_list(), expected) is None


def known_to_the_reference(preset, text):
    """ALBERT follows Unicode 14, and its reference runs on Python's own tables.

    Where those are newer, this keeps the characters that Unicode 3.2 already had.
    """
    if not preset.startswith("albert") or unicodedata.unidata_version == "14.0.0":
        return text
    return "".join(c for c in text if unicodedata.ucd_3_2_0.category(c) != "Cn")


def with_offsets(preset, texts, unit):
    parts = (
        part.to_list() for part in tokenizer_of(preset).tokenize_with_offsets(texts, unit=unit)
    )
    return [list(zip(*row, strict=True)) for row in zip(*parts, strict=True)]


@pytest.mark.parametrize("preset", WITH_STORED_IDS)
def test_hard_cases(preset):
    assert tokenizer_of(preset)(HARD_TEXTS).to_list() == [case[preset] for case in HARD_CASES]


@pytest.mark.parametrize("preset", PRESETS)
def test_corpora(preset):
    digests = json.loads(shared_path("cases/corpus_digests.json").read_text())
    for name in CORPORA:
        if preset not in digests:
            assert_exact(preset, corpus(name))
            continue
        rows = tokenizer_of(preset)(corpus(name)).to_list()
        written = "".join(" ".join(map(str, row)) + "\n" for row in rows)
        assert hashlib.sha256(written.encode()).hexdigest() == digests[preset][name]["sha256"]


@pytest.mark.parametrize(("preset", "name"), [("gpt2_base_en", "gpt-2"), (PRESETS[0], "bert-bge")])
def test_llama_cpp_cases(preset, name):
    texts, expected = llama_cpp_cases(name)
    assert tokenizer_of(preset)(texts).to_list() == expected


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.wide
def test_every_assigned_code_point_between_two_letters(preset):
    unassigned = named_set("Cn")
    words = [f"a{c}b" for c in every_character() if not unassigned[ord(c)]]
    words = [known_to_the_reference(preset, word) for word in words]
    assert_exact(preset, [" ".join(words[at : at + 64]) for at in range(0, len(words), 64)])


@pytest.mark.parametrize("preset", PRESETS)
def test_seeded_texts(preset):
    assert_exact(preset, tricky_texts())


@pytest.mark.parametrize("preset", WITH_STORED_IDS)
@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(texts=st.lists(st.text(st.characters(exclude_categories=["Cs", "Cn"])), min_size=1))
def test_any_text(preset, texts):
    assert_exact(preset, [known_to_the_reference(preset, text) for text in texts])


@pytest.mark.parametrize("preset", FROM_PROTOS)
def test_a_long_text_scores_as_well_as_the_reference(preset):
    text = " ".join(corpus("english")[:3000])
    reference = reference_of(preset)
    ids, expected = tokenizer_of(preset)(text).numpy().tolist(), reference.encode(text)
    shift = preset.startswith("xlm")
    ours, theirs = (
        sum(reference.library.get_score(id_ - shift) for id_ in row) for row in (ids, expected)
    )
    assert ids[:8000] == expected[:8000]
    assert ours == pytest.approx(theirs, abs=0.25)


@pytest.mark.parametrize("preset", ["gpt2_base_en", "roberta_base_en"])
def test_byte_level_presets_decode_to_the_same_text(preset):
    texts = [text for text in tricky_texts() if "<mask>" not in text]
    decoded = tokenizer_of(preset).detokenize(tokenizer_of(preset)(texts))
    assert [text.decode() for text in decoded.numpy()] == texts


@pytest.mark.parametrize("preset", ["bert_base_en_uncased", "bert_base_multi", *PRESETS[3:5]])
@pytest.mark.parametrize("source", ["hard", *CORPORA])
def test_offsets_equal_the_reference(preset, source):
    texts = HARD_TEXTS if source == "hard" else corpus(source)[::3]
    encodings = reference_of(preset).library.encode_batch(texts, add_special_tokens=False)
    expected = [
        [(id_, *span) for id_, span in zip(e.ids, e.offsets, strict=True)] for e in encodings
    ]
    assert first_difference(texts, with_offsets(preset, texts, "char"), expected) is None


@pytest.mark.parametrize("preset", WITH_STORED_IDS)
def test_byte_and_character_offsets_name_the_same_text(preset):
    texts = tricky_texts()
    rows = zip(
        texts, with_offsets(preset, texts, "byte"), with_offsets(preset, texts, "char"), strict=True
    )
    for text, by_byte, by_char in rows:
        in_bytes = [(i, len(text[:a].encode()), len(text[:b].encode())) for i, a, b in by_char]
        assert by_byte == in_bytes, ascii(text)


@pytest.mark.parametrize("preset", FROM_PROTOS)
def test_sentencepiece_spans_are_in_order_and_spell_their_pieces(preset):
    tokenizer, texts = tokenizer_of(preset), tricky_texts()
    pieces, normalize = tokenizer.get_vocabulary(), reference_of(preset).library.normalize
    rows, spelled = with_offsets(preset, texts, "char"), 0
    assert [[id_ for id_, _, _ in row] for row in rows] == tokenizer(texts).to_list()
    for text, row in zip(texts, rows, strict=True):
        _, starts, ends = zip(*row, strict=True) if row else ((), (), ())
        assert (list(starts), list(ends)) == (sorted(starts), sorted(ends)), ascii(text)
        assert all(0 <= start <= end <= len(text) for _, start, end in row)
        folded = unicodedata.normalize("NFKD", text).lower()
        plain = folded == text and not any(map(unicodedata.combining, text))
        if plain and normalize(text).split("▁")[1:] == text.split():
            known = [span for span in row if span[0] != tokenizer.unknown_token_id]
            assert [text[a:b] for _, a, b in known] == [pieces[i].lstrip("▁") for i, _, _ in known]
            spelled += len(known)
    assert spelled > 1000


@pytest.mark.parametrize("preset", WITH_STORED_IDS)
def test_invalid_utf8_is_read_as_python_reads_it(preset):
    texts = [
        b"a\xffb",
        b"\xe4\xb8",
        b"\xad ok",
        b"\xed\xa0\x80",
        b"\xf0\x9f\x98 x\xc0\xaf",
        b"\0",
        b"",
    ]
    expected = [reference_of(preset).encode(text.decode(errors="replace")) for text in texts]
    assert tokenizer_of(preset)(tf.constant(texts)).to_list() == expected


def test_offsets_point_into_the_invalid_bytes():
    text = tf.constant([b"a\xe4\xb8 b"])
    spans = [span for _, *span in with_offsets("gpt2_base_en", text, "byte")[0]]
    assert spans == [[0, 1], [1, 3], [3, 5]]
