import pytest
import tensorflow as tf

import keras_tok as kt
from tests.cli.harness import keras_tok
from tests.layers.small import plain

TEXTS = ["a b", "", "b b b a", "c"]


@pytest.fixture(scope="module")
def tokenizer():
    return kt.WordTokenizer(["<unk>", "<eos>", "a", "b"], end_token="<eos>")


@pytest.fixture
def write(tokenizer, tmp_path):
    def write(*more, broken=""):
        tokenizer.save_to_preset(tmp_path)
        lines = "".join(f'{{"text": "{text}", "note": "], [9"}}\n' for text in TEXTS) + broken
        options = ["--output", tmp_path / "shards", "--shard-size", "0.000005", *more]
        keras_tok("encode", tmp_path, *options, stdin=lines.encode())
        return tmp_path / "shards"

    return write


def test_ids_pack_as_their_texts_do_however_they_come(tokenizer, write):
    shards = kt.read_shards(write("--keep", "note"))
    assert (len(shards), shards.element_spec) == (4, tf.TensorSpec([None], tf.int32))
    texts = tf.data.Dataset.from_tensor_slices(TEXTS)
    bare = tf.data.Dataset.from_tensor_slices(tf.ragged.constant([[2, 3], [], [3, 3, 3, 2], [0]]))
    for dataset in (texts, shards, shards.skip(0), shards.ragged_batch(3), bare):
        rows = plain(list(kt.pack_documents(dataset, tokenizer, 6)))
        assert [row["token_ids"] for row in rows] == [[2, 3, 1, 1, 3, 3], [3, 2, 1, 0, 1, 1]]
        assert [row["position_ids"] for row in rows] == [[0, 1, 2, 0, 0, 1], [0, 1, 2, 0, 1, 0]]


def test_texts_of_any_size_are_packed_once_and_in_order():
    texts = ["a" * 700_000, *map(str, range(5000)), "b" * 2_000_000, "", "c"]
    tokenizer = kt.ByteTokenizer(end_token="<end>")
    rows = kt.pack_documents(tf.data.Dataset.from_tensor_slices(texts), tokenizer, 1000)
    rows = rows.batch(10**4).get_single_element()
    assert tokenizer.decode(rows["token_ids"][rows["padding_mask"]]) == "<end>".join([*texts, ""])
    assert tf.reduce_max(rows["document_ids"]) == len(texts) - 1


def test_an_unfinished_folder_is_read_only_on_request(write):
    folder = write(broken="{")
    with pytest.raises(ValueError, match="is unfinished.*allow_unfinished=True"):
        kt.read_shards(folder)
    assert plain(list(kt.read_shards(folder, allow_unfinished=True))) == [
        [2, 3, 1],
        [1],
        [3, 3, 3, 2, 1],
    ]


def test_a_changed_or_missing_shard_is_named_and_then_made_again(write):
    path = write() / "shard-00001.jsonl"
    path.write_bytes(path.read_bytes().replace(b"2", b"3"))
    with pytest.raises(ValueError, match="shard-00001.jsonl has changed"):
        kt.read_shards(path.parent)
    assert plain(list(kt.read_shards(write())))[2] == [3, 3, 3, 2, 1]
    path.unlink()
    with pytest.raises(FileNotFoundError, match="shard-00001.jsonl is missing"):
        kt.read_shards(path.parent)


def test_a_folder_without_texts_is_empty_and_one_without_a_manifest_is_refused(tokenizer, tmp_path):
    tokenizer.save_to_preset(tmp_path)
    keras_tok("encode", tmp_path, "--output", tmp_path / "shards")
    assert list(kt.read_shards(tmp_path / "shards")) == []
    with pytest.raises(FileNotFoundError, match="has no manifest.json"):
        kt.read_shards(tmp_path)


def test_texts_without_ids_are_read_and_an_iterator_resumes_from_a_checkpoint(tmp_path):
    kt.ByteTokenizer().save_to_preset(tmp_path)
    options = ["--output", tmp_path / "shards", "--shard-size", "0.000002"]
    keras_tok("encode", tmp_path, "", "", "", "ab", "c", "", *options)
    shards = kt.read_shards(tmp_path / "shards")
    first, second = iter(shards), iter(shards)
    assert plain([next(first) for _ in range(3)]) == [[], [], []]
    saved = tf.train.Checkpoint(rows=first).write(str(tmp_path / "state"))
    tf.train.Checkpoint(rows=second).read(saved)
    assert plain(list(second)) == [[97, 98], [99], []]
