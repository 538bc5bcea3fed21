"""From corpus files to a vocabulary of their own, shards, packed and masked rows, and `fit`.

pip install -r examples/real_models/requirements.txt "keras-tok[train]"
python examples/real_models/pretrain_masked.py corpus/*.jsonl --output run
"""

import argparse
import subprocess
import sys
from pathlib import Path

import keras
import keras_hub
import tensorflow as tf

import keras_tok as kt

LENGTH, STEPS = 64, 10


def main(files, folder):
    keras.utils.set_random_seed(0)
    roberta = kt.Tokenizer.from_preset("roberta_base_en")
    tokenizer = roberta.retrain(files=files, max_vocabulary_size=2000)
    tokenizer.save_to_preset(folder / "tokenizer")
    encode = "encode", folder / "tokenizer", "--output", folder / "shards", "--format", "npy"
    subprocess.run([sys.executable, "-m", "keras_tok", *encode, "--input", *files], check=True)

    documents = kt.read_shards(folder / "shards")
    rows = kt.pack_documents(documents, tokenizer, LENGTH, add_special_tokens=True)
    masker = kt.MaskedLMPreprocessor(tokenizer, LENGTH)

    def masked(step, batch):
        features = {key: batch[key] for key in ("token_ids", "padding_mask")}
        return masker(features, seed=[1234, step])

    batches = rows.repeat().shuffle(1000, seed=0).batch(16).enumerate()
    backbone = keras_hub.models.RobertaBackbone(
        tokenizer.vocabulary_size(), num_layers=2, num_heads=2, hidden_dim=64, intermediate_dim=128
    )
    model = keras_hub.models.RobertaMaskedLM(backbone)
    model.compile(keras.optimizers.Adam(3e-3), jit_compile=False)
    dataset = batches.map(masked, tf.data.AUTOTUNE)
    run = model.fit(dataset, epochs=5, steps_per_epoch=STEPS, shuffle=False, verbose=2)
    return run.history["loss"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Pre-trains a small RoBERTa for a few steps.")
    parser.add_argument("files", nargs="+", help="in any format that `keras-tok encode` reads")
    parser.add_argument("--output", type=Path, required=True, help="the folder to write")
    arguments = parser.parse_args()
    main(arguments.files, arguments.output)
