import os

import pytest

from keras_tok.storage.publishing import staged, write_files


def test_a_failure_spares_the_older_file_and_leaves_nothing_behind(tmp_path):
    write_files(tmp_path, {"a.json": "old"})
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt), staged(folder) as stage:
            (stage / "a.json").write_text("new")
            raise KeyboardInterrupt
    assert os.listdir(tmp_path) == ["a.json"] and (tmp_path / "a.json").read_text() == "old"


def test_a_published_file_has_the_usual_permissions(tmp_path):
    write_files(tmp_path, {"inner/a": ""})
    (tmp_path / "b").touch()
    assert (tmp_path / "inner/a").stat().st_mode == (tmp_path / "b").stat().st_mode
