import os
import subprocess

from keras_tok.storage.writing import write_atomically


def test_a_write_removes_what_a_killed_one_left_but_not_a_running_ones_file(tmp_path):
    with subprocess.Popen(["true"]) as ended:
        ended.wait()
    running = f".a.json.{os.getppid()}-1.partial"
    for name in (f".a.json.{ended.pid}.partial", f".a.json.{ended.pid}-1.partial", running):
        (tmp_path / name).touch()
    write_atomically(tmp_path / "a.json", b"new")
    assert sorted(os.listdir(tmp_path)) == [running, "a.json"]
