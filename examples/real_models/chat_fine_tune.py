"""SmolLM2: fine-tunes on a file of conversations, with the loss on the assistant's tokens alone.

pip install -r examples/real_models/requirements.txt
python examples/real_models/chat_fine_tune.py
"""

from pathlib import Path

import chat_model
import keras

import keras_tok as kt

FILE = Path(__file__).with_name("conversations.jsonl")  # OpenAI's shape, and ShareGPT's
LENGTH = 64


def training_data(tokenizer, files=FILE):
    # keras-hub's models cannot keep packed examples apart, so each has a row of its own.
    chat = kt.ChatPreprocessor(tokenizer, LENGTH)
    return kt.read_conversations(files).batch(2).map(chat).map(kt.next_token_targets)


def train(model, dataset, steps=3):
    # The default reduction would divide by all tokens, and not only by those that count.
    loss = keras.losses.SparseCategoricalCrossentropy(True, reduction="mean_with_sample_weight")
    # For so few steps, running them eagerly is quicker than tracing one.
    model.compile(keras.optimizers.SGD(2e-3, global_clipnorm=5.0), loss, run_eagerly=True)
    fitted = model.fit(dataset.repeat(), epochs=steps, steps_per_epoch=1, shuffle=False, verbose=0)
    return fitted.history["loss"]


if __name__ == "__main__":
    tokenizer, model = chat_model.load()
    print("Loss at each step:", *(f"{x:.2f}" for x in train(model, training_data(tokenizer))))
