"""Files and folders as other tools leave them, and ours as other tools read them."""

import glob
import json

import pandas as pd
import pytest
from backports import zstd

import keras_tok as kt
from keras_tok.corpus.paths import expand_paths
from tests.cli.harness import keras_tok, numbers_tokenizer
from tests.formats.samples import file_with, read_texts

RESULTS = ["_day=1/part-1.txt", "part-0.txt"]
MARKS = ["_SUCCESS", "_committed_1", "_common_metadata", "_temporary/0/part-0.txt", "a._COPYING_"]


def made(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("a")
    return [str(folder / name) for name in names]


def test_what_spark_skips_in_its_folders_is_skipped(tmp_path):
    results, marks = made(tmp_path, RESULTS), made(tmp_path, MARKS)
    assert expand_paths(sorted(glob.glob(f"{tmp_path}/*"))) == results
    made(tmp_path, ["_logs/history.txt"])
    assert expand_paths(tmp_path) == expand_paths(f"{tmp_path}/**/*.txt") == results
    assert expand_paths(tmp_path / "_temporary") == [marks[3]]


def test_in_other_folders_an_underscore_hides_nothing(tmp_path):
    files = made(tmp_path, ["__init__.py", "_posts/a.md"])
    assert expand_paths(tmp_path) == files


def test_zstd_with_the_longest_window_is_read(tmp_path):
    frame = bytearray(zstd.ZstdCompressor().compress(b"a\n", zstd.ZstdCompressor.FLUSH_BLOCK))
    frame[5] = (31 - 10) << 3  # the window's descriptor, as `--long=31` writes it
    last_block = b"\1\0\0"
    path = file_with(tmp_path, "a.txt.zst", (bytes(frame) + last_block) * 2)
    assert list(read_texts(str(path))) == [b"a", b"a"]


@pytest.mark.parametrize("content", [b"a\0Hello!", "一二\n".encode("utf-16-le")])
def test_wide_characters_without_a_mark_are_never_guessed_at(content, tmp_path):
    with pytest.raises(ValueError, match="a.txt, line 1: .*--encoding"):
        list(read_texts(str(file_with(tmp_path, "a.txt", content))))


def test_pandas_reads_shards_whose_first_has_only_nulls(tmp_path):
    rows = [{"text": "1", "tag": None, "n": 1}, {"text": "2", "tag": "b", "n": 1.5}]
    corpus = file_with(tmp_path, "a.jsonl", "\n".join(map(json.dumps, rows)))
    command = ["encode", numbers_tokenizer(tmp_path, 9), "--input", corpus, "--keep", "tag", "n"]
    command += ["--output", tmp_path / "ids", "--format", "parquet", "--shard-size", "1e-6"]
    assert [keras_tok(*command).status for _ in range(2)] == [0, 0]
    table = pd.read_parquet(tmp_path / "ids", ignore_prefixes=["manifest", "."])
    assert (table["tag"].fillna("").tolist(), table["n"].tolist()) == (["", "b"], [1, 1.5])
    assert len(list(kt.read_shards(tmp_path / "ids"))) == 2
