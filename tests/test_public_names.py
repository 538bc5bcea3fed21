import importlib
import pickle
import subprocess
import sys
import tomllib
from pathlib import Path

import keras
import pytest

import keras_tok as kt
from references.data import ROOT
from tests.layers.small import bert, run_python

MIRRORED_AFTER_KERAS = """
import pickle, sys
import keras, tensorflow as tf

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import keras_tok

strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    tokenizer = keras.saving.deserialize_keras_object(pickle.load(open(sys.argv[1], "rb")))
    masked = keras_tok.MaskedLMPreprocessor(tokenizer, 4, seed=0)
    model = keras.Sequential([keras.Input((4,), dtype="int32"), keras.layers.Embedding(20, 4)])
    model.add(keras.layers.Flatten())
    model.add(keras.layers.Dense(1, "sigmoid"))
    model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy")
preprocess = keras_tok.Preprocessor(tokenizer, 4)
texts = tf.data.Dataset.from_tensor_slices((["cat", "mat"] * 2, [0, 1] * 2)).batch(4)
dataset = texts.map(lambda text, label: (preprocess(text)["token_ids"], label))
model.fit(dataset.repeat(20), verbose=0)
print(model.predict(dataset, verbose=0).round().ravel())
targets = strategy.experimental_distribute_dataset(texts.map(lambda text, _: masked(text)[1]))
print([part.numpy().ravel().tolist() for part in next(iter(targets)).values])
"""


def test_every_public_name_resolves_and_no_other():
    assert all(getattr(kt, name) is not None for name in kt.__all__)
    with pytest.raises(AttributeError, match="BertTokenizer"):
        _ = kt.BertTokenizer


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert kt.__version__ == project["version"]


def test_keras_knows_every_public_layer():
    public = [getattr(module, name) for module in (kt, kt.models) for name in module.__all__]
    layers = [cls for cls in public if isinstance(cls, type) and issubclass(cls, keras.Layer)]
    assert len(layers) > 20
    for cls in layers:
        assert keras.saving.get_registered_object(f"keras_tok>{cls.__name__}") is cls


def test_the_command_answers_help_without_tensorflow():
    command = [sys.executable, "-X", "importtime"]
    for program in (["-m", "keras_tok"], [Path(sys.executable).with_name("keras-tok")]):
        done = subprocess.run([*command, *program, "--help"], capture_output=True, text=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "usage:" in done.stdout and "keras_tok.cli.main" in imported
        assert not imported & {"tensorflow", "keras"}


def test_a_former_module_has_only_the_names_that_it_had():
    former = importlib.import_module("keras_tok.layers.labels")
    assert former.align_labels is kt.align_labels and not hasattr(former, "Tokenizer")
    assert not [finder for finder in sys.meta_path if "keras_tok" in type(finder).__module__]


@pytest.mark.wide
def test_a_layer_loads_when_keras_came_first_and_feeds_a_mirrored_strategy(tmp_path):
    """One test for both, because each needs a new process."""
    (tmp_path / "config").write_bytes(pickle.dumps(keras.saving.serialize_keras_object(bert())))
    printed = run_python("-c", MIRRORED_AFTER_KERAS, tmp_path / "config").splitlines()
    assert printed == ["[0. 1. 0. 1.]", "[[6, 9], [6, 9]]"]
