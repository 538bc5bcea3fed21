"""What has to hold in any store. A test module imports these, and gives the fixture `bucket`."""

import io
import json
from pathlib import Path

import fsspec
import pandas as pd
import pytest
import tensorflow as tf

import keras_tok as kt
from tests.cli.harness import as_lines, keras_tok, numbered_rows, numbers_tokenizer
from tests.formats import samples
from tests.layers.small import plain, untraced

ROWS = numbered_rows(60)


def upload(url, content):
    with fsspec.open(url, "wb") as file:
        file.write(content)
    return url


def test_a_tokenizer_is_saved_exported_and_loaded(bucket):
    vocabulary = upload(f"{bucket}/bare/vocab.txt", "\n".join(samples.BERT_TOKENS).encode())
    tokenizer = kt.models.BertTokenizer(vocabulary, lowercase=True, chat_template="{{ 1 }}")
    upload(f"{bucket}/exported/additional_chat_templates/old.jinja", b"old")
    tokenizer.save_to_preset(f"{bucket}/saved/")
    tokenizer.export_to_transformers(f"{bucket}/exported")
    copies = [
        kt.Tokenizer.from_preset(bucket, subfolder="bare"),
        kt.Tokenizer.from_file(f"{bucket}/exported/tokenizer.json"),
        kt.Tokenizer.from_preset(f"{bucket}/saved"),
        kt.Tokenizer.from_preset(f"{bucket}/exported/"),
    ]
    with untraced():
        assert [plain(each("The cats")) for each in copies] == [[5, 6, 7]] * 4
    assert copies[-1].chat_template == "{{ 1 }}"
    for load in (kt.Tokenizer.from_preset, kt.Tokenizer.from_file, kt.WordTokenizer):
        with pytest.raises(FileNotFoundError, match=f"{bucket}/none does not exist"):
            load(f"{bucket}/none")


def test_a_saved_model_arrives_whole_and_spares_another(bucket, tmp_path):
    tokenizer = kt.ByteTokenizer(pad_token="<pad>")
    upload(f"{bucket}/m/saved_model.pb", b"another")
    with pytest.raises(FileExistsError, match="holds another model"):
        kt.export_saved_model(tokenizer, f"{bucket}/m")
    kt.export_saved_model(tokenizer, f"{bucket}/m", overwrite=True)
    system, path = fsspec.url_to_fs(f"{bucket}/m")
    system.get(path, str(tmp_path / "copy"), recursive=True)
    assert plain(tf.saved_model.load(tmp_path / "copy").serve(["a"])["token_ids"]) == [[97]]


@pytest.mark.parametrize("kind", ["jsonl", "npy", "parquet", "tfrecord"])
def test_an_interrupted_run_is_unfinished_and_resumes(bucket, kind, tmp_path, monkeypatch):
    for number in range(2):
        upload(f"{bucket}/in/part-{number}.txt", as_lines(ROWS[30 * number :][:30]))
    upload(f"{bucket}/in/_temporary/0/part-0.txt", as_lines(ROWS))
    upload(f"{bucket}/in/.part-0.txt.crc", b"1")
    tokenizer = upload(f"{bucket}/t.json", numbers_tokenizer(tmp_path, 200).read_bytes())
    command = ["encode", tokenizer, "--output", f"{bucket}/ids", "--format", kind]
    command += ["--shard-size", "0.0006", "--input"]

    def cut_short(source, path):
        is_whole = "00000" in path or "manifest" in path
        fsspec.url_to_fs(bucket)[0].pipe_file(
            path, Path(source).read_bytes()[: None if is_whole else 5]
        )
        if not is_whole:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fsspec.url_to_fs(bucket)[0], "put_file", cut_short)
        assert keras_tok(*command, f"{bucket}/in").status == 130
    with pytest.raises(ValueError, match="is unfinished"):
        kt.read_shards(f"{bucket}/ids")
    result = keras_tok(*command, f"{bucket}/in/**/*.txt")
    assert (result.status, result.err) == (0, "")
    assert [row.tolist() for row in kt.read_shards(f"{bucket}/ids").as_numpy_iterator()] == ROWS


def test_a_run_reads_parquet_and_leaves_its_own_output_out(bucket, tmp_path):
    table = io.BytesIO()
    pd.DataFrame({"text": ["1 2", "3"], "label": [None, "b"]}).to_parquet(table)
    upload(f"{bucket}/a.parquet", table.getvalue())
    command = ["encode", numbers_tokenizer(tmp_path, 9), "--input", f"{bucket}/*.parquet"]
    command += [
        "--output",
        bucket,
        "--format",
        "parquet",
        "--keep",
        "label",
        "--shard-size",
        "1e-6",
    ]
    assert [keras_tok(*command).status for _ in range(2)] == [0, 0]
    with fsspec.open(f"{bucket}/manifest.json") as file:
        assert json.load(file)["texts"] == 2


def test_a_bracket_in_a_path_is_no_glob(bucket, tmp_path):
    system, path = fsspec.url_to_fs(bucket)
    system.pipe_file(f"{path}/out[1]/shard-00000.jsonl", b"foreign")
    command = ["encode", numbers_tokenizer(tmp_path, 9), "--input", f"{bucket}/in[1]", "--output"]
    system.pipe_file(f"{path}/in[1]/a.txt", b"1 2")
    assert "has shards but no manifest" in keras_tok(*command, f"{bucket}/out[1]").err
    assert system.cat_file(f"{path}/out[1]/shard-00000.jsonl") == b"foreign"
    assert [keras_tok(*command, f"{bucket}/out[2]").status for _ in range(2)] == [0, 0]
    assert list(map(plain, kt.read_shards(f"{bucket}/out[2]"))) == [[1, 2]]

    tokenizer = kt.WordTokenizer(["<unk>", "a"], chat_template="{{ 1 }}")
    for name in ("run1", "run[1]"):
        system.pipe_file(f"{path}/{name}/additional_chat_templates/old.jinja", b"old")
    for save in (tokenizer.export_to_transformers, tokenizer.save_to_preset):
        save(f"{bucket}/run[1]")
        assert kt.Tokenizer.from_preset(f"{bucket}/run[1]").chat_template == "{{ 1 }}"
    assert system.exists(f"{path}/run1/additional_chat_templates/old.jinja")
