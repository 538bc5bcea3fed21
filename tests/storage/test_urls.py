"""URLs, on fsspec's file system in memory. `scripts/test-s3` runs the same on an S3 server."""

import uuid
from pathlib import Path

import fsspec
import pytest
import tensorflow as tf
from fsspec.registry import known_implementations

import keras_tok as kt
from tests.cli.harness import keras_tok
from tests.layers.small import plain
from tests.storage.stores import *  # noqa: F403


@pytest.fixture
def bucket():
    name = f"memory://{uuid.uuid4().hex}"
    yield name
    fsspec.filesystem("memory").rm(name, recursive=True)


def test_a_url_that_went_through_pathlib_is_still_one(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kt.ByteTokenizer().save_to_preset(Path(bucket) / "a")
    assert kt.Tokenizer.from_preset(f"{bucket}/a").vocabulary_size() == 256
    assert list(tmp_path.iterdir()) == []
    kt.ByteTokenizer().save_to_preset(f"file://{tmp_path}/b")
    assert (tmp_path / "b/keras_tok.json").is_file()


def test_a_saved_model_goes_through_tensorflows_own_file_system():
    kt.export_saved_model(kt.ByteTokenizer(pad_token="<pad>"), "ram://models/1")
    assert plain(tf.saved_model.load("ram://models/1").serve(["a"])["token_ids"]) == [[97]]


@pytest.mark.parametrize(("scheme", "cause"), [("absent", "Install absentfs"), ("none", "fsspec")])
def test_a_scheme_without_a_driver_fails_before_any_work(scheme, cause, tmp_path, monkeypatch):
    entry = {"class": "absentfs.FileSystem", "err": "Install absentfs"}
    monkeypatch.setitem(known_implementations, "absent", entry)
    monkeypatch.chdir(tmp_path)
    url, tokenizer = f"{scheme}://b/m", kt.ByteTokenizer()
    uses = [tokenizer.save_to_preset, tokenizer.export_to_transformers, kt.read_shards]
    for use in (*uses, kt.Tokenizer.from_preset, lambda url: kt.export_saved_model(tokenizer, url)):
        with pytest.raises((ImportError, ValueError), match=cause):
            use(url)
    for flag in ("--input", "--output"):
        assert cause in keras_tok("encode", "no such tokenizer", flag, url).err
    assert list(tmp_path.iterdir()) == []
