import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import keras_tok as kt
from references.data import HARD_TEXTS
from tests.layers import small
from tests.layers.small import bert, plain, run_python

pytestmark = pytest.mark.wide

# TensorFlow Serving links TensorFlow's own ops, which are `tf.raw_ops`, and tensorflow-text's
# `ops_lib` target. These are in that target; check its BUILD file before adding one.
TEXT_OPS_IN_SERVING = {
    "FastBertNormalize",
    "FastWordpieceTokenizeWithOffsets",
    "SentencepieceOp",
    "SentencepieceTokenizeOp",
    "SentencepieceTokenizeWithOffsetsOp",
    "TFText>FastSentencepieceTokenize",
}
PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
OPS_IN_SERVING = (set(dir(tf.raw_ops)) - PYTHON_OPS) | TEXT_OPS_IN_SERVING
STATE = ("Var", "Mutable", "Random", "Rng", "Insert", "Queue")

SERVE_BOTH_WAYS = """
import json, sys
import tensorflow as tf, tensorflow_text

texts = json.load(open("texts.json"))
results = {}
for name in sys.argv[1:]:
    loaded = tf.saved_model.load(name)
    second = loaded.signatures["serving_default"](text=tf.constant(texts))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signatures = tf.compat.v1.saved_model.load(session, ["serve"], name).signature_def

        def run(key, **inputs):
            fetches = {key: info.name for key, info in signatures[key].outputs.items()}
            feeds = {signatures[key].inputs[name].name: value for name, value in inputs.items()}
            return session.run(fetches, feeds)

        first = run("serving_default", text=texts)
        assert all((first[key] == second[key].numpy()).all() for key in second)
        if "detokenize" in signatures:
            first |= run("detokenize", token_ids=first["token_ids"])
    results[name] = {key: value.tolist() for key, value in first.items()}
assert not [name for name in sys.modules if name.startswith("keras_tok")]
print(json.dumps(results, default=bytes.decode))
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    for kind in small.KINDS:
        kt.export_saved_model(small.of_kind(kind), folder / kind)
    whole_model().export(str(folder / "model"), verbose=False)
    return folder


def whole_model():
    """Offsets, packing and decoding, for the kinds that have tables and resources."""
    text = keras.Input((), dtype="string", name="text")
    outputs = {}
    for kind in ("byte_pair", "unigram"):
        tokenizer = small.of_kind(kind)
        keys = ["token_ids", "offsets", "word_ids"]
        rows = kt.Preprocessor(tokenizer, 12, stride=2, outputs=keys, offset_unit="char")(text)
        outputs[f"{kind}_text"] = kt.Detokenizer(tokenizer)(rows["token_ids"])
        outputs |= {f"{kind}_{key}": rows[key] for key in keys}
    return keras.Model(text, outputs)


@pytest.fixture(scope="module")
def served(exports):
    (exports / "texts.json").write_text(json.dumps(HARD_TEXTS))
    return json.loads(run_python("-c", SERVE_BOTH_WAYS, *small.KINDS, "model", cwd=exports))


@pytest.mark.parametrize("kind", small.KINDS)
def test_both_loaders_serve_a_tokenizer_without_this_package(kind, served):
    tokenizer, got = small.of_kind(kind), served[kind]
    ids = tf.ragged.boolean_mask(got["token_ids"], got["padding_mask"])
    assert ids.to_list() == tokenizer(HARD_TEXTS).to_list()
    assert got["text"] == plain(tokenizer.detokenize(got["token_ids"], skip_special_tokens=True))


def test_both_loaders_serve_a_model_with_the_layers_inside(served):
    with small.untraced():
        assert served["model"] == plain(whole_model()(tf.constant(HARD_TEXTS)))


@pytest.mark.parametrize("name", [*small.KINDS, "model"])
def test_every_op_is_one_that_serving_links_and_none_holds_mutable_state(name, exports):
    (meta_graph,) = SavedModel.FromString(
        (exports / name / "saved_model.pb").read_bytes()
    ).meta_graphs
    graph = meta_graph.graph_def
    nodes = [*graph.node, *(node for f in graph.library.function for node in f.node_def)]
    ops = {node.op for node in nodes}
    assert ops - OPS_IN_SERVING == set()
    assert [op for op in ops if any(word in op for word in STATE)] == []


def test_eight_threads_on_one_loaded_model_get_what_one_thread_gets(exports):
    for kind in ("wordpiece", "byte_pair"):
        loaded = tf.saved_model.load(str(exports / kind))

        def work(start, loaded=loaded):
            return plain(loaded.serve(tf.constant(HARD_TEXTS[start::7])))

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(work, range(32))) == list(map(work, range(32)))


def test_a_preprocessor_exports_its_keys_for_texts_and_pairs_with_its_limits(tmp_path):
    kt.export_saved_model(kt.Preprocessor(bert(max_text_bytes=9), 6), tmp_path)
    loaded = tf.saved_model.load(str(tmp_path))
    assert set(loaded.signatures) == {"serving_default", "pair", "detokenize"}
    assert plain(
        loaded.signatures["pair"](text=tf.constant(["a"]), text_pair=tf.constant(["b"]))
    ) == {
        "token_ids": [[2, 17, 3, 18, 3, 0]],
        "padding_mask": [[True] * 5 + [False]],
        "segment_ids": [[0, 0, 0, 1, 1, 0]],
    }
    assert plain(loaded.detokenize([[2, 6, 10, 3, 0]])) == {"text": ["cats"]}
    assert loaded.serve(tf.zeros([0], tf.string))["token_ids"].shape == (0, 6)
    with pytest.raises(tf.errors.InvalidArgumentError, match="max_text_bytes"):
        loaded.serve(["a" * 10])
    with pytest.raises(tf.errors.InvalidArgumentError, match="one `text_pair` for each"):
        loaded.pair(["a", "b"], ["c"])


def test_split_words_export_as_a_matrix_and_impossible_pairs_are_left_out(tmp_path):
    layer = kt.Preprocessor(bert(), 3, is_split_into_words=True, outputs=["word_ids"])
    kt.export_saved_model(layer, tmp_path)
    loaded = tf.saved_model.load(str(tmp_path))
    assert "pair" not in loaded.signatures
    assert plain(loaded.serve([["", "cat"]])) == {"word_ids": [[-1, 1, -1]]}


def test_a_subclassed_model_exports_with_its_tables(tmp_path):
    class Echo(keras.Model):
        def __init__(self):
            super().__init__()
            self.tokenizer, self.detokenizer = bert(), kt.Detokenizer(bert())

        def call(self, text):
            return self.detokenizer(self.tokenizer(text))

    model = Echo()
    model(tf.constant(["a"]))
    model.export(str(tmp_path), input_signature=[tf.TensorSpec([None], tf.string)], verbose=False)
    loaded = tf.saved_model.load(str(tmp_path))
    assert plain(loaded.serve(["The [SEP] Cats"])) == ["the cats"]


def test_a_model_is_sent_to_its_own_export(tmp_path):
    with pytest.raises(TypeError, match=r"model\.export"):
        kt.export_saved_model(keras.Sequential(), tmp_path)


def test_an_export_replaces_its_own_kind_and_another_model_only_when_told(tmp_path):
    trained = tf.Module()
    trained.weight = tf.Variable(3.0)
    tf.saved_model.save(trained, str(tmp_path))
    with pytest.raises(FileExistsError, match="overwrite=True"):
        kt.export_saved_model(bert(), tmp_path)
    assert tf.saved_model.load(str(tmp_path)).weight == 3.0
    kt.export_saved_model(bert(), tmp_path, overwrite=True)
    kt.export_saved_model(bert(), tmp_path, out_of_range="skip")
    assert plain(tf.saved_model.load(str(tmp_path)).detokenize([[6, 99]])) == {"text": ["cat"]}
    assert list(tmp_path.rglob(".*")) == []


def test_a_failed_export_leaves_nothing_and_a_tilde_means_home(tmp_path, monkeypatch):
    def fail(_, path, *__):
        (Path(path) / "variables_temp").mkdir()
        raise OSError(f"full: {path}")

    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tf.saved_model, "save", fail)
    with pytest.raises(OSError, match=f"full: {tmp_path}/x"):
        kt.export_saved_model(bert(), "~/x")
    assert list(tmp_path.iterdir()) == []


def test_ragged_rows_are_served_padded_and_with_a_mask(tmp_path):
    kt.export_saved_model(
        kt.Preprocessor(bert(), 4, padding="none", outputs=["token_ids"]), tmp_path
    )
    assert plain(tf.saved_model.load(str(tmp_path)).serve(["a b c", "a"])) == {
        "token_ids": [[2, 17, 18, 3], [2, 17, 3, 0]],
        "padding_mask": [[True] * 4, [True, True, True, False]],
    }


def test_an_export_that_pads_with_an_ordinary_token_says_how_to_choose_one(tmp_path):
    with pytest.warns(UserWarning, match="pads with the ordinary token 'a'.*pad_token="):
        kt.export_saved_model(kt.WordTokenizer(["a", "<unk>"]), tmp_path)
    kt.export_saved_model(kt.WordTokenizer(["a", "<unk>"], pad_token="<pad>"), tmp_path)
    served = tf.saved_model.load(str(tmp_path))
    assert plain(served.detokenize(served.serve(["a", "a a"])["token_ids"]))["text"] == ["a", "a a"]
