import importlib
import os
import shutil
import subprocess
import sys

import pytest

import keras_tok as kt
from references.data import HARD_CASES, ROOT
from tests.layers import small

pytestmark = [pytest.mark.network, pytest.mark.wide]

VERDICTS = ["The concert was wonderful. -> positive", "The concert was dreadful. -> negative"]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


def test_a_classifier_learns_through_tf_data(example, capsys):
    example("fine_tune_classifier").main()
    assert capsys.readouterr().out.splitlines()[-2:] == VERDICTS


def test_an_exported_model_serves_text(example, tmp_path, capsys):
    example("serve_text").main(str(tmp_path))
    assert capsys.readouterr().out.splitlines()[-2:] == VERDICTS


def test_a_tagger_learns_from_a_label_for_each_word(example, capsys):
    example("tag_words").main()
    tagged = "Chimamanda/PERSON welcomed/O Ada/PERSON in/O Ouagadougou/PLACE"
    assert capsys.readouterr().out.splitlines()[-1] == tagged


def test_buckets_are_mostly_text_and_train_a_model(example, capsys):
    example("bucket_by_length").main()
    share, accuracy = capsys.readouterr().out.splitlines()[-2:]
    assert int(share.partition("%")[0]) > 75 and accuracy == "accuracy 1.0"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    program = tmp_path_factory.mktemp("c") / "tokenize"
    build = ROOT / "examples" / "serve_from_c" / "build.sh"
    subprocess.run([build, program], check=True, env=os.environ | {"PYTHON": sys.executable})
    return program


@pytest.mark.parametrize("preset", ["bert_base_en_uncased", "gpt2_base_en"])
def test_a_c_program_runs_an_export_without_python(program, preset, tmp_path):
    kt.export_saved_model(small.preset(preset), tmp_path / "exported")
    cases = [case for case in HARD_CASES if "\0" not in case["text"]]  # no argument can hold NUL
    command = [program, tmp_path / "exported", *(case["text"].encode() for case in cases)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [" ".join(map(str, case[preset])) for case in cases]


def test_a_language_model_trains_on_shards_made_from_parquet(example, tmp_path):
    losses = example("pretrain_from_parquet").main(tmp_path)
    assert losses[-1] < losses[0] / 2
