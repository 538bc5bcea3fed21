import datetime
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.harness import keras_tok, manifest_of, numbers_tokenizer
from tests.formats.samples import read_texts


def parquet_file(folder, **columns):
    pq.write_table(pa.table(columns), folder / "a.parquet", row_group_size=2)
    return str(folder / "a.parquet")


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]
)
def test_each_kind_of_text_column_is_read(kind, tmp_path):
    path = parquet_file(tmp_path, id=[1, 2, 3], Text=pa.array(["é", "", "a\nb"]).cast(kind))
    assert list(read_texts(path)) == ["é".encode(), b"", b"a\nb"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"text": ["a", "b", None]}, ", row 3: 'text' is null"),
        ({"text": [1]}, ", row 1: 'text' is 1, and a text is a string"),
        ({"body": ["a"]}, ": there is no key 'text'. It has 'body'"),
        ({"text": pa.array([b"\xff"]).view(pa.string())}, ": this is cut off, damaged"),
    ],
)
def test_a_column_that_is_not_all_text_is_named(columns, cause, tmp_path):
    with pytest.raises(ValueError, match=f"a.parquet{cause}"):
        list(read_texts(parquet_file(tmp_path, **columns)))


@pytest.mark.parametrize(
    "damage", [lambda raw: raw[:-9], lambda raw: raw[:4] + bytes(40) + raw[44:], lambda raw: b""]
)
def test_a_damaged_file_is_named(damage, tmp_path):
    path = parquet_file(tmp_path, text=["a" * 99])
    (tmp_path / "a.parquet").write_bytes(damage((tmp_path / "a.parquet").read_bytes()))
    with pytest.raises(ValueError, match="a.parquet: this is cut off, damaged"):
        list(read_texts(path))


@pytest.mark.parametrize("name", ["a.parquet", "a.pq"])
def test_without_pyarrow_the_message_names_the_extra(name, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (tmp_path / name).write_text("x")
    with pytest.raises(ImportError, match=r"keras-tok\[parquet\]"):
        list(read_texts(str(tmp_path / name)))


KEPT = {
    "label": pa.array([None, 1, 2], pa.int8()),
    "tags": [["a"], [], None],
    "when": pa.array([datetime.datetime(2020, 1, 2)] * 3, pa.timestamp("ns")),
    "meta": [{"a": 1.5}] * 3,
    "raw": [b"\xff", b"", None],
}


def test_kept_columns_keep_their_types_and_resume(tmp_path):
    output, source = tmp_path / "shards", parquet_file(tmp_path, text=["1", "2 3", ""], **KEPT)
    command = ["encode", numbers_tokenizer(tmp_path), "--input", source, "--output", output]
    command += ["--format", "parquet", "--shard-size", "0.000002", "--keep", *KEPT]
    assert keras_tok(*command).status == 0
    (output / "shard-00001.parquet").unlink()
    assert keras_tok(*command).status == 0
    table = pa.concat_tables(map(pq.read_table, sorted(output.glob("*.parquet"))))
    assert table["token_ids"].to_pylist() == [[1], [2, 3], []]
    assert table.drop_columns("token_ids").equals(pq.read_table(source, columns=list(KEPT)))
    assert manifest_of(output)["columns"] == list(KEPT)

    assert "was written with --keep label tags" in keras_tok(*command[:-1]).err
    parquet_file(tmp_path, text=["1", "2 3", ""], **KEPT | {"tags": [["b"], [], None]})
    assert "came from other input" in keras_tok(*command).err


def test_kept_columns_reach_standard_output_as_json(tmp_path):
    source = parquet_file(tmp_path, text=["1", "2 3", ""], **KEPT)
    command = ["encode", numbers_tokenizer(tmp_path), "--input", source, "--keep", *KEPT]
    assert "holds bytes, which JSON cannot" in keras_tok(*command).err
    assert json.loads(keras_tok(*command[:-1]).out.splitlines()[0]) == {
        "token_ids": [1],
        "label": None,
        "tags": ["a"],
        "when": "2020-01-02 00:00:00.000000000",
        "meta": {"a": 1.5},
    }


def test_json_values_take_the_type_that_holds_them_all_or_are_refused(tmp_path):
    def encode(folder, *labels):
        lines = "".join(json.dumps({"text": "1", "label": label}) + "\n" for label in labels)
        options = ["--output", tmp_path / folder, "--format", "parquet", "--keep", "label"]
        return keras_tok("encode", numbers_tokenizer(tmp_path), *options, stdin=lines.encode())

    assert encode("numbers", None, 1, 1.5).status == 0
    assert pq.read_table(tmp_path / "numbers/shard-00000.parquet")["label"].to_pylist() == [
        None,
        1,
        1.5,
    ]
    assert "label do not fit one Parquet type" in encode("mixed", 1, "a").err
    assert "label do not fit one Parquet type" in encode("switches", 2.5, True).err


def test_a_time_that_python_cannot_hold_is_kept_in_parquet_and_refused_in_json(tmp_path):
    times = pa.array([[2**50]], pa.list_(pa.timestamp("ms")))
    path = parquet_file(tmp_path, text=["1"], times=times)
    command = ["encode", numbers_tokenizer(tmp_path), "--input", path, "--keep", "times"]
    assert "--format parquet" in keras_tok(*command).err
    assert keras_tok(*command, "--output", tmp_path / "ids", "--format", "parquet").status == 0
    assert pq.read_table(tmp_path / "ids/shard-00000.parquet")["times"].combine_chunks() == times
