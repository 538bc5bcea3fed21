"""SmolLM2: fine-tunes on packed conversations, with the loss on the assistant's tokens alone.

pip install -r examples/real_models/requirements.txt
python examples/real_models/chat_fine_tune.py
"""

import chat_model
import keras
import tensorflow as tf

import keras_tok as kt

LENGTH = 64
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Peru": "Lima", "Kenya": "Nairobi"}
CONVERSATIONS = [
    [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": f"Capital of {country}?"},
        {"role": "assistant", "content": f"Arr, {city}!"},
    ]
    for country, city in CAPITALS.items()
]


def training_data(tokenizer, conversations):
    columns = {
        key: tf.ragged.constant([[message[key] for message in row] for row in conversations])
        for key in ("role", "content")
    }
    chat = kt.ChatPreprocessor(
        tokenizer, LENGTH, padding="none", outputs=["token_ids", "assistant_mask"]
    )
    examples = tf.data.Dataset.from_tensor_slices(columns).batch(256).map(chat)
    rows = kt.pack_examples(examples, LENGTH, pad_token_id=tokenizer.pad_token_id)
    return rows.map(kt.next_token_targets).batch(2)


def compile_model(model):
    # The default reduction would divide by all tokens, and not only by those that count.
    loss = keras.losses.SparseCategoricalCrossentropy(
        from_logits=True, reduction="mean_with_sample_weight"
    )
    model.compile(keras.optimizers.SGD(2e-3, global_clipnorm=5.0), loss, jit_compile=False)


def main(tokenizer, model, steps=3):
    compile_model(model)
    dataset = training_data(tokenizer, CONVERSATIONS).repeat()
    losses = model.fit(dataset, epochs=steps, steps_per_epoch=1, shuffle=False, verbose=0).history[
        "loss"
    ]
    print("Loss at each step:", *(f"{loss:.2f}" for loss in losses))
    return losses


if __name__ == "__main__":
    main(*chat_model.load())
