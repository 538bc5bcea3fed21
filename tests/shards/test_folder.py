import fcntl
import os
import subprocess
import time
from contextlib import contextmanager

import pytest

import keras_tok as kt
from keras_tok.storage.publishing import staged
from tests.cli.harness import (
    COMMAND,
    as_lines,
    keras_tok,
    manifest_of,
    numbered_rows,
    numbers_tokenizer,
    rows_in,
)

ROWS = numbered_rows(20_000)
FORMATS = ["jsonl", "npy", "parquet", "tfrecord"]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "shards"


@pytest.fixture
def arguments(tmp_path, output):
    return ["encode", numbers_tokenizer(tmp_path), "--output", output, "--shard-size", "0.1"]


@pytest.mark.parametrize("kind", FORMATS)
def test_shards_hold_every_text_in_order_and_the_manifest_counts_them(kind, arguments, output):
    rows = [*ROWS, []]
    records = b"".join(b'{"text": "%s"}\n' % line for line in as_lines(rows).splitlines())
    assert keras_tok(*arguments, "--format", kind, stdin=records).status == 0
    assert rows_in(output) == rows
    assert [ids.tolist() for ids in kt.read_shards(output).as_numpy_iterator()] == rows
    manifest = manifest_of(output)
    assert (manifest["texts"], manifest["tokens"]) == (len(rows), sum(map(len, rows)))
    assert (manifest["format_version"], manifest["complete"]) == (2, True)
    assert len(manifest["shards"]) == len(list(output.glob(f"*.{kind}"))) > 3
    assert not list(output.glob(".*"))


@pytest.mark.wide
def test_a_killed_run_resumes_without_losing_or_repeating_a_text(arguments, output):
    command = [*COMMAND, *map(str, arguments), "--format", "npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(as_lines(ROWS[:12_000]))  # and then nothing, in the middle of a shard
        process.stdin.flush()
        while process.poll() is None and not (output / "shard-00001.npy").exists():
            time.sleep(0.01)
        process.kill()
    assert not manifest_of(output)["complete"]
    assert 0 < len(rows_in(output)) < 12_000
    first = (output / "shard-00000.npy").stat()

    assert keras_tok(*arguments, "--format", "npy", stdin=as_lines(ROWS)).status == 0
    assert rows_in(output) == ROWS
    assert (output / "shard-00000.npy").stat().st_mtime_ns == first.st_mtime_ns
    assert not list(output.glob(".*"))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("kind", FORMATS)
def test_a_full_disk_is_a_clear_error_and_leaves_no_partial_shard(
    kind, arguments, output, monkeypatch
):
    @contextmanager
    def on_a_full_disk(*args, **kwargs):
        with staged(*args, **kwargs) as stage:
            (stage / f"shard-00000.{kind}").symlink_to("/dev/full")
            yield stage

    monkeypatch.setattr("keras_tok.shards.folder.staged", on_a_full_disk)
    done = keras_tok(*arguments, "--format", kind, stdin=as_lines(ROWS))
    assert done.status == 1
    assert "No space left on device" in done.err
    assert [path.name for path in output.iterdir()] == ["manifest.json"]


def test_a_mended_line_and_a_lost_shard_are_both_made_good(arguments, output):
    broken = keras_tok(*arguments, stdin=as_lines(ROWS[:15_000]) + b"\xff\n")
    assert "line 15001" in broken.err
    assert len(manifest_of(output)["shards"]) > 2
    (output / "shard-00001.jsonl").write_bytes(b"")
    assert keras_tok(*arguments, stdin=as_lines(ROWS)).status == 0
    assert rows_in(output) == ROWS


def test_a_folder_from_another_run_is_left_untouched(arguments, output, tmp_path):
    def refusal(*more, stdin=b"1 2\n3\n"):
        done = keras_tok(*arguments, *more, stdin=stdin)
        assert (done.status, rows_in(output)) == (1, [[1, 2], [3]])
        return done.err

    assert keras_tok(*arguments, stdin=b"1 2\n3\n").status == 0
    assert "came from other input" in refusal(stdin=b"1\n2 3\n")
    assert "in the format jsonl" in refusal("--format", "npy")
    assert "another tokenizer" in refusal("--plain-special-tokens")
    numbers_tokenizer(tmp_path, 10)
    assert "another tokenizer" in refusal()
    descriptor = os.open(output, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    assert "Another run is writing" in refusal()
    os.close(descriptor)
    (output / "manifest.json").unlink()
    assert "has shards but no manifest.json" in keras_tok(*arguments, stdin=b"1").err


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_missing_first_shard_does_not_let_other_input_delete_the_rest(arguments, output):
    assert keras_tok(*arguments, stdin=as_lines(ROWS[:9000])).status == 0
    whole = files_in(output)
    (output / "shard-00000.jsonl").unlink()
    left = files_in(output)
    assert "came from other input" in keras_tok(*arguments, stdin=b"1 2\n").err
    assert files_in(output) == left
    assert keras_tok(*arguments, stdin=as_lines(ROWS[:9000])).status == 0
    assert files_in(output) == whole


@pytest.mark.parametrize("pattern", ["corpus/**/*", "corpus"])
def test_a_run_never_reads_its_own_output(pattern, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "a.txt").write_text("1 2\n")
    output = tmp_path / "corpus" / "ids"
    for _ in range(2):
        done = keras_tok(
            "encode", numbers_tokenizer(tmp_path), "--input", tmp_path / pattern, "--output", output
        )
        assert (done.status, done.err, rows_in(output)) == (0, "", [[1, 2]])
