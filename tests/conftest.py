import gc
import os

import pytest
from huggingface_hub import constants

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")


def pytest_collection_finish():
    """Tracing makes many objects, and each collection would walk all that TensorFlow imported."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def only_marked_tests_reach_the_hub(request, monkeypatch, tmp_path_factory):
    """Any other gets an empty cache and no connection. The other environments' jobs all need it."""
    if (
        not request.node.get_closest_marker("network")
        and request.path.parent.name != "environments"
    ):
        empty = str(tmp_path_factory.getbasetemp() / "no_hub")
        for name, value in (("HF_HUB_OFFLINE", True), ("HF_HUB_CACHE", empty)):
            monkeypatch.setattr(constants, name, value)
            monkeypatch.setenv(name, str(value))
