"""SmolLM2: a few steps of direct preference optimization (Rafailov et al., 2023).

pip install -r examples/real_models/requirements.txt
python examples/real_models/chat_dpo.py
"""

from pathlib import Path

import chat_model
import keras
import tensorflow as tf
from keras import ops

import keras_tok as kt

FILE = Path(__file__).with_name("preferences.jsonl")
LENGTH, BETA = 32, 0.1


def pairs(tokenizer, files=FILE):
    """Batches whose first half has the chosen replies, and whose second has the rejected ones."""
    chat = kt.ChatPreprocessor(
        tokenizer, LENGTH, overflow="raise", outputs=["token_ids", "padding_mask", "assistant_mask"]
    )

    def both(rows):
        halves = [chat(rows, reply=key) for key in ("chosen", "rejected")]
        features = tf.nest.map_structure(lambda *half: tf.concat(half, 0), *halves)
        x, y, weights = kt.next_token_targets(features)
        return x | {"targets": y, "weights": tf.cast(weights, tf.float32)}

    return kt.read_conversations(files).batch(2).map(both).cache()


def scorer_of(model):
    """A model that gives the log-probability of each row's reply."""
    more = {
        "targets": keras.Input((None,), dtype="int32", name="targets"),
        "weights": keras.Input((None,), name="weights"),
    }
    losses = ops.sparse_categorical_crossentropy(more["targets"], model.output, from_logits=True)
    return keras.Model(model.input | more, -ops.sum(losses * more["weights"], -1))


def dpo_loss(reference, policy):
    chosen, rejected = ops.split(policy - reference, 2)
    return -ops.log_sigmoid(BETA * (chosen - rejected))


def main(tokenizer, model, steps=2):
    batches, scorer = pairs(tokenizer), scorer_of(model)
    # For so few steps, running them eagerly is quicker than tracing one.
    scorer.compile(keras.optimizers.SGD(2e-3, global_clipnorm=5.0), dpo_loss, run_eagerly=True)
    # The reference is the model before it is trained, so its scores stand in for a second copy.
    reference = tf.data.experimental.from_list([scorer(batch) for batch in batches])
    dataset = tf.data.Dataset.zip(batches, reference).repeat()
    fitted = scorer.fit(dataset, epochs=steps, steps_per_epoch=1, shuffle=False, verbose=0)
    print("Loss at each step:", *(f"{loss:.3f}" for loss in fitted.history["loss"]))
    return fitted.history["loss"]


if __name__ == "__main__":
    main(*chat_model.load())
