"""The characters of a CTC model, against transformers' `Wav2Vec2CTCTokenizer`."""

import json
import random

import pytest
import tokenizers
import transformers

import keras_tok as kt
from references.data import HARD_TEXTS
from tests.formats import samples
from tests.formats.kinds import check_survives
from tests.layers.small import plain, untraced

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ABEHLOS'.", "CH"]
IDS = {name: index for index, name in enumerate(LETTERS)}
OTHERS = {name: index for index, name in enumerate([*"ABEHLO|", "[UNK]", "[PAD]"])}
TEXTS = ["HELLO  BOB", " A|B ", "hello ß", "A <unk> B <s>", "A CH B", "A [UNK] B", *HARD_TEXTS]


def folder_of(path, vocabulary=IDS, **config):
    files = {"vocab.json": vocabulary, "config.json": {"model_type": "wav2vec2"}}
    return samples.write(path, files | {"tokenizer_config.json": config})


def frames(size, blank):
    draw = random.Random(0)
    choices = [*range(size), *[blank] * 5]
    return [
        [id_ for id_ in draw.choices(choices, k=length % 12) for _ in range(draw.randint(1, 3))]
        for length in range(200)
    ]


def compare(ours, theirs):
    rows = frames(len(theirs), theirs.pad_token_id)
    assert (ours.vocabulary_size(), ours.pad_token_id) == (len(theirs), theirs.pad_token_id)
    with untraced():
        assert (
            plain(kt.Preprocessor(ours, padding="none")(TEXTS)["token_ids"])
            == theirs(TEXTS)["input_ids"]
        )
        for options in ({}, {"group_tokens": False}):
            assert ours.decode(rows, **options) == [theirs.decode(row, **options) for row in rows]
    stream = kt.DecodeStream(ours)
    streamed = ["".join(map(stream.step, row)) + stream.flush() for row in rows]
    assert streamed == list(map(theirs.decode, rows))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_lower_case": True},
        {"vocabulary": OTHERS, "pad_token": "[PAD]", "unk_token": "[UNK]"},
        {"vocabulary": {"eng": OTHERS, "fra": IDS}, "target_lang": "fra"},
    ],
    ids=["plain", "lowercase", "fine-tuned", "several languages"],
)
def test_labels_and_frames_are_transformers(options, tmp_path):
    theirs = transformers.Wav2Vec2CTCTokenizer.from_pretrained(folder_of(tmp_path, **options))
    compare(kt.Tokenizer.from_preset(tmp_path), theirs)
    theirs.save_pretrained(tmp_path / "again")
    again = transformers.Wav2Vec2CTCTokenizer.from_pretrained(tmp_path / "again")
    compare(kt.Tokenizer.from_preset(tmp_path / "again"), again)


@pytest.mark.network
def test_the_published_model():
    name = "facebook/wav2vec2-base-960h"
    compare(
        kt.Tokenizer.from_preset(f"hf://{name}"), transformers.AutoTokenizer.from_pretrained(name)
    )


def test_a_blank_parts_two_equal_letters_even_where_special_tokens_are_skipped(tmp_path):
    tokenizer = kt.Tokenizer.from_preset(folder_of(tmp_path / "model"))
    row = [IDS[name] for name in ["H", "H", "E", "L", "<pad>", "L", "O", "|", "</s>"]]
    assert plain(kt.Detokenizer(tokenizer)([row, row[::-1]])) == ["HELLO", "OLLEH"]
    check_survives(tokenizer, ["A BB"], [[5, 4, 6, 6]], ["A B"], tmp_path)
    tokenizer.export_to_transformers(tmp_path / "out")
    exported = tokenizers.Tokenizer.from_file(str(tmp_path / "out/tokenizer.json"))
    assert exported.encode("A BB").ids == [5, 4, 6, 6]
    assert exported.decode(row[:-2], skip_special_tokens=False) == "HELLO"


def test_the_ctc_decoder_of_a_tokenizer_json_is_that_of_tokenizers(tmp_path):
    reference = tokenizers.Tokenizer(tokenizers.models.WordLevel(IDS, "<unk>"))
    reference.decoder = tokenizers.decoders.CTC()
    path = samples.file_with(tmp_path, "tokenizer.json", json.loads(reference.to_str()))
    rows = frames(len(IDS), 0)
    assert kt.Tokenizer.from_file(path).decode(rows) == reference.decode_batch(rows)


def test_any_tokenizer_merges_repeats_on_request():
    assert kt.ByteTokenizer().decode([list(b"aab"), list(b"bb")], group_tokens=True) == ["ab", "b"]


def test_retraining_gives_characters_and_no_merges(tmp_path):
    tokenizer = kt.Tokenizer.from_preset(folder_of(tmp_path))
    again = tokenizer.retrain(["OUI OUI"] * 3, max_vocabulary_size=99)
    assert again.get_vocabulary() == [*LETTERS[:4], "CH", *"IOU|"]
