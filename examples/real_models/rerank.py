"""The ms-marco cross-encoder as one SavedModel: a query and passages in, a score for each out.

pip install -r examples/real_models/requirements.txt
python examples/real_models/rerank.py reranker/1
"""

import argparse

import keras
import keras_hub
import tensorflow as tf
from documents import LIGHTHOUSE
from task_heads import dense_layer

import keras_tok as kt

REPOSITORY = "cross-encoder/ms-marco-MiniLM-L6-v2"
QUERY, PASSAGES = "What did the lamp burn?", LIGHTHOUSE.split("\n\n")


def export(path):
    tokenizer = kt.Tokenizer.from_preset(f"hf://{REPOSITORY}")
    backbone = keras_hub.models.Backbone.from_preset(f"hf://{REPOSITORY}")

    query = keras.Input(batch_shape=(), dtype="string", name="query")  # one, for all the passages
    passages = keras.Input((), dtype="string", name="passages")
    rows = kt.Preprocessor(tokenizer, tokenizer.max_length, padding="longest")(query, passages)
    scores = dense_layer(REPOSITORY, "classifier")(backbone(rows)["pooled_output"])
    model = keras.Model({"query": query, "passages": passages}, {"score": scores[:, 0]})
    inputs = {
        "query": tf.TensorSpec([], tf.string, "query"),
        "passages": tf.TensorSpec([None], tf.string, "passages"),
    }
    model.export(path, verbose=False, input_signature=[inputs])


def main(path):
    export(path)
    loaded = tf.saved_model.load(path)
    serve = loaded.signatures["serving_default"]
    scores = serve(query=tf.constant(QUERY), passages=tf.constant(PASSAGES))["score"].numpy()
    for score, passage in zip(scores, PASSAGES, strict=True):
        print(f"{score:.2f} {passage[:40]}")
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Exports a reranker, and runs it.")
    parser.add_argument("path", nargs="?", default="reranker/1", help="the folder to write")
    main(parser.parse_args().path)
