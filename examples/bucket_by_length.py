"""Batches texts of similar length together, so that little of each batch is padding.

python examples/bucket_by_length.py
"""

import keras
import tensorflow as tf

import keras_tok as kt

LENGTHS = [8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512]  # a row is padded to the next


def reviews():
    """A stand-in for your own dataset of `(text, label)`."""
    verdicts = ["dreadful", "wonderful"]
    rows = [
        (f"It was {'very ' * n}{verdicts[label]}.", label)
        for n in range(0, 48, 2)
        for label in (0, 1)
    ]
    return tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*rows, strict=True))))


def in_buckets(dataset, tokenizer):
    preprocess = kt.Preprocessor(tokenizer, LENGTHS[-1], padding="none", outputs=["token_ids"])

    def with_mask(inputs, label):
        return {**inputs, "padding_mask": tf.ones_like(inputs["token_ids"], tf.bool)}, label

    return (
        dataset.batch(256)  # tokenizing is fastest in large batches
        .map(lambda text, label: (preprocess(text), label))
        .unbatch()
        .map(lambda inputs, label: (inputs, label))  # makes each ragged row a plain vector
        .map(with_mask)  # the buckets pad it with False, so the pad id is of no account
        .shuffle(1000)
        .bucket_by_sequence_length(
            lambda inputs, label: tf.size(inputs["token_ids"]),
            bucket_boundaries=[length + 1 for length in LENGTHS],
            bucket_batch_sizes=[8] * (len(LENGTHS) + 1),
            pad_to_bucket_boundary=True,  # JAX and XLA compile the model again for each shape
        )
    )


def main():
    keras.utils.set_random_seed(0)
    tokenizer = kt.Tokenizer.from_preset("roberta_base_en")
    batches = in_buckets(reviews(), tokenizer)
    masks = [inputs["padding_mask"].numpy() for inputs, _ in batches]
    print(f"{sum(mask.sum() for mask in masks) / sum(mask.size for mask in masks):.0%} is text")

    inputs = {
        "token_ids": keras.Input((None,), dtype="int32", name="token_ids"),
        "padding_mask": keras.Input((None,), dtype="bool", name="padding_mask"),
    }
    vectors = kt.TokenEmbedding(tokenizer.vocabulary_size(), 8)(inputs)
    model = keras.Model(inputs, keras.layers.Dense(1, "sigmoid")(keras.layers.LSTM(8)(vectors)))
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=["accuracy"])
    print("accuracy", model.fit(batches.repeat(5), epochs=2, verbose=0).history["accuracy"][-1])


if __name__ == "__main__":
    main()
