import hashlib
import json
import os
from types import SimpleNamespace
from unittest import mock

import huggingface_hub
import pytest
from huggingface_hub import constants

import keras_tok as kt
from keras_tok.storage import hub
from tests.formats import samples
from tests.formats.test_gguf import BYTE_PAIRS, TOKENS, written

COMMIT = "a" * 40
CONFIGS = ("sentence_bert_config.json", "generation_config.json", "config.json")
HASH = hashlib.sha256(b"right").hexdigest()


class FakeHub:
    """Stands in for the client's two network calls, and fills a real cache folder."""

    def __init__(self, cache):
        self.cache, self.commit, self.failing = cache, COMMIT, ()
        self.names = ("vocab.txt", "tokenizer.json", "onnx/vocab.txt")
        self.files = {}
        self.content, self.online, self.requests = b"right", True, 0

    @property
    def snapshot(self):
        return self.cache / "models--owner--repo" / "snapshots" / self.commit

    def request(self):
        self.requests += 1
        if not self.online:
            raise ConnectionError("no route to host")

    def model_info(self, repository, revision, timeout):
        self.request()
        siblings = [SimpleNamespace(rfilename=name) for name in self.files or self.names]
        return SimpleNamespace(sha=self.commit, siblings=siblings)

    def download(self, repository, name, revision, force_download):
        self.request()
        if name in self.failing:
            raise OSError("503 Service Unavailable")
        self.snapshot.mkdir(parents=True, exist_ok=True)
        (self.snapshot / name).write_bytes(self.files.get(name, self.content))
        return str(self.snapshot / name)


@pytest.fixture
def fake(tmp_path, monkeypatch):
    fake = FakeHub(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub, "model_info", fake.model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fake.download)
    return fake


def folder_at(*address):
    with hub.repository_folder(*address) as folder:
        return folder


def pinned():
    return hub.pinned_file("owner/repo", COMMIT, "vocab.txt", HASH)


def test_a_pinned_file_is_downloaded_once(fake):
    assert pinned().read_bytes() == pinned().read_bytes() == b"right"
    assert fake.requests == 1


def test_a_damaged_copy_is_replaced_or_else_reported(fake):
    pinned().write_bytes(b"rig")
    fake.online = False
    with pytest.raises(OSError, match="cached copy is damaged.*no route to host"):
        pinned()
    fake.online = True
    assert pinned().read_bytes() == b"right"


def test_a_download_with_another_hash_is_refused(fake):
    fake.content = b"wrong"
    with pytest.raises(OSError, match=f"vocab.txt from hf://owner/repo.*not the pinned {HASH}"):
        pinned()


def test_a_repository_works_offline_but_never_passes_over_a_file(fake):
    assert folder_at("hf://owner/repo@v1").find("vocab.txt").read_bytes() == b"right"
    fake.online = False
    with pytest.warns(UserWarning, match=f"Using the cached commit {COMMIT}"):
        repository = folder_at("hf://owner/repo@v1")
    assert repository.find("vocab.txt").read_bytes() == b"right"
    assert repository.find("merges.txt") is None
    with pytest.raises(OSError, match="Could not download tokenizer.json.*no route to host"):
        repository.find("tokenizer.json")
    with pytest.raises(OSError, match="hf://owner/repo@main.*Check the connection"):
        folder_at("hf://owner/repo")


@pytest.mark.parametrize("address", ["hf://", "hf://a/b/../c", "hf://../b", "hf://a/b@"])
def test_a_malformed_address_is_refused_without_a_request(address, fake):
    with pytest.raises(ValueError, match="hf://owner/repo@revision"):
        folder_at(address)
    assert fake.requests == 0


def fill_as_transformers_does(fake, *names):
    fake.snapshot.mkdir(parents=True)
    for name in names:
        (fake.snapshot / name).parent.mkdir(exist_ok=True)
        (fake.snapshot / name).write_bytes(b"cached")
    reference = fake.snapshot.parent.parent / "refs" / "main"
    reference.parent.mkdir()
    reference.write_text(fake.commit)


@pytest.fixture
def offline(fake, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fake.online = False
    return fake


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("revision", ["", f"@{COMMIT}"])
@pytest.mark.parametrize("subfolder", [".", "tokenizer_2"])
def test_a_cache_that_transformers_filled_loads_offline(offline, revision, subfolder):
    fill_as_transformers_does(
        offline, *(f"{subfolder}/{name}" for name in ("tokenizer.json", "tokenizer_config.json"))
    )
    folder = folder_at(f"hf://owner/repo{revision}", subfolder)
    assert folder.find("tokenizer.json").read_bytes() == b"cached"
    assert folder.find("vocab.txt") is None


def test_a_cache_that_may_lack_a_tokenizer_json_is_not_used(offline):
    fill_as_transformers_does(offline, "vocab.txt", "tokenizer_config.json")
    with pytest.raises(OSError, match="Could not download the file list"):
        folder_at("hf://owner/repo")
    (absent := offline.snapshot.parent.parent / ".no_exist" / COMMIT).mkdir(parents=True)
    (absent / "tokenizer.json").touch()
    assert "vocab.txt" in folder_at("hf://owner/repo").names


def test_a_presets_lone_file_is_not_taken_for_the_repository(offline):
    fill_as_transformers_does(offline, "spiece.model")
    with pytest.raises(OSError, match="Could not download the file list"):
        folder_at(f"hf://owner/repo@{COMMIT}")


@pytest.mark.parametrize("was_listed", [False, True])
def test_a_gguf_in_the_cache_loads_offline(was_listed, fake, monkeypatch):
    if was_listed:
        fake.names = ("m-Q2_K.gguf", "m-Q4_0.gguf")
        folder_at("hf://owner/repo")
    fill_as_transformers_does(fake, "m-Q4_0.gguf")
    written(fake.snapshot / "m-Q4_0.gguf", BYTE_PAIRS)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fake.online = False
    assert kt.Tokenizer.from_preset("hf://owner/repo").get_vocabulary() == TOKENS
    assert kt.Tokenizer.from_file("hf://owner/repo/m-Q4_0.gguf").get_vocabulary() == TOKENS


def model_files(template):
    return {
        "tokenizer.json": json.dumps(samples.word_piece_json()).encode(),
        "tokenizer_config.json": b'{"tokenizer_class": "BertTokenizer"}',
        "chat_template.jinja": template,
        **dict.fromkeys(CONFIGS, b"{}"),
    }


@pytest.mark.parametrize("name", [*CONFIGS, "chat_template.jinja", "tokenizer.json"])
def test_a_failed_download_is_an_error_and_the_last_whole_commit_serves_offline(
    name, fake, monkeypatch
):
    fake.files = model_files(b"{{ 1 }}")
    assert kt.Tokenizer.from_preset("hf://owner/repo").chat_template == "{{ 1 }}"
    fake.commit, fake.files, fake.failing = "b" * 40, model_files(b"{{ 2 }}"), [name]
    with pytest.raises(OSError, match=f"{name}.*503"):
        kt.Tokenizer.from_preset("hf://owner/repo")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fake.online = False
    assert kt.Tokenizer.from_preset("hf://owner/repo").chat_template == "{{ 1 }}"
    with pytest.raises(OSError, match=name):
        kt.Tokenizer.from_preset(f"hf://owner/repo@{fake.commit}")


@pytest.mark.parametrize(
    ("name", "rest"), [*((n, b'{"a') for n in CONFIGS), ("chat_template.jinja", b"")]
)
def test_a_file_that_is_cut_off_is_an_error(name, rest, fake):
    fake.files = model_files(b"{{ 1 }}") | {name: rest}
    with pytest.raises(ValueError, match=f"{name}.*ownload or copy it again"):
        kt.Tokenizer.from_preset("hf://owner/repo")


def test_a_later_commit_that_transformers_fetched_wins_offline(fake, monkeypatch):
    folder_at("hf://owner/repo")
    fake.commit = "b" * 40
    fill_as_transformers_does(fake, "tokenizer.json", "tokenizer_config.json")
    os.utime(fake.snapshot, (2e9, 4e9))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    fake.online = False
    assert folder_at("hf://owner/repo").find("tokenizer.json").parent == fake.snapshot


@pytest.mark.parametrize("status", [401, 404])
def test_a_refusal_by_the_hub_never_serves_an_old_commit(fake, monkeypatch, status):
    def refuse(*_, **__):
        error = RuntimeError("refused")
        error.response = SimpleNamespace(status_code=status)
        raise error

    folder_at("hf://owner/repo")
    monkeypatch.setattr(huggingface_hub, "model_info", refuse)
    with pytest.raises(OSError, match="HF_TOKEN"):
        folder_at("hf://owner/repo")


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_connection(fake, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(OSError, match="cannot be written to. Set HF_HUB_CACHE"):
        pinned()


@pytest.mark.parametrize(
    ("address", "revision", "names"),
    [
        ("hf://owner/repo@main/onnx", "main", 1),
        ("hf://owner/repo/onnx/", "main", 1),
        ("hf://owner/repo@refs%2Fpr%2F1", "refs/pr/1", 3),
        ("hf://owner/repo@refs/pr/1/onnx", "refs/pr/1", 1),
    ],
)
def test_an_address_is_read_as_the_hubs_client_reads_it(
    address, revision, names, fake, monkeypatch
):
    monkeypatch.setattr(huggingface_hub, "model_info", asked := mock.Mock(wraps=fake.model_info))
    assert len(folder_at(address).names) == names
    assert (asked.call_args.args, asked.call_args.kwargs["revision"]) == (("owner/repo",), revision)


def test_too_many_requests_are_asked_again_as_late_as_the_hub_says(fake, monkeypatch):
    busy = OSError("429")
    busy.response = SimpleNamespace(status_code=429, headers={"Retry-After": "7"})
    monkeypatch.setattr(hub.time, "sleep", (waits := []).append)
    fake.request = mock.Mock(side_effect=[busy, None, busy, busy, None])
    assert hub.repository_file("hf://owner/repo@v1/vocab.txt").read_bytes() == b"right"
    assert waits == [7, 7, 7]
    fake.request = mock.Mock(side_effect=busy)
    with pytest.raises(OSError, match="limits how often"):
        folder_at("hf://owner/other")
