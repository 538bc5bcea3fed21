"""A real dispatcher and two workers, processes that import only TensorFlow and its text ops."""

import shutil
import socket

import pytest
import tensorflow as tf

import keras_tok as kt
from examples import data_service
from keras_tok.cli import encoders
from keras_tok.corpus.batches import Records
from tests.cli.harness import (
    as_lines,
    keras_tok,
    manifest_of,
    numbered_rows,
    numbers_tokenizer,
    rows_in,
)
from tests.formats import samples
from tests.layers import small


@pytest.mark.wide
@pytest.mark.network
def test_a_cluster_gives_the_local_ids_even_as_its_workers_die(tmp_path, monkeypatch, capsys):
    # One test, since the cluster is slow to start and each stage leaves it with fewer workers.
    with data_service.local_cluster() as (address, workers):
        data_service.client(address)
        assert "[101, 7592, 2088, 102, 0, 0, 0, 0]" in capsys.readouterr().out.splitlines()

        # The workers cannot be reading the vocabulary's file: it is gone.
        folder = samples.write(
            tmp_path / "gone", {"tokenizer.model": samples.proto(model_type="bpe")}
        )
        tokenizer = kt.Tokenizer.from_preset(folder)
        shutil.rmtree(folder)
        (remote,) = encoders.ServiceEncoder(tokenizer, address, 60)(
            [Records(list(map(str.encode, samples.TEXTS)), [])]
        )
        local = tokenizer(samples.TEXTS)
        assert remote.ids.tolist() == local.values.numpy().tolist()
        assert remote.splits.tolist() == local.row_splits.numpy().tolist()

        def as_first_batch_arrives(*arrays, rows=encoders.IdBatch.of):
            workers[0].kill()
            return rows(*arrays)

        monkeypatch.setattr(encoders.IdBatch, "of", as_first_batch_arrives)
        rows = numbered_rows(200_000)
        arguments = ["encode", numbers_tokenizer(tmp_path), "--service", address, "--format", "npy"]
        done = keras_tok(
            *arguments, "--output", tmp_path / "a", "--service-timeout", 6, stdin=as_lines(rows)
        )
        assert (done.status, done.err) == (0, "")
        assert rows_in(tmp_path / "a") == rows

        workers[1].kill()
        arguments += ["--output", tmp_path / "b"]
        done = keras_tok(*arguments, "--service-timeout", 0.5, stdin=b"1 2\n")
        assert done.status == 1
        assert "Check that its workers are running" in done.err
        assert not manifest_of(tmp_path / "b")["complete"]


def test_a_dispatcher_that_is_not_there_is_reported_at_once():
    with socket.socket() as ours:  # holds a port, and does not listen on it
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="No tf.data service dispatcher answers"):
            encoders.ServiceEncoder(None, f"127.0.0.1:{ours.getsockname()[1]}", 5)


@pytest.mark.wide
def test_masks_are_new_in_each_epoch_on_the_service_and_repeat_at_home():
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    worker = service.WorkerServer(service.WorkerConfig(dispatcher.target.removeprefix("grpc://")))

    def masked():
        layer = kt.MaskedLMPreprocessor(small.bert(), 64, seed=1)
        return tf.data.Dataset.from_tensors(["a b c " * 20] * 4).map(layer)

    def positions(dataset):
        return [x["mask_positions"].numpy().tolist() for x, _, _ in dataset]

    distributed = masked().apply(service.distribute("parallel_epochs", dispatcher.target))
    assert positions(distributed) != positions(distributed)
    assert positions(masked()) == positions(masked())

    # With a seed in the call, the service changes nothing.
    layer = kt.MaskedLMPreprocessor(small.bert(), 64)
    steps = tf.data.Dataset.from_tensors(["a b c " * 20] * 4).repeat(2).enumerate()
    seeded = steps.map(lambda step, texts: layer(texts, seed=[7, step]))
    first, second = positions(
        seeded.apply(service.distribute("parallel_epochs", dispatcher.target))
    )
    assert [first, second] == positions(seeded)
    assert first != second
    del worker
