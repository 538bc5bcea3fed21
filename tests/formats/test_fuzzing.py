"""Every reader either reads a damaged file or says what is wrong with it. Nothing else happens."""

import copy
import gzip
import json
import os
import random
from functools import partial

import pytest

import keras_tok as kt
from keras_tok.formats.saved import spec_document
from keras_tok.formats.tokenizer_json.read import spec_from_tokenizer_json
from tests.formats import samples
from tests.formats.samples import read_texts
from tests.random_text import SEED_FACTOR

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROUNDS = 120 * SEED_FACTOR
COMPILED = 2 * SEED_FACTOR  # of the files that still read, this many are also compiled and run
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    7,
    2**40,
    0.5,
    float("inf"),
    "",
    "A",
    "é é",
    [],
    [[]],
    {},
    {"a": 1},
]


def damaged_bytes(rng, raw):
    raw = bytearray(raw)
    for _ in range(rng.choice([1, 1, 3])):
        # Most of a proto is its character map, so the start gets its share of the damage.
        place = rng.randrange(min(len(raw), rng.choice([3000, len(raw)])) + 1)
        odd = rng.choice([b"", b"\n", b" ", b"\0", b'"', b"\xff", b"9" * 30, rng.randbytes(2)])
        raw[place : place + rng.choice([0, 1, len(odd), 40, len(raw)])] = odd
    return bytes(raw)


def damaged_json(rng, document):
    document = node = copy.deepcopy(document)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if node[key] and isinstance(node[key], dict | list) and rng.random() < 0.8:
            node = node[key]
        elif rng.random() < 0.2:
            del node[key]
            return document
        else:
            node[key] = rng.choice(ODD_VALUES)
            return document


def bert_folder():
    token = {"content": "<new>", "lstrip": True, "special": True}
    return {
        "vocab.txt": "\n".join(samples.BERT_TOKENS),
        "tokenizer_config.json": {
            "tokenizer_class": "BertTokenizer",
            "do_lower_case": True,
            "padding_side": "left",
            "unk_token": "[UNK]",
            "added_tokens_decoder": {"11": token},
        },
        "special_tokens_map.json": {"mask_token": token, "additional_special_tokens": ["<x>"]},
        "added_tokens.json": {"more": 12},
    }


def gpt2_folder():
    vocabulary, merges = samples.vocabulary_and_merges()
    return {"vocab.json": json.loads(vocabulary), "merges.txt": merges}


def saved_folder():
    document = spec_document(spec_from_tokenizer_json(samples.word_piece_json(), "sample"))
    options = {"class": "BertTokenizer", "options": {"sequence_length": 4}}
    return {"keras_tok.json": json.loads(json.dumps(document | options))}


FOLDERS = {
    "vocab.txt and transformers' files": bert_folder,
    "vocab.json and merges.txt": gpt2_folder,
    "SentencePiece": lambda: {"tokenizer.model": samples.proto()},
    "tiktoken": lambda: {"small.tiktoken": samples.tiktoken_file()},
    "BPE json": lambda: {"tokenizer.json": samples.byte_level_json()},
    "WordPiece json": lambda: {"tokenizer.json": samples.word_piece_json()},
    "Unigram json": lambda: {"tokenizer.json": samples.unigram_json()},
    "saved": saved_folder,
}


@pytest.mark.parametrize("kind", FOLDERS)
@pytest.mark.wide
def test_a_damaged_tokenizer_loads_or_is_refused_with_a_cause(kind, tmp_path, monkeypatch):
    rng, files = random.Random(kind), FOLDERS[kind]()
    monkeypatch.setattr(kt.Tokenizer, "_construct", classmethod(partial))
    read, refusals = [], []
    for _ in range(ROUNDS):
        name = rng.choice(list(files))
        path = samples.write(tmp_path, files) / name
        if isinstance(files[name], dict) and rng.random() < 0.8:
            samples.write(tmp_path, {name: damaged_json(rng, files[name])})
        else:
            path.write_bytes(damaged_bytes(rng, path.read_bytes()))
        try:
            if kind == "tiktoken":
                read.append(kt.Tokenizer.from_file(path, pattern="gpt2"))
            else:
                read.append(kt.Tokenizer.from_preset(tmp_path))
        except ValueError as error:
            refusals.append(str(error))
    assert min(len(read), len(refusals)) >= ROUNDS // 30
    assert [message for message in refusals if str(tmp_path) not in message] == []

    compiled = 0
    for compile_layer in read:
        try:
            tokenizer = compile_layer(sequence_length=None)
        except kt.UnsupportedTokenizerError:
            continue
        ids = tokenizer(samples.TEXTS)
        assert ids.values.numpy().max() < tokenizer.vocabulary_size()
        if (compiled := compiled + 1) == COMPILED:
            break
    assert compiled == COMPILED


CORPORA = {
    "a.txt": (b"one\ntwo \xc3\xa9\n" * 9, ["one", "two é"] * 9),
    "a.jsonl": (b'{"text": "one", "n": [1]}\n{"text": "\\u00e9"}\n' * 9, ["one", "é"] * 9),
    "a.csv": (b"id,text\n" + b'1,a\n2,"b, ""c""\nd"\n' * 9, ["a", 'b, "c"\nd'] * 9),
    "a.tsv": (("id\ttext\n" + "1\tone\n" * 9).encode("utf-16"), ["one"] * 9),
    "a.jsonl.gz": (gzip.compress(b'{"text": "one"}\n' * 9, mtime=0), ["one"] * 9),
}


@pytest.mark.parametrize("name", CORPORA)
def test_a_damaged_corpus_keeps_its_other_texts_or_names_its_line(name, tmp_path):
    rng, path = random.Random(name), tmp_path / name
    content, whole = CORPORA[name]
    read, refusals = [], []
    for _ in range(ROUNDS * 3):
        path.write_bytes(damaged := damaged_bytes(rng, content))
        try:
            texts = [text.decode() for text in read_texts(str(path))]
        except ValueError as error:
            refusals.append(str(error))
            continue
        read.append(texts)
        # The texts well before the first damaged byte are those of the whole file.
        same = len(os.path.commonprefix([damaged, content]))
        before = max(0, len(whole) * same // len(content) - 3)
        assert texts[:before] == whole[:before]
    assert len(refusals) >= ROUNDS // 4
    assert sum(len(texts) >= len(whole) // 2 for texts in read) >= ROUNDS // 10
    assert [message for message in refusals if not message.startswith(f"{path}, line ")] == []
