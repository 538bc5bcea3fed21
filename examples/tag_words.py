"""Trains a tagger on words with a label each, which `align_labels` spreads over their tokens.

python examples/tag_words.py
"""

import keras
import tensorflow as tf

import keras_tok as kt

TAGS = ["O", "PERSON", "PLACE"]
PEOPLE = ["Ada", "Wolfgang", "Chimamanda"]
PLACES = ["Oslo", "Ouagadougou", "Valparaíso"]
IGNORE = -100


def sentences():
    """A stand-in for your own dataset of `(words, tags)`."""
    rows = [([who, "lives", "in", where], [1, 0, 0, 2]) for who in PEOPLE for where in PLACES]
    rows += [([where, "welcomed", who], [2, 0, 1]) for who in PEOPLE for where in PLACES]
    return tf.data.Dataset.from_tensors(tuple(map(tf.ragged.constant, zip(*rows, strict=True))))


def main():
    keras.utils.set_random_seed(0)
    tokenizer = kt.Tokenizer.from_preset("bert_base_en")
    preprocess = kt.Preprocessor(
        tokenizer, 16, is_split_into_words=True, outputs=["token_ids", "padding_mask", "word_ids"]
    )

    def to_example(words, tags):
        inputs = preprocess(words)
        return inputs, kt.align_labels(inputs.pop("word_ids"), tags, ignore=IGNORE)

    inputs = {
        "token_ids": keras.Input((16,), dtype="int32", name="token_ids"),
        "padding_mask": keras.Input((16,), dtype="bool", name="padding_mask"),
    }
    vectors = kt.TokenEmbedding(tokenizer.vocabulary_size(), 16)(inputs)
    model = keras.Model(inputs, keras.layers.Dense(len(TAGS), "softmax")(vectors))
    loss = keras.losses.SparseCategoricalCrossentropy(ignore_class=IGNORE)
    model.compile(keras.optimizers.Adam(0.05), loss)
    model.fit(sentences().map(to_example).repeat(30), verbose=0)

    words = ["Chimamanda", "welcomed", "Ada", "in", "Ouagadougou"]
    inputs = preprocess([words])
    word_ids = inputs.pop("word_ids")[0].numpy().tolist()
    tags = model.predict(inputs, verbose=0)[0].argmax(-1)
    # A word's tag is that of its first token.
    print(*(f"{word}/{TAGS[tags[word_ids.index(index)]]}" for index, word in enumerate(words)))


if __name__ == "__main__":
    main()
