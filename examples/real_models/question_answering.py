"""DistilBERT for SQuAD as one SavedModel: a question and a long context in, the answer's text out.

pip install -r examples/real_models/requirements.txt
python examples/real_models/question_answering.py answers/1
"""

import argparse

import keras
import keras_hub
import tensorflow as tf
from documents import LIGHTHOUSE
from task_heads import dense_layer

import keras_tok as kt

REPOSITORY = "distilbert/distilbert-base-cased-distilled-squad"
WINDOW, OVERLAP = 64, 24  # short, so that this text takes several; DistilBERT takes up to 512
QUESTIONS = ["Who was the last keeper?", "When did work on the lighthouse begin?"]


def export(path):
    preprocess = kt.Preprocessor(
        kt.Tokenizer.from_preset(f"hf://{REPOSITORY}"),
        WINDOW,
        truncation="only_second",
        stride=OVERLAP,
        outputs=["token_ids", "padding_mask", "offsets", "sequence_ids", "sample_index"],
    )
    backbone = keras_hub.models.Backbone.from_preset(f"hf://{REPOSITORY}")

    question = keras.Input((), dtype="string", name="question")
    context = keras.Input((), dtype="string", name="context")
    windows = preprocess(question, context)
    vectors = backbone({name: windows[name] for name in ("token_ids", "padding_mask")})
    starts, ends = keras.ops.unstack(dense_layer(REPOSITORY, "qa_outputs")(vectors), axis=-1)
    answers = kt.AnswerSpans()(context, windows, starts, ends)
    model = keras.Model({"question": question, "context": context}, answers)
    model.export(path, verbose=False)


def main(path):
    export(path)
    loaded = tf.saved_model.load(path)
    result = loaded.signatures["serving_default"](
        question=tf.constant(QUESTIONS), context=tf.constant([LIGHTHOUSE] * len(QUESTIONS))
    )
    for question, (answer,) in zip(QUESTIONS, result["text"].numpy(), strict=True):
        print(question, "->", answer.decode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Exports a question-answering model, and runs it.")
    parser.add_argument("path", nargs="?", default="answers/1", help="the folder to write")
    main(parser.parse_args().path)
