"""`--chat`, on the files of `tests/fixtures/make_chat_shards.py`."""

import json
import re
import shutil
from argparse import Namespace
from functools import cache

import pytest

import keras_tok as kt
from keras_tok.cli import chat
from keras_tok.cli.arguments import parse
from references.data import ROOT
from tests.cli.harness import keras_tok, manifest_of
from tests.fixtures.make_chat_shards import LINES, encode
from tests.fixtures.make_stored import SHARD_FORMATS
from tests.formats.samples import file_with
from tests.layers.small import plain

FILES = ROOT / "tests" / "fixtures" / "manifest-3"
OPTIONS = [FILES / "tokenizer.json", "--chat", "--chat-template", FILES / "template.jinja"]
MASK = [False] * 4 + [True] * 3
ROWS = [{"token_ids": [1, n, 3, 2, 7, 8, 3], "assistant_mask": MASK} for n in range(10, 16)]
new_layer = chat.chat_layer


@cache
def layer_for(output, *outputs):
    template = Namespace(chat_template=str(OPTIONS[-1]))
    return new_layer(kt.Tokenizer.from_file(OPTIONS[0]), template, output, outputs)


@pytest.fixture(autouse=True)
def one_layer(monkeypatch):
    """Tracing takes seconds, so the commands share one."""
    monkeypatch.setattr(
        chat, "chat_layer", lambda *_, outputs=(): layer_for(str(FILES / "npy"), *outputs)
    )


def test_encode_prints_ids_and_masks():
    printed = keras_tok("encode", *OPTIONS, stdin="".join(LINES).encode()).out
    assert list(map(json.loads, printed.splitlines())) == ROWS
    assert json.loads(keras_tok("encode", *OPTIONS, LINES[0]).out) == ROWS[0]


@pytest.mark.parametrize("kind", SHARD_FORMATS)
@pytest.mark.wide
def test_stored_shards_open_resume_and_pack(kind, tmp_path):
    folder = shutil.copytree(FILES / kind, tmp_path / kind)
    stored = list(map(plain, kt.read_shards(folder, allow_unfinished=True)))
    assert stored and stored == ROWS[: len(stored)] != ROWS
    written = (first := folder / f"shard-00000.{kind}").stat().st_mtime_ns
    assert encode(FILES, folder, kind, LINES).status == 0
    assert first.stat().st_mtime_ns == written and manifest_of(folder)["format_version"] == 3
    assert list(map(plain, kt.read_shards(folder))) == ROWS
    rows = kt.pack_examples(kt.read_shards(folder), 14, pad_token_id=0)
    assert [plain(row["assistant_mask"]) for row in rows] == [MASK * 2] * 3


def test_a_run_resumes_with_its_own_date_and_only_with_its_own_options(tmp_path):
    folder = shutil.copytree(FILES / "npy", tmp_path / "npy")
    assert layer_for(str(FILES / "npy")).made_at == manifest_of(folder)["rendered_at"]
    plain_run = keras_tok("encode", OPTIONS[0], "--output", folder, "--format", "npy", "1")
    assert "was written with --chat" in plain_run.err


def test_a_row_that_the_layer_refuses_is_named_by_its_line(tmp_path):
    path = file_with(tmp_path, "a.jsonl", LINES[0] + '{"messages": [{"role": "x"}]}')
    result = keras_tok("count", *OPTIONS, "--input", path)
    assert result.status == 1 and "a.jsonl, line 2: Message 0 " in result.err


def test_count_has_the_trained_tokens_and_the_rows_that_waste_a_step():
    others = [{"prompt": "9 9 9 9", "completion": "7"}, [{"role": "user", "content": "9"}]]
    lines = "".join(LINES + [json.dumps(row) + "\n" for row in others]).encode()
    counts = json.loads(keras_tok("count", *OPTIONS, "--max-length", 7, "--json", stdin=lines).out)
    wanted = {"tokens": 54, "trained_tokens": 20, "untrained_rows": 2, "over_max_length": 1}
    assert counts.items() >= wanted.items()
    assert "rows with none" in keras_tok("count", *OPTIONS, stdin=lines).out


def test_show_marks_the_trained_tokens_in_the_terminal_and_on_the_page(tmp_path):
    conversation = json.dumps({"prompt": "<b>", "completion": "7 8"})
    shown = keras_tok("show", *OPTIONS, conversation, "--html", tmp_path / "a.html").out
    assert shown.startswith("1 <b> 3 2 ⟦7") and shown.count("*") == 3
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert page.count("<u>") == 3 and "<b>" not in page


def test_options_for_conversations_need_chat(capsys):
    with pytest.raises(SystemExit):
        parse(["count", "gpt2_base_en", "--chat-template", "a.jinja"])
    assert "needs --chat" in capsys.readouterr().err


def test_count_goes_on_after_bad_rows_and_names_the_first_few(tmp_path):
    bad = ['{"prompt": "9', '{"topic": "9"}', '[{"role": "wizard", "content": "9"}]']
    bad += ['[{"role": "user", "content": "9"}]', '{"prompt": "9 9 9 9 9", "completion": "7"}']
    (path := tmp_path / "a.jsonl").write_text("\n".join([*bad, *["{"] * 5, LINES[0]]))
    result = keras_tok("count", *OPTIONS, "--max-length", 7, "--json", "--input", path)
    counts = json.loads(result.out)
    assert (result.status, counts["texts"], counts["bad_rows"]) == (1, 3, 8)
    assert set(re.findall(r"a.jsonl, line (\d+)", result.err)) == set("123456")
    assert "--column prompt=" in result.err and "columns=" not in result.err
    assert "⟦" in keras_tok("show", *OPTIONS, path, "--row", 11).out
    assert "line 1: " in keras_tok("show", *OPTIONS, path).err
