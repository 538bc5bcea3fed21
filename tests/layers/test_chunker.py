import pickle
import random
import re
from functools import cache
from itertools import pairwise

import keras
import pytest
import sentencepiece
import tensorflow as tf

import keras_tok as kt
from references.data import HARD_TEXTS
from references.pins import pinned_address
from tests.layers.small import KINDS, SENTENCES, bert, of_kind, plain, proto, reference

PARTS = [word for sentence in SENTENCES for word in sentence.split()]
PARTS += [
    "3.14",
    "x" * 150,
    "नमस्ते।",
    "هل؟",
    "今日は晴れ。明日は雨、たぶん",
    "[SEP]",
    "e\u0301",
    "\x00",
]
GAPS = [" "] * 24 + [". "] * 3 + ["\n", "\r\n", "\n\n", " \n \n ", "  ", "\t", "\u3000", ""]
LEVELS = [
    r"\S(?=[ \r]*\n\s*\n)",
    r"\S(?=[^\S\n]*\n)",
    r"[.!?…][\"')]*(?=\s)|[。।؟\uff01](?![。।؟.!])",
    r"\S(?=\s)",
]


def documents(seed, count=12):
    pick = random.Random(seed)
    made = [
        "".join(pick.choice(PARTS) + pick.choice(GAPS) for _ in range(pick.randrange(300)))
        for _ in range(count)
    ]
    return [*made, "", " \n ", " ".join(HARD_TEXTS)[:3000], "好" * 99, "a" + " " * 99 + "b"]


def check(chunks, texts, count, budget, overlap):
    """`count` gives the tokens of each of a list of texts."""
    chunks = plain(chunks)
    assert chunks["sample_index"] == sorted(chunks["sample_index"])
    assert max(count(chunks["text"])) <= budget
    repeats, better = [], []
    for index, text in enumerate(texts):
        own = [place for place, sample in enumerate(chunks["sample_index"]) if sample == index]
        spans = [chunks["offsets"][place] for place in own]
        pieces = [text[start:end] for start, end in spans]
        assert pieces == [chunks["text"][place] for place in own]
        assert all(re.fullmatch(r"(?s)((    | *\t)[ \t]*)?\S(.*\S)?", piece) for piece in pieces)
        for (_, end), (start, _) in pairwise([(0, 0), *spans, (len(text), 0)]):
            assert not text[end:start].strip()
        levels = [{found.end() for found in re.finditer(level, text)} for level in LEVELS]
        for (start, end), (next_start, next_end) in pairwise(spans):
            assert start < next_start
            assert end < next_end
            if next_start < end:
                assert not text[next_start - 1].isalnum()
                repeats.append(text[next_start:end])
            rank = next((n for n, level in enumerate(levels) if end in level), len(levels))
            cuts = set().union(*levels[:rank])
            better += [text[start:cut] for cut in cuts if max(start, end - 999) < cut < end + 300]
    assert bool(repeats) == bool(overlap)
    if overlap:
        assert max(count(repeats)) <= overlap
    else:
        missed = [
            p for p, n in zip(better, count(better), strict=True) if budget / 2 <= n <= budget
        ]
        assert not missed


@pytest.mark.parametrize(("max_tokens", "overlap"), [(24, 0), (40, 12)])
@pytest.mark.parametrize("kind", KINDS)
def test_chunks_fit_and_cover_the_text_and_end_at_the_best_boundary(kind, max_tokens, overlap):
    tokenizer, texts = of_kind(kind), documents(f"{kind} {overlap}")
    chunker = kt.Chunker(
        tokenizer, max_tokens, overlap=overlap, add_special_tokens=False, offset_unit="char"
    )

    def count(pieces):
        if kind == "sentencepiece_bpe":
            model = proto(model_type="bpe", byte_fallback=True)
            return list(
                map(len, sentencepiece.SentencePieceProcessor(model_proto=model).encode(pieces))
            )
        return plain(tokenizer(pieces).row_lengths() - int(kind == "word"))  # its end token

    check(chunker(texts), texts, count, max_tokens, overlap)


@pytest.mark.network
@pytest.mark.parametrize(
    ("repository", "overlap"),
    [
        ("FacebookAI/roberta-base", 0),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", 30),
        ("google-t5/t5-small", 0),
    ],
)
@pytest.mark.wide
def test_chunks_fit_by_the_count_of_the_reference(repository, overlap):
    theirs, texts = reference(repository), documents(repository)
    tokenizer = kt.Tokenizer.from_preset(pinned_address(repository))
    chunks = kt.Chunker(tokenizer, 34, overlap=overlap, offset_unit="char")(texts)
    taken = len(theirs.encode("").ids)
    count = lambda pieces: [len(each.ids) - taken for each in theirs.encode_batch(pieces)]  # noqa: E731
    check(chunks, texts, count, 34 - taken, overlap)


@cache
def by_character():
    return kt.Chunker(of_kind("codepoint"), 20, offset_unit="byte")


@pytest.mark.parametrize(
    "chunks",
    [
        ["It is late. Go\n\n", "on. Now\nplease"],
        ["It is late. Go\r\n", "on. Now please"],
        ["It is so late. ", "Go on now please"],
        ['He said "late." ', "Go on now please"],
        ["The value 3.14 is ", "right enough"],
        ["We are home. ", "Dr. No is not here"],
        ["今日はとても良い天気です。", "明日は雨が降る、たぶんね"],
        ["彼は「とても良い天気だ。」", "と言いました、たぶんね"],
        ["यह एक वाक्य है। ", "यह दूसरा वाक्य है"],
        ["هل هذا جيد جدا؟ ", "نعم هو جيد جدا"],
        ["a" * 20, "a" * 5],
    ],
)
def test_boundaries(chunks):
    assert plain(by_character()(["".join(chunks)])["text"]) == [each.strip() for each in chunks]


def test_bytes_that_are_not_utf8_keep_their_places_and_an_empty_batch_has_no_chunks():
    assert plain(by_character()([" é".encode(), b"caf\xe9 au lait, s'il vous pla\xeet"])) == {
        "text": ["é", "caf\ufffd au lait, s'il", "vous pla\ufffdt"],
        "offsets": [[1, 3], [0, 18], [19, 29]],
        "sample_index": [0, 1, 1],
    }
    assert by_character()([])["offsets"].shape == (0, 2)
    assert plain(by_character()("one")["sample_index"]) == [0]
    with pytest.raises(ValueError, match="flat batch"):
        by_character()([["a"], ["b"]])


def test_a_character_that_does_not_fit_is_named():
    with pytest.raises(
        ValueError, match="Character 2 of the text in row 1 takes 4 .* `max_tokens`"
    ):
        kt.Chunker(kt.ByteTokenizer(), 3)(["fine", "a 🙂"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_tokens": 2}, ValueError, "at least 3"),
        ({"max_tokens": 6, "overlap": 4}, ValueError, "less than 4"),
        ({"max_tokens": 4, "prefix": "the cat "}, ValueError, "any prefix take 4"),
        ({"max_tokens": 6, "prefix": ["a"]}, TypeError, "`prefix` is a string"),
        ({"max_tokens": 6, "separators": "\n"}, TypeError, "list of strings"),
        ({"max_tokens": 6, "separators": [""]}, ValueError, "empty string"),
    ],
)
def test_options_that_cannot_work(options, error, message):
    with pytest.raises(error, match=message):
        kt.Chunker(bert(), **options)


@pytest.mark.wide
def test_separators_and_the_template_in_a_model_a_dataset_and_an_export(tmp_path):
    chunker = kt.Chunker(bert(), 8, separators=["|", ";"])
    texts = tf.constant(["a b c | a ; b c a b ; c\n\na b"])
    expected = ["a b c |", "a ; b c a b", "; c\n\na b"]
    text = keras.Input((), dtype="string")
    keras.Model(text, pickle.loads(pickle.dumps(chunker))(text)).save(tmp_path / "m.keras")
    assert plain(keras.models.load_model(tmp_path / "m.keras")(texts)["text"]) == expected
    iterator = iter(tf.data.Dataset.from_tensors(texts).map(chunker).unbatch())
    next(iterator)
    tf.train.Checkpoint(iterator).save(tmp_path / "iterator")
    assert [plain(chunk["text"]) for chunk in iterator] == expected[1:]
    kt.export_saved_model(chunker, tmp_path / "served")
    served = tf.saved_model.load(tmp_path / "served").signatures["serving_default"]
    assert plain(served(text=texts)["text"]) == expected


@pytest.mark.parametrize(
    "chunks",
    [
        ["# A\n\naaaaaa\n\n", "## B\n\nbb\n\ncc"],
        ["aaaaaaaaaa\n", "# B\nb\n## C\ncccc"],
        ["aaaaaaaaaa\n", "B\n===\nb\n\ncccc"],
        ["aa\n\n", "# A long title\nbb ", "cccc"],
        ["aaaaaaaaaa\n\n", "# A\n## B\nbbbb"],
        ["aa\n", "```\nb b\n\n# c\nd\n```\n", "ee"],
        ["aaaaaaa\n~~~\nb\n# c\n", "  dd dd dd\neeee\n~~~"],
        ["# A\n", "```\nb b\n\n# c\ndd\n```"],
        ["def f(a, b, c, d):\n", "    return a + b"],
    ],
)
def test_chunks_follow_the_structure_of_markdown(chunks):
    assert plain(by_character()(["".join(chunks)])["text"]) == [each.rstrip() for each in chunks]


def test_indentation_that_leaves_no_room_is_left_out():
    assert plain(by_character()(["a\n" + " " * 30 + "bb cc"])["text"]) == ["a", "bb cc"]


def markdown(pick):
    """A document, and the spans of its headings and of its blocks."""
    text, headings, blocks = "", [], []

    def words(most):
        return " ".join(pick.choices(PARTS[:-8], k=pick.randint(1, most)))

    for _ in range(40):
        start, kind = len(text), pick.random()
        if kind < 0.25:
            text += f"{'#' * pick.randint(1, 4)} {words(2)}"
            headings.append((start, len(text)))
            text += f"\n\n{words(30)}"
        elif kind < 0.5:
            lines = (
                pick.choice(["", "  ", "    ", "# "]) + words(3) for _ in range(pick.randint(1, 8))
            )
            text += "```py\n" + "\n".join(lines) + "\n```"
            blocks.append((start, len(text)))
        else:
            text += words(30) + "."
        text += "\n\n"
    return text, headings, blocks


@pytest.mark.parametrize(
    "options",
    [{}, {"overlap": 12, "prefix": "the cat: "}, {"separators": ["\n## ", "\n\n"]}],
    ids=str,
)
def test_no_chunk_ends_in_a_heading_or_in_a_block_that_fits(options):
    tokenizer, prefix = of_kind("byte_pair"), options.get("prefix", "")
    chunker = kt.Chunker(tokenizer, 80, offset_unit="char", **options)
    for seed in range(8):
        text, headings, blocks = markdown(random.Random(seed))
        chunks = plain(chunker([text]))
        spans = chunks["offsets"]
        assert chunks["text"] == [prefix + text[start:end] for start, end in spans]
        assert max(tokenizer(chunks["text"]).row_lengths()) <= 80
        assert not any(text[end:start].strip() for (_, end), (start, _) in pairwise(spans))
        assert not [(a, b) for a, b in headings for _, end in spans if a < end <= b]
        for a, b in blocks:
            if len(tokenizer(prefix + text[a:b])) <= 80:
                assert any(start <= a and b <= end for start, end in spans)
            starts = [start for start, _ in spans if a < start < b]
            assert all(
                text[:start].rpartition("\n")[2].strip() or text[start - 1] == "\n"
                for start in starts
            )


def test_white_space_that_ends_a_text_is_not_the_next_ones_indentation():
    chunks = plain(kt.Chunker(of_kind("byte_pair"), 80)([" " * 8, "the cat\n\t", "a dog"]))
    assert (chunks["text"], chunks["sample_index"]) == (["the cat", "a dog"], [1, 2])
