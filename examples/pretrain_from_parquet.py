"""From Parquet to shards, to packed rows, to `fit`. The corpus is tokenized only once.

pip install pyarrow
python examples/pretrain_from_parquet.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import pyarrow as pa
import pyarrow.parquet as pq

import keras_tok as kt

LENGTH = 32


def keras_tok(*arguments):
    subprocess.run([sys.executable, "-m", "keras_tok", *map(str, arguments)], check=True)


def main(folder):
    keras.utils.set_random_seed(0)
    # A stand-in for your own corpus.
    texts = [f"The {animal} sat on mat {n}." for n in range(100) for animal in ("cat", "dog")]
    corpus, shards = folder / "corpus.parquet", folder / "shards"
    pq.write_table(pa.table({"text": texts}), corpus)

    tokenizer = kt.models.GPT2Tokenizer.train(files=corpus, max_vocabulary_size=400)
    tokenizer.save_to_preset(folder)
    keras_tok("encode", folder, "--input", corpus, "--output", shards, "--format", "npy")

    rows = kt.pack_documents(kt.read_shards(shards), tokenizer, LENGTH + 1)
    batches = rows.shuffle(1000).batch(8).map(kt.next_token_targets)

    inputs = {
        "token_ids": keras.Input((LENGTH,), dtype="int32", name="token_ids"),
        "padding_mask": keras.Input((LENGTH,), dtype="bool", name="padding_mask"),
    }
    vectors = kt.TokenEmbedding(tokenizer.vocabulary_size(), 16)(inputs)
    model = keras.Model(inputs, keras.layers.Dense(tokenizer.vocabulary_size(), "softmax")(vectors))
    model.compile(keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy")
    return model.fit(batches, epochs=4, shuffle=False, verbose=2).history["loss"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
