"""The tests of stores, on moto's S3 server on loopback. `scripts/test-s3` runs these."""

import os
import uuid
from unittest import mock

import fsspec
import pytest
from moto.server import ThreadedMotoServer

import keras_tok as kt
from tests.storage.stores import *  # noqa: F403


@pytest.fixture(scope="module")
def system():
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    settings = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with mock.patch.dict(os.environ, others | settings, clear=True):
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        system = fsspec.filesystem("s3")
        assert system.s3.meta.endpoint_url == os.environ["AWS_ENDPOINT_URL"]
        yield system
        server.stop()


@pytest.fixture
def bucket(system):
    system.mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"


def test_a_misspelled_bucket_is_not_made(system):
    with pytest.raises(FileNotFoundError, match="s3://misspelled does not exist"):
        kt.ByteTokenizer().save_to_preset("s3://misspelled/a")
    assert not system.exists("misspelled")
