"""The Beam example on local processes. `scripts/test-beam` runs this."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import keras_tok as kt
from examples.beam_pipeline import TokenizeFile
from references.data import HARD_TEXTS
from tests.layers.small import run_python


def test_two_processes_give_the_ids_of_a_local_run(tmp_path):
    for number in range(4):
        texts = [f"{number} {row} {text}" for row in range(20) for text in HARD_TEXTS]
        table = pa.table({"text": texts, "label": range(len(texts))})
        pq.write_table(table, tmp_path / f"part-{number}.parquet{'.gz' * (number == 3)}")
    files, output = tmp_path / "part-*", tmp_path / "ids"
    workers = ["--direct_running_mode", "multi_processing", "--direct_num_workers", "2"]
    run_python(
        "examples/beam_pipeline.py",
        "gpt2_base_en",
        files,
        output,
        "--runner",
        "FnApiRunner",
        *workers,
    )
    local = run_python(
        "-m",
        "keras_tok",
        "encode",
        "gpt2_base_en",
        "--input",
        files,
        "--keep",
        "label",
        "--input-format",
        "parquet",
    )
    written = [
        pq.read_table(path, columns=["token_ids", "label"]) for path in sorted(output.iterdir())
    ]
    assert len(written) == 4
    assert pa.concat_tables(written).to_pylist() == list(map(json.loads, local.splitlines()))


def test_a_failed_try_leaves_nothing_in_the_output(tmp_path):
    pq.write_table(pa.table({"label": [1]}), tmp_path / "a.parquet")
    work = TokenizeFile(kt.ByteTokenizer(), str(tmp_path / "ids"), "text")
    with pytest.raises(KeyError):
        list(work.process(str(tmp_path / "a.parquet")))
    assert list((tmp_path / "ids").iterdir()) == []
