"""What every kind of file has to survive."""

import pickle

import keras
import tensorflow as tf

import keras_tok as kt
from tests.layers.small import plain, untraced


def copies(tokenizer, folder):
    """Through a preset folder, a pickle and a `.keras` file."""
    tokenizer.save_to_preset(folder / "preset")
    text = keras.Input((), dtype="string")
    keras.Model(text, tokenizer(text)).save(folder / "model.keras")
    return [
        kt.Tokenizer.from_preset(folder / "preset"),
        pickle.loads(pickle.dumps(tokenizer)),
        keras.saving.load_model(folder / "model.keras").layers[-1],
    ]


def check_survives(tokenizer, texts, ids, decoded, folder):
    for copy in copies(tokenizer, folder):
        with untraced():
            assert plain(copy(texts)) == ids
            assert copy.decode(ids, skip_special_tokens=True) == decoded
    kt.export_saved_model(tokenizer, folder / "served")
    served = tf.saved_model.load(folder / "served")
    rows = served.serve(texts)
    assert plain(tf.ragged.boolean_mask(rows["token_ids"], rows["padding_mask"])) == ids
    assert [
        text.decode() for text in served.detokenize(rows["token_ids"])["text"].numpy()
    ] == decoded
