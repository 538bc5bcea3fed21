"""e5-small-v2 as one SavedModel: documents in, their chunks and an embedding of each out.

pip install -r examples/real_models/requirements.txt
python examples/real_models/embed_documents.py embeddings/1
"""

import argparse

import keras
import keras_hub
import tensorflow as tf
from documents import LIGHTHOUSE

import keras_tok as kt

REPOSITORY = "intfloat/e5-small-v2"
PREFIX = "passage: "  # e5 was trained with it, and with "query: " for queries
MAX_TOKENS = 80  # short, so that this text takes several; the model is meant for up to 512


def export(path):
    tokenizer = kt.Tokenizer.from_preset(f"hf://{REPOSITORY}")
    backbone = keras_hub.models.Backbone.from_preset(f"hf://{REPOSITORY}")

    document = keras.Input((), dtype="string", name="document")
    chunks = kt.Chunker(tokenizer, MAX_TOKENS, prefix=PREFIX)(document)
    rows = kt.Preprocessor(tokenizer)(chunks["text"])
    vectors = backbone(rows)["sequence_output"]
    mean = keras.layers.GlobalAveragePooling1D()(vectors, mask=rows["padding_mask"])
    outputs = chunks | {"embedding": keras.layers.UnitNormalization()(mean)}
    keras.Model(document, outputs).export(path, verbose=False)


def main(path):
    export(path)
    loaded = tf.saved_model.load(path)
    chunks = loaded.signatures["serving_default"](document=tf.constant([LIGHTHOUSE, "Zoë rows."]))
    for text, embedding in zip(chunks["text"].numpy(), chunks["embedding"].numpy(), strict=True):
        print(embedding[:3].round(4), text.decode()[:40])
    return chunks


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Exports a model for embeddings, and runs it.")
    parser.add_argument("path", nargs="?", default="embeddings/1", help="the folder to write")
    main(parser.parse_args().path)
