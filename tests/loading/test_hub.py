import hashlib
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants

from keras_tok.loading import hub

COMMIT = "a" * 40
HASH = hashlib.sha256(b"right").hexdigest()


class FakeHub:
    """Stands in for the client's two network calls, and fills a real cache folder."""

    def __init__(self, cache):
        self.snapshot = cache / "models--owner--repo" / "snapshots" / COMMIT
        self.content, self.online, self.requests = b"right", True, 0

    def request(self):
        self.requests += 1
        if not self.online:
            raise ConnectionError("no route to host")

    def model_info(self, repository, revision, timeout):
        self.request()
        names = ("vocab.txt", "tokenizer.json", "onnx/vocab.txt")
        return SimpleNamespace(sha=COMMIT, siblings=[SimpleNamespace(rfilename=n) for n in names])

    def download(self, repository, name, revision, force_download):
        self.request()
        self.snapshot.mkdir(parents=True, exist_ok=True)
        (self.snapshot / name).write_bytes(self.content)
        return str(self.snapshot / name)


@pytest.fixture
def fake(tmp_path, monkeypatch):
    fake = FakeHub(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "model_info", fake.model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fake.download)
    return fake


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
    assert hub.repository_folder("hf://owner/repo@v1").find("vocab.txt").read_bytes() == b"right"
    fake.online = False
    repository = hub.repository_folder("hf://owner/repo@v1")
    assert repository.find("vocab.txt").read_bytes() == b"right"
    assert repository.find("merges.txt") is None
    with pytest.raises(OSError, match="Could not download tokenizer.json.*no route to host"):
        repository.find("tokenizer.json")
    with pytest.raises(OSError, match="hf://owner/repo@main.*Check the connection"):
        hub.repository_folder("hf://owner/repo")


@pytest.mark.parametrize("address", ["hf://", "hf://a/b/c", "hf://../b", "hf://a/b@"])
def test_a_malformed_address_is_refused_without_a_request(address, fake):
    with pytest.raises(ValueError, match="hf://owner/repo@revision"):
        hub.repository_folder(address)
    assert fake.requests == 0
