import pickle
import tomllib

import keras
import pytest

import keras_tok as kt
from keras_tok import registry
from tests.data import ROOT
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
    assert set(dir(kt)) == {*kt.__all__, "__version__"}
    with pytest.raises(AttributeError, match="BertTokenizer"):
        _ = kt.BertTokenizer


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert kt.__version__ == project["version"]


def test_keras_has_a_stand_in_for_every_public_layer():
    public = [getattr(module, name) for module in (kt, kt.models) for name in module.__all__]
    layers = [cls for cls in public if isinstance(cls, type) and issubclass(cls, keras.Layer)]
    assert {cls.__name__ for cls in layers} == set(registry._LAYERS) - {
        "HubPreprocessor",
        "HubTokenizer",
    }
    for cls in layers:
        assert keras.saving.get_registered_object(f"keras_tok>{cls.__name__}") is cls


def test_the_command_line_imports_without_tensorflow():
    code = "import sys, keras_tok.cli.main; print({'tensorflow', 'keras'} & set(sys.modules))"
    assert run_python("-c", code) == "set()\n"


@pytest.mark.wide
def test_a_layer_loads_when_keras_came_first_and_feeds_a_mirrored_strategy(tmp_path):
    """One test for both, because each needs a new process."""
    (tmp_path / "config").write_bytes(pickle.dumps(keras.saving.serialize_keras_object(bert())))
    printed = run_python("-c", MIRRORED_AFTER_KERAS, tmp_path / "config").splitlines()
    assert printed == ["[0. 1. 0. 1.]", "[[6, 9], [6, 9]]"]
