"""Trains a text classifier, with the tokenizer in `tf.data.map`.

    python examples/fine_tune_classifier.py
    python examples/fine_tune_classifier.py --backbone hf://sentence-transformers/all-MiniLM-L6-v2

The first trains a small model from scratch. The second fine-tunes a pretrained one, and needs
keras-hub. Both run under TensorFlow, JAX and torch.
"""

import argparse

import keras
import tensorflow as tf

import keras_tok as kt

SUBJECTS = ["The film", "This book", "Our dinner", "The hotel"]
VERDICTS = [
    ["was dreadful", "is a waste of money", "felt dull and slow", "disappointed us"],
    ["was wonderful", "is worth every penny", "felt fresh and lively", "delighted us"],
]


def reviews():
    """A stand-in for your own dataset of `(text, label)`."""
    texts, labels = [], []
    for label, verdicts in enumerate(VERDICTS):
        texts += [f"{subject} {verdict}." for subject in SUBJECTS for verdict in verdicts]
        labels += [label] * len(SUBJECTS) * len(verdicts)
    return tf.data.Dataset.from_tensor_slices((texts, labels))


def small_classifier(vocabulary_size):
    token_ids = keras.Input((None,), dtype="int32", name="token_ids")
    padding_mask = keras.Input((None,), dtype="bool", name="padding_mask")
    inputs = {"token_ids": token_ids, "padding_mask": padding_mask}
    pooled = keras.layers.GlobalAveragePooling1D()(kt.TokenEmbedding(vocabulary_size, 16)(inputs))
    return keras.Model(inputs, keras.layers.Dense(2, "softmax")(pooled))


def pretrained_classifier(name):
    import keras_hub

    return keras_hub.models.TextClassifier.from_preset(
        name, num_classes=2, activation="softmax", preprocessor=None
    )


def main(backbone=None):
    keras.utils.set_random_seed(0)
    tokenizer = kt.Tokenizer.from_preset(backbone or "bert_base_en_uncased")
    if backbone:
        model, learning_rate = pretrained_classifier(backbone), 1e-4
    else:
        model, learning_rate = small_classifier(tokenizer.vocabulary_size()), 0.05
    preprocess = kt.Preprocessor(tokenizer, sequence_length=16, outputs=list(model.input))

    dataset = reviews().shuffle(1000).batch(8)
    dataset = dataset.map(lambda text, label: (preprocess(text), label), tf.data.AUTOTUNE)
    model.compile(keras.optimizers.Adam(learning_rate), "sparse_categorical_crossentropy")
    model.fit(dataset.prefetch(tf.data.AUTOTUNE), epochs=5, shuffle=False, verbose=2)

    unseen = ["The concert was wonderful.", "The concert was dreadful."]
    labels = model.predict(preprocess(unseen), verbose=0).argmax(-1)
    for text, label in zip(unseen, labels, strict=True):
        print(text, "->", ["negative", "positive"][label])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Trains a text classifier through tf.data.")
    parser.add_argument("--backbone", help="a pretrained model that keras-hub can load")
    main(parser.parse_args().backbone)
