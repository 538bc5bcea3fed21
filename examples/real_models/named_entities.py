"""BERT for named entities as one SavedModel: texts of any length in, their entities out.

pip install -r examples/real_models/requirements.txt
python examples/real_models/named_entities.py entities/1
"""

import argparse

import keras
import keras_hub
import tensorflow as tf
from documents import LIGHTHOUSE
from task_heads import dense_layer, label_names

import keras_tok as kt

REPOSITORY = "dslim/bert-base-NER"
WINDOW, OVERLAP = 64, 24  # short, so that this text takes several; BERT takes up to 512


class Padded(keras.layers.Layer):
    """TensorFlow Serving takes nothing ragged, so a text's unused places get an empty label."""

    def call(self, entities):
        return {key: column.to_tensor() for key, column in entities.items()}

    def compute_output_spec(self, entities):
        return {key: keras.KerasTensor(spec.shape, spec.dtype) for key, spec in entities.items()}


def export(path):
    backbone = keras_hub.models.Backbone.from_preset(f"hf://{REPOSITORY}")
    preprocess = kt.Preprocessor(
        kt.Tokenizer.from_preset(f"hf://{REPOSITORY}"),
        WINDOW,
        stride=OVERLAP,
        outputs=[*backbone.input, "offsets", "word_ids", "sequence_ids", "sample_index"],
        offset_unit="char",
    )

    text = keras.Input((), dtype="string", name="text")
    windows = preprocess(text)
    vectors = backbone({name: windows[name] for name in backbone.input})["sequence_output"]
    logits = dense_layer(REPOSITORY, "classifier")(vectors)
    entities = kt.EntitySpans(label_names(REPOSITORY), offset_unit="char")(text, windows, logits)
    keras.Model(text, Padded()(entities)).export(path, verbose=False)


def main(path):
    export(path)
    loaded = tf.saved_model.load(path)
    found = loaded.signatures["serving_default"](text=tf.constant([LIGHTHOUSE]))
    columns = (found[key][0].numpy() for key in ("label", "offsets", "text"))
    for label, (start, end), text in zip(*columns, strict=True):
        print(label.decode(), start, end, text.decode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Exports a model for entities, and runs it.")
    parser.add_argument("path", nargs="?", default="entities/1", help="the folder to write")
    main(parser.parse_args().path)
