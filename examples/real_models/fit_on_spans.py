"""Fine-tunes a tagger and a question-answering model on spans that are labelled in characters.

pip install -r examples/real_models/requirements.txt
python examples/real_models/fit_on_spans.py
"""

import keras
import keras_hub
import tensorflow as tf
from documents import LIGHTHOUSE

import keras_tok as kt

REPOSITORY = "hf://sentence-transformers/all-MiniLM-L6-v2"
LABELS = ["O", "B-PER", "I-PER", "B-YEAR", "I-YEAR"]
ENTITIES = {"1861": "YEAR", "1938": "YEAR", "Zoë Lindqvist": "PER", "1994": "YEAR"}
ANSWERS = {"Who was the last keeper?": "Zoë Lindqvist", "When did work begin?": "1861"}
STEPS = 5


def span_of(words):
    """A stand-in for the spans in your own data."""
    return [LIGHTHOUSE.index(words), LIGHTHOUSE.index(words) + len(words)]


def model_and_windows(units):
    """A pretrained backbone with a new head, and its preprocessor."""
    backbone = keras_hub.models.Backbone.from_preset(REPOSITORY)
    preprocess = kt.Preprocessor(
        kt.Tokenizer.from_preset(REPOSITORY),
        64,
        stride=16,
        outputs=[*backbone.input, "offsets", "word_ids", "sequence_ids", "sample_index"],
        offset_unit="char",
        truncation="only_second" if units == 2 else "longest_first",
    )
    logits = keras.layers.Dense(units)(backbone.output["sequence_output"])
    outputs = tuple(keras.ops.unstack(logits, axis=-1)) if units == 2 else logits
    return keras.Model(backbone.input, outputs), preprocess


def fit(model, dataset, loss):
    model.compile(keras.optimizers.Adam(2e-4), loss, jit_compile=False)
    inputs = dataset.map(lambda rows, y: ({name: rows[name] for name in model.input}, y))
    return model.fit(inputs, epochs=STEPS, shuffle=False, verbose=2).history["loss"]


def fit_tagger():
    model, preprocess = model_and_windows(len(LABELS))

    def with_targets(texts, spans, names):
        rows = preprocess(texts)
        return rows, kt.align_spans(rows, spans, names, LABELS)

    data = [LIGHTHOUSE], [list(map(span_of, ENTITIES))], [list(ENTITIES.values())]
    dataset = tf.data.Dataset.from_tensor_slices(data).batch(8).map(with_targets)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=-100)
    return fit(model, dataset, loss)


def fit_reader():
    model, preprocess = model_and_windows(2)

    def with_targets(questions, contexts, spans):
        rows = preprocess(questions, contexts)
        return rows, kt.align_answers(rows, spans)

    data = list(ANSWERS), [LIGHTHOUSE] * len(ANSWERS), list(map(span_of, ANSWERS.values()))
    dataset = tf.data.Dataset.from_tensor_slices(data).batch(8).map(with_targets)
    return fit(model, dataset, (keras.losses.SparseCategoricalCrossentropy(from_logits=True),) * 2)


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    fit_tagger()
    fit_reader()
