import json

import keras_tok as kt
from tests.cli.harness import keras_tok, numbers_tokenizer
from tests.formats import samples

LINES = "".join("1 " * length + "x\n" for length in range(20)).encode()


def test_count_compares_tokenizers_in_one_pass(tmp_path):
    words = numbers_tokenizer(tmp_path)
    ranks = samples.file_with(tmp_path, "a.tiktoken", samples.tiktoken_file())
    done = keras_tok("count", words, ranks, "--pattern", "gpt2", "--json", stdin=LINES)
    first, second = map(json.loads, done.out.splitlines())
    assert first == {
        "tokenizer": str(words),
        "texts": 20,
        "tokens": 210,
        "bytes_per_token": 400 / 210,
        "unknown_share": 20 / 210,
        "median": 10.5,
        "p95": 19,
        "longest": 20,
    }
    assert (second["tokens"], second["unknown_share"], second["longest"]) == (400, 0, 39)


def test_count_draws_the_lengths_and_copes_with_no_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kt.ByteTokenizer(sequence_length=2).save_to_preset("bytes")
    assert keras_tok("count", "bytes", stdin=b"abc\nabcd\nabcde\n").out.splitlines() == [
        "tokenizer  texts  tokens  bytes/token  unknown  median  p95  longest",
        "bytes          3      12         1.00   0.000%       4    5        5",
        "",
        "length up to       4       8",
        "bytes         ██ 67%  ▄▄ 33%",
    ]
    assert keras_tok("count", "bytes").out.split()[8:12] == ["bytes", "0", "0", "-"]
