import random
import re
from collections import Counter

import pytest
import tensorflow as tf
import tokenizers

import keras_tok as kt
from keras_tok.spec import Bytes, Spec
from keras_tok.training.corpus import Corpus, Job
from keras_tok.training.from_sample import _sample
from references import trainers
from tests.formats.samples import file_with

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def sentences(count, seed=0):
    """Made-up words, of which a few are common and many are rare."""
    spelling = random.Random(0)
    syllables = [a + b for a in "bcdklmnprstT" for b in ("a", "e", "i", "o", "é", "an", "er")]
    words = ["".join(spelling.choices(syllables, k=spelling.randint(1, 3))) for _ in range(400)]
    weights, rng = [1 / rank for rank in range(1, 401)], random.Random(seed)
    return [" ".join(rng.choices(words, weights, k=9)) + rng.choice(".,!") for _ in range(count)]


TEXTS = sentences(400)


def test_words_follow_the_special_tokens_by_falling_count_as_in_transformer_xl():
    texts = [*TEXTS, "<unk> <unk> <unk>"]
    tokenizer = kt.WordTokenizer.train(
        texts, vocabulary_size=200, split="whitespace", end_token="<eos>"
    )
    counts = Counter(word for text in TEXTS for word in text.split())
    expected = ["<eos>", "<unk>", *(word for word, _ in counts.most_common(198))]
    assert tokenizer.get_vocabulary() == expected


@pytest.mark.parametrize(
    ("cls", "reference", "size"),
    [
        (kt.models.BertTokenizer, trainers.their_word_pieces, 200),
        (kt.BytePairTokenizer, trainers.their_byte_pairs, 400),
        (
            kt.SentencePieceTokenizer,
            lambda texts, size: trainers.their_sentence_pieces(texts, size, "unigram"),
            150,
        ),
    ],
    ids=["WordPiece", "BPE", "Unigram"],
)
def test_a_vocabulary_repeats_and_is_as_good_as_the_librarys_own(cls, reference, size):
    first, second = (cls.train(iter(TEXTS), vocabulary_size=size) for _ in range(2))
    assert first.get_vocabulary() == second.get_vocabulary()
    assert first.vocabulary_size() == size
    held_out = sentences(200, seed=1)
    assert len(first(held_out).values) <= 1.02 * reference(TEXTS, size)(held_out)


@pytest.mark.parametrize(
    ("cls", "options", "template"),
    [
        (kt.models.BertTokenizer, {"lowercase": True}, ["[CLS]", "[MASK]", "<x>", "[SEP]"]),
        (kt.models.GPT2Tokenizer, {}, ["<|endoftext|>", "<x>"]),
        (kt.models.RobertaTokenizer, {}, ["<s>", "<mask>", "<x>", "</s>"]),
        (kt.models.XLMRobertaTokenizer, {"model_type": "bpe"}, ["<s>", "<mask>", "<x>", "</s>"]),
        (kt.models.AlbertTokenizer, {"model_type": "bpe"}, ["[CLS]", "[MASK]", "<x>", "[SEP]"]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_family_learns_by_its_own_rules_and_saves_and_exports(cls, options, template, tmp_path):
    typed = "".join(template if cls is kt.models.GPT2Tokenizer else template[1:-1])
    data = [text + typed for text in TEXTS]
    tokenizer = cls.train(data, vocabulary_size=320, special_tokens=["<x>"], **options)
    assert (type(tokenizer), tokenizer.vocabulary_size()) == (cls, 320)
    learned = set(tokenizer.get_vocabulary()) - set(tokenizer.special_tokens)
    assert not [token for token in learned if len(token.lstrip("#")) > 1 and "x" in token]
    uncased = cls in (kt.models.BertTokenizer, kt.models.AlbertTokenizer)
    assert any("T" in token or "é" in token for token in learned) != uncased

    tokenizer.save_to_preset(tmp_path / "saved")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.warn", lambda *_, **__: None)  # differences have tests of their own
        tokenizer.export_to_transformers(tmp_path)
    exported = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    loaded = kt.Tokenizer.from_preset(tmp_path / "saved")
    assert loaded.get_vocabulary() == tokenizer.get_vocabulary()
    ids = kt.Preprocessor(loaded)(TEXTS[0] + typed)["token_ids"].numpy().tolist()
    assert ids == exported.encode(TEXTS[0] + typed).ids
    assert [loaded.id_to_token(i) for i in ids if i in loaded.special_token_ids] == template


def test_lists_datasets_and_files_give_one_vocabulary(tmp_path):
    file_with(tmp_path, "a.txt", "b a\nb")
    file_with(tmp_path, "b.jsonl", '{"Text": "c b c"}')
    dataset = tf.data.Dataset.from_tensor_slices(["b a", "b", "c b c"]).batch(2)
    for source in (
        {"data": [b"b a", ["b", "c b c"]]},
        {"data": dataset},
        {"files": tmp_path / "*"},
    ):
        tokenizer = kt.WordTokenizer.train(**source, vocabulary_size=4)
        assert tokenizer.get_vocabulary() == ["<unk>", "b", "c", "a"]


@pytest.mark.parametrize(
    "cls",
    [kt.WordTokenizer, kt.WordPieceTokenizer, kt.BytePairTokenizer, kt.models.XLMRobertaTokenizer],
)
@pytest.mark.parametrize(("size", "advice"), [(1, "at least"), (10**6, "at most")])
def test_a_size_that_cannot_work_names_one_that_does(cls, size, advice):
    with pytest.raises(ValueError, match=f"vocabulary_size={size} is too") as refusal:
        cls.train(TEXTS[:30], vocabulary_size=size)
    named = int(re.search(rf"Pass {advice} (\d+)", str(refusal.value))[1])
    assert cls.train(TEXTS[:30], vocabulary_size=named).vocabulary_size() == named


def test_the_sample_keeps_to_its_size_and_draws_from_the_whole_corpus():
    texts = (f"{number:05} {'é' * 3000 * (number % 1000 == 0)}" for number in range(20_000))
    sample = _sample(Job(Corpus(texts, None, None), 10, ()), Spec(Bytes()), 12_000)
    assert 8_000 < sum(map(len, sample)) <= 12_000
    assert {passage.decode()[:2] for passage in sample} >= {f"{n:02}" for n in range(20)}


@pytest.mark.parametrize(
    ("cls", "arguments", "cause"),
    [
        (kt.WordTokenizer, {}, "either as `data` or as `files`"),
        (kt.WordTokenizer, {"data": "corpus.txt"}, "give a path as `files`"),
        (kt.WordTokenizer, {"data": ["a", None]}, "Item 1 of the data is None"),
        (kt.WordTokenizer, {"data": tf.data.Dataset.range(3)}, "Select the text first"),
        (kt.WordTokenizer, {"data": ["a"], "lower": True}, "no option `lower`.*lowercase"),
        (kt.WordTokenizer, {"data": ["a"], "output_dtype": "int8"}, "output_dtype"),
        (kt.SentencePieceTokenizer, {"data": ["a"], "model_type": "BPE"}, "'unigram', 'bpe'"),
        (kt.SentencePieceTokenizer, {"data": ["", " "]}, "no text to learn from"),
        (kt.ByteTokenizer, {"data": ["a"]}, "no vocabulary to learn"),
    ],
)
def test_a_slip_in_the_arguments_says_what_to_change(cls, arguments, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        cls.train(vocabulary_size=10, **arguments)


@pytest.mark.parametrize(
    "cls", [kt.WordTokenizer, kt.models.BertTokenizer, kt.BytePairTokenizer, kt.models.T5Tokenizer]
)
def test_a_cap_gives_a_smaller_vocabulary_where_the_text_is_small(cls):
    texts = ["the cat sat on the mat"] * 3
    assert 5 < cls.train(texts, max_vocabulary_size=5000).vocabulary_size() < 400
    with pytest.raises(TypeError, match="either `vocabulary_size`"):
        cls.train(texts)


def test_a_roles_token_counts_towards_the_size():
    words = kt.WordTokenizer.train(["b a b c"], max_vocabulary_size=3, pad_token="<pad>")
    assert (words.get_vocabulary(), words.pad_token_id) == (["<pad>", "<unk>", "b"], 0)


def test_tokenizers_without_trainers_is_named_before_the_corpus_is_read(monkeypatch):
    monkeypatch.delattr("tokenizers.trainers")
    texts = iter(["a b"])
    for cls in (kt.WordPieceTokenizer, kt.models.GPT2Tokenizer):
        with pytest.raises(ImportError, match="needs `tokenizers` 0.x"):
            cls.train(texts, vocabulary_size=300)
    assert list(texts) == ["a b"]


@pytest.mark.parametrize("cls", [kt.models.T5Tokenizer, kt.SentencePieceTokenizer])
@pytest.mark.parametrize("sample_bytes", [4000, 2**20])
def test_every_character_of_the_data_gets_a_token(cls, sample_bytes):
    texts = [f"the cat sat on mat {number}" for number in range(3000)] + ["Why? X!", "Z"]
    tokenizer = cls.train(texts, max_vocabulary_size=160, sample_bytes=sample_bytes)
    assert set("Why?X!Z") <= set(tokenizer.get_vocabulary())


def test_the_rarest_characters_go_where_the_size_has_no_room_for_them():
    texts = ["ab ba " * 50] * 300 + ["".join(map(chr, range(0x4E00, 0x4E14)))]
    assert kt.SentencePieceTokenizer.train(texts, vocabulary_size=7).vocabulary_size() == 7
